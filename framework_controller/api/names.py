"""Names that users and other programs rely on: the resource's, its children's, and the FC_* keys."""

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

# Private. `frameworkctl run` sets it so that a finished pod stays long enough for its log to be opened.
LINGER_ANNOTATION = f"internal.{GROUP}/linger"


def config_map_name(framework: str) -> str:
    return f"{framework}-attempt"


def pod_name(framework: str, role: str, index: int) -> str:
    return f"{framework}-{role}-{index}"


def instance_uid(attempt_id: int, child_uid: str) -> str:
    return f"{attempt_id}_{child_uid}"


def frameworks_path(namespace: str | None = None) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{API_VERSION}{scope}/{PLURAL}"


def framework_path(namespace: str, name: str) -> str:
    return f"{frameworks_path(namespace)}/{name}"
