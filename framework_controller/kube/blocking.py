"""Blocking requests and watches, for the barrier and the CLI. The generated API classes are too slow to import."""

import copy
import itertools
import json
import ssl
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import urllib3

from framework_controller.kube.credentials import Credentials
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from framework_controller.kube.wire import LineSplitter, decode_any_depth

Json = dict[str, Any]
Query = Mapping[str, str]

_TIMEOUT_SEC = 30.0
_CLOSED = 499  # no server answers with this, and nobody tries again after it


class Client:
    def __init__(self, location: Location) -> None:
        self._credentials = Credentials(location)
        self._pools: tuple[ssl.SSLContext, urllib3.PoolManager] | None = None
        self._responses: set[urllib3.BaseHTTPResponse] = set()
        self._is_closed = False
        self.namespace = self._credentials.namespace

    @property
    def credentials(self) -> Credentials:
        return self._credentials

    @contextmanager
    def sibling(self) -> Iterator["Client"]:
        """A client with the same credentials. Afterwards it raises ApiError, also in threads that wait on a stream."""
        other = copy.copy(self)
        other._pools, other._responses = None, set()
        try:
            yield other
        finally:
            other._is_closed = True
            for response in list(other._responses):
                with suppress(OSError, RuntimeError, ValueError):  # it has just ended by itself
                    response.shutdown()
            if other._pools:
                other._pools[1].clear()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        headers: Query | None = None,
        timeout: float = _TIMEOUT_SEC,
    ) -> bytes:
        with self._open(method, path, body, query, headers, timeout) as response:
            return response.read()

    def get(self, path: str, query: Query | None = None) -> Json:
        document: Json = decode_any_depth(json.loads, self.request("GET", path, query=query))
        return document

    def get_with_headers(self, path: str, timeout: float) -> tuple[bytes, Mapping[str, str]]:
        with self._open("GET", path, None, None, None, timeout) as response:
            return response.read(), response.headers

    def chunks(
        self, path: str, query: Query, headers: Query | None = None, timeout: float | None = None
    ) -> Generator[bytes]:
        with self._open("GET", path, None, query, headers, timeout) as response:
            while chunk := response.read1(65536):
                yield chunk

    def watch(self, path: str, query: Query, seconds: int, headers: Query | None = None) -> Generator[bytes]:
        """The events of one watch, which the server ends after `seconds`."""
        query = {**query, "watch": "true", "timeoutSeconds": str(seconds)}
        splitter = LineSplitter()
        for chunk in self.chunks(path, query, headers, timeout=seconds + 5):
            yield from splitter.feed(chunk)

    def list_all(self, path: str, query: Query | None = None) -> Iterator[Json]:
        query = {**(query or {}), "limit": "500"}
        while True:
            page = self.get(path, query)
            yield from page["items"]
            if not (position := page["metadata"].get("continue")):
                return
            query["continue"] = position

    @contextmanager
    def _open(
        self, method: str, path: str, body: object, query: Query | None, headers: Query | None, timeout: float | None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        target = f"{self._credentials.host}{path}?{urlencode(query or {})}"
        content = None if body is None else json.dumps(body).encode()
        try:
            for tries in itertools.count(1):
                self._require_open()
                identity = self._credentials.identity()
                all_headers = urllib3.HTTPHeaderDict({"Content-Type": "application/json", **(headers or {})})
                all_headers.extend(identity.headers)
                response = self._pool(identity.tls).urlopen(
                    method,
                    target,
                    body=content,
                    headers=all_headers,
                    timeout=urllib3.Timeout(connect=min(timeout or 10, 10), read=timeout),
                    retries=False,
                    preload_content=False,
                )
                if response.status < 300:
                    break
                error = ApiError.from_response(response.status, response.read(), response.headers.get("Retry-After"))
                if response.status == 401:
                    self._credentials.refused(identity)
                if (pause := error.pause_before_repeat(tries)) is None:
                    raise error
                time.sleep(pause)
            self._responses.add(response)
            try:
                self._require_open()
                yield response
            finally:
                self._responses.discard(response)
                response.close()  # a response read to its end has already given its connection back
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ApiError.unanswered(self._credentials.host, error.__cause__ or error) from error

    def _require_open(self) -> None:
        if self._is_closed:
            raise ApiError(_CLOSED, "the client has been closed")

    def _pool(self, tls: ssl.SSLContext) -> urllib3.PoolManager:
        if self._pools is None or self._pools[0] is not tls:
            self._pools = tls, _pool_manager(self._credentials, tls)
        return self._pools[1]


def _pool_manager(credentials: Credentials, tls: ssl.SSLContext) -> urllib3.PoolManager:
    options: Json = {"maxsize": 64, "ssl_context": tls, "server_hostname": credentials.server_name}
    if not credentials.proxy:
        return urllib3.PoolManager(**options)
    proxy = urlsplit(credentials.proxy)
    address = proxy.netloc.rpartition("@")[2]
    user, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(f"socks5h://{address}", user or None, password or None, **options)
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
    return urllib3.ProxyManager(f"{proxy.scheme}://{address}", proxy_headers=login, **options)
