"""Submit a Framework, and follow it to its end."""

import json
import threading

from framework_controller.api import names
from framework_controller.api.framework import decode_framework
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, State
from framework_controller.cli import output
from framework_controller.cli.pod_logs import PodLogs
from framework_controller.errors import UserError
from framework_controller.kube.apply import apply
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError

_CONTROLLER_PATIENCE_SEC = 15


def submit(client: Client, framework: Json, others: list[Json], namespace: str) -> Json:
    """Returns the stored Framework's metadata."""
    metadata = framework["metadata"]
    home = metadata.get("namespace") or namespace
    try:
        client.get(names.frameworks_path(home), {"limit": "1"})
    except ApiError as error:
        if error.status != 404:
            raise
        raise UserError("the cluster has no Framework CRD: start `frameworkcontroller`, or pass --sandbox") from error
    if metadata.get("name"):
        _refuse_finished(client, home, metadata["name"])
    annotations = metadata.get("annotations") or {}
    if isinstance(annotations, dict):
        framework = framework | {
            "metadata": metadata | {"annotations": annotations | {names.LINGER_ANNOTATION: "true"}}
        }
    stored: Json = {}
    for manifest in (*others, framework):
        stored = apply(client, manifest, namespace)["metadata"]
        output.say(f"Applied {manifest['kind']} {stored['name']}")
    return stored


def _refuse_finished(client: Client, namespace: str, name: str) -> None:
    """Applying it again would run nothing, and pass the old outcome off as new."""
    existing = client.get(names.frameworks_path(namespace), {"fieldSelector": f"metadata.name={name}"})["items"]
    if existing and (existing[0].get("status") or {}).get("state") == State.COMPLETED:
        raise UserError(
            f"the Framework {name} has already completed; to run it again, rename it "
            f"or first run `kubectl -n {namespace} delete fw {name}`"
        )


def follow(client: Client, metadata: Json) -> FrameworkOutcome:
    name, namespace = metadata["name"], metadata["namespace"]
    logs = PodLogs(client, namespace, name, metadata["uid"])
    logs.start()
    hint = threading.Timer(_CONTROLLER_PATIENCE_SEC, output.say, [f"{name} has no status: is the controller running?"])
    hint.daemon = True
    hint.start()
    last_said = None
    for document in client.follow(names.frameworks_path(namespace), {"fieldSelector": f"metadata.name={name}"}):
        if document is None or document["metadata"]["uid"] != metadata["uid"]:
            break
        status = decode_framework(json.dumps(document).encode()).status
        if status is None:
            continue
        hint.cancel()
        if status.state is State.COMPLETED and (outcome := status.attempt_status.completion_status):
            logs.drain()
            return outcome
        if (line := _progress(status)) != last_said and line:
            output.say(f"{name}: {line}")
            last_said = line
    raise UserError(f"the Framework {name} was deleted")


def _progress(status: FrameworkStatus) -> str | None:
    attempt = status.attempt_status
    label = f"attempt {attempt.id}"
    if outcome := attempt.completion_status:
        delay = status.retry_policy_status.retry_delay_sec
        return f"{label} ended: {outcome.phrase}" + (f"; the next starts in {delay} s" if delay else "")
    if status.state is State.RUNNING:
        return f"{label} is running" + (f", {status.ready_tasks} tasks ready" if status.ready_tasks else "")
    if status.state is State.PREPARING:
        return f"{label} is starting" + (
            f", {status.addressed_tasks} tasks have an address" if status.addressed_tasks else ""
        )
    return f"{label} has not started" if status.state is State.CREATION_PENDING else None


def report(name: str, outcome: FrameworkOutcome) -> None:
    if outcome.succeeded:
        output.say(f"Framework {name} Succeeded", "green")
        return
    culprit = f" in task {outcome.trigger.task_role_name}-{outcome.trigger.task_index}" if outcome.trigger else ""
    output.say(f"Framework {name} Failed{culprit}: {outcome.phrase} ({outcome.code})", "red")
    output.say(outcome.diagnostics)
