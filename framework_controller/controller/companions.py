"""Services and PodGroups. They are not watched: each is made, or checked, once for each attempt and each change."""

import json

from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.reconcile.plan import Ensure


async def ensure(api: Api, namespace: str, wanted: Ensure) -> None:
    group, _, _ = wanted.api_version.rpartition("/")
    plural = f"{wanted.kind.lower()}s"
    collection = f"/{'apis' if group else 'api'}/{wanted.api_version}/namespaces/{namespace}/{plural}"
    metadata = {"name": wanted.name, "ownerReferences": [wanted.owner]}
    manifest = {"apiVersion": wanted.api_version, "kind": wanted.kind, "metadata": metadata, "spec": wanted.spec}
    try:
        await api.request("POST", collection, json.dumps(manifest).encode())
        return
    except ApiError as error:
        if error.status == 404 and group:
            raise ApiError(404, f"the CRD {plural}.{group} is not installed") from error
        if error.status != 409:
            raise
    path = f"{collection}/{wanted.name}"
    stored = json.loads(await api.request("GET", path))
    if all(owner["uid"] != wanted.owner["uid"] for owner in stored["metadata"].get("ownerReferences", ())):
        raise ApiError(409, f"its name is taken by another {wanted.kind}")
    if (spec := stored["spec"] | wanted.spec) != stored["spec"]:
        await api.request("PUT", path, json.dumps(stored | {"spec": spec}).encode())
