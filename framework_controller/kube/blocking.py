"""Blocking requests and watches, for the barrier and the CLI. The generated API classes are too slow to import."""

import json
import math
import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import tenacity
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import incluster_config, kube_config

from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location, own_namespace
from framework_controller.kube.wire import LineSplitter, decode_any_depth

Json = dict[str, Any]
Query = Mapping[str, str]

_TIMEOUT_SEC = 30.0


class Client:
    def __init__(self, location: Location) -> None:
        configuration = Configuration()
        configuration.retries = False
        configuration.connection_pool_maxsize = 64
        self.namespace = "default"
        try:
            if location.kubeconfig:
                self.namespace = _load_kubeconfig(location, configuration) or self.namespace
            elif location.in_cluster:
                incluster_config.load_incluster_config(configuration)
                self.namespace = own_namespace() or self.namespace
            self._host = location.address or configuration.host  # refreshing a token resets the configuration's
            self._pool = RESTClientObject(configuration).pool_manager
        except Exception as error:  # the loader lets errors of YAML, files, TLS and plugins through as they come
            raise location.unusable(error) from error
        self._configuration = configuration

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

    def chunks(
        self, path: str, query: Query, headers: Query | None = None, timeout: float | None = None
    ) -> Generator[bytes]:
        with self._open("GET", path, None, query, headers, timeout) as response:
            while chunk := response.read1(65536):
                yield chunk

    def watch(self, path: str, query: Query, seconds: int, headers: Query | None = None) -> Generator[Json]:
        """The events of one watch, which the server ends after `seconds`."""
        query = {**query, "watch": "true", "timeoutSeconds": str(seconds)}
        splitter = LineSplitter()
        for chunk in self.chunks(path, query, headers, timeout=seconds + 5):
            for line in splitter.feed(chunk):
                event = decode_any_depth(json.loads, line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"].get("message", "watch failed"))
                yield event

    def list_all(self, path: str, query: Query | None = None) -> Iterator[Json]:
        query = {**(query or {}), "limit": "500"}
        while True:
            page = self.get(path, query)
            yield from page["items"]
            if not (position := page["metadata"].get("continue")):
                return
            query["continue"] = position

    def follow(self, path: str, query: Query, seconds: float = math.inf) -> Generator[Json | None]:
        """Every state of the selected objects, for that long. None stands for a deletion, or an empty list.

        It waits out an API server that is away for up to ten minutes.
        """
        deadline = time.monotonic() + seconds
        patiently = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and error.may_pass),
            wait=tenacity.wait_exponential(0.25, max=5),
            stop=lambda state: (state.seconds_since_start or 0) > 600 or time.monotonic() > deadline,
            reraise=True,
        )
        while True:
            listing = patiently(self.get, path, query)
            yield from listing["items"] or [None]
            position = {"resourceVersion": listing["metadata"]["resourceVersion"]}
            if (left := deadline - time.monotonic()) <= 0:
                return
            try:
                for event in self.watch(path, {**query, **position}, math.ceil(min(left, 120))):
                    yield None if event["type"] == "DELETED" else event["object"]
            except ApiError:
                time.sleep(1)  # the list says whether the trouble lasts

    @contextmanager
    def _open(
        self, method: str, path: str, body: object, query: Query | None, headers: Query | None, timeout: float | None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        all_headers = {"Content-Type": "application/json", **(headers or {})}
        if token := self._configuration.get_api_key_with_prefix("BearerToken"):
            all_headers["Authorization"] = token.strip()
        try:
            response = self._pool.request(
                method,
                f"{self._host}{path}?{urlencode(query or {})}",
                body=None if body is None else json.dumps(body).encode(),
                headers=all_headers,
                timeout=urllib3.Timeout(connect=min(timeout or 10, 10), read=timeout),
                preload_content=False,
            )
            try:
                if response.status >= 300:
                    raise ApiError.from_response(response.status, response.read(), response.headers.get("Retry-After"))
                yield response
            finally:
                response.close()  # a response read to its end has already given its connection back
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ApiError.unanswered(self._host, error.__cause__ or error) from error


def _load_kubeconfig(location: Location, configuration: Configuration) -> str | None:
    """Returns the context's namespace."""
    paths = os.pathsep.join(str(Path(path).expanduser()) for path in (location.kubeconfig or "").split(os.pathsep))
    loader = kube_config.KubeConfigLoader(
        kube_config.KubeConfigMerger(paths).config, location.context, config_base_path=None
    )
    loader.load_and_set(configuration)
    namespace: str | None = loader.current_context["context"].get("namespace")
    return namespace
