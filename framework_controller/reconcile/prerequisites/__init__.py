"""`after`, `afterAny` and `concurrency`: a Framework is held until others have ended, and until its group has room.

Until the status says that they are met, the spec in force has `executionType: Create`. So no other part of the
controller needs to know of them. `board.py` tells each Framework of the others.
"""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api import codes, names
from framework_controller.api.framework import Framework
from framework_controller.api.names import some
from framework_controller.api.status import Awaited, FrameworkStatus, Prerequisites
from framework_controller.reconcile.model.blocker import Blocker, one_line
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.verdict import Answer, ends_with


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    if status.has_met_prerequisites or not inputs.framework.spec.has_prerequisites:
        return status
    framework, seen = inputs.framework, _seen(status)
    for name, other in inputs.peers.earlier.items():
        sweep = other.metadata.labels.get(names.SWEEP_LABEL, UNSET)
        seen.setdefault(name, Awaited(name=name, uid=other.metadata.uid, sweep=sweep))
    seen = {name: known if known.is_settled else _renewed(inputs, known) for name, known in seen.items()}
    is_free = not (framework.whole_spec.is_held or framework.metadata.deleting or _unmet(inputs, seen))
    met = Prerequisites(are_met=is_free and inputs.peers.has_turn, after=tuple(seen.values()))
    return replace(status, prerequisites=met)


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    """Why the spec in force is held, though the user has not asked for that."""
    spec = inputs.framework.spec
    unmet = _unmet(inputs, _seen(status))
    if missing := [name for name in unmet if name not in inputs.peers.earlier]:
        text = f"waits for {some(missing, 3)}, which this namespace does not have"
        yield Blocker("PrerequisiteMissing", text, delays_admission=True)
    elif unmet:
        verb = "succeed" if set(unmet) <= set(spec.after or ()) else "end"
        yield Blocker("WaitingForJob", f"waits for {some(unmet, 3)} to {verb}", False, delays_admission=True)
    elif spec.concurrency:
        text = f"waits for its turn: {spec.concurrency.group} runs at most {spec.concurrency.limit} at once"
        yield Blocker("WaitingForTurn", text, stalls=False, delays_admission=True)


def unmet_for_good(inputs: Inputs, status: FrameworkStatus) -> Answer:
    if status.has_met_prerequisites:
        return None
    seen = _seen(status)
    for known in seen.values():
        fate = "" if known.is_settled else _fate(known, inputs.peers.earlier.get(known.name))
        if fate := fate or "was stopped" * _leaves_no_trial(inputs, known, seen):
            return ends_with(codes.PREREQUISITE_FAILED, one_line(f"It was to run after {known.name}, which {fate}"))
    if cycle := inputs.peers.cycle:
        chain = ", which waits for ".join(cycle)
        return ends_with(codes.PREREQUISITE_FAILED, one_line(f"It can never start: it waits for {chain}"))
    return None


def _renewed(inputs: Inputs, known: Awaited) -> Awaited:
    other = inputs.peers.earlier.get(known.name)
    is_there = other is not None and _is(known, other)
    if (code := _final_code(other) if is_there else None) == 0:
        return replace(known, has_succeeded=True)
    if known.name in (inputs.framework.spec.after or ()):
        is_excused = bool(known.sweep) and code == codes.STOPPED.number
    else:
        is_excused = not is_there or code is not None
    return replace(known, is_excused=True) if is_excused else known


def _leaves_no_trial(inputs: Inputs, known: Awaited, seen: dict[str, Awaited]) -> bool:
    """To stop a poor trial is no failure of its sweep, as long as another that is waited for succeeds."""
    needed = inputs.framework.spec.after or ()
    if not (known.is_excused and known.name in needed):
        return False
    return all(name in seen and (seen[name].sweep != known.sweep or seen[name].is_excused) for name in needed)


def _fate(known: Awaited, other: Framework | None) -> str:
    """Empty while it may still succeed."""
    if not (other and _is(known, other)):
        return "was deleted before it was seen to succeed"
    if not (other.is_completed and other.status):
        return ""
    outcome = other.status.attempt_status.completion_status
    if outcome and outcome.code == codes.STOPPED.number:
        return "was stopped"
    return f"failed: {other.status.message or (outcome and outcome.summary)}"


def _seen(status: FrameworkStatus) -> dict[str, Awaited]:
    return {each.name: each for each in status.prerequisites.after} if status.prerequisites else {}


def _unmet(inputs: Inputs, seen: dict[str, Awaited]) -> list[str]:
    return [
        name
        for name in inputs.framework.spec.awaited
        if not (name in seen and seen[name].is_settled) or _leaves_no_trial(inputs, seen[name], seen)
    ]


def _is(known: Awaited, other: Framework) -> bool:
    return known.uid == other.metadata.uid


def _final_code(other: Framework | None) -> int | None:
    outcome = other.status.attempt_status.completion_status if other and other.status and other.is_completed else None
    return outcome.code if outcome else None
