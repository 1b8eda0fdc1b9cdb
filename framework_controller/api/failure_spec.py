"""The form of `podFailureSpec`, and the rules that apply unless it is configured."""

from typing import Annotated, Literal

from msgspec import Meta

from framework_controller.api.codes import CONFLICT, PERMANENT, TRANSIENT
from framework_controller.api.record import Record


class Range(Record, frozen=True, kw_only=True):
    min: int | None = None
    max: int | None = None

    @property
    def given(self) -> bool:
        return self.min is not None or self.max is not None

    def __contains__(self, value: int) -> bool:
        return (self.min is None or self.min <= value) and (self.max is None or value <= self.max)


class ContainerPattern(Record, frozen=True, kw_only=True):
    name_regex: str = ""
    reason_regex: str = ""
    message_regex: str = ""
    signal_range: Range = Range()
    code_range: Range = Range()


class PodPattern(Record, frozen=True, kw_only=True):
    name_regex: str = ""
    reason_regex: str = ""
    message_regex: str = ""
    containers: tuple[ContainerPattern, ...] = ()


class FailureType(Record, frozen=True, kw_only=True):
    name: Literal["Failed", ""] = "Failed"
    attributes: tuple[str, ...] = ()


class FailureRule(Record, frozen=True, kw_only=True):
    code: Annotated[int, Meta(ge=-(2**31), lt=2**31)]  # Go clients decode it as int32
    phrase: str = ""
    type: FailureType = FailureType()
    pod_patterns: Annotated[tuple[PodPattern, ...], Meta(min_length=1)]


def is_reserved(code: int) -> bool:
    return -999 <= code <= 0 or 200 <= code <= 219


_WHOLE = "(?s).*"


def _rule(code: int, phrase: str, attributes: list[str], *patterns: PodPattern) -> FailureRule:
    return FailureRule(code=code, phrase=phrase, type=FailureType(attributes=tuple(attributes)), pod_patterns=patterns)


def _pod_reason(reason: str) -> PodPattern:
    return PodPattern(reason_regex=f"(?i)^({reason})$", message_regex=_WHOLE)


def _container(codes: Range, reason: str = "", message: str = _WHOLE) -> PodPattern:
    reason_regex = reason and f"(?i)^{reason}$"
    container = ContainerPattern(name_regex=_WHOLE, reason_regex=reason_regex, message_regex=message, code_range=codes)
    return PodPattern(containers=(container,))


def _exit_code(code: int, phrase: str, *attributes: str) -> FailureRule:
    return _rule(code, phrase, list(attributes), _container(Range(min=code, max=code)))


def _cannot_run(code: int, message: str = _WHOLE) -> PodPattern:
    return _container(Range(min=code, max=code), "ContainerCannotRun", message)


BUILT_IN_RULES = (
    _exit_code(200, "ContainerTransientFailed", TRANSIENT),
    _exit_code(201, "ContainerTransientConflictFailed", TRANSIENT, CONFLICT),
    _exit_code(210, "ContainerPermanentFailed", PERMANENT),
)

STOPPED_WITH_STORAGE_LIMIT = "Its kubelet stopped the pod before it had finished, most likely for its storage limit"
# Only the message tells these evictions from those that a node's own shortage causes.
_OVER_OWN_LIMIT = PodPattern(
    reason_regex="(?i)^Evicted$",
    message_regex=r"(?s)^(Usage of EmptyDir|Pod ephemeral local storage usage|Container \S+ exceeded its local"
    f"|{STOPPED_WITH_STORAGE_LIMIT}).*",
)

DEFAULT_RULES = (
    _rule(-1007, "PodExceededOwnStorageLimit", [], _OVER_OWN_LIMIT),
    _rule(-1000, "PodEvicted", [TRANSIENT], _pod_reason("Evicted")),
    _rule(-1001, "PodNodeLost", [TRANSIENT], _pod_reason("NodeLost")),
    _rule(-1002, "PodScheduledToInsufficientResourceNode", [TRANSIENT], _pod_reason(r"OutOf\S+")),
    _rule(-1003, "PodPreemptedForCriticalPod", [TRANSIENT], _pod_reason("Preempting")),
    _rule(-1004, "PodDeadlineExceeded", [PERMANENT], _pod_reason("DeadlineExceeded")),
    _rule(-1005, "PodNodeAdmissionForbidden", [PERMANENT], _pod_reason("Forbidden")),
    _rule(
        -1006,
        "PodNodeAdmissionUnexpectedError",
        [TRANSIENT],
        _pod_reason("UnexpectedAdmissionError|UnknownReason|InvalidNodeInfo|UnexpectedPredicateFailureType"),
    ),
    _rule(-1200, "ContainerDockerOOMKilled", [PERMANENT], _container(Range(min=1), "OOMKilled")),
    _rule(-1201, "ContainerDockerCreationError", [], _cannot_run(125)),
    _rule(-1202, "ContainerDockerStartCmdPermissionDenied", [PERMANENT], _cannot_run(126)),
    _rule(
        -1203,
        "ContainerDockerStartCmdNotFound",
        [PERMANENT],
        _cannot_run(127),
        _cannot_run(128, "(?is).*(not found|cannot find|no such).*"),
    ),
    _rule(-1204, "ContainerDockerStartUnknownError", [], _cannot_run(128)),
    _exit_code(130, "ContainerSigIntReceived", TRANSIENT),
    _exit_code(131, "ContainerSigQuitReceived", TRANSIENT),
    _exit_code(132, "ContainerSigIllReceived", PERMANENT),
    _exit_code(134, "ContainerSigAbrtReceived"),
    _exit_code(135, "ContainerSigBusReceived", PERMANENT),
    _exit_code(136, "ContainerSigFpeReceived", PERMANENT),
    _exit_code(137, "ContainerSigKillReceived", TRANSIENT),
    _exit_code(139, "ContainerSigSegvReceived", PERMANENT),
    _exit_code(141, "ContainerSigPipeReceived", PERMANENT),
    _exit_code(143, "ContainerSigTermReceived", TRANSIENT),
)
