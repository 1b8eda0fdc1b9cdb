"""What the controller stores. Clients index these keys without checking: add keys, never drop or retype one."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from msgspec import UNSET, UnsetType

from framework_controller.api.node_status import AgentLease, NodeFault, NodeFaults, NodeSignal
from framework_controller.api.notification_status import Notifications
from framework_controller.api.record import Record, doc
from framework_controller.api.run_status import Degradation, LastSave, Onset, Progress, Setback


class State(StrEnum):
    """Shared by Frameworks, whose child is a ConfigMap, and tasks, whose child is a pod."""

    CREATION_PENDING = "AttemptCreationPending"
    CREATION_REQUESTED = "AttemptCreationRequested"
    PREPARING = "AttemptPreparing"
    RUNNING = "AttemptRunning"
    DELETION_PENDING = "AttemptDeletionPending"
    DELETION_REQUESTED = "AttemptDeletionRequested"
    DELETING = "AttemptDeleting"
    ATTEMPT_COMPLETED = "AttemptCompleted"
    COMPLETED = "Completed"


CHILDLESS_STATES = frozenset({State.ATTEMPT_COMPLETED, State.COMPLETED})


class CompletionType(Record, frozen=True, kw_only=True):
    name: Annotated[str, doc("Succeeded for code 0, otherwise Failed.")]
    attributes: Annotated[
        tuple[str, ...] | None,
        doc("Any of Transient, Conflict and Permanent; fancyRetryPolicy acts on them."),
    ] = ()


class ContainerResult(Record, frozen=True, kw_only=True, omit_defaults=True):
    name: Annotated[str, doc("The container's name.")]
    reason: Annotated[str, doc("Why it ended, as its node reported.")] = ""
    message: Annotated[str, doc("Its termination message, or the tail of its log.")] = ""
    signal: Annotated[int, doc("The signal that ended it.")] = 0
    code: Annotated[int, doc("Its exit code.")]


class PodResult(Record, frozen=True, kw_only=True, omit_defaults=True):
    reason: Annotated[str, doc("The pod's own reason, such as Evicted.")] = ""
    message: Annotated[str, doc("The pod's own message.")] = ""
    containers: Annotated[tuple[ContainerResult, ...], doc("Every container and init container that ended.")] = ()


class Trigger(Record, frozen=True, kw_only=True):
    message: Annotated[str, doc("Which rule was met.")]
    task_role_name: Annotated[str, doc("The task's role.")]
    task_index: Annotated[int, doc("The task's index.")]


class Outcome(Record, frozen=True, kw_only=True):
    code: Annotated[int, doc("0 for success, a container's exit code, or a negative code of the controller's.")]
    phrase: Annotated[str, doc("The code's name.")]
    type: Annotated[CompletionType, doc("The code's class.")]
    diagnostics: Annotated[str, doc("The cause. For a failed pod it ends in one line of JSON.")] = ""

    @property
    def succeeded(self) -> bool:
        return self.code == 0


class TaskOutcome(Outcome, frozen=True, kw_only=True):
    pod: Annotated[PodResult | UnsetType, doc("How the pod ended, if it ended by itself.")] = UNSET

    @property
    def log_tail(self) -> str:
        """The pod's own message, or the last words of the container that failed."""
        if not self.pod or -200 < self.code < 0:  # these codes say that the cluster ended it, and name the cause
            return self.diagnostics
        failed = [each for each in self.pod.containers if each.code]
        failed.sort(key=lambda each: each.code != self.code)
        return self.pod.message or next((each.message for each in failed if each.message), "")


class FrameworkOutcome(Outcome, frozen=True, kw_only=True):
    trigger: Annotated[Trigger | UnsetType, doc("The task that ended the attempt, if one did.")] = UNSET

    @property
    def summary(self) -> str:
        task = f" in {self.trigger.task_role_name}-{self.trigger.task_index}" if self.trigger else ""
        return f"{self.phrase} ({self.code}){task}"


class RetryStatus(Record, frozen=True, kw_only=True):
    total_retried_count: Annotated[int, doc("Retries so far, counted or not.")] = 0
    accountable_retried_count: Annotated[int, doc("Retries that count against maxRetryCount.")] = 0
    retry_delay_sec: Annotated[
        int | None,
        doc("While a retry waits: its delay from the attempt's completionTime."),
    ] = None
    quick_attempt_count: Annotated[
        int,
        doc("How many earlier attempts in a row ended within seconds; retries back off as it grows."),
    ] = 0


class Attempt(Record, frozen=True, kw_only=True):
    id: Annotated[int, doc("The attempt's number, from 0; equals totalRetriedCount.")]
    start_time: Annotated[datetime, doc("When the attempt began.")]
    run_time: Annotated[datetime | None, doc("When it was first seen running.")] = None
    finish_time: Annotated[
        datetime | None,
        doc("When its work ended: when the containers did, or else when the outcome was decided."),
    ] = None
    completion_time: Annotated[datetime | None, doc("When nothing of it was left.")] = None
    instance_uid: Annotated[str | None, doc("The id, an underscore, and the UID of the ConfigMap or pod.")] = None


class Lifecycle(Record, frozen=True, kw_only=True):
    """What a Framework's status and a task's have in common."""

    state: Annotated[State, doc("Where the current attempt stands. Completed is final.")] = State.CREATION_PENDING
    start_time: Annotated[datetime, doc("When the first attempt began.")]
    run_time: Annotated[datetime | None, doc("When any attempt was first seen running.")] = None
    completion_time: Annotated[datetime | None, doc("When the state became Completed.")] = None
    transition_time: Annotated[datetime, doc("When the state last changed.")]
    retry_policy_status: Annotated[RetryStatus, doc("Retries made and due.")] = RetryStatus()


class TaskAttempt(Attempt, frozen=True, kw_only=True):
    pod_name: Annotated[str, doc("The pod's name: Framework, role and index, joined by hyphens.")]
    pod_uid: Annotated[str | None, doc("The pod's UID, once it exists.")] = None
    pod_node_name: Annotated[str | None, doc("The pod's node; empty until it is placed.")] = None
    pod_ip: Annotated[str | None, doc("The pod's address; empty until it has one.")] = None
    pod_host_ip: Annotated[str | None, doc("The address of the pod's node; empty until it is known.")] = None
    node_lost: Annotated[
        bool | UnsetType,
        doc("The pod's node is not ready or has been deleted, so nobody knows whether the pod still runs."),
    ] = UNSET
    node_signal: Annotated[NodeSignal | UnsetType, doc("The cluster says that the pod's node is unhealthy.")] = UNSET
    lease: Annotated[AgentLease | UnsetType, doc("The pod's agent has fallen silent, and its lease runs out.")] = UNSET
    completion_status: Annotated[TaskOutcome | None, doc("The attempt's outcome. Once set it stays.")] = None


class TaskStatus(Lifecycle, frozen=True, kw_only=True):
    index: Annotated[int, doc("The task's index in its role, from 0.")]
    instance_uid: Annotated[str, doc("Tells this task from another that had, or gets, the same index.")] = ""
    deletion_pending: Annotated[bool, doc("The task was scaled away, and leaves once its pod is gone.")] = False
    attempt_status: Annotated[TaskAttempt, doc("The task's current attempt: one pod.")]
    failed_nodes: Annotated[
        tuple[str, ...] | UnsetType,
        doc("Where it failed last, if its next pod is to prefer another node."),
    ] = UNSET
    has_run: Annotated[bool | UnsetType, doc("An earlier attempt ran, though too briefly to set runTime.")] = UNSET


class RolePhase(StrEnum):
    LATER = "Later"
    AWAITS_READY = "AwaitsReady"
    RUNS_ON = "RunsOn"
    OVER = "Over"


class RoleStatus(Record, frozen=True, kw_only=True):
    name: Annotated[str, doc("The role's name.")]
    instance_uid: Annotated[str, doc("Tells this role from another that had, or gets, the same name.")] = ""
    pod_graceful_deletion_timeout_sec: Annotated[
        int | None,
        doc("A copy from the spec, for when the role has left it."),
    ] = None
    task_statuses: Annotated[tuple[TaskStatus, ...], doc("The role's tasks, by index.")] = ()
    phase: Annotated[
        RolePhase | UnsetType,
        doc(
            "With dependsOn: it is of a Later stage, AwaitsReady roles of this one, RunsOn from an earlier one, or is "
            "Over. Absent for a role of this stage that waits for nothing."
        ),
    ] = UNSET
    task_number: Annotated[int | UnsetType, doc("With minTaskNumber: the size that it has been given.")] = UNSET

    @property
    def is_present(self) -> bool:
        """Its tasks are among those that run together now."""
        return self.phase not in (RolePhase.LATER, RolePhase.OVER)

    @property
    def is_member(self) -> bool:
        """It starts with the current stage, and so is of that stage's gang."""
        return self.is_present and self.phase is not RolePhase.RUNS_ON


class FailedTask(Record, frozen=True, kw_only=True):
    task_role_name: Annotated[str, doc("The task's role.")]
    task_index: Annotated[int, doc("The task's index.")]
    node_name: Annotated[str, doc("Its pod's node, if it had one.")]
    code: Annotated[int, doc("Its completion code; -220 if it was stopped because the attempt had failed.")]
    phrase: Annotated[str, doc("The code's name.")]
    finish_time: Annotated[datetime, doc("When it ended.")]
    log_tail: Annotated[str, doc("The end of the failed container's log, or its termination message.")]
    error: Annotated[str | UnsetType, doc("The traceback or fatal error in its log, or where it hung.")] = UNSET
    lost_peer: Annotated[
        bool | UnsetType,
        doc("Its last words say that a peer went away or did not answer, so it may be only a victim."),
    ] = UNSET
    task_attempt_id: Annotated[int | UnsetType, doc("Which of the task's own attempts it was. Absent for 0.")] = UNSET

    @property
    def name(self) -> str:
        return f"{self.task_role_name}-{self.task_index}"


NotFinite = Literal["nan", "inf", "-inf"]  # which JSON has no number for


class Point(NamedTuple):
    seconds: float  # since the Framework's startTime
    step: int | None
    value: float | None  # None if it is not finite


class Figure(Record, frozen=True, kw_only=True):
    last: float | NotFinite
    min: float | UnsetType = UNSET
    max: float | UnsetType = UNSET
    task: str
    history: tuple[Point, ...] = ()


class Stack(Record, frozen=True, kw_only=True):
    tasks: Annotated[str, doc("The first few tasks that have a process with this stack, and how many more do.")]
    frames: Annotated[str, doc("A line for each call, innermost first. Empty if they gave no stack.")]


class Hang(Record, frozen=True, kw_only=True):
    since: Annotated[datetime, doc("When a task last showed progress, or else when the run began.")]
    detection_time: Annotated[datetime, doc("When the timeout was over.")]
    stacks: Annotated[tuple[Stack, ...], doc("Where the tasks were, the most suspect first.")] = ()


class RestartPhase(StrEnum):
    STOPPING = "Stopping"
    STARTING = "Starting"


class Restart(Record, frozen=True, kw_only=True):
    phase: Annotated[RestartPhase, doc("Stopping the run that failed, or Starting the pods that replace lost ones.")]
    since: Annotated[datetime, doc("When the phase began.")]
    completion_status: Annotated[FrameworkOutcome, doc("The outcome of the run that failed.")]
    counted: Annotated[bool, doc("Whether it counts against maxRetryCount.")]
    delay_sec: Annotated[int, doc("The next run begins no sooner than this after the failure.")]
    leftovers_suspected: Annotated[
        bool | UnsetType,
        doc("What an earlier run left in the pods may be the cause, so all are replaced, and it is not counted."),
    ] = UNSET
    held_until: Annotated[
        datetime | UnsetType,
        doc("With holdOnFailureSec: no retry is left, and the job ends then unless it is updated."),
    ] = UNSET


class Save(Record, frozen=True, kw_only=True):
    since: Annotated[datetime, doc("When the job was asked.")]
    until: Annotated[datetime, doc("When it is stopped at the latest.")]
    completion_status: Annotated[FrameworkOutcome, doc("Why it is to stop.")]


class PreviousAttempt(Record, frozen=True, kw_only=True):
    id: Annotated[int, doc("The attempt's number.")]
    start_time: Annotated[datetime, doc("When it began.")]
    run_time: Annotated[datetime | None, doc("When it was first seen running.")] = None
    completion_time: Annotated[datetime | None, doc("When nothing of it was left.")] = None
    completion_status: Annotated[FrameworkOutcome, doc("Its outcome, with the task that caused it.")]
    node_name: Annotated[str, doc("The node of that task.")] = ""
    failed_tasks: Annotated[tuple[FailedTask, ...], doc("Some tasks that failed, in the order they ended.")] = ()
    restart_count: Annotated[int, doc("How many restarts in place came before this run of the attempt.")] = 0
    in_place: Annotated[bool, doc("It was followed by a restart in place, and not by a new attempt.")] = False
    replaced_tasks: Annotated[str, doc("The first few tasks that got new pods in that restart.")] = ""
    leftovers_suspected: Annotated[bool | UnsetType, doc("As in the restart that followed it.")] = UNSET
    killed_tasks: Annotated[
        str | UnsetType,
        doc("The first few tasks in which a process outlasted the grace period of that restart, and got SIGKILL."),
    ] = UNSET
    finish_time: Annotated[datetime | None, doc("When its work ended.")] = None
    recovery_time: Annotated[datetime | None, doc("When the job was running again.")] = None
    progress: Annotated[Progress | UnsetType, doc("How far it had got.")] = UNSET
    hang: Annotated[Hang | UnsetType, doc("If it hung: since when, and where.")] = UNSET
    absent_rank: Annotated[str | UnsetType, doc("As in the attempt's status.")] = UNSET
    was_held: Annotated[bool | UnsetType, doc("No retry was left, and it was held until it was updated.")] = UNSET


class PausedRun(Record, frozen=True, kw_only=True):
    id: Annotated[int, doc("The attempt's number.")]
    restart_count: Annotated[int, doc("How many restarts in place came before this run of the attempt.")] = 0
    phrase: Annotated[str, doc("The name of the code that it ended with.")]


class Activity(StrEnum):
    """What a Framework's time goes into. Each is a field of SecondsSpent."""

    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    SAVING = "saving"
    REDONE = "redone"
    HUNG = "hung"
    RECOVERING = "recovering"
    SUSPENDED = "suspended"


class SecondsSpent(Record, frozen=True, kw_only=True):
    queued: Annotated[int, doc("Held, or waiting for its gang to be admitted.")] = 0
    starting: Annotated[int, doc("From admission until the first step or, if it shows none, until a task runs.")] = 0
    running: Annotated[int, doc("At work.")] = 0
    saving: Annotated[int, doc("From its last step until it was stopped after a save, or had succeeded.")] = 0
    redone: Annotated[int, doc("Work that was lost, since the job went back to a checkpoint.")] = 0
    hung: Annotated[int, doc("From the last progress until a hang was acted on.")] = 0
    recovering: Annotated[int, doc("From a failure until it runs again, less any time queued or suspended.")] = 0
    suspended: Annotated[int, doc("Suspended.")] = 0


class Period(Record, frozen=True, kw_only=True):
    activity: Annotated[Activity | UnsetType, doc("A key of secondsSpent. Absent once the work is over.")] = UNSET
    since: Annotated[datetime, doc("When it began. It lasts until the next one does.")]


class GangPhase(StrEnum):
    WAITING = "Waiting"
    PLACING = "Placing"
    RELEASING = "Releasing"
    ADMITTED = "Admitted"


class BlockedBy(StrEnum):
    QUOTA = "Quota"
    OTHER = "Other"


Assignment = dict[str, dict[str, int]]  # how many pods of a role go to a node: by role, and then by node


class Backfill(Record, frozen=True, kw_only=True):
    time: Annotated[datetime, doc("When it passed the head.")]
    deadline_sec: Annotated[int, doc("Its activeDeadlineSec then. Past that, it gives way to a gang that it passed.")]


class Refusal(Record, frozen=True, kw_only=True):
    time: Annotated[datetime, doc("When that last happened.")]
    nodes: Annotated[tuple[str, ...], doc("The nodes that had been chosen for those pods.")]
    count: Annotated[int, doc("How many tries were refused. After the third, it preempts nobody anywhere.")]


class GangStatus(Record, frozen=True, kw_only=True):
    phase: Annotated[GangPhase, doc("Waiting for its turn, Placing its pods, Releasing them, or Admitted.")]
    since: Annotated[datetime, doc("When the phase began.")]
    rounds_lost: Annotated[int, doc("Tries in a row that found no room; each doubles the next.")] = 0
    placed_tasks: Annotated[int, doc("Tasks that got a node in the latest round.")] = 0
    progress_time: Annotated[datetime | None, doc("When a pod was last created or placed.")] = None
    rest_until: Annotated[datetime | None, doc("After a release it lets others take the room until then.")] = None
    stalls: Annotated[int, doc("How often no node came, or it did not fit although no other gang ran.")] = 0
    stalled_until: Annotated[datetime | None, doc("Until then it asks for no node, or stands behind all others.")] = (
        None
    )
    obstacle: Annotated[str, doc("What kept its pods from being placed in the last round.")] = ""
    alone_since: Annotated[
        datetime | UnsetType,
        doc("While it places and no other gang has a node: since when. It stalls one timeout later."),
    ] = UNSET
    blocked_by: Annotated[
        BlockedBy | UnsetType,
        doc("While it can create no pod: Quota lets gangs of other namespaces pass it, and Other lets all pass."),
    ] = UNSET
    position: Annotated[
        int | UnsetType,
        doc("While it waits: its place in its queue, from 1. Beyond 8 it is renewed only now and then."),
    ] = UNSET
    estimated_start_time: Annotated[
        datetime | UnsetType,
        doc("When it starts if the gangs before it use all of their activeDeadlineSec. Absent if that is unknown."),
    ] = UNSET
    reserved_nodes: Annotated[
        Assignment | UnsetType,
        doc("While it is the head: the room that is kept for it, as a count of pods by role and node."),
    ] = UNSET
    nominated_nodes: Annotated[
        Assignment | UnsetType,
        doc("While gangs give way to it: the room in which it will start, as a count of pods by role and node."),
    ] = UNSET
    refusal: Annotated[
        Refusal | UnsetType,
        doc("The cluster's scheduler refused its pods where they seemed to fit. For an hour it preempts nobody there."),
    ] = UNSET
    nodes: Annotated[
        Assignment | UnsetType,
        doc("The room that it was given and keeps through a retry, as a count of pods by role and node."),
    ] = UNSET
    turn_time: Annotated[
        datetime | UnsetType,
        doc("When it was given that room. Its slice, and the least time before it is preempted, count from then."),
    ] = UNSET
    requeue_time: Annotated[datetime | UnsetType, doc("When its last slice ended. It queues as if created then.")] = (
        UNSET
    )
    pinned: Annotated[bool | UnsetType, doc("In this try its pods may go to no other nodes than those.")] = UNSET
    backfill: Annotated[Backfill | UnsetType, doc("It was given room that was reserved for the head.")] = UNSET
    admitted_tasks: Annotated[
        dict[str, int] | UnsetType,
        doc("By role, the tasks that the built-in queue has given room to. Further ones wait for it."),
    ] = UNSET
    admitted_gpus: Annotated[dict[str, int] | UnsetType, doc("By role, the GPUs of those tasks together.")] = UNSET
    queue: Annotated[
        str | UnsetType,
        doc("The built-in queue that it stands in, if it may use none of the name that it asks for."),
    ] = UNSET
    team: Annotated[str | UnsetType, doc("The team whose share of the built-in queue it counts towards.")] = UNSET
    loose_since: Annotated[
        datetime | UnsetType,
        doc("When it first fitted, but only on nodes that are far apart. It waits a little for closer ones."),
    ] = UNSET


class TeamRule(StrEnum):
    QUEUED = "Queued"
    NO_GPUS = "NoGpus"


class Resizing(Record, frozen=True, kw_only=True):
    grows_from: Annotated[datetime, doc("It does not grow before this time.")]
    shrinks: Annotated[int, doc("How often it has shrunk of late; each doubles the pause before it grows.")]


class Awaited(Record, frozen=True, kw_only=True):
    name: Annotated[str, doc("A Framework of spec.after or spec.afterAny.")]
    uid: Annotated[str, doc("Its UID when it was first seen. A later one of that name does not count.")]
    has_succeeded: Annotated[bool, doc("Once this is true, it may be deleted.")] = False
    sweep: Annotated[str | UnsetType, doc("The sweep that it is a trial of.")] = UNSET
    is_excused: Annotated[
        bool | UnsetType,
        doc("It has ended without success, and is of afterAny or a stopped trial. It too may now be deleted."),
    ] = UNSET

    @property
    def is_settled(self) -> bool:
        return self.has_succeeded or bool(self.is_excused)


class Prerequisites(Record, frozen=True, kw_only=True):
    are_met: Annotated[bool, doc("It may start. This stays true, also through retries and suspensions.")]
    after: Annotated[tuple[Awaited, ...], doc("Those of spec.after and spec.afterAny that have been seen.")] = ()


class Condition(Record, frozen=True, kw_only=True):
    type: Annotated[str, doc("Admitted, Ready, Suspended, Stalled, Degraded, Succeeded or Failed.")]
    status: Annotated[str, doc("True or False.")]
    reason: Annotated[str, doc("Why, in one word.")]
    message: Annotated[str, doc("Why, for a person.")] = ""
    last_transition_time: Annotated[datetime, doc("When the status last changed.")]


class FrameworkAttempt(Attempt, frozen=True, kw_only=True):
    admit_time: Annotated[datetime | None, doc("When it stopped being held, suspended or queued.")] = None
    failed_tasks: Annotated[tuple[FailedTask, ...], doc("Some tasks that failed, in the order they ended.")] = ()
    config_map_name: Annotated[str, doc("The ConfigMap that stands for the attempt and owns its pods.")]
    config_map_uid: Annotated[str | None, doc("The ConfigMap's UID, once it exists.")] = None
    completion_status: Annotated[FrameworkOutcome | None, doc("The attempt's outcome. Once set it stays.")] = None
    task_role_statuses: Annotated[
        tuple[RoleStatus, ...] | None,
        doc("Every role's tasks. Null while taskRoleStatusesCompressed holds them."),
    ] = ()
    task_role_statuses_compressed: Annotated[
        bytes | UnsetType,
        doc("For a large Framework: taskRoleStatuses as base64 of gzip of JSON."),
    ] = UNSET
    restart_count: Annotated[int, doc("Restarts in place so far. The command sees it as FC_RESTART_COUNT.")] = 0
    restart_time: Annotated[datetime | UnsetType, doc("When the run after the latest restart in place began.")] = UNSET
    restart: Annotated[Restart | UnsetType, doc("A restart in place that is under way.")] = UNSET
    hang: Annotated[Hang | UnsetType, doc("The current run has hung: since when, and where.")] = UNSET
    save: Annotated[Save | UnsetType, doc("The current run saves its work, and is then stopped.")] = UNSET
    degraded: Annotated[Degradation | UnsetType, doc("The current run goes on, but badly.")] = UNSET
    absent_rank: Annotated[str | UnsetType, doc("Who missed a collective, by PyTorch's flight recorder.")] = UNSET
    restart_request: Annotated[str | UnsetType, doc("The last `frameworkctl update` that it has met.")] = UNSET
    checked_run: Annotated[str | UnsetType, doc("The restart and stage for which all node checks have passed.")] = UNSET
    stage: Annotated[int | UnsetType, doc("With dependsOn: the current stage. Absent in the first, which is 0.")] = (
        UNSET
    )

    @property
    def is_stopping(self) -> bool:
        """The current run has failed, and a restart in place waits for all of it to end."""
        return bool(self.restart and self.restart.phase is RestartPhase.STOPPING)

    @property
    def held_until(self) -> datetime | None:
        return (self.restart and self.restart.held_until) or None

    @property
    def run_outcome(self) -> FrameworkOutcome | None:
        """How the current run ended, whether or not the attempt goes on."""
        return self.restart.completion_status if self.restart and self.is_stopping else self.completion_status

    @property
    def run_start(self) -> datetime:
        return self.restart_time or self.start_time

    @property
    def roles(self) -> tuple[RoleStatus, ...]:
        return self.task_role_statuses or ()

    @property
    def tasks(self) -> list[TaskStatus]:
        return [task for role in self.roles for task in role.task_statuses]

    def tasks_in(self, state: State) -> list[TaskStatus]:
        return [task for role in self.roles for task in role.task_statuses if task.state is state]

    @property
    def present_roles(self) -> list[RoleStatus]:
        return [role for role in self.roles if role.is_present]

    @property
    def present_tasks(self) -> list[TaskStatus]:
        return [task for role in self.roles if role.is_present for task in role.task_statuses]

    @property
    def triggering_task(self) -> TaskStatus | None:
        trigger = self.run_outcome and self.run_outcome.trigger
        return self.task(trigger.task_role_name, trigger.task_index) if trigger else None

    def task(self, role_name: str, index: int) -> TaskStatus | None:
        tasks = next((role.task_statuses for role in self.roles if role.name == role_name), ())
        return tasks[index] if 0 <= index < len(tasks) else None


class FrameworkStatus(Lifecycle, frozen=True, kw_only=True):
    attempt_status: Annotated[FrameworkAttempt, doc("The Framework's current attempt.")]
    ready_tasks: Annotated[str | None, doc("Tasks whose pod is Ready, out of all tasks, such as 3/5.")] = None
    addressed_tasks: Annotated[
        str | None,
        doc("Tasks with an address that peers can use, out of all tasks. The barrier follows this."),
    ] = None
    observed_generation: Annotated[int | None, doc("The metadata.generation that this status answers.")] = None
    message: Annotated[str, doc("Why it waits, or how it ended. Empty while all is well.")] = ""
    conditions: Annotated[tuple[Condition, ...], doc("Standard conditions, for `kubectl wait`.")] = ()
    warnings: Annotated[
        tuple[str, ...],
        doc("What the API server said of the pods, such as unknown fields that it dropped."),
    ] = ()
    previous_attempts: Annotated[
        tuple[PreviousAttempt, ...],
        doc("The last 10 runs before this one, oldest first, less those that were suspended or found no room."),
    ] = ()
    gang: Annotated[GangStatus | UnsetType, doc("With spec.gang: where its placement stands.")] = UNSET
    active_sec: Annotated[int | None, doc("Time counted towards activeDeadlineSec, up to activeSince.")] = None
    active_since: Annotated[datetime | None, doc("Since when more is being counted; null while none is.")] = None
    progress: Annotated[
        Progress | UnsetType,
        doc("With spec.recovery: how far the job has got. It is renewed every 30 s, and when a run ends."),
    ] = UNSET
    seconds_spent: Annotated[SecondsSpent | None, doc("Where its time has gone, up to activitySince.")] = None
    activity: Annotated[
        Activity | UnsetType,
        doc("The key of secondsSpent that the time since then belongs to. Absent once the last outcome is known."),
    ] = UNSET
    activity_since: Annotated[datetime | None, doc("When secondsSpent was last brought up to date.")] = None
    timeline: Annotated[
        tuple[Period, ...] | UnsetType,
        doc("Its last 60 changes of activity, oldest first. One that lasted less than a second may be left out."),
    ] = UNSET
    roles_without_agent: Annotated[
        tuple[str, ...] | UnsetType,
        doc("Roles whose image turned out to have no /bin/sh, so that their pods get no agent."),
    ] = UNSET
    resizing: Annotated[Resizing | UnsetType, doc("With minTaskNumber: what keeps its size from flapping.")] = UNSET
    prerequisites: Annotated[
        Prerequisites | UnsetType,
        doc("With spec.after, afterAny or concurrency: whether it still waits for other Frameworks."),
    ] = UNSET
    paused_runs: Annotated[
        tuple[PausedRun, ...] | UnsetType,
        doc("The last 10 runs that had begun and are not in previousAttempts, oldest first."),
    ] = UNSET
    log_claim: Annotated[str | UnsetType, doc("The claim that has its logs, by spec.logs or the config.")] = UNSET
    metrics: Annotated[
        dict[str, Figure] | UnsetType,
        doc(
            "By each name of spec.metrics: last, min, max, the task that printed it, and a history of up to 100 "
            "[seconds since startTime, step, value]. last may be nan or inf as a string. It is renewed with progress."
        ),
    ] = UNSET
    step_history: Annotated[
        tuple[Point, ...] | UnsetType,
        doc("Up to 100 of its steps, each as [seconds since startTime, step, null]."),
    ] = UNSET
    notifications: Annotated[Notifications | UnsetType, doc("With spec.notify: what has been told.")] = UNSET
    node_faults: Annotated[NodeFaults | UnsetType, doc("The bad nodes that it has met.")] = UNSET
    onset: Annotated[Onset | UnsetType, doc("The latest run whose first steps have been accounted for.")] = UNSET
    setbacks: Annotated[tuple[Setback, ...] | UnsetType, doc("The last 10 times that it lost work.")] = UNSET
    last_save: Annotated[LastSave | UnsetType, doc("With saveSignal: how the latest save went.")] = UNSET
    longest_pause_sec: Annotated[
        int | UnsetType, doc("With autoHangTimeout: its longest silence that was no hang.")
    ] = UNSET
    further_gpus: Annotated[
        dict[str, int] | UnsetType,
        doc("By role, the GPUs of each task that are claimed as devices, or that the controller's config names."),
    ] = UNSET
    team_rule: Annotated[
        TeamRule | UnsetType,
        doc(
            "Where teams are configured: it is Queued whatever its spec says, or is outside the queue and gets NoGpus."
        ),
    ] = UNSET
    spread: Annotated[
        dict[str, int] | UnsetType,
        doc("By each level of the network, how many domains its tasks with GPUs were in when all last had a node."),
    ] = UNSET

    @property
    def latest_faults(self) -> tuple[NodeFault, ...]:
        return self.node_faults.latest if self.node_faults else ()

    @property
    def has_met_prerequisites(self) -> bool:
        return bool(self.prerequisites and self.prerequisites.are_met)
