"""Completion codes that the controller gives by itself. Those of failed pods are in `failure_spec`."""

from dataclasses import dataclass
from typing import TypeVar

from framework_controller.api.status import CompletionType, Outcome

TRANSIENT = "Transient"
CONFLICT = "Conflict"
PERMANENT = "Permanent"

AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)


@dataclass(frozen=True)
class Code:
    number: int
    phrase: str
    attributes: tuple[str, ...] = ()

    def outcome(self, kind: type[AnyOutcome], diagnostics: str) -> AnyOutcome:
        completion_type = CompletionType(name="Failed" if self.number else "Succeeded", attributes=self.attributes)
        return kind(code=self.number, phrase=self.phrase, type=completion_type, diagnostics=diagnostics)


SUCCEEDED = Code(0, "Succeeded")
CONFIG_MAP_DELETED = Code(-100, "ConfigMapExternalDeleted", (TRANSIENT,))
POD_DELETED = Code(-101, "PodExternalDeleted", (TRANSIENT,))
POD_STOPPED = Code(-102, "PodStoppedByNode", (TRANSIENT,))
POD_REJECTED = Code(-103, "PodRejectedByNode", (TRANSIENT,))
NODE_LOST = Code(-104, "NodeLost", (TRANSIENT,))
NODE_UNHEALTHY = Code(-105, "NodeUnhealthy", (TRANSIENT,))
HARDWARE_ERROR = Code(-106, "NodeHardwareError", (TRANSIENT,))
NODE_CHECK_FAILED = Code(-107, "NodeCheckFailed", (TRANSIENT,))
CONFIG_MAP_NEVER_SEEN = Code(-110, "ConfigMapLocalCacheCreationTimeout", (TRANSIENT,))
POD_NEVER_SEEN = Code(-111, "PodLocalCacheCreationTimeout", (TRANSIENT,))
YIELDED = Code(-130, "GangPlacementYielded", (TRANSIENT,))
SUSPENDED = Code(-131, "FrameworkSuspended", (TRANSIENT,))
PREEMPTED = Code(-132, "GangPreempted", (TRANSIENT,))
AGENT_CANNOT_START = Code(-133, "AgentCannotStart", (TRANSIENT,))
RESIZED = Code(-134, "GangResized", (TRANSIENT,))
RESTART_INTERRUPTED = Code(-135, "RestartInterrupted", (TRANSIENT,))
NODES_REOPENED = Code(-136, "NodesReopened", (TRANSIENT,))
REQUEUED = Code(-137, "GangRequeued", (TRANSIENT,))
RESTART_REQUESTED = Code(-138, "RestartRequested", (TRANSIENT,))
POD_INVALID = Code(-200, "PodCreationPermanentError", (PERMANENT,))
STOPPED = Code(-210, "StopFrameworkRequested", (PERMANENT,))
ATTEMPT_ENDED = Code(-220, "FrameworkAttemptCompletion", (PERMANENT,))
SCALED_AWAY = Code(-230, "DeleteTaskRequested", (PERMANENT,))
DEADLINE_EXCEEDED = Code(-240, "ActiveDeadlineExceeded", (PERMANENT,))
NO_FAILED_CONTAINER = Code(-300, "PodFailedWithoutFailedContainer")
POD_REFUSED = Code(-310, "PodCreationUnknownError")
START_TIMED_OUT = Code(-320, "StartTimeoutExceeded")
RESTARTS_EXCEEDED = Code(-330, "ContainerRestartsExceeded")
HANG = Code(-340, "HangDetected")
LOSS_NOT_FINITE = Code(-341, "LossNotFinite")
SLOWDOWN = Code(-342, "Slowdown")
DEPENDENCY_FAILED = Code(-350, "DependencyFailed")
PREREQUISITE_FAILED = Code(-351, "PrerequisiteFailed", (PERMANENT,))
CHECK_NEVER_PASSES = Code(-360, "NodeCheckNeverPasses", (PERMANENT,))
CRASH_REPEATS = Code(-370, "CrashRepeats", (PERMANENT,))

# No failures: always retried, and never counted.
PAUSES = frozenset(
    each.number
    for each in (
        *(YIELDED, SUSPENDED, PREEMPTED, AGENT_CANNOT_START, RESIZED),
        *(RESTART_INTERRUPTED, NODES_REOPENED, REQUEUED, RESTART_REQUESTED),
    )
)
GIVE_UP_ROOM = frozenset(each.number for each in (SUSPENDED, PREEMPTED, REQUEUED))
# The run is still sound, so it can save first.
FORESEEN = GIVE_UP_ROOM | {
    each.number for each in (RESIZED, RESTART_REQUESTED, DEADLINE_EXCEEDED, POD_DELETED, NODE_UNHEALTHY, SLOWDOWN)
}
STOPS = frozenset(each.number for each in (STOPPED, ATTEMPT_ENDED, SCALED_AWAY))  # it did not fail by itself
NEVER_RETRIED = (
    frozenset(each.number for each in (DEADLINE_EXCEEDED, PREREQUISITE_FAILED, CHECK_NEVER_PASSES, CRASH_REPEATS))
    | STOPS
)
NODE_FAULTS = frozenset(each.number for each in (NODE_LOST, NODE_UNHEALTHY, HARDWARE_ERROR, NODE_CHECK_FAILED))


def is_disruption(outcome: Outcome) -> bool:
    """The cluster ended it."""
    return TRANSIENT in (outcome.type.attributes or ()) and outcome.code < 0  # no container's exit code
