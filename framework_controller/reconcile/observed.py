"""Everything that reconcile knows beyond the Framework itself: its children, and how requests for them went.

None of it has to survive a restart. It is rebuilt from the watches, and by asking again.
"""

from dataclasses import dataclass, field

from framework_controller.api import codes
from framework_controller.api.core import ConfigMap, Pod
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, TaskOutcome
from framework_controller.reconcile.children import Children, Kind
from framework_controller.reconcile.plan import Create

FIRST_HOLD_SEC = 0.25
LONGEST_HOLD_SEC = 5.0

_PASSING_REFUSALS = ("exceeded quota", "status unknown for quota", "object provided is unrecognized")
_WRONG_TYPE = "cannot be handled as a Pod"


@dataclass(frozen=True)
class Hold:
    """Creation was refused for a reason that may pass."""

    until: float
    seconds: float
    reason: str


@dataclass
class Observed:
    config_maps: Children[ConfigMap] = field(default_factory=lambda: Children(Kind.CONFIG_MAP))
    pods: Children[Pod] = field(default_factory=lambda: Children(Kind.POD))
    holds: dict[str, Hold] = field(default_factory=dict)  # by Create.group, or by Create.name if that is taken
    refusals: dict[tuple[str, int], TaskOutcome] = field(default_factory=dict)  # by Create.task_attempt

    def doubt_all(self, status: FrameworkStatus, until: float) -> None:
        """Someone may have asked for any child that the status calls for, even twice, and had no answer."""
        attempt = status.attempt_status
        if status.state in CHILDLESS_STATES:
            return
        self.config_maps.doubts[attempt.config_map_name] = until
        for role in attempt.roles:
            for task in role.task_statuses:
                if task.state not in CHILDLESS_STATES:
                    self.pods.doubts[task.attempt_status.pod_name] = until

    def accepted(self, create: Create) -> None:
        self.holds.pop(create.group, None)
        self.holds.pop(create.name, None)

    def refused(self, create: Create, http_status: int | None, message: str, now: float, wait: float = 0) -> None:
        code = _final_refusal(http_status, message)
        if code and create.task_attempt:
            self.refusals[create.task_attempt] = code.outcome(TaskOutcome, f"Failed to create the pod: {message}")
            return
        key = create.name if http_status == 409 else create.group
        last = self.holds.get(key)
        if last is None or last.until <= now:  # the rest of a slice does not lengthen the hold
            seconds = min(last.seconds * 2, LONGEST_HOLD_SEC) if last else FIRST_HOLD_SEC
            self.holds[key] = Hold(now + max(seconds, wait), seconds, message)


def _final_refusal(http_status: int | None, message: str) -> codes.Code | None:
    if http_status in (413, 422) or (http_status == 400 and _WRONG_TYPE in message):
        return codes.POD_INVALID
    if http_status in (400, 403) and not any(phrase in message for phrase in _PASSING_REFUSALS):
        return codes.POD_REFUSED
    return None
