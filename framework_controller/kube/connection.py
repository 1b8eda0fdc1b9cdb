"""Asynchronous requests and watches, as raw JSON. kubernetes-asyncio provides configuration, TLS and credentials."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import Protocol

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
        self._configuration = configuration
        self._client = RESTClientObject(configuration, maxsize=0)
        self._rate_limit = rate_limit
        self._slots = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._refresh_at = asyncio.get_running_loop().time() + _CREDENTIAL_REFRESH_SEC

    async def close(self) -> None:
        await self._client.close()

    # A throttled request was not carried out, so any of them is safe to repeat.
    @tenacity.retry(
        retry=tenacity.retry_if_exception(_is_throttled),
        wait=_retry_after,
        stop=tenacity.stop_after_attempt(5),
        reraise=True,
    )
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
        if self._rate_limit:
            await self._rate_limit.wait()
        query = {**(query or {}), "timeout": f"{REQUEST_TIMEOUT_SEC}s"}
        async with self._slots:
            headers = {**await self._credentials(), **(headers or {})}
            loop = asyncio.get_running_loop()
            with nullcontext() if method == "GET" else self.writes.one():
                began = loop.time()
                try:
                    async with self._open(method, path, body, query, headers, REQUEST_TIMEOUT_SEC) as response:
                        reply = await response.read()
                except ApiError as error:
                    self.on_request_end(method, error.status, loop.time() - began)
                    raise
            self.on_request_end(method, response.status, loop.time() - began)
            if warnings is not None:
                warnings += map(warning_text, response.headers.getall("Warning", ()))
            return reply

    async def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        """The events of one watch. The server ends it after `seconds`; if it does not, the connection is dead."""
        query = {**query, "watch": "true", "timeoutSeconds": str(seconds)}
        splitter = LineSplitter()
        async with self._open("GET", path, None, query, await self._credentials(), seconds) as response:
            async for chunk in response.content.iter_any():
                for line in splitter.feed(chunk):
                    yield line

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: bytes | None, query: Query, headers: Query, seconds: int
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._client.pool_manager.request(
                method,
                self.host + path,
                params=query,
                data=body,
                headers={"Content-Type": "application/json", "User-Agent": "frameworkcontroller", **headers},
                timeout=aiohttp.ClientTimeout(total=seconds + _CLIENT_SLACK_SEC, sock_connect=10),
                proxy=self._client.proxy,
                server_hostname=self._client.server_hostname,
            ) as response:
                if response.status == 401:
                    self._refresh_at = 0
                if response.status >= 300:
                    retry_after = response.headers.get("Retry-After")
                    raise ApiError.from_response(response.status, await response.read(), retry_after)
                yield response
        except (aiohttp.ClientError, TimeoutError, OSError) as error:
            raise ApiError.unanswered(self.host, error) from error

    async def _credentials(self) -> dict[str, str]:
        """Tokens rotate, in a pod's file as from a kubeconfig's plugin, so they are read again and again."""
        now = asyncio.get_running_loop().time()
        if now >= self._refresh_at:
            self._refresh_at = now + _CREDENTIAL_REFRESH_SEC
            try:
                self._configuration = await _configure(self._location)
            except Exception as error:
                logging.getLogger(__name__).warning("keeping the old credentials: %s", error)
        token = self._configuration.api_key.get("BearerToken")
        return {"Authorization": token.strip()} if token else {}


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
