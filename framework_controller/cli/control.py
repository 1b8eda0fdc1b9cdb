"""`frameworkctl start`, `stop`, `suspend` and `resume`: each sets one field of the spec."""

import contextlib
from typing import TYPE_CHECKING

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, names_argument

if TYPE_CHECKING:
    from framework_controller.client import FrameworkClient, Job

_ANSWER_SEC = 6  # a busy controller may keep a write back for nearly that long


def _is_heard(client: "FrameworkClient", edited: "Job") -> bool:
    """A controller that has only just gone still looks present, so this waits for it to take the edit in."""
    from framework_controller.client import Forbidden, NotFound

    generation = edited.document["metadata"]["generation"]
    with contextlib.suppress(NotFound, Forbidden):
        seen = () if edited.known_until else client.watch(edited.name, _ANSWER_SEC)
        statuses = (job.document.get("status") or {} for job in seen)
        return any(each and (each.get("observedGeneration") or generation) >= generation for each in statuses)
    return True


def _command(verb: str, summary: str, done: str) -> click.Command:
    @click.command(verb, help=summary)
    @names_argument
    @cluster_options
    def command(names: tuple[str, ...]) -> None:
        from framework_controller.client import Sweep
        from framework_controller.submission import lookup

        client = connect()
        for name in names:
            found = lookup.either(client, name)
            # The last first, so that none that waits for its turn starts in the meantime.
            unfinished = [job for job in found.jobs if not job.completed] if isinstance(found, Sweep) else [found]
            ordered = unfinished if verb in ("start", "resume") else reversed(unfinished)
            edited = [getattr(client, verb)(each.name) for each in ordered]
            is_heard = not edited or _is_heard(client, edited[-1])
            for job in edited:
                fate = (
                    done
                    if is_heard
                    else f"is marked to {verb}, and will once a controller is at work; none answers now"
                )
                output.say(f"{job.name} has already completed" if job.completed else f"{job.name} {fate}")
            if not unfinished:
                output.say(f"{name} has already completed")

    return command


start = _command("start", "Start Frameworks that executionType Create holds.", "is starting")
stop = _command("stop", "End Frameworks or whole sweeps for good, keeping their status.", "is stopping")
suspend = _command("suspend", "Remove Frameworks' pods until they are resumed.", "is being suspended")
resume = _command("resume", "Start a new attempt of suspended Frameworks.", "is resuming")
