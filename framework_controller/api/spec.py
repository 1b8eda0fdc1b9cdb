"""What a user asks for. The CRD's defaults, limits and descriptions are generated from these types."""

from enum import StrEnum
from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from framework_controller.api import resources
from framework_controller.api.names import NAME_PATTERN
from framework_controller.api.record import Record, doc

MAX_TASKS = 10_000
MAX_DEPENDENCIES = 64  # of one role
MAX_AFTER = 256
MAX_METRICS = 8
METRIC_NAME = "^[A-Za-z_][A-Za-z0-9_./@-]{0,62}$"
DEFAULT_QUEUE = "default"
USUAL_SAVE_TIMEOUT_SEC = 300
RETRY_ALWAYS = -2
RETRY_EVERY_FAILURE = -1

_INT32_MAX = 2**31 - 1
_LABEL = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"
_SUBDOMAIN = "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"
LABEL_KEY_PATTERN = "^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$"

LabelKey = Annotated[str, Meta(pattern=LABEL_KEY_PATTERN, max_length=317)]
_Duration = Annotated[int, Meta(ge=1, le=_INT32_MAX)]
_Count = Annotated[int, Meta(ge=0, le=_INT32_MAX)]
_ObjectName = Annotated[str, Meta(pattern=_SUBDOMAIN, max_length=253)]
_Frameworks = Annotated[
    tuple[Annotated[str, Meta(pattern=NAME_PATTERN, max_length=63)], ...], Meta(max_length=MAX_AFTER)
]


class ExecutionType(StrEnum):
    CREATE = "Create"
    START = "Start"
    STOP = "Stop"


class KeepPods(StrEnum):
    NONE = "None"
    FAILED = "Failed"
    ALL = "All"


class GangProvider(StrEnum):
    BUILTIN = "builtin"
    KUEUE = "kueue"
    VOLCANO = "volcano"
    COSCHEDULING = "coscheduling"


class Preset(StrEnum):
    TENSORFLOW = "tensorflow"
    PYTORCH = "pytorch"
    JAX = "jax"
    VOLCANO = "volcano"
    MPI = "mpi"


class MpiImplementation(StrEnum):
    OPEN_MPI = "OpenMPI"
    MPICH = "MPICH"
    INTEL = "Intel"


class RoleState(StrEnum):
    READY = "Ready"
    SUCCEEDED = "Succeeded"


class Occasion(StrEnum):
    STARTED = "Started"
    RETRYING = "Retrying"
    RECOVERED = "Recovered"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    STOPPED = "Stopped"
    HELD = "Held"
    DEGRADED = "Degraded"


class Trouble(StrEnum):
    """From the gravest."""

    LOSS_NOT_FINITE = "LossNotFinite"
    SLOWDOWN = "Slowdown"


class SaveSignal(StrEnum):
    USR1 = "SIGUSR1"
    USR2 = "SIGUSR2"
    TERM = "SIGTERM"
    HUP = "SIGHUP"


class Topology(Record, frozen=True, kw_only=True):
    required: Annotated[
        LabelKey,
        doc("A label of nodes, such as that of racks. All tasks with GPUs run where it has one value."),
    ]


class Gang(Record, frozen=True, kw_only=True):
    provider: Annotated[
        GangProvider,
        doc("builtin needs nothing else. kueue makes a Workload, and the others a PodGroup for their scheduler."),
    ] = GangProvider.BUILTIN
    queue: Annotated[
        _ObjectName,
        doc("For builtin, one of the controller's queueWeights. For kueue, a LocalQueue; for volcano, a Queue."),
    ] = DEFAULT_QUEUE
    priority: Annotated[
        int,
        doc("For builtin: in its team, higher goes first. It evicts nobody.", ge=-_INT32_MAX, le=_INT32_MAX),
    ] = 0
    placement_timeout_sec: Annotated[
        _Duration,
        doc("The longest that it holds some nodes while its other pods find none."),
    ] = 300
    scheduler_name: Annotated[
        _ObjectName | None,
        doc("The pods' scheduler. Default: the template's, or else the provider's usual one."),
    ] = None
    priority_class_name: Annotated[
        _ObjectName | None,
        doc("For pods whose template names none. A gang of a higher class goes first, and may preempt."),
    ] = None
    preemptible: Annotated[
        bool | UnsetType,
        doc("For builtin: it uses what others leave, reserved GPUs too, and gives way with -132. That costs no retry."),
    ] = UNSET
    spare_nodes: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_TASKS)] | UnsetType,
        doc("For builtin: room for so many more nodes' tasks is kept for it, and lent to preemptible gangs meanwhile."),
    ] = UNSET
    requeue_after_sec: Annotated[
        _Duration | UnsetType,
        doc("For builtin: after running so long, it gives way with -137 to a gang that waits, and queues again."),
    ] = UNSET
    topology: Annotated[
        Topology | UnsetType,
        doc("Insist on one domain of the network. Without it, the built-in queue prefers the tightest."),
    ] = UNSET


class Mpi(Record, frozen=True, kw_only=True):
    launcher: Annotated[
        str,
        doc("The role that runs mpirun. The other tasks end with it.", pattern=NAME_PATTERN),
    ] = "launcher"
    launcher_is_worker: Annotated[bool, doc("The launcher is in the hostfile too, as its first host.")] = False
    implementation: Annotated[
        MpiImplementation,
        doc("The format of /etc/mpi/hostfile. Each implementation finds its own format without this."),
    ] = MpiImplementation.OPEN_MPI
    ssh_directory: Annotated[
        Annotated[str, Meta(pattern="^/.+$", max_length=4096)] | UnsetType,
        doc("A folder, such as /root/.ssh, that gets the job's keys too. It is for an image's own sshd and ssh."),
    ] = UNSET


class Discovery(Record, frozen=True, kw_only=True):
    barrier: Annotated[
        bool,
        doc("Add the barrier's init container, volume and mounts. It needs no permission."),
    ] = False
    dns: Annotated[bool, doc("Make one headless Service, so that each pod answers at <hostname>.<service>.")] = False
    presets: Annotated[
        tuple[Preset, ...],
        doc("Set the variables that these libraries read, unless the template does. Implies dns.", max_length=5),
    ] = ()
    port: Annotated[
        Annotated[int, Meta(ge=1, le=65535)] | None,
        doc(
            "The port that presets name. Default: 2222 for tensorflow and mpi's sshd, 23456 for pytorch, 6666 for jax."
        ),
    ] = None
    processes_per_task: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | UnsetType,
        doc("How many processes torchrun or mpirun starts in each task. Default: the task's GPUs, or 1."),
    ] = UNSET
    mpi: Annotated[Mpi | UnsetType, doc("Settings of the mpi preset.")] = UNSET

    @property
    def has_names(self) -> bool:
        return self.dns or bool(self.presets)


class NodeCheck(Record, frozen=True, kw_only=True):
    command: Annotated[
        tuple[Annotated[str, Meta(max_length=10_000)], ...],
        doc("It runs in the task's container, and exits 0 if the node is fit. Empty for no check.", max_length=100),
    ]
    timeout_sec: Annotated[_Duration, doc("A check that takes longer has failed.")] = 120


class Recovery(Record, frozen=True, kw_only=True):
    in_place: Annotated[
        bool,
        doc("A retry of the Framework restarts the commands in their pods, and replaces only those that are lost."),
    ] = False
    hang_timeout_sec: Annotated[
        _Duration | None,
        doc("Fail with -340 when no task has shown progress for this long."),
    ] = None
    progress_pattern: Annotated[
        Annotated[str, Meta(max_length=1000)] | None,
        doc("A line of output that shows progress, in RE2; a group is the step. Default: any output is progress."),
    ] = None
    first_step_timeout_sec: Annotated[
        _Duration | None,
        doc("How long a run may take to its first step. Default: five times hangTimeoutSec, and at least 60."),
    ] = None
    grace_period_sec: Annotated[
        _Count | UnsetType,
        doc("For a restart in place: the time between SIGTERM and SIGKILL. Default: that of the pod's deletion."),
    ] = UNSET
    node_check: Annotated[
        NodeCheck | UnsetType,
        doc("A task moves if this fails on its node, before a first run or after a fault. Default: the controller's."),
    ] = UNSET
    auto_hang_timeout: Annotated[
        bool | UnsetType,
        doc("Learn how long it may be silent from its own pauses. hangTimeoutSec is then the least."),
    ] = UNSET
    save_signal: Annotated[
        SaveSignal | UnsetType,
        doc("Before a planned stop, the trainers that catch this signal get it, and are waited for."),
    ] = UNSET
    checkpoint_pattern: Annotated[
        Annotated[str, Meta(max_length=1000)] | UnsetType,
        doc("A line of output which says that a checkpoint is complete, in RE2; a group is its step."),
    ] = UNSET
    save_timeout_sec: Annotated[
        _Duration | UnsetType,
        doc(f"The longest wait for a save. Default: {USUAL_SAVE_TIMEOUT_SEC}. The controller's config caps it."),
    ] = UNSET
    hold_on_failure_sec: Annotated[
        _Count | UnsetType,
        doc("After the last retry, keep the pods so long for a person to mend the job. It implies inPlace."),
    ] = UNSET
    fail_on: Annotated[
        Annotated[tuple[Trouble, ...], Meta(max_length=len(Trouble))] | UnsetType,
        doc("Fail the run on these, with -341 and -342. Otherwise they only set the condition Degraded."),
    ] = UNSET
    max_same_crashes: Annotated[
        Annotated[int, Meta(ge=0, le=10)] | UnsetType,
        doc("End with -370 after so many like crashes at one step, on several nodes. Default: 3. Below 2 is off."),
    ] = UNSET

    @property
    def detects_hangs(self) -> bool:
        return bool(self.hang_timeout_sec or self.auto_hang_timeout)

    @property
    def patterns(self) -> dict[str, str]:
        """Those that are given, by their keys."""
        both = {"progressPattern": self.progress_pattern, "checkpointPattern": self.checkpoint_pattern}
        return {key: pattern for key, pattern in both.items() if pattern}

    @property
    def same_crashes(self) -> int:
        return 3 if self.max_same_crashes is UNSET else self.max_same_crashes


class Logs(Record, frozen=True, kw_only=True):
    claim: Annotated[
        _ObjectName | UnsetType,
        doc("A PersistentVolumeClaim that all nodes can mount. Without it, the controller's default is not used."),
    ] = UNSET


class Notify(Record, frozen=True, kw_only=True):
    to: Annotated[
        str,
        doc("A destination in the controller's config that is open to this namespace.", pattern=NAME_PATTERN),
    ]
    when: Annotated[
        tuple[Occasion, ...],
        doc("What to tell of. Retrying is a failure that the job outlives.", max_length=len(Occasion)),
    ] = tuple(Occasion)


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
    retry_disruptions: Annotated[
        bool | UnsetType,
        doc("Retry, and do not count it, when the cluster ended the attempt: a drain, a preemption or a node's fault."),
    ] = UNSET
    retry_node_faults: Annotated[
        bool | UnsetType,
        doc("Leave a lost or sick node, and do not count that. Default: true if any retry, or recovery, is asked for."),
    ] = UNSET
    avoid_failed_nodes: Annotated[
        bool | UnsetType,
        doc("Prefer other nodes than those where earlier attempts failed. It is no ban."),
    ] = UNSET

    @property
    def may_retry(self) -> bool:
        return bool(self.max_retry_count or self.fancy_retry_policy or self.retry_disruptions)

    @property
    def leaves_bad_nodes(self) -> bool:
        """A job that allows no retry may do harm if it runs twice."""
        if self.retry_node_faults is UNSET:
            return self.may_retry and self.retry_disruptions is not False
        return self.retry_node_faults


class CompletionPolicy(Record, frozen=True, kw_only=True):
    min_failed_task_count: Annotated[
        int,
        doc("Fail the attempt once this many tasks of the role have failed. Below 1 is off.", ge=-1, le=_INT32_MAX),
    ] = 1
    min_succeeded_task_count: Annotated[
        int,
        doc("Succeed once this many tasks of the role have succeeded. Below 1 is off.", ge=-1, le=_INT32_MAX),
    ] = -1
    succeeded_task_indexes: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=0, le=MAX_TASKS - 1)], ...], Meta(max_length=64)] | UnsetType,
        doc("Succeed once all of these tasks have, and fail if one of them fails for good."),
    ] = UNSET

    @property
    def can_succeed(self) -> bool:
        return self.min_succeeded_task_count > 0 or bool(self.succeeded_task_indexes)


class TaskSpec(Record, frozen=True, kw_only=True):
    retry_policy: Annotated[RetryPolicy, doc("When one task is run again, leaving the others alone.")] = RetryPolicy()
    pod_graceful_deletion_timeout_sec: Annotated[
        int | None,
        doc(
            "Force-delete a pod that is still there this many seconds after its deletion began. Its processes may "
            "then overlap with those of the next attempt. Null never forces."
        ),
    ] = None
    main_container: Annotated[
        Annotated[str, Meta(pattern=_LABEL, max_length=63)] | UnsetType,
        doc("The task ends when this container does, and the pod's other containers do not count."),
    ] = UNSET
    max_container_restarts: Annotated[
        _Count | UnsetType,
        doc("End the task with -330 when a container fails again after this many restarts by its kubelet."),
    ] = UNSET
    pod: Annotated[
        dict[str, Any],
        doc("A pod template: metadata and spec. restartPolicy defaults to Never. An edit reaches later pods only."),
    ]


class Dependency(Record, frozen=True, kw_only=True):
    role: Annotated[str, doc("Another role of this Framework.", pattern=NAME_PATTERN, max_length=63)]
    state: Annotated[
        RoleState,
        doc("Ready: all of its pods are, and the two run together. Succeeded: this role is of a later stage."),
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
    min_task_number: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_TASKS)] | UnsetType,
        doc("Makes the role elastic: it runs with as many tasks as fit, from this up to taskNumber."),
    ] = UNSET
    depends_on: Annotated[
        Annotated[tuple[Dependency, ...], Meta(max_length=MAX_DEPENDENCIES)] | UnsetType,
        doc("The role starts once all of these hold. Cannot be edited."),
    ] = UNSET
    framework_attempt_completion_policy: Annotated[
        CompletionPolicy,
        doc("When this role's tasks end the whole attempt. Otherwise it succeeds once every task is over."),
    ] = CompletionPolicy()
    task: Annotated[TaskSpec, doc("What each task of the role runs.")]

    @property
    def gpus(self) -> int:
        """Of each task."""
        return resources.gpus(self.task.pod)


class Concurrency(Record, frozen=True, kw_only=True):
    group: Annotated[
        str,
        doc("A name that the Frameworks share, within one namespace.", pattern=NAME_PATTERN, max_length=63),
    ]
    limit: Annotated[
        int,
        doc("This one starts once fewer than so many of them have started and not completed.", ge=1, le=_INT32_MAX),
    ]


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
    gang: Annotated[Gang | None, doc("Start no container until every pod has a node. Cannot be edited.")] = None
    discovery: Annotated[Discovery | None, doc("How tasks find each other. Cannot be edited.")] = None
    recovery: Annotated[
        Recovery | None,
        doc("Put the agent in front of each task's command. Its times and its pattern may be edited."),
    ] = None
    suspend: Annotated[
        bool | UnsetType,
        doc("Remove the pods, and start a new attempt when this is false again. It costs no retry."),
    ] = UNSET
    after: Annotated[
        _Frameworks | UnsetType,
        doc("Wait until these Frameworks of the namespace succeed, and end with -351 if one cannot. Cannot be edited."),
    ] = UNSET
    after_any: Annotated[
        _Frameworks | UnsetType,
        doc("Wait until these Frameworks of the namespace have ended, whatever their outcome. Cannot be edited."),
    ] = UNSET
    concurrency: Annotated[
        Concurrency | UnsetType,
        doc("Take turns with other Frameworks, oldest first. Only its limit may be edited."),
    ] = UNSET
    start_timeout_sec: Annotated[
        _Duration | None,
        doc("End an attempt with -320 unless every task has started this long after it was admitted."),
    ] = None
    active_deadline_sec: Annotated[
        _Duration | None,
        doc("End the Framework with -240 after this long, leaving out time suspended, held or queued."),
    ] = None
    completed_retain_sec: Annotated[
        _Count | None,
        doc("Delete the Framework this long after it completes. Default: the controller's setting."),
    ] = None
    keep_pods: Annotated[
        KeepPods | UnsetType,
        doc("Which finished pods of the last attempt stay for their logs: None (the default), Failed or All."),
    ] = UNSET
    logs: Annotated[Logs | UnsetType, doc("Keep every task's whole output as files. Cannot be edited.")] = UNSET
    metrics: Annotated[
        Annotated[dict[str, Annotated[str, Meta(max_length=1000)] | None], Meta(max_length=MAX_METRICS)] | UnsetType,
        doc("Figures to read from the output: by name, RE2 with a group, or nothing for NAME=1.5. Cannot be edited."),
    ] = UNSET
    notify: Annotated[Notify | UnsetType, doc("Send a message when it starts, fails, recovers or ends.")] = UNSET

    @property
    def is_held(self) -> bool:
        """Whether no new attempt may begin."""
        return self.execution_type is not ExecutionType.START or bool(self.suspend)

    @property
    def has_prerequisites(self) -> bool:
        return bool(self.awaited or self.concurrency)

    @property
    def awaited(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*(self.after or ()), *(self.after_any or ()))))

    @property
    def log_claim(self) -> str | None:
        return (self.logs and self.logs.claim) or None

    @property
    def chief(self) -> tuple[str, int] | None:
        """The role and index of the task that speaks for the job."""
        roles = [role for role in self.task_roles if role.task_number]
        for role in roles:
            if indexes := role.framework_attempt_completion_policy.succeeded_task_indexes:
                return role.name, indexes[0]
        present = [role.name for role in roles]
        deciding = [
            role.name for role in roles if role.framework_attempt_completion_policy.min_succeeded_task_count > 0
        ]
        return next(((name, 0) for name in ("chief", "master", *deciding, "worker", *present) if name in present), None)

    @property
    def has_builtin_gang(self) -> bool:
        return self.gang is not None and self.gang.provider is GangProvider.BUILTIN

    @property
    def has_gate(self) -> bool:
        """Whether it is this controller, and not a scheduler, that keeps the gang from starting in part."""
        return self.gang is not None and self.gang.provider in (GangProvider.BUILTIN, GangProvider.KUEUE)

    @property
    def gpu_total(self) -> int:
        return sum(role.gpus * role.task_number for role in self.task_roles)

    @property
    def task_total(self) -> int:
        return sum(role.task_number for role in self.task_roles)
