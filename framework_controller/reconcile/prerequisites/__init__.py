"""`after` and `concurrency`: a Framework is held until others have succeeded, and until its group has room.

Until the status says that they are met, the spec in force has `executionType: Create`. So no other part of the
controller needs to know of them. `board.py` tells each Framework of the others.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import codes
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
        known = seen.get(name) or Awaited(name=name, uid=other.metadata.uid)
        seen[name] = replace(known, has_succeeded=True) if _is(known, other) and _has_succeeded(other) else known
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
        yield Blocker("WaitingForJob", f"waits for {some(unmet, 3)} to succeed", False, delays_admission=True)
    elif spec.concurrency:
        text = f"waits for its turn: {spec.concurrency.group} runs at most {spec.concurrency.limit} at once"
        yield Blocker("WaitingForTurn", text, stalls=False, delays_admission=True)


def unmet_for_good(inputs: Inputs, status: FrameworkStatus) -> Answer:
    if status.has_met_prerequisites:
        return None
    for known in _seen(status).values():
        if not known.has_succeeded and (fate := _fate(known, inputs.peers.earlier.get(known.name))):
            return ends_with(codes.PREREQUISITE_FAILED, one_line(f"It was to run after {known.name}, which {fate}"))
    if cycle := inputs.peers.cycle:
        chain = ", which waits for ".join(cycle)
        return ends_with(codes.PREREQUISITE_FAILED, one_line(f"It can never start: it waits for {chain}"))
    return None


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
    return [name for name in inputs.framework.spec.after or () if not (name in seen and seen[name].has_succeeded)]


def _is(known: Awaited, other: Framework) -> bool:
    return known.uid == other.metadata.uid


def _has_succeeded(other: Framework) -> bool:
    outcome = other.status and other.status.attempt_status.completion_status
    return bool(other.is_completed and outcome and outcome.succeeded)
