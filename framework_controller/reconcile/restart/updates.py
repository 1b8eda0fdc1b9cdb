"""`frameworkctl update` asks for a restart by changing an annotation. The attempt stores the value that it has met."""

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from framework_controller.api import names
from framework_controller.api.status import FrameworkStatus, GangPhase, State
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt


def is_asked(inputs: Inputs, status: FrameworkStatus) -> bool:
    return _request(inputs) not in (UNSET, status.attempt_status.restart_request)


def needs_restart(inputs: Inputs, status: FrameworkStatus) -> bool:
    """Pods that are yet to be made get the new code anyway."""
    is_queued = status.gang and status.gang.phase is GangPhase.WAITING
    return is_asked(inputs, status) and not (is_queued or status.state is State.CREATION_PENDING)


def met(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """Once no command runs with the old code. It lifts a hold."""
    attempt = status.attempt_status
    if not is_asked(inputs, status) or (needs_restart(inputs, status) and not attempt.run_outcome):
        return status
    restart = attempt.restart and replace(attempt.restart, held_until=UNSET, delay_sec=0)
    return with_attempt(status, restart_request=_request(inputs), restart=restart)


def _request(inputs: Inputs) -> str | UnsetType:
    return inputs.framework.metadata.annotations.get(names.RESTART_ANNOTATION, "")[:64] or UNSET
