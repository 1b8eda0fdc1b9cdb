"""Apply any object, as `kubectl apply --server-side` does."""

import json

from framework_controller.errors import UserError
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError

_OPTIONS = {"fieldManager": "frameworkctl", "fieldValidation": "Strict"}


def apply(client: Client, manifest: Json, namespace: str, dry_run: bool = False) -> Json:
    """`namespace` is for a manifest that names none. Returns the object as stored."""
    metadata = manifest["metadata"]
    collection = _collection(client, manifest["apiVersion"], manifest["kind"], metadata.get("namespace") or namespace)
    query = _OPTIONS | ({"dryRun": "All"} if dry_run else {})
    if metadata.get("name"):
        headers = {"Content-Type": "application/apply-patch+yaml"}
        path = f"{collection}/{metadata['name']}"
        reply = client.request("PATCH", path, manifest, query | {"force": "true"}, headers)
    else:
        reply = client.request("POST", collection, manifest, query)
    stored: Json = json.loads(reply)
    return stored


def _collection(client: Client, api_version: str, kind: str, namespace: str) -> str:
    base = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    try:
        resources = client.get(base)["resources"]
    except ApiError as error:
        if error.status != 404:
            raise
        resources = []
    for resource in resources:
        if resource["kind"] == kind and "/" not in resource["name"]:
            scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
            return f"{base}{scope}/{resource['name']}"
    raise UserError(f"the cluster has no kind {kind} in {api_version}")
