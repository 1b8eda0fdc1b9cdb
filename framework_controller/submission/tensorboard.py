"""`--tensorboard`. Logs on a claim get a Deployment, which outlasts the job; others, a sidecar of the chief."""

import json

from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.submission.literal import literal
from framework_controller.submission.roles import LIKE_THE_JOBS, owner

PORT = 6006
_ANNOTATION = f"internal.{names.GROUP}/tensorboard"  # the Deployment's pod, or nothing for a sidecar
_ENDED = "TensorBoard exited with"
# It stays up even if the image has no TensorBoard, since a sidecar that fails would hold up the training.
_SIDECAR_SCRIPT = f'trap exit TERM; ("$@" 2>&1; echo "{_ENDED} $?") & while :; do sleep 1; done'


def add(framework: Json, base: Json, logdir: str) -> None:
    pods = [role["task"]["pod"]["spec"] for role in framework["spec"]["taskRoles"]]
    chief = pods[0]
    command = ["tensorboard", literal(f"--logdir={logdir}"), f"--port={PORT}", "--bind_all"]
    container: Json = {"name": "tensorboard", **base}
    on_claims = [
        mount
        for mount in chief["containers"][0].get("volumeMounts", ())
        if mount["name"].startswith("data-") and f"{logdir}/".startswith(mount["mountPath"].rstrip("/") + "/")
    ]
    own_pod = ""
    if on_claims:
        volumes = [volume for volume in chief["volumes"] if any(volume["name"] == each["name"] for each in on_claims)]
        placement = {key: chief[key] for key in LIKE_THE_JOBS if key in chief}
        last_words = {"terminationMessagePolicy": "FallbackToLogsOnError"}
        containers = [container | last_words | {"command": command, "volumeMounts": on_claims}]
        own_pod = json.dumps(
            placement | {"terminationGracePeriodSeconds": 1, "containers": containers, "volumes": volumes}
        )
    else:
        mount = {"name": "training-logs", "mountPath": logdir}
        chief.setdefault("volumes", []).append({"name": "training-logs", "emptyDir": {}})
        chief["containers"][0].setdefault("volumeMounts", []).append(mount)
        sidecar = {
            "command": ["sh", "-c", _SIDECAR_SCRIPT, "sh", *command],
            "restartPolicy": "Always",
            "volumeMounts": [mount],
        }
        chief.setdefault("initContainers", []).append(container | sidecar)
    framework["metadata"]["annotations"] = {_ANNOTATION: own_pod}


def remove_sidecar(role: Json) -> None:
    pod = role["task"]["pod"]["spec"]
    if pod.get("initContainers"):
        pod["initContainers"] = [each for each in pod["initContainers"] if each.get("name") != "tensorboard"]


def is_wanted(framework: Json) -> bool:
    return _ANNOTATION in framework["metadata"].get("annotations", {})


def is_apart(framework: Json) -> bool:
    """It has a Deployment."""
    return bool(framework["metadata"].get("annotations", {}).get(_ANNOTATION))


def running_pod(framework: Json, api: Client) -> str | None:
    """Of its Deployment."""
    pods = _pods_of_deployment(framework, api)
    return next((pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"), None)


def objects(framework: Json) -> list[Json]:
    """For a stored Framework, which owns them."""
    stored = framework["metadata"]
    own_pod = stored.get("annotations", {}).get(_ANNOTATION)
    if own_pod is None:
        return []
    metadata = {"name": _name(framework), "ownerReferences": [owner(framework)]}
    chief = framework["spec"]["taskRoles"][0]["name"]
    labels = names.task_labels(stored["name"], chief, 0)
    result: list[Json] = []
    if own_pod:
        labels = _own_labels(framework)
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": json.loads(own_pod)},
        }
        result.append({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    service = {"selector": labels, "ports": [{"name": "http", "port": PORT}]}
    return [*result, {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}]


def how_to_open(framework: Json) -> str | None:
    metadata = framework["metadata"]
    own_pod = metadata.get("annotations", {}).get(_ANNOTATION)
    if own_pod is None or (not own_pod and (framework.get("status") or {}).get("completionTime")):
        return None
    return f"frameworkctl port-forward {metadata['name']} -n {metadata['namespace']}"


def trouble(framework: Json, api: Client) -> str:
    """Why it does not serve, as far as this user may look."""
    try:
        return _trouble_of_deployment(framework, api) if is_apart(framework) else _trouble_of_sidecar(framework, api)
    except ApiError:
        return ""


def _trouble_of_sidecar(framework: Json, api: Client) -> str:
    metadata = framework["metadata"]
    chief = names.pod_name(metadata["name"], framework["spec"]["taskRoles"][0]["name"], 0)
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{chief}/log"
    log = api.request("GET", path, query={"container": "tensorboard", "tailLines": "2"}, timeout=3)
    lines = log.decode(errors="replace").splitlines()
    return ": ".join(reversed(lines)) if lines and lines[-1].startswith(_ENDED) else ""


def _pods_of_deployment(framework: Json, api: Client) -> list[Json]:
    selector = ",".join(f"{key}={value}" for key, value in _own_labels(framework).items())
    return list(
        api.list_all(f"/api/v1/namespaces/{framework['metadata']['namespace']}/pods", {"labelSelector": selector})
    )


def _trouble_of_deployment(framework: Json, api: Client) -> str:
    namespace = framework["metadata"]["namespace"]
    if pods := _pods_of_deployment(framework, api):
        return _trouble_of_pod(pods[0]["status"])
    named = {"fieldSelector": f"metadata.name={_name(framework)}"}
    if not (deployments := api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments", named)["items"]):
        return "it has no Deployment"
    conditions = deployments[0]["status"].get("conditions", ())
    return ": ".join(["it has no pod", *(each["message"] for each in conditions if each["type"] == "ReplicaFailure")])


def _trouble_of_pod(status: Json) -> str:
    if not (containers := status.get("containerStatuses")):
        refusals = [each["message"] for each in status.get("conditions", ()) if "message" in each]
        return ": ".join(["it has no node", *refusals])
    state = containers[0]["state"]
    if "running" in state:
        return ""
    if end := state.get("terminated") or containers[0].get("lastState", {}).get("terminated"):
        last_line = (end.get("message", "").strip().splitlines() or [end.get("reason", "")])[-1]
        return f"it keeps crashing with exit code {end['exitCode']}: {last_line}"
    waiting = state.get("waiting", {})
    return f"it has not started: {waiting.get('message') or waiting.get('reason')}"


def _own_labels(framework: Json) -> dict[str, str]:
    return {"app.kubernetes.io/name": "tensorboard", "app.kubernetes.io/instance": framework["metadata"]["name"]}


def _name(framework: Json) -> str:
    return names.label(names.service_name(framework["metadata"]["name"]), "-tensorboard")
