"""Asynchronous requests and watches through kubernetes-asyncio, as raw JSON.

In that mode the library raises no error for a status and repeats nothing, so both are done here.
"""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, nullcontext
from typing import Protocol
from urllib.parse import urlencode

import aiohttp
import aiohttp_socks

from framework_controller import times
from framework_controller.kube.credentials import Credentials, Identity
from framework_controller.kube.errors import ApiError, ReplyTooLong
from framework_controller.kube.location import Location
from framework_controller.kube.raw_client import RawClient
from framework_controller.kube.wire import LineSplitter, warning_text
from framework_controller.kube.writes import Writes

_CONCURRENT_REQUESTS = 32
_NO_ANSWER = (aiohttp.ClientError, TimeoutError, OSError, aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError)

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
        most_bytes: int | None = None,
    ) -> bytes: ...

    def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]: ...

    def stream(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]: ...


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


class Connection:
    def __init__(self, credentials: Credentials, rate_limit: RateLimit | None) -> None:
        self.host = credentials.host
        self.writes = Writes()
        self.on_request_end: Callable[[str, int | None, float], None] = lambda method, status, seconds: None
        self._credentials = credentials
        proxy, connector = credentials.proxy, None
        if proxy and proxy.startswith("socks"):
            address = f"socks5://{proxy.partition('://')[2]}"
            proxy, connector = None, aiohttp_socks.ProxyConnector.from_url(address, rdns=True, limit=0)
        # No limit on connections, or watches could take them all. Requests have their own limit.
        self._session = aiohttp.ClientSession(
            connector=connector or aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
            read_bufsize=1 << 20,
        )
        self._client: RawClient | None = None
        self._rate_limit = rate_limit
        self._slots = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._now = asyncio.get_running_loop().time

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        query: Query | None = None,
        headers: Query | None = None,
        warnings: list[str] | None = None,
        most_bytes: int | None = None,
    ) -> bytes:
        """The server's warnings are added to `warnings`. A reply past `most_bytes` raises ReplyTooLong."""
        tries = itertools.count(1)
        while True:
            try:
                return await self._request_once(method, path, body, query, headers, warnings, most_bytes)
            except ApiError as error:
                if (pause := error.pause_before_repeat(next(tries))) is None:
                    raise
            await asyncio.sleep(pause)

    async def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        """The events of one watch. The server ends it after `seconds`; if it does not, the connection is dead."""
        query, splitter = {**query, "watch": "true", "timeoutSeconds": str(seconds)}, LineSplitter()
        async with aclosing(self.stream(path, query, seconds)) as chunks:
            async for chunk in chunks:
                for line in splitter.feed(chunk):
                    yield line

    async def stream(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        """The body of one reply as it arrives. If that takes much longer than `seconds`, it is an error."""
        identity = await self._identity()
        try:
            async with await self._send(identity, "GET", path, list(query.items()), None, None, seconds) as response:
                async for chunk in response.content.iter_any():
                    yield chunk
        except _NO_ANSWER as error:
            raise ApiError.unanswered(self.host, error) from error

    async def websocket(
        self, path: str, query: Sequence[tuple[str, str]], protocol: str
    ) -> aiohttp.ClientWebSocketResponse:
        identity, target = await self._identity(), f"{path}?{urlencode(query)}"
        try:
            try:
                return await self._session.ws_connect(
                    self.host + target,
                    protocols=[protocol],
                    headers=identity.headers,
                    ssl=identity.tls,
                    server_hostname=self._credentials.server_name,
                    max_msg_size=0,
                )
            except aiohttp.WSServerHandshakeError as error:
                # That has no body. The same request without an upgrade runs nothing, and is refused with the cause.
                (await self._send(identity, "GET", path, list(query), None, None, times.REQUEST_TIMEOUT_SEC)).close()
                raise ApiError(error.status, f"the API server opened no stream: {error.message}") from error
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
        most_bytes: int | None,
    ) -> bytes:
        if self._rate_limit:
            await self._rate_limit.wait()
        pairs = [("timeout", f"{times.REQUEST_TIMEOUT_SEC}s"), *(query or {}).items()]
        async with self._slots:
            identity = await self._identity()
            with nullcontext() if method == "GET" else self.writes.one():
                began, status = self._now(), None
                try:
                    async with await self._send(
                        identity, method, path, pairs, body, headers, times.REQUEST_TIMEOUT_SEC
                    ) as response:
                        status = response.status
                        reply = await (_read_at_most(response, most_bytes) if most_bytes else response.read())
                except _NO_ANSWER as error:
                    status = None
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
        self,
        identity: Identity,
        method: str,
        path: str,
        query: list[tuple[str, str]],
        body: bytes | None,
        headers: Query | None,
        seconds: int,
    ) -> aiohttp.ClientResponse:
        if self._client is None or self._client.identity is not identity:
            self._client = RawClient(self._session, self._credentials, identity)
        timeout = aiohttp.ClientTimeout(total=seconds + times.CLIENT_SLACK_SEC, sock_connect=10)
        response = await self._client.send(method, path, query, headers, body, timeout)
        if response.status < 300:
            return response
        if response.status == 401:
            self._credentials.refused(identity)
        async with response:
            raise ApiError.from_response(response.status, await response.read(), response.headers.get("Retry-After"))

    async def _identity(self) -> Identity:
        renew = self._credentials.identity
        return await asyncio.to_thread(renew) if self._credentials.is_due else renew()


async def _read_at_most(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    chunks = []
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (most_bytes := most_bytes - len(chunk)) < 0:
            raise ReplyTooLong
    return b"".join(chunks)


@asynccontextmanager
async def connect(location: Location, rate_limit: RateLimit | None = None) -> AsyncIterator[Connection]:
    connection = Connection(await asyncio.to_thread(Credentials, location), rate_limit)
    try:
        yield connection
    finally:
        await connection.close()
