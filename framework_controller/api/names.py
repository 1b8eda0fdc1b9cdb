"""Names that users and other programs rely on: the resource's, its children's, and the FC_* keys."""

import hashlib
from collections.abc import Iterable

GROUP = "frameworkcontroller.microsoft.com"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "Framework"
PLURAL = "frameworks"
CRD_NAME = f"{PLURAL}.{GROUP}"

NAME_PATTERN = "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"

FRAMEWORK_NAMESPACE = "FC_FRAMEWORK_NAMESPACE"
FRAMEWORK_NAME = "FC_FRAMEWORK_NAME"
FRAMEWORK_UID = "FC_FRAMEWORK_UID"
FRAMEWORK_ATTEMPT_ID = "FC_FRAMEWORK_ATTEMPT_ID"
FRAMEWORK_ATTEMPT_INSTANCE_UID = "FC_FRAMEWORK_ATTEMPT_INSTANCE_UID"
CONFIGMAP_NAME = "FC_CONFIGMAP_NAME"
CONFIGMAP_UID = "FC_CONFIGMAP_UID"
TASKROLE_NAME = "FC_TASKROLE_NAME"
TASKROLE_UID = "FC_TASKROLE_UID"
TASK_INDEX = "FC_TASK_INDEX"
TASK_UID = "FC_TASK_UID"
TASK_ATTEMPT_ID = "FC_TASK_ATTEMPT_ID"
TASK_ATTEMPT_INSTANCE_UID = "FC_TASK_ATTEMPT_INSTANCE_UID"
POD_NAME = "FC_POD_NAME"
POD_UID = "FC_POD_UID"

SWEEP_LABEL = f"{GROUP}/sweep"

# What a client says of a job's origin. Nothing checks it.
SUBMITTER_ANNOTATION = f"{GROUP}/submitted-by"
ENTRYPOINT_ANNOTATION = f"{GROUP}/keep-entrypoint"  # in a pod template: the container whose image's one is to run
COMMAND_ANNOTATION = f"{GROUP}/command"
COMMIT_ANNOTATION = f"{GROUP}/git-commit"  # followed by -dirty if the folder differed from it

# Private annotations.
LINGER_ANNOTATION = f"internal.{GROUP}/linger"  # a finished pod stays long enough for its log to be opened
MAIN_CONTAINER_ANNOTATION = f"internal.{GROUP}/main-container"  # so that an edit reaches later pods only
RERUN_ANNOTATION = f"internal.{GROUP}/rerun-of"  # the first name, which reruns count up from
UPLOAD_ANNOTATION = f"internal.{GROUP}/upload-sec"  # how long after its creation a submit may still be uploading
SWEEP_SIZE_ANNOTATION = f"internal.{GROUP}/sweep-size"  # how many trials were submitted together
TRIAL_ANNOTATION = f"internal.{GROUP}/trial"  # the name of the trial that a rerun stands in for
BEST_ANNOTATION = f"internal.{GROUP}/sweep-best"  # min:METRIC or max:METRIC
VALUES_ANNOTATION = f"internal.{GROUP}/sweep-values"  # of a trial, as JSON
AGENT_ANNOTATION = f"internal.{GROUP}/agent"  # the container that has one
IN_PLACE_ANNOTATION = f"internal.{GROUP}/in-place"  # a digest of what the pod was made from
UPDATABLE_ANNOTATION = f"internal.{GROUP}/updatable"  # the same, less its code, which its agent can replace
SAVES_ANNOTATION = f"internal.{GROUP}/saves"  # its grace period includes the time to save. This is the one without
RESTART_ANNOTATION = f"internal.{GROUP}/restart"  # on a Framework: each new value asks for a restart
CHECK_ANNOTATION = f"internal.{GROUP}/node-check"  # its agent has one to run
NEEDS_ORDER_ANNOTATION = f"internal.{GROUP}/needs-order"  # its agent never starts the command by itself
BARRED_ANNOTATION = f"internal.{GROUP}/barred-nodes"  # those that we have added to its affinity, with commas
POD_SETS_ANNOTATION = f"internal.{GROUP}/pod-sets"  # on a Workload: what it was made for
NUDGE_ANNOTATION = f"internal.{GROUP}/nudge"  # any change makes a kubelet read the ConfigMap again at once
ABRIDGED_ANNOTATION = f"{GROUP}/abridged"  # only ever in a logged snapshot

# Only in places where no job's author may write.
SIGNS_OF_AN_AUTOSCALER = {
    "the Cluster Autoscaler": "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status",
    "Karpenter": "/apis/karpenter.sh",
}

# The annotations that name a pod's task, and all that the controller puts on a pod and reads again.
IDENTITY_ANNOTATIONS = (
    *(FRAMEWORK_NAME, TASKROLE_NAME, TASK_INDEX, FRAMEWORK_NAMESPACE, CONFIGMAP_NAME, POD_NAME),
    *(FRAMEWORK_UID, FRAMEWORK_ATTEMPT_ID, FRAMEWORK_ATTEMPT_INSTANCE_UID, CONFIGMAP_UID),
    *(TASKROLE_UID, TASK_UID, TASK_ATTEMPT_ID),
)
POD_ANNOTATIONS = frozenset(
    (
        *IDENTITY_ANNOTATIONS,
        MAIN_CONTAINER_ANNOTATION,
        AGENT_ANNOTATION,
        IN_PLACE_ANNOTATION,
        UPDATABLE_ANNOTATION,
        SAVES_ANNOTATION,
        CHECK_ANNOTATION,
        NEEDS_ORDER_ANNOTATION,
        BARRED_ANNOTATION,
    )
)

GATE_KEY_PREFIX = ".gang-admitted-"  # of the private key in a ConfigMap that a gang's containers wait for
ORDER_KEY_PREFIX = ".dependencies-ready-"  # of the one that a role with dependsOn waits for


def config_map_name(framework: str) -> str:
    return f"{framework}-attempt"


def kept_logs_name(framework: str, framework_uid: str) -> str:
    """The ConfigMap that has the ends of the chief's and the culprits' logs, as gzip."""
    return f"{framework}-logs-{framework_uid[:8]}"


def log_folder(namespace: str, framework: str = "", framework_uid: str = "") -> str:
    """On the claim of `spec.logs`: that of a job, or the one that has those of a namespace."""
    return f"framework-logs/{namespace}" + (f"/{framework}-{framework_uid[:8]}" if framework else "")


def pod_name(framework: str, role: str, index: int) -> str:
    return f"{framework}-{role}-{index}"


def task_labels(framework: str, role: str, index: int) -> dict[str, str]:
    return {FRAMEWORK_NAME: framework, TASKROLE_NAME: role, TASK_INDEX: str(index)}


def service_name(framework: str) -> str:
    return framework if framework[0].isalpha() else label(f"fw-{framework}")


def hostname(framework: str, role: str, index: int) -> str:
    return label(f"{framework}-{role}", f"-{index}")


def dns_name(framework: str, role: str, index: int) -> str:
    return f"{hostname(framework, role, index)}.{service_name(framework)}"


def label(stem: str, suffix: str = "") -> str:
    """The two joined, in the 63 characters of a DNS label. A long stem is cut, and a hash keeps it unique."""
    if len(stem) + len(suffix) > 63:
        stem = f"{stem[: 54 - len(suffix)]}-{hashlib.sha256(stem.encode()).hexdigest()[:8]}"
    return stem + suffix


def instance_uid(attempt_id: int, child_uid: str) -> str:
    return f"{attempt_id}_{child_uid}"


def frameworks_path(namespace: str | None = None) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{API_VERSION}{scope}/{PLURAL}"


def framework_path(namespace: str, name: str) -> str:
    return f"{frameworks_path(namespace)}/{name}"


def some(names: Iterable[str], named: int) -> str:
    """The first few, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - named} more" if len(names) > named else ""
    return ", ".join(names[:named]) + more
