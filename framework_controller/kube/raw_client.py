"""kubernetes-asyncio's ApiClient, set up to send JSON that is already encoded, with our own credentials.

The library's models cost far more for each event than msgspec, and its `Watch` does not recover when its position has
expired. It gets our pool of connections too, since watches could fill its own.
"""

from collections.abc import Awaitable, Mapping
from typing import Any, cast

import aiohttp

from framework_controller.kube.credentials import Credentials, Identity
from framework_controller.kube.deferring import defer_package

# Its packages import a class for every kind of object. We use none, and they would take 0.25 s and 35 MB.
for _package in ("kubernetes_asyncio", "kubernetes_asyncio.client", "kubernetes_asyncio.client.models"):
    defer_package(_package)

from kubernetes_asyncio.client.api_client import ApiClient  # noqa: E402
from kubernetes_asyncio.client.rest import RESTClientObject  # noqa: E402

# Compressing a large status costs the server more than sending it.
_HEADERS = {"Content-Type": "application/json", "User-Agent": "frameworkcontroller", "Accept-Encoding": "identity"}
# The library encodes any body whose type is JSON, even bytes. So the type passes through it under another name.
_BODY_TYPE = "Body-Type"


class RawClient(ApiClient):
    """For one identity. It owns nothing, so it is simply dropped when that is renewed."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, identity: Identity) -> None:
        # The library's constructor would open a session with a TLS context of its own, which trusts no intermediate CA.
        self.identity = identity
        self._host = credentials.host
        self.rest_client = _RestClient(_SessionAs(session, identity), credentials.server_name)

    def send(
        self,
        method: str,
        path: str,
        query: list[tuple[str, str]],
        headers: Mapping[str, str] | None,
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> Awaitable[aiohttp.ClientResponse]:
        """The reply is unread, and may have any status."""
        sent = {**_HEADERS, **(headers or {})}
        if body is not None:
            sent |= {"Content-Type": "application/octet-stream", _BODY_TYPE: sent["Content-Type"]}
        # Not `call_api`, which walks over every value in search of models, and holds on to the last reply.
        reply: Awaitable[aiohttp.ClientResponse] = self.request(
            method, self._host + path, query, sent, body=body, _preload_content=False, _request_timeout=timeout
        )
        return reply


class _SessionAs:
    """Adds what the library cannot pass on: a TLS context, and headers that repeat, as those for impersonation do."""

    def __init__(self, session: aiohttp.ClientSession, identity: Identity) -> None:
        self._session, self._identity = session, identity

    def request(self, *, headers: dict[str, str], **rest: Any) -> Awaitable[aiohttp.ClientResponse]:
        headers["Content-Type"] = headers.pop(_BODY_TYPE, headers["Content-Type"])
        identity = self._identity
        return self._session.request(headers=[*headers.items(), *identity.headers], ssl=identity.tls, **rest)


class _RestClient(RESTClientObject):
    def __init__(self, session: _SessionAs, server_name: str | None) -> None:
        self.pool_manager = cast(aiohttp.ClientSession, session)
        self.server_hostname = server_name or ""
        self.proxy, self.proxy_headers = "", {}  # the session has the proxy, which may be SOCKS
