"""Questions about stored JSON, shared by the models and the checks."""

import base64
import gzip
import json

LABEL = "FC_FRAMEWORK_NAME"


def name_of(item):
    return item["metadata"]["name"]


def uid_of(item):
    return item["metadata"]["uid"]


def is_deleting(item):
    return "deletionTimestamp" in item["metadata"]


def is_labelled(item):
    return item is not None and LABEL in item["metadata"].get("labels", ())


def is_finished(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_open(node):
    return node["status"]["conditions"][0]["status"] == "True" and not node.get("spec", {}).get("unschedulable")


def is_signalled(node):
    return bool(node["metadata"].get("labels"))


def is_task(pod):
    """Whether the controller made it."""
    return "FC_TASK_UID" in pod["metadata"].get("annotations", ())


def has_agent(pod):
    return any(key.endswith("/agent") for key in pod["metadata"]["annotations"])


def keys(pod):
    """Its Framework's attempt as (UID, id), and its task's as those two, the task's UID and its attempt's id."""
    notes = pod["metadata"]["annotations"]
    attempt = notes["FC_FRAMEWORK_UID"], int(notes["FC_FRAMEWORK_ATTEMPT_ID"])
    return attempt, (*attempt, notes["FC_TASK_UID"], int(notes["FC_TASK_ATTEMPT_ID"]))


def containers(pod):
    return pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])


def main_exit(pod):
    statuses = pod["status"].get("containerStatuses")
    return statuses[0]["state"].get("terminated", {}).get("exitCode") if statuses else None


def gpus_of(pod):
    return pod["spec"]["containers"][0].get("resources", {}).get("limits", {}).get("nvidia.com/gpu", 0)


def steering(pod):
    """The only node that it may go to, and the one that it prefers. Either may be None."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])
    preferred = [each["preference"] for each in affinity.get("preferredDuringSchedulingIgnoredDuringExecution", [])]
    return tuple(
        next((each["values"][0] for term in terms for each in term["matchFields"] if each["operator"] == "In"), None)
        for terms in (required, preferred)
    )


def barred(pod):
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])
    return {each["values"][0] for term in terms for each in term["matchFields"] if each["operator"] == "NotIn"}


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def expanded(framework):
    """With its tasks in plain JSON, if they were compressed."""
    attempt = framework.get("status", {}).get("attemptStatus", {})
    if packed := attempt.get("taskRoleStatusesCompressed"):
        attempt = attempt | {"taskRoleStatuses": unpacked(packed)}
        return framework | {"status": framework["status"] | {"attemptStatus": attempt}}
    return framework


def gang_provider(framework):
    gang = framework["spec"].get("gang")
    return None if gang is None else gang.get("provider", "builtin")


def role_statuses(framework):
    """By name. The Framework must be expanded."""
    roles = framework.get("status", {}).get("attemptStatus", {}).get("taskRoleStatuses", ())
    return {role["name"]: role for role in roles}


def roles_in_force(framework, phases=(None, "AwaitsReady", "RunsOn")):
    """The specs of the roles that are in those phases, each elastic one with the size that it has been given."""
    stored = role_statuses(framework)
    return [
        role | {"taskNumber": own.get("taskNumber", role["taskNumber"])}
        for role in framework["spec"]["taskRoles"]
        if (own := stored.get(role["name"], {})).get("phase") in phases
    ]


def members(framework):
    """The tasks of the current stage's gang."""
    roles = [role for role in role_statuses(framework).values() if role.get("phase") in (None, "AwaitsReady")]
    return [task for role in roles for task in role["taskStatuses"]]
