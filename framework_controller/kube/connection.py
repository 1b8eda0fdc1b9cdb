"""Asynchronous requests and watches, as raw JSON. kubernetes-asyncio provides configuration, TLS and credentials."""

import asyncio
import logging
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import Protocol
from urllib.parse import urlencode, urlsplit

import aiohttp
import tenacity
from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject

from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from framework_controller.kube.wire import LineSplitter, warning_text
from framework_controller.kube.writes import REQUEST_TIMEOUT_SEC, Writes

_CLIENT_SLACK_SEC = 5
_CONCURRENT_REQUESTS = 32
_CREDENTIAL_REFRESH_SEC = 60
_NO_ANSWER = (aiohttp.ClientError, TimeoutError, OSError)

# For a reply whose body is of no use.
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json"}

Query = Mapping[str, str]


class Api(Protocol):
    writes: Writes

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: Query | None = None,
        headers: Query | None = None,
        warnings: list[str] | None = None,
    ) -> bytes: ...

    def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]: ...


class RateLimit:
    """A token bucket."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._burst = burst
        self._next_free = float("-inf")

    async def wait(self) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(self._next_free, now - (self._burst - 1) * self._interval)
        self._next_free = turn + self._interval
        if turn > now:
            await asyncio.sleep(turn - now)


def _is_throttled(error: BaseException) -> bool:
    return isinstance(error, ApiError) and error.status == 429


def _retry_after(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return getattr(error, "retry_after", None) or 1


class Connection:
    def __init__(self, location: Location, configuration: Configuration, rate_limit: RateLimit | None) -> None:
        self.host = str(configuration.host)
        self.writes = Writes()
        self.on_request_end: Callable[[str, int | None, float], None] = lambda method, status, seconds: None
        self._location = location
        self._client = RESTClientObject(configuration, maxsize=0)
        # The library's own session looks for a proxy and a .netrc at every request, which doubles its cost.
        self._session = aiohttp.ClientSession(
            connector=self._client.pool_manager.connector,
            connector_owner=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._client.proxy or _proxy_from_environment(self.host),
            read_bufsize=1 << 20,
        )
        self._rate_limit = rate_limit
        self._slots = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._now = asyncio.get_running_loop().time
        self._headers = _common_headers(configuration)
        self._refresh_at = self._now() + _CREDENTIAL_REFRESH_SEC

    async def close(self) -> None:
        await self._session.close()
        await self._client.close()

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: Query | None = None,
        headers: Query | None = None,
        warnings: list[str] | None = None,
    ) -> bytes:
        """The server's warnings are added to `warnings`."""
        arguments = method, path, body, query, headers, warnings
        try:
            return await self._request_once(*arguments)
        except ApiError as error:
            if not _is_throttled(error):
                raise
            await asyncio.sleep(error.retry_after or 1)
        # A throttled request was not carried out, so any of them is safe to repeat.
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_throttled),
            wait=_retry_after,
            stop=tenacity.stop_after_attempt(4),
            reraise=True,
        )
        return await retrying(self._request_once, *arguments)

    async def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        """The events of one watch. The server ends it after `seconds`; if it does not, the connection is dead."""
        query = {**query, "watch": "true", "timeoutSeconds": str(seconds)}
        splitter = LineSplitter()
        await self._refresh_credentials()
        try:
            async with await self._send("GET", f"{path}?{urlencode(query)}", None, None, seconds) as response:
                async for chunk in response.content.iter_any():
                    for line in splitter.feed(chunk):
                        yield line
        except _NO_ANSWER as error:
            raise ApiError.unanswered(self.host, error) from error

    async def _request_once(
        self,
        method: str,
        path: str,
        body: bytes | None,
        query: Query | None,
        headers: Query | None,
        warnings: list[str] | None,
    ) -> bytes:
        if self._rate_limit:
            await self._rate_limit.wait()
        target = f"{path}?timeout={REQUEST_TIMEOUT_SEC}s" + (f"&{urlencode(query)}" if query else "")
        async with self._slots:
            await self._refresh_credentials()
            with nullcontext() if method == "GET" else self.writes.one():
                began, status = self._now(), None
                try:
                    async with await self._send(method, target, body, headers, REQUEST_TIMEOUT_SEC) as response:
                        reply, status = await response.read(), response.status
                except _NO_ANSWER as error:
                    raise ApiError.unanswered(self.host, error) from error
                except ApiError as error:
                    status = error.status
                    raise
                finally:
                    self.on_request_end(method, status, self._now() - began)
        if warnings is not None:
            warnings += map(warning_text, response.headers.getall("Warning", ()))
        return reply

    async def _send(
        self, method: str, target: str, body: bytes | None, headers: Query | None, seconds: int
    ) -> aiohttp.ClientResponse:
        response = await self._session.request(
            method,
            self.host + target,
            data=body,
            headers={**self._headers, **headers} if headers else self._headers,
            timeout=aiohttp.ClientTimeout(total=seconds + _CLIENT_SLACK_SEC, sock_connect=10),
            server_hostname=self._client.server_hostname,
        )
        if response.status < 300:
            return response
        if response.status == 401:
            self._refresh_at = 0
        async with response:
            raise ApiError.from_response(response.status, await response.read(), response.headers.get("Retry-After"))

    async def _refresh_credentials(self) -> None:
        """Tokens rotate, in a pod's file as from a kubeconfig's plugin, so they are read again and again."""
        if self._now() >= self._refresh_at:
            self._refresh_at = self._now() + _CREDENTIAL_REFRESH_SEC
            try:
                self._headers = _common_headers(await _configure(self._location))
            except Exception as error:
                logging.getLogger(__name__).warning("keeping the old credentials: %s", error)


def _common_headers(configuration: Configuration) -> dict[str, str]:
    token = configuration.api_key.get("BearerToken")
    # Compressing a large status costs the server more than sending it.
    headers = {"Content-Type": "application/json", "User-Agent": "frameworkcontroller", "Accept-Encoding": "identity"}
    return headers | ({"Authorization": token.strip()} if token else {})


def _proxy_from_environment(host: str) -> str | None:
    address = urlsplit(host)
    return (
        None if urllib.request.proxy_bypass(address.hostname or "") else urllib.request.getproxies().get(address.scheme)
    )


@asynccontextmanager
async def connect(location: Location, rate_limit: RateLimit | None = None) -> AsyncIterator[Connection]:
    try:
        connection = Connection(location, await _configure(location), rate_limit)
    except Exception as error:  # the loader lets errors of YAML, files, TLS and plugins through as they come
        raise location.unusable(error) from error
    try:
        yield connection
    finally:
        await connection.close()


async def _configure(location: Location) -> Configuration:
    configuration = Configuration()
    configuration.disable_strict_ssl_verification = True  # Python 3.13's extra checks refuse many clusters' own CAs
    if location.kubeconfig:
        await config.load_kube_config(location.kubeconfig, location.context, configuration, persist_config=False)
    elif location.in_cluster:
        config.load_incluster_config(configuration, try_refresh_token=False)
    if location.address:
        configuration.host = location.address
    return configuration
