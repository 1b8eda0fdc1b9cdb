"""Everything that reconcile knows beyond the Framework itself: its children, and how requests for them went.

None of it has to survive a restart. It is rebuilt from the watches, and by asking again.
"""

from dataclasses import dataclass, field

from framework_controller.api import codes
from framework_controller.api.core import ConfigMap, Pod
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, TaskOutcome, TaskStatus
from framework_controller.reconcile.children import Children, Kind
from framework_controller.reconcile.plan import Create, Ensure

FIRST_HOLD_SEC = 0.25
LONGEST_HOLD_SEC = 5.0

_PASSING_REFUSALS = ("exceeded quota", "status unknown for quota", "object provided is unrecognized")
_WRONG_TYPE = "cannot be handled as a Pod"


@dataclass(frozen=True)
class Hold:
    """A request was refused, and is not repeated for a while."""

    until: float
    seconds: float
    reason: str
    is_final: bool  # the server understood it, and said no


@dataclass
class Observed:
    config_maps: Children[ConfigMap] = field(default_factory=lambda: Children(Kind.CONFIG_MAP))
    pods: Children[Pod] = field(default_factory=lambda: Children(Kind.POD))
    holds: dict[str, Hold] = field(default_factory=dict)  # by Create.group, Create.name if that is taken, or key
    refusals: dict[tuple[str, int], TaskOutcome] = field(default_factory=dict)  # by Create.task_attempt
    warnings: dict[str, list[str]] = field(default_factory=dict)  # by Create.group, from the latest reply
    ensured: dict[str, Ensure] = field(default_factory=dict)  # by key
    nudges: dict[str, tuple[str, int, float]] = field(default_factory=dict)  # by UID: the news, how often, and when
    access: dict[str, tuple[bool | None, float]] = field(default_factory=dict)  # by account: allowed, and when asked
    _attempt: object = None

    def follow(self, attempt: object) -> None:
        """How requests went for one attempt says nothing of the next."""
        if attempt != self._attempt:
            self._attempt = attempt
            for notes in (self.holds, self.warnings, self.ensured, self.nudges, self.access):
                notes.clear()

    def pod_of(self, task: TaskStatus) -> Pod | None:
        """Its current pod, if that exists."""
        attempt = task.attempt_status
        sighting = self.pods.find(attempt.pod_name, attempt.pod_uid) if attempt.pod_uid else None
        return sighting.latest if sighting and sighting.present else None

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
        self.hold(create.name if http_status == 409 else create.group, http_status, message, now, wait)

    def hold(self, key: str, http_status: int | None, message: str, now: float, wait: float = 0) -> None:
        last = self.holds.get(key)
        if last is None or last.until <= now:  # the rest of a slice does not lengthen the hold
            seconds = min(last.seconds * 2, LONGEST_HOLD_SEC) if last else FIRST_HOLD_SEC
            self.holds[key] = Hold(now + max(seconds, wait), seconds, message, http_status in (400, 403, 413, 422))


def _final_refusal(http_status: int | None, message: str) -> codes.Code | None:
    if http_status in (413, 422) or (http_status == 400 and _WRONG_TYPE in message):
        return codes.POD_INVALID
    if http_status in (400, 403) and not any(phrase in message for phrase in _PASSING_REFUSALS):
        return codes.POD_REFUSED
    return None
