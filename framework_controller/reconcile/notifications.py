"""`spec.notify`. A message is stored as Pending before it is sent, and then as Sent, so a failover loses none."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent.lastwords import headline
from framework_controller.api import codes
from framework_controller.api.culprit import culprit
from framework_controller.api.notification_status import Delivery, Notification, Notifications
from framework_controller.api.runs import RunId
from framework_controller.api.spec import Occasion, Trouble
from framework_controller.api.status import Activity, FailedTask, FrameworkOutcome, FrameworkStatus, State
from framework_controller.reconcile.blockers.endings import ending
from framework_controller.reconcile.model import logs
from framework_controller.reconcile.model.actions import Notify, ReadLog
from framework_controller.reconcile.model.blocker import Blocker, clock_time, last_line, one_line
from framework_controller.reconcile.model.inputs import Inputs

_HEADLINES = {
    Occasion.STARTED: "has started",
    Occasion.RETRYING: "has failed, and is retried",
    Occasion.RECOVERED: "is at work again",
    Occasion.SUCCEEDED: "has succeeded",
    Occasion.FAILED: "has failed",
    Occasion.STOPPED: "was stopped",
    Occasion.HELD: "has failed, and is held",
    Occasion.DEGRADED: "runs badly",
}
_BAD_NEWS = (Occasion.RETRYING, Occasion.FAILED, Occasion.HELD, Occasion.DEGRADED)


def advance(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    if not (inputs.framework.spec.notify or status.notifications):
        return status
    told, stored = status.notifications or Notifications(), inputs.framework.status
    if status.run_time and not (stored and stored.run_time):
        told = _with(inputs, told, Occasion.STARTED, f"It runs with {inputs.framework.spec.task_total} task(s).")
    if status.attempt_status.completion_status and not status.activity:
        told = _with_end(inputs, status, told)
    elif status.attempt_status.held_until:
        told = _with_hold(inputs, status, told)
    else:
        told = _with_degradation(inputs, status, _with_failure(inputs, status, told))
        if (due := _recovery_time(status, told)) and inputs.now >= due:
            told = _with(inputs, told, Occasion.RECOVERED, f"It goes on in run {RunId.of(status.attempt_status)}.")
    told = replace(told, latest=tuple(_with_answer(inputs, each) for each in told.latest))
    return status if told == Notifications() else replace(status, notifications=told)


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    due = _recovery_time(status, status.notifications) if status.notifications else None
    return due if due and due > inputs.now else None


def requests(inputs: Inputs, status: FrameworkStatus) -> Iterator[Notify]:
    metadata, notify = inputs.framework.metadata, inputs.framework.spec.notify
    for each in status.notifications.latest if status.notifications else ():
        key = metadata.uid, each.number
        if notify and each.is_pending and key not in inputs.expectations.deliveries:
            title = f"{metadata.namespace}/{metadata.name} {_HEADLINES[each.occasion]}"
            yield Notify(key, notify.to, title, each.text, each.occasion in _BAD_NEWS)


def blockers(inputs: Inputs) -> Iterator[Blocker]:
    if inputs.framework.spec.notify and (problem := _problem(inputs)):
        yield Blocker("NotifyRefused", f"nobody will be notified: {problem}", stalls=False, warns=True)


def _problem(inputs: Inputs) -> str:
    """It does not tell a destination that is closed to the namespace from one that does not exist."""
    if not (notify := inputs.framework.spec.notify):
        return "spec.notify was removed"
    namespace = inputs.framework.metadata.namespace
    usable = [name for name, allowed in inputs.settings.destinations.items() if {namespace, "*"} & allowed]
    if notify.to in usable:
        return ""
    return one_line(f"{namespace} has no destination {notify.to}; it has {', '.join(usable) or 'none'}")


def _with(inputs: Inputs, told: Notifications, occasion: Occasion, text: str) -> Notifications:
    notify = inputs.framework.spec.notify
    # Whoever asks for the failure would want to hear of it while it can be mended.
    if not (notify and (occasion in notify.when or (occasion is Occasion.HELD and Occasion.FAILED in notify.when))):
        return told
    number = told.latest[-1].number + 1 if told.latest else 1
    new = Notification(occasion=occasion, number=number, time=inputs.stamp, text=text)
    return replace(told, latest=(*(each for each in told.latest if each.occasion is not occasion), new))


def _with_answer(inputs: Inputs, each: Notification) -> Notification:
    if not each.is_pending:
        return each
    answer = inputs.expectations.deliveries.get((inputs.framework.metadata.uid, each.number))
    if answer is None and not (answer := _problem(inputs)):
        return each
    return replace(each, delivery=Delivery.FAILED if answer else Delivery.SENT, text=answer)


def _with_end(inputs: Inputs, status: FrameworkStatus, told: Notifications) -> Notifications:
    """It does not wait for Completed, which a long grace period, a failover or a lost node would hold up."""
    if inputs.framework.is_completed or inputs.framework.metadata.deleting or not _are_logs_read(inputs, status):
        return told
    occasion, text = _end(status)
    is_told = any(each.occasion is occasion and each.time >= status.attempt_status.start_time for each in told.latest)
    return told if is_told else _with(inputs, told, occasion, text)


def _with_hold(inputs: Inputs, status: FrameworkStatus, told: Notifications) -> Notifications:
    attempt = status.attempt_status
    failure = _latest_failure(inputs, status)
    if not (failure and attempt.held_until) or str(failure[0]) == told.failed_run:
        return told
    text = f"{failure[1]}\nIts pods stay until {clock_time(attempt.held_until.timestamp())}."
    return replace(_with(inputs, told, Occasion.HELD, text), failed_run=str(failure[0]))


def _with_degradation(inputs: Inputs, status: FrameworkStatus, told: Notifications) -> Notifications:
    stored = inputs.framework.status and inputs.framework.status.attempt_status.degraded
    if not (found := status.attempt_status.degraded) or (stored and stored.reason is found.reason):
        return told
    last = max((each.time.timestamp() for each in told.latest if each.occasion is Occasion.DEGRADED), default=0)
    if found.reason is Trouble.SLOWDOWN:
        pause = times.DEGRADED_AGAIN_SEC
    else:  # a slowdown that has turned into this is news at once
        pause = 0 if stored else times.FIRST_NOTIFY_PAUSE_SEC
    if inputs.now < last + pause:
        return told
    return _with(inputs, told, Occasion.DEGRADED, f"In {found.task}, {found.text}.")


def _are_logs_read(inputs: Inputs, status: FrameworkStatus) -> bool:
    """They may show the cause, and the last figures."""
    return status.state is State.COMPLETED or not any(isinstance(e, ReadLog) for e in logs.requests(inputs, status))


def _with_failure(inputs: Inputs, status: FrameworkStatus, told: Notifications) -> Notifications:
    """In a crash loop, the pause between two messages doubles."""
    if not (failure := _latest_failure(inputs, status)) or str(failure[0]) == told.failed_run:
        return told
    since = inputs.now - told.failure_time.timestamp() if told.failure_time else float("inf")
    if since < told.pause_sec:
        return replace(told, failed_run=str(failure[0]), untold_failures=told.untold_failures + 1)
    is_calm = since > 2 * times.LONGEST_NOTIFY_PAUSE_SEC
    pause = times.FIRST_NOTIFY_PAUSE_SEC if is_calm else min(2 * told.pause_sec, times.LONGEST_NOTIFY_PAUSE_SEC)
    more = f"\nIt has failed {told.untold_failures} more time(s) since the last message." * bool(told.untold_failures)
    told = _with(inputs, told, Occasion.RETRYING, failure[1] + more)
    return replace(told, failed_run=str(failure[0]), failure_time=inputs.stamp, untold_failures=0, pause_sec=pause)


def _latest_failure(inputs: Inputs, status: FrameworkStatus) -> tuple[RunId, str] | None:
    """Of a run that another follows."""
    attempt = status.attempt_status
    if outcome := attempt.run_outcome:
        if not (_is_failure(outcome) and _are_logs_read(inputs, status)):
            return None
        return RunId.of(attempt), _cause(outcome, attempt.failed_tasks)
    for run in status.previous_attempts[-1:]:
        if _is_failure(run.completion_status) and not run.recovery_time:
            return RunId.of(run), _cause(run.completion_status, run.failed_tasks)
    return None


def _recovery_time(status: FrameworkStatus, told: Notifications) -> float | None:
    """A job in a crash loop is at work for moments, which is no recovery."""
    if status.activity is not Activity.RUNNING or not (told.failure_time and status.timeline):
        return None
    if any(each.occasion is Occasion.RECOVERED and each.time > told.failure_time for each in told.latest):
        return None
    return max(status.timeline[-1].since, told.failure_time).timestamp() + times.RECOVERED_SEC


def _is_failure(outcome: FrameworkOutcome) -> bool:
    return not outcome.succeeded and outcome.code not in codes.PAUSES


def _cause(outcome: FrameworkOutcome, failed_tasks: Sequence[FailedTask]) -> str:
    blamed = culprit(outcome, failed_tasks)
    if not (blamed and blamed.log_tail) or codes.is_disruption(outcome):
        return one_line(f"{outcome.summary}: {outcome.diagnostics}")
    words = headline(blamed.error) if blamed.error else last_line(blamed.log_tail)
    place = blamed.name + f" on {blamed.node_name}" * bool(blamed.node_name)
    return one_line(f"{outcome.phrase} ({outcome.code}) in {place}: {words}".removesuffix(": "))


def _end(status: FrameworkStatus) -> tuple[Occasion, str]:
    outcome = status.attempt_status.completion_status
    code = outcome.code if outcome else 0
    occasion = Occasion.STOPPED if code in codes.STOPS else Occasion.FAILED if code else Occasion.SUCCEEDED
    figures = ", ".join(f"{name}={each.last}" for name, each in (status.metrics or {}).items())
    return occasion, f"{ending(status.attempt_status)}\n{figures}".strip()
