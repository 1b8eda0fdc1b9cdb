"""Make a status fit into etcd. Actions wait for the status, so one too large to store would block even Stop."""

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api import compression
from framework_controller.api.framework import Framework
from framework_controller.api.status import FailedTask, FrameworkStatus, TaskStatus
from framework_controller.reconcile.model.statuses import with_attempt
from framework_controller.reconcile.model.trimming import tail, trim_diagnostics
from framework_controller.reconcile.packing import Packer

OBJECT_BYTES = 1536 * 1024  # etcd's default limit on a request
_SPARE_BYTES = 64 * 1024  # for managedFields and users' later edits

# Characters kept of each message: of the tasks in general, and of the one that ended the attempt.
_CUTS = ((None, None), (1024, None), (256, None), (64, None), (0, None), (0, 1024), (0, 0))
_LEAST_TASK_BYTES = 450  # its keys alone have that many
_SAMPLED_FROM, _STRIDE = 1000, 23  # a prime, since tasks often fail by whole nodes of 8
_LEEWAY = 1.15  # for a sample, which compresses a little worse than the whole
_BASE64 = 4 / 3


def fit(framework: Framework, status: FrameworkStatus, compress: bool, packer: Packer) -> tuple[FrameworkStatus, bytes]:
    """The status, with its messages trimmed if need be, and the JSON to store."""
    free_bytes = OBJECT_BYTES - _SPARE_BYTES - len(framework.spec_json) - len(framework.metadata_json)
    threshold = compression.THRESHOLD_BYTES if compress else None
    sample = _sample(status) if _text_length(status) > free_bytes else None
    for others, trigger in _CUTS:
        if sample and others != 0 and _estimate(_trim(sample, others, trigger), compress) > _LEEWAY * free_bytes:
            continue
        status = _trim(status, others, trigger)
        encoded = _encode(status, threshold, free_bytes, packer)
        if _stored_size(encoded) <= free_bytes:
            return status, encoded
    # Compressing against the setting is better than never storing.
    return status, _encode(status, 0, free_bytes, packer)


def _sample(status: FrameworkStatus) -> FrameworkStatus | None:
    """To try a cut on thousands of tasks takes long, so it is first tried on some."""
    roles = status.attempt_status.roles
    if sum(len(role.task_statuses) for role in roles) < _SAMPLED_FROM:
        return None
    # The last of each stride, so that a small role does not count as a large one.
    some = tuple(replace(role, task_statuses=role.task_statuses[_STRIDE - 1 :: _STRIDE]) for role in roles)
    return with_attempt(status, task_role_statuses=some)


def _estimate(sample: FrameworkStatus, compress: bool) -> float:
    roles = sample.attempt_status.roles
    return _STRIDE * (len(Packer().pack(roles)) * _BASE64 if compress else len(msgspec.json.encode(roles)))


def _encode(status: FrameworkStatus, threshold: int | None, free_bytes: int, packer: Packer) -> bytes:
    roles = status.attempt_status.roles
    if threshold is None or sum(len(role.task_statuses) for role in roles) * _LEAST_TASK_BYTES < threshold:
        plain = msgspec.json.encode(roles)
        if threshold is None or (len(plain) < threshold and _stored_size(plain) <= free_bytes):
            return msgspec.json.encode(with_attempt(status, task_role_statuses=msgspec.Raw(plain)))
    return msgspec.json.encode(compression.compressed(status, packer.pack(roles)))


def _stored_size(encoded: bytes) -> int:
    # The server writes each of these as a six-character escape.
    return len(encoded) + 5 * sum(encoded.count(character) for character in (b"<", b">", b"&"))


def _text_length(status: FrameworkStatus) -> int:
    outcomes = (task.attempt_status.completion_status for task in status.attempt_status.tasks)
    return sum(len(outcome.diagnostics) for outcome in outcomes if outcome)


def _trim(status: FrameworkStatus, others: int | None, trigger_limit: int | None) -> FrameworkStatus:
    if others is None:
        return status
    outcome = status.attempt_status.completion_status
    trigger = (outcome.trigger.task_role_name, outcome.trigger.task_index) if outcome and outcome.trigger else None
    roles = tuple(
        replace(
            role,
            task_statuses=tuple(
                _trim_task(task, trigger_limit if (role.name, task.index) == trigger else others)
                for task in role.task_statuses
            ),
        )
        for role in status.attempt_status.roles
    )
    if outcome and trigger_limit is not None:
        outcome = trim_diagnostics(outcome, trigger_limit)
    if trigger_limit is not None:
        status = _trim_history(status, trigger_limit // 4)
    return with_attempt(status, task_role_statuses=roles, completion_status=outcome)


def _trim_history(status: FrameworkStatus, limit: int) -> FrameworkStatus:
    def trimmed(failures: tuple[FailedTask, ...]) -> tuple[FailedTask, ...]:
        return tuple(
            replace(each, log_tail=tail(each.log_tail, limit), error=tail(each.error or "", limit) or UNSET)
            for each in failures
        )

    history = tuple(
        replace(
            each,
            completion_status=trim_diagnostics(each.completion_status, limit),
            failed_tasks=trimmed(each.failed_tasks),
            hang=replace(each.hang, stacks=()) if each.hang else UNSET,
        )
        for each in status.previous_attempts
    )
    status = replace(status, previous_attempts=history)
    return with_attempt(status, failed_tasks=trimmed(status.attempt_status.failed_tasks))


def _trim_task(task: TaskStatus, limit: int | None) -> TaskStatus:
    outcome = task.attempt_status.completion_status
    if outcome is None or limit is None:
        return task
    if pod := outcome.pod:
        containers = tuple(replace(each, message=tail(each.message, limit)) for each in pod.containers)
        outcome = replace(outcome, pod=replace(pod, message=pod.message[:limit], containers=containers))
    return with_attempt(task, completion_status=trim_diagnostics(outcome, limit))
