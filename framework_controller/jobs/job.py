"""A Framework and its tasks, as a person thinks of them."""

import contextlib
import functools
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from framework_controller.api import codes, effective, goodput, names
from framework_controller.api.compression import expand_document
from framework_controller.api.culprit import failed_for_good
from framework_controller.api.framework import Framework, decode_framework
from framework_controller.api.runs import RunId, earlier_runs
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import GangPhase, State, TaskStatus
from framework_controller.jobs import description, layout
from framework_controller.jobs.metrics import Metric, metric_of

_DEEPEST = 90


@dataclass(frozen=True, kw_only=True)
class Task:
    """One task in the Framework's current attempt."""

    role: str
    index: int
    pod_name: str
    status: str
    """Pending, Running, Retrying, Succeeded or Failed. Stopping and then Stopped if its job ended, or it was scaled
    away. Unknown while its node is lost."""
    is_chief: bool
    gpus: int
    node: str | None
    retries: int
    started: datetime
    ended: datetime | None
    code: int | None
    """The completion code of its current attempt."""
    log_tail: str
    """Of a task that failed: the end of its log, as stored in the status."""

    @property
    def name(self) -> str:
        """Such as `worker-0`."""
        return f"{self.role}-{self.index}"


class Job:
    """A Framework at one moment."""

    known_until: float | None = None
    """If no controller is at work: the time at which one last was. The status may be out of date from then on."""

    def __init__(self, document: dict[str, Any]) -> None:
        try:
            framework = decode_framework(msgspec.json.encode(document))
        except RecursionError:
            framework = decode_framework(msgspec.json.encode(_shallow(document, _DEEPEST)))
        self._hold(framework, document)

    def _hold(self, framework: Framework, document: dict[str, Any] | bytes) -> None:
        self._framework, self._document = framework, document
        self._status = self._framework.status
        self._outcome = self._status.attempt_status.completion_status if self._status else None

    def __repr__(self) -> str:
        return f"<Job {self.namespace}/{self.name}: {self.status}>"

    def __str__(self) -> str:
        """As `frameworkctl get` shows it."""
        return layout.unstyled(description.describe(self))

    def _repr_html_(self) -> str:
        return description.as_html(self)

    @functools.cached_property
    def document(self) -> dict[str, Any]:
        """The whole object as the API server has it, with a compressed status expanded, down to 90 levels."""
        whole = msgspec.json.decode(self._document) if isinstance(self._document, bytes) else self._document
        document: dict[str, Any] = _shallow(whole, _DEEPEST)
        return document if self._framework.status_problem else expand_document(document)

    @property
    def name(self) -> str:
        return self._framework.metadata.name

    @property
    def namespace(self) -> str:
        return self._framework.metadata.namespace

    @property
    def uid(self) -> str:
        return self._framework.metadata.uid

    @property
    def created(self) -> datetime | None:
        return self._framework.metadata.creation_timestamp

    @property
    def ended(self) -> datetime | None:
        return self._status.completion_time if self._status else None

    @property
    def completed(self) -> bool:
        """It is over for good, and nothing of it runs."""
        return self._status is not None and self._status.state is State.COMPLETED

    @property
    def succeeded(self) -> bool:
        return self.completed and self.code == 0

    @property
    def code(self) -> int | None:
        """The completion code of the current attempt."""
        return self._outcome.code if self._outcome else None

    @property
    def status(self) -> str:
        """Pending, Queued, Held, Suspended, Running, Ending, Retrying, Succeeded, Failed, Stopped or Deleting.

        With `spec.recovery`, also Saving, Restarting or HeldOnFailure. While it waits for other Frameworks, Waiting.
        """
        spec, status = self._framework.spec, self._status
        if self._framework.metadata.deleting:
            return "Deleting"
        if self.completed:
            return "Succeeded" if self.succeeded else "Stopped" if self.code in codes.STOPS else "Failed"
        if status is None:
            return "Pending"
        if self._framework.is_suspended(status):
            return "Suspended"
        if spec.execution_type is ExecutionType.CREATE and status.state is State.CREATION_PENDING:
            return "Held" if self._framework.whole_spec.execution_type is ExecutionType.CREATE else "Waiting"
        if status.gang and status.gang.phase is not GangPhase.ADMITTED and self.code in (None, codes.YIELDED.number):
            return "Queued"
        if self._outcome:
            return "Retrying" if status.state is State.ATTEMPT_COMPLETED else "Ending"
        if status.attempt_status.restart:
            return "HeldOnFailure" if status.attempt_status.held_until else "Restarting"
        if status.attempt_status.save:
            return "Saving"
        return "Running" if status.state is State.RUNNING else "Pending"

    @property
    def message(self) -> str:
        """Why it waits, or how it ended. Empty while all is well."""
        if problem := self._framework.status_problem:
            return f"the controller cannot read {problem}"
        if self._status is None:
            return "it has no status yet; is the controller running?"
        return self._status.message

    @property
    def failed_tasks(self) -> list[str]:
        """The names of the tasks whose last try in this attempt failed. A job may succeed although it has some."""
        return failed_for_good(self._status.attempt_status) if self._status else []

    @property
    def sweep(self) -> str | None:
        """The name of the sweep that it is a trial of."""
        return self._framework.metadata.labels.get(names.SWEEP_LABEL)

    @property
    def values(self) -> dict[str, str]:
        """Of a sweep's trial: the variables that set it apart."""
        with contextlib.suppress(msgspec.DecodeError):
            stored = self._framework.metadata.annotations.get(names.VALUES_ANNOTATION, "{}")
            return msgspec.json.decode(stored, type=dict[str, str])
        return {}

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those of `spec.metrics` that it has printed. While it runs, 45 s behind at most."""
        status = self._status
        return {name: metric_of(e, status.start_time) for name, e in (status.metrics or {}).items()} if status else {}

    @property
    def runs(self) -> list[str]:
        """Those that it remembers, oldest first and the current one last, each as ATTEMPT.RESTART."""
        earlier = earlier_runs(self._status) if self._status else {}
        return [str(each) for each in (*earlier, RunId(self.attempt, self.restarts))]

    @property
    def log_claim(self) -> str | None:
        """The claim that has every task's whole output."""
        return self._framework.spec.log_claim

    @property
    def log_folder(self) -> str | None:
        """Where that is on the claim."""
        return names.log_folder(self.namespace, self.name, self.uid) if self.log_claim else None

    @property
    def submitter(self) -> str | None:
        """As the client that submitted it has said. Nothing checks that."""
        return self._framework.metadata.annotations.get(names.SUBMITTER_ANNOTATION)

    @property
    def command(self) -> str | None:
        """As it was given to `submit`."""
        return self._framework.metadata.annotations.get(names.COMMAND_ANNOTATION)

    @property
    def commit(self) -> str | None:
        """The git commit of its `--code`, followed by `-dirty` if the folder differed from it."""
        return self._framework.metadata.annotations.get(names.COMMIT_ANNOTATION)

    @property
    def duration_sec(self) -> int | None:
        """Its time so far, less any in which it was held, queued or suspended. None before it has been admitted."""
        if spent := self.seconds_spent:
            has_begun = self._status and (self._status.run_time or self._status.attempt_status.admit_time)
            return sum(spent[each] for each in goodput.HOLDING_GPUS) or (0 if has_begun else None)
        began = self._status and (self._status.run_time or self._status.start_time)  # they were not counted then
        return max(int(((self.ended or datetime.now(UTC)) - began).total_seconds()), 0) if began else None

    @property
    def queue_position(self) -> int | None:
        """While it waits in a built-in queue: its place there, from 1. Beyond 8 it is only roughly right."""
        gang = self._status and self._status.gang
        return (gang.position or None) if gang else None

    @property
    def team(self) -> str | None:
        """Of a gang in the built-in queue: the team whose share it counts towards."""
        gang = self._status and self._status.gang
        return (gang.team or None) if gang else None

    @property
    def spread(self) -> dict[str, int]:
        """By each level of the network, such as the label of racks: in how many domains its tasks with GPUs are."""
        return dict(self._status.spread or {}) if self._status else {}

    @property
    def estimated_start(self) -> datetime | None:
        """When it starts if the gangs before it run until their deadlines. None if that is not known."""
        gang = self._status and self._status.gang
        return (gang.estimated_start_time or None) if gang else None

    @property
    def conditions(self) -> dict[str, bool]:
        """Those that it has of Admitted, Ready, Suspended, Stalled, Succeeded and Failed."""
        return {each.type: each.status == "True" for each in self._status.conditions} if self._status else {}

    @property
    def attempt(self) -> int:
        """The current attempt's number, from 0. Yielding to another gang and being suspended raise it too."""
        return self._status.attempt_status.id if self._status else 0

    @property
    def restarts(self) -> int:
        """How often the current attempt has been restarted in place."""
        return self._status.attempt_status.restart_count if self._status else 0

    @property
    def step(self) -> int | None:
        """By a progress bar, or the group of `spec.recovery.progressPattern`. While it runs, 45 s behind at most."""
        return self._status.progress.step if self._status and self._status.progress else None

    @property
    def seconds_spent(self) -> dict[str, int]:
        """Until now, by the keys of `status.secondsSpent`. Empty if they were not counted."""
        now = self.known_until or time.time()
        return goodput.seconds_spent(self._status, now) if self._status and self._status.seconds_spent else {}

    @property
    def goodput(self) -> float | None:
        """From 0 to 1: its time running, out of all its time but that queued or suspended.

        For a job that shows no steps this is an upper bound, and None once it may have lost work.
        """
        spent = self.seconds_spent
        return goodput.goodput(spent) if spent and self._status and goodput.is_known(self._status) else None

    @property
    def roles(self) -> dict[str, int]:
        """The number of tasks that each role is to have. For an elastic role that runs, it is the current size."""
        roles = (*self._framework.whole_spec.task_roles, *self._framework.spec.task_roles)
        return {role.name: role.task_number for role in roles}

    @property
    def gpus(self) -> int:
        """Requested by all tasks of the current stage together."""
        return self._framework.spec.gpu_total

    @property
    def chief(self) -> tuple[str, int] | None:
        """The role and index of the task that speaks for the job."""
        return self._framework.spec.chief

    @functools.cached_property
    def tasks(self) -> list[Task]:
        gpus = {
            role.name: role.gpus for role in effective.with_devices(self._framework.whole_spec, self._status).task_roles
        }
        chief = self.chief
        return [
            _task(role.name, task, (role.name, task.index) == chief, gpus.get(role.name, 0))
            for role in (self._status.attempt_status.roles if self._status else ())
            for task in role.task_statuses
        ]


def job_from_json(document: bytes) -> Job:
    """Quicker than `Job`, as long as nobody asks for its `document`. It raises RecursionError for absurd nesting."""
    job = Job.__new__(Job)
    job._hold(decode_framework(document), document)  # noqa: SLF001
    return job


def framework_of(job: Job) -> Framework:
    """For this package and the CLI. It is no method, since Job is public."""
    return job._framework  # noqa: SLF001


def _shallow(value: Any, levels: int) -> Any:
    """The server stores deeper nesting than Python can print or copy. No real field lies that deep."""
    if isinstance(value, dict):
        return {key: _shallow(item, levels - 1) for key, item in value.items()} if levels else None
    if isinstance(value, list):
        return [_shallow(item, levels - 1) for item in value] if levels else None
    return value


def _task(role: str, task: TaskStatus, is_chief: bool, gpus: int) -> Task:
    attempt = task.attempt_status
    outcome = attempt.completion_status
    if outcome is None:
        status = (
            "Unknown" if attempt.node_lost or attempt.lease else "Running" if task.state is State.RUNNING else "Pending"
        )
    elif task.state is State.ATTEMPT_COMPLETED:
        status = "Retrying"
    elif outcome.code in codes.STOPS:
        status = "Stopped" if task.state is State.COMPLETED else "Stopping"
    else:
        status = outcome.type.name
    return Task(
        role=role,
        index=task.index,
        pod_name=attempt.pod_name,
        status=status,
        is_chief=is_chief,
        gpus=gpus,
        node=attempt.pod_node_name or None,
        retries=task.retry_policy_status.total_retried_count,
        started=attempt.start_time,
        ended=attempt.finish_time or attempt.completion_time,
        code=outcome.code if outcome else None,
        log_tail=outcome.log_tail if outcome and outcome.pod else "",
    )
