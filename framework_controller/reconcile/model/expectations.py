"""What is known of one Framework's requests: which had no answer, which were refused, and which back off.

The executor reports each answer here, and reconcile only reads. There is no I/O, so tests feed it the same events.
None of it has to survive a restart: `took_over` assumes the worst, and the rest is learned by asking again.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from framework_controller import times
from framework_controller.agent import lastwords
from framework_controller.api import codes, log_text, names, patterns
from framework_controller.api.core import Child, Companion, Pod
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, TaskOutcome
from framework_controller.kube.errors import ApiError
from framework_controller.reconcile.model.actions import (
    ChildRequest,
    Create,
    CreateKeys,
    Delete,
    KeepLog,
    LookUp,
    Patch,
    ReadLog,
    RefusePod,
    Remainder,
    TaskAttemptId,
    Update,
    role_key,
)
from framework_controller.reconcile.model.children import ChildCache, Log, Presence, Unwatched


@dataclass(frozen=True)
class Backoff:
    """A request has failed, and is not repeated for a while."""

    until: float
    seconds: float
    error: ApiError

    @property
    def is_lasting(self) -> bool:
        """Whether it is worth telling. A lost race or a lost connection is, only if it keeps happening."""
        return not self.error.may_pass or self.seconds >= times.LASTING_BACKOFF_SEC


class Nudged(NamedTuple):
    news: str
    times: int
    at: float


class Review(NamedTuple):
    allowed: bool | None  # None if the API server did not say
    at: float


class Expectations:
    __slots__ = (
        "_attempt",
        "_children",
        "_written",
        "backoffs",
        "deliveries",
        "followed",
        "keys_known_at",
        "nudges",
        "refusals",
        "reviews",
        "unanswered",
        "warnings",
    )

    def __init__(self, children: ChildCache) -> None:
        # By name: creates that may still take effect, and the time by which the server has done them or given up.
        self.unanswered: dict[str, float] = {}
        self.refusals: dict[TaskAttemptId, TaskOutcome] = {}  # pods that will never be accepted
        self.backoffs: dict[str, Backoff] = {}  # by a request's key, or a role's
        self.warnings: dict[str, list[str]] = {}  # by role, from the reply to its latest create
        self.nudges: dict[str, Nudged] = {}  # by pod UID
        self.reviews: dict[str, Review] = {}  # by service account
        self.keys_known_at: float | None = None  # when a reply last showed that the Secret of ssh keys exists
        self.followed: frozenset[str] = frozenset()  # the UIDs of pods whose last lines are still to be kept
        self.deliveries: dict[tuple[str, int], str | None] = {}  # why a notification failed; None while on its way
        self._written: dict[str, tuple[dict[str, Any], Companion]] = {}  # by UID: the spec sent, and the reply
        self._children = children
        self._attempt: object = None

    def last_reply(self, uid: str, spec: dict[str, Any]) -> Companion | None:
        """What the server made of that very spec. A webhook or a schema may have changed it, and would again."""
        sent, reply = self._written.get(uid, (None, None))
        return reply if sent == spec else None

    def took_over(self, status: FrameworkStatus, until: float) -> None:
        """An earlier controller may have asked for any child that the status calls for, and had no answer."""
        attempt = status.attempt_status
        if status.state not in CHILDLESS_STATES:
            pods = [task.attempt_status.pod_name for task in attempt.tasks if task.state not in CHILDLESS_STATES]
            self.unanswered |= dict.fromkeys((attempt.config_map_name, *pods), until)

    def status_stored(self, framework_uid: str, status: FrameworkStatus, unwatched: Unwatched) -> None:
        """Drop what the status has taken in. `unwatched` is from before that reconcile, as more may have come since."""
        self.refusals.clear()
        if self.deliveries:
            pending = [e.number for e in status.notifications.latest if e.is_pending] if status.notifications else []
            self.deliveries = {key: each for key, each in self.deliveries.items() if key[1] in pending}
        attempt = framework_uid, status.attempt_status.id, status.completion_time
        is_new_attempt, self._attempt = attempt != self._attempt, attempt
        if is_new_attempt:  # how requests went for one attempt says nothing of the next
            for notes in (self.backoffs, self.warnings, self.nudges, self.reviews, self._written):
                notes.clear()
            self.keys_known_at = None
        needed = _awaited_uids(status) if unwatched else ()
        for children, cached in unwatched:
            # A Secret is never watched, and a new CRD not at once, so a reply may be all that there is to go by.
            in_use = children.kind.is_companion and cached.present and not is_new_attempt
            if cached.presence is not Presence.WATCHED and cached.uid not in needed and not in_use:
                children.forget(cached)

    def created(self, create: Create, child: Child, warnings: list[str]) -> None:
        self._children.of(create.kind).created(child)
        self.backoffs.pop(create.key, None)
        if create.role is not None:
            self.backoffs.pop(role_key(create.role), None)
            self.warnings[create.role] = warnings
        if isinstance(child, Companion):
            self._written[child.metadata.uid] = create.manifest["spec"], child

    def keys_exist(self, create: CreateKeys, now: float) -> None:
        self.keys_known_at = now
        self.backoffs.pop(create.key, None)

    def deleted(self, delete: Delete, was_there: bool) -> None:
        children = self._children.of(delete.kind)
        self.backoffs.pop(delete.key, None)
        if not was_there:
            children.gone(delete.name, delete.uid)
        elif cached := children.find(delete.name, delete.uid):
            cached.deletion_asked = True
            cached.deletion_forced |= delete.force

    def looked_up(self, look_up: LookUp, child: Child | None, asked_at: float, framework_uid: str) -> None:
        self._children.of(look_up.kind).looked_up(look_up.name, look_up.uid, child)
        self.backoffs.pop(look_up.key, None)
        if self.unanswered.get(look_up.name, float("inf")) <= asked_at:
            del self.unanswered[look_up.name]
            if is_live_pod(child, framework_uid):
                self.unanswered[look_up.name] = asked_at + 1  # the watch may be far behind, so ask until it has gone

    def patched(self, patch: Patch, child: Child, took_effect: bool, now: float) -> None:
        self._children.of(patch.kind).looked_up(patch.name, patch.uid, child)
        if patch.news is not None:
            last = self.nudges.get(patch.uid)
            self.nudges[patch.uid] = Nudged(patch.news, last.times + 1 if last and last.news == patch.news else 1, now)
        if took_effect:
            self.backoffs.pop(patch.key, None)
        else:
            self._back_off(patch.key, ApiError(403, "an admission webhook undoes the change"), now)

    def updated(self, update: Update, child: Companion | None) -> None:
        """`child` is whatever has the name now."""
        self._children.of(update.kind).looked_up(update.name, update.uid, child)
        self.backoffs.pop(update.key, None)
        if child and child.metadata.uid == update.uid:
            self._written[update.uid] = update.spec, child

    def reviewed(self, account: str, allowed: bool | None, now: float) -> None:
        self.reviews[account] = Review(allowed, now)

    def log_read(self, read: ReadLog, log: bytes) -> None:
        if cached := self._children.pods.find(read.pod, read.uid):
            end = log_text.end_of(log)
            lines = [log_text.unstamped(each)[1] for each in end.decode(errors="replace").split("\n")]
            text = "\n".join(lines)
            plain = lastwords.plain_lines(text) if read.metrics else []
            found = ((name, patterns.last_figure(name, pattern, plain)) for name, pattern in read.metrics)
            figures = {name: value for name, value in found if value is not None}
            cached.log = Log(end, lastwords.find_error(text), figures, read.run.restart_count, read.is_whole)

    def log_is_being_kept(self, keep: KeepLog) -> None:
        """It is not tried again, however it goes."""
        if cached := self._children.pods.find(keep.pod, keep.uid):
            cached.kept_run, cached.log = keep.id.run.restart_count, cached.log and cached.log._replace(text=b"")
        if keep.remainder is not Remainder.NONE:
            self.followed |= {keep.uid}

    def log_kept(self, keep: KeepLog) -> None:
        self.followed -= {keep.uid}

    def refused(self, refusal: RefusePod) -> None:
        self._refuse(refusal.task_attempt, codes.POD_INVALID, refusal.cause)

    def failed(self, request: ChildRequest, error: ApiError, now: float, settled_at: float) -> LookUp | None:
        """Returns a question to ask at once. By `settled_at` the server has carried out the request or never will."""
        if isinstance(request, CreateKeys) and error.is_name_taken:
            self.keys_exist(request, now)
            return None
        if not isinstance(request, Create):
            longest = (
                times.LONGEST_DELETION_BACKOFF_SEC if isinstance(request, Delete) else times.LONGEST_REQUEST_BACKOFF_SEC
            )
            self._back_off(request.key, error, now, longest)
            # The child may have gone, and no watch tells of one that has lost its label.
            return LookUp(request.kind, request.name, request.uid) if isinstance(request, Patch) else None
        if error.may_have_happened and not request.kind.is_companion:
            self.unanswered[request.name] = settled_at
        if request.task_attempt and (code := _final_refusal(error)):
            self._refuse(request.task_attempt, code, error.message)
        elif request.role is None or error.is_name_taken:
            self._back_off(request.key, error, now)
        else:
            self.backoffs.pop(request.key, None)
            self._back_off(role_key(request.role), error, now)
        # The holder of the name may be ours, from a request whose reply was lost.
        return LookUp(request.kind, request.name, None) if error.is_name_taken else None

    def _refuse(self, task_attempt: TaskAttemptId, code: codes.Code, cause: str) -> None:
        self.refusals[task_attempt] = code.outcome(TaskOutcome, f"Failed to create the pod: {cause}")

    def _back_off(
        self, key: str, error: ApiError, now: float, longest: float = times.LONGEST_REQUEST_BACKOFF_SEC
    ) -> None:
        last = self.backoffs.get(key)
        if last is None or last.until <= now:  # the rest of one batch does not lengthen it
            seconds = min(last.seconds * 2, longest) if last else times.FIRST_REQUEST_BACKOFF_SEC
            self.backoffs[key] = Backoff(
                now + max(seconds, error.retry_after or 0), seconds, error.with_traceback(None)
            )


def is_live_pod(child: Child | None, framework_uid: str) -> bool:
    if not isinstance(child, Pod) or child.finished:
        return False
    return child.metadata.annotations.get(names.FRAMEWORK_UID) == framework_uid


def _final_refusal(error: ApiError) -> codes.Code | None:
    if error.is_invalid_object:
        return codes.POD_INVALID
    return codes.POD_REFUSED if error.is_rejection and not (error.is_over_quota or error.is_body_lost) else None


def _awaited_uids(status: FrameworkStatus) -> set[str | None]:
    attempt = status.attempt_status
    if status.state in CHILDLESS_STATES:
        return set()
    pods = {task.attempt_status.pod_uid for task in attempt.tasks if task.state not in CHILDLESS_STATES}
    return pods | {attempt.config_map_uid}
