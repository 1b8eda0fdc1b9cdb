"""Group the stacks of a job that hangs. Most ranks wait in the same place, and the odd one is the suspect."""

import re
from collections import Counter
from dataclasses import dataclass

from framework_controller.agent.lastwords import headline, is_about_peer
from framework_controller.api.names import some
from framework_controller.api.status import Stack
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.blocker import one_line

Frames = tuple[str, ...]  # such as "all_reduce (torch/distributed/distributed_c10d.py:2906)", innermost first

_STACKS_KEPT, _FRAMES_KEPT = 4, 12

# Processes that wait for a trainer, or for work from one.
_HELPER = re.compile(
    r"_invoke_run \(torch/distributed/elastic|_worker_loop \(torch/utils/data"
    r"|multiprocessing/(resource_tracker|forkserver)"
    r"|join \(torch/multiprocessing/spawn|\(deepspeed/launcher/|\(torch/_inductor/compile_worker/"
)
# Innermost frames of a rank that surely waits for its peers. It only breaks a tie, since NCCL's collectives return at
# once, and a rank then waits at whichever later call needs the result.
_FOR_PEERS = re.compile(
    r"\((torch/distributed/|torch/nn/parallel/distributed|torch/autograd/|deepspeed/comm/|horovod/|mpi4py/"
    r"|tensorflow/python/(distribute/|eager/(execute|context)|training/server_lib)|jax/)"
)

# Frames of a process whose program is over, and which cannot exit. JAX waits there for peers that wait for its data.
_AT_EXIT = re.compile(r"clean_up \(jax/|_shutdown \(\S*threading\.py|_exit_function \(\S*multiprocessing/")


@dataclass(frozen=True)
class Diagnosis:
    suspect: Watched | None
    stacks: tuple[Stack, ...]
    text: str


def diagnose(tasks: list[Watched]) -> Diagnosis:
    holders: dict[Frames, list[Watched]] = {}
    processes: Counter[Frames] = Counter()
    for each in tasks:
        for frames, count in _trainers(each):
            holders.setdefault(frames, []).append(each)
            processes[frames] += count

    def innocence(frames: Frames) -> tuple[bool, int, bool, bool]:
        waits = bool(frames and _FOR_PEERS.search(frames[0]))
        return not _crash_in(frames, holders[frames]), processes[frames], waits, not frames

    ranked = sorted(holders, key=innocence)
    stacks = tuple(Stack(tasks=_named(holders[each]), frames="\n".join(each[:_FRAMES_KEPT])) for each in ranked)
    if not any(ranked):
        return Diagnosis(tasks[0] if len(tasks) == 1 else None, stacks, "no Python process gave a stack")
    odd, *others = ranked
    if crashed := _crash_in(odd, holders[odd]):
        return Diagnosis(crashed[0], stacks[:_STACKS_KEPT], f"{crashed[0].name} could not exit after {crashed[1]}")
    rivals = [each for each in others if innocence(each) == innocence(odd) and holders[each] != holders[odd]]
    text = f"{_named(holders[odd])} {_place(odd)}"
    if others:
        usual = max(others, key=lambda each: processes[each])
        text += f", and {_named(holders[usual])} {_place(usual)}"
    stands_out = len(tasks) == 1 or (others and not rivals)
    return Diagnosis(holders[odd][0] if stands_out else None, stacks[:_STACKS_KEPT], text)


def _crash_in(frames: Frames, holders: list[Watched]) -> tuple[Watched, str] | None:
    """A task that stands there after an error of its own, and that error."""
    errors = (
        (each, each.current.report.error) for each in holders if each.current and any(map(_AT_EXIT.search, frames))
    )
    return next(
        ((each, one_line(headline(error))) for each, error in errors if error and not is_about_peer(error)), None
    )


def _trainers(each: Watched) -> list[tuple[Frames, int]]:
    stacks = [(stack.frames, stack.processes) for stack in (each.current.report.stacks if each.current else ())]
    return [stack for stack in stacks if not any(map(_HELPER.search, stack[0]))] or [((), 1)]


def _named(tasks: list[Watched]) -> str:
    return some((each.name for each in tasks), 3)


def _place(frames: Frames) -> str:
    return f"stood in {frames[0]}" if frames else "gave no stack"
