"""What a user asks for. The CRD's defaults, limits and descriptions are generated from these types."""

from enum import StrEnum
from typing import Annotated, Any

from framework_controller.api.names import NAME_PATTERN
from framework_controller.api.record import Record, doc

MAX_TASKS = 10_000
RETRY_ALWAYS = -2
RETRY_EVERY_FAILURE = -1

_INT32_MAX = 2**31 - 1


class ExecutionType(StrEnum):
    CREATE = "Create"
    START = "Start"
    STOP = "Stop"


class RetryPolicy(Record, frozen=True, kw_only=True):
    fancy_retry_policy: Annotated[
        bool,
        doc("Retry Transient failures without counting them, and never retry Permanent ones."),
    ] = False
    max_retry_count: Annotated[
        int,
        doc(
            "How many counted retries a failure may get. -1 retries every failure; -2 also retries after success.",
            ge=RETRY_ALWAYS,
            le=_INT32_MAX,
        ),
    ] = 0


class CompletionPolicy(Record, frozen=True, kw_only=True):
    min_failed_task_count: Annotated[
        int,
        doc("Fail the attempt once this many tasks of the role have failed. Below 1 is off.", ge=-1, le=_INT32_MAX),
    ] = 1
    min_succeeded_task_count: Annotated[
        int,
        doc("Succeed once this many tasks of the role have succeeded. Below 1 is off.", ge=-1, le=_INT32_MAX),
    ] = -1


class TaskSpec(Record, frozen=True, kw_only=True):
    retry_policy: Annotated[RetryPolicy, doc("When one task is run again, leaving the others alone.")] = RetryPolicy()
    pod_graceful_deletion_timeout_sec: Annotated[
        int | None,
        doc(
            "Force-delete a pod that is still there this many seconds after its deletion began. Its processes may "
            "then overlap with those of the next attempt. Null never forces."
        ),
    ] = None
    pod: Annotated[
        dict[str, Any],
        doc("A pod template: metadata and spec. restartPolicy defaults to Never. An edit reaches later pods only."),
    ]


class TaskRole(Record, frozen=True, kw_only=True):
    name: Annotated[
        str,
        doc("Unique in the Framework: lower-case letters, digits and inner hyphens.", pattern=NAME_PATTERN),
    ]
    task_number: Annotated[
        int,
        doc("How many tasks the role has. It may change while the Framework runs.", ge=0, le=MAX_TASKS),
    ] = 1
    framework_attempt_completion_policy: Annotated[
        CompletionPolicy,
        doc("When this role's tasks end the whole attempt. Otherwise it succeeds once every task is over."),
    ] = CompletionPolicy()
    task: Annotated[TaskSpec, doc("What each task of the role runs.")]


class FrameworkSpec(Record, frozen=True, kw_only=True):
    description: Annotated[str | None, doc("Free text, for people.")] = None
    execution_type: Annotated[
        ExecutionType,
        doc("Start runs the Framework, Create holds its next attempt, and Stop ends it for good."),
    ] = ExecutionType.START
    retry_policy: Annotated[RetryPolicy, doc("When the whole Framework is run again.")] = RetryPolicy()
    task_roles: Annotated[
        tuple[TaskRole, ...],
        doc(f"Required. The groups of identical tasks, with at most {MAX_TASKS} tasks in all."),
    ] = ()

    @property
    def task_total(self) -> int:
        return sum(role.task_number for role in self.task_roles)
