"""What the user may do to a job, so that the page offers no button that will be refused."""

import asyncio
import contextlib

import msgspec

from framework_controller.api import names
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_VERBS = ("patch", "create", "delete")
_PATIENCE_SEC = 3


class Permissions:
    def __init__(self) -> None:
        self._refused: dict[tuple[str, str], frozenset[str]] = {}

    def refused(self, namespace: str, name: str) -> frozenset[str]:
        """The API's verbs. None, as long as the cluster has not said."""
        return self._refused.get((namespace, name), frozenset())

    async def look(self, api: Api, namespace: str, name: str) -> None:
        async def is_refused(verb: str) -> bool:
            subject = {"group": names.GROUP, "resource": names.PLURAL, "namespace": namespace, "verb": verb}
            body = {"spec": {"resourceAttributes": subject | ({} if verb == "create" else {"name": name})}}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            reply = await api.request("POST", path, msgspec.json.encode(body))
            return not msgspec.json.decode(reply)["status"]["allowed"]

        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SEC):
                self._refused[namespace, name] = frozenset([verb for verb in _VERBS if await is_refused(verb)])
