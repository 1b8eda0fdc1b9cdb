"""A controller's connection to the model server, with all that can go wrong on it."""

import asyncio
import contextlib
from dataclasses import dataclass

import msgspec

from framework_controller import times
from framework_controller.api import usage
from framework_controller.kube.errors import ApiError
from framework_controller.kube.writes import Writes
from tests.simulation.server import watch_line

_NODE_RECORD = "/namespaces/kube-system/configmaps"  # the model has one namespace, so that is a kind of its own


@dataclass
class Faults:
    """Each is a probability, for each request or event."""

    refusal: float = 0
    lost_reply: float = 0
    late_write: float = 0
    crash: float = 0
    stale_watch: float = 0
    duplicate_event: float = 0
    rewound_watch: float = 0
    broken_watch: float = 0


class Link:
    def __init__(self, server, chance, faults, crash=None):
        self.writes = Writes()
        self.cut = False
        self.write_count = 0
        self._server = server
        self._chance = chance
        self._faults = faults
        self._crash = crash

    def _strikes(self, fault, resource):
        """Returns the fault's stream if it strikes. Each fault has one for each resource."""
        probability = getattr(self._faults, fault)
        rng = probability and self._chance[fault, resource]
        return rng if rng and rng.random() < probability else None

    async def _travel(self, resource):
        await asyncio.sleep(self._chance["latency", resource].uniform(0.001, 0.03))

    async def request(self, method, path, body=None, query=None, headers=None, warnings=None, most_bytes=None):
        if ".x-k8s.io" in path or "karpenter" in path:  # this cluster has only Volcano's CRD
            raise ApiError.from_response(404, b"404 page not found")
        if "resource.k8s.io" in path or (usage.PLURAL in path and not self._server.keeps_usage):
            raise ApiError.from_response(404, b"404 page not found")
        if path == "/api/v1/nodes" and self._server.hides_nodes:
            raise ApiError(403, "nodes is forbidden")
        if _is_about_nominations(query or {}):
            path = "/api/v1/nominations"
        path = path.replace(_NODE_RECORD, "/namespaces/ns/records")
        with contextlib.nullcontext() if method == "GET" else self.writes.one():
            return await self._exchange(method, *_target(path), body and msgspec.json.decode(body), query or {})

    async def _exchange(self, method, resource, name, body, query):
        def apply():
            try:
                return msgspec.json.encode(self._server.handle(method, resource, name, body, query, "controller"))
            except ApiError as error:
                return error

        writes = method != "GET"
        self.write_count += writes and resource != "leases"
        await self._travel(resource)
        if self.cut:
            raise ApiError(None, "connection reset")
        if rng := self._strikes("refusal", resource):
            raise ApiError(rng.choice((None, 429, 500)), "refused")
        if writes and (rng := self._strikes("late_write", resource)):
            asyncio.get_running_loop().call_later(rng.uniform(0, times.REQUEST_TIMEOUT_SEC - 1), apply)
            raise ApiError(None, "connection reset")
        reply = apply()
        if writes and self._crash and resource != "leases" and self._strikes("crash", resource):
            self._crash()
        await self._travel(resource)
        if self._strikes("lost_reply", resource):
            raise ApiError(None, "timed out")
        if isinstance(reply, ApiError):
            raise reply
        return reply

    async def stream(self, path, query, seconds):
        yield await self.request("GET", path)

    async def watch(self, path, query, seconds):
        resource = (
            None if _is_about_nominations(query) else _target(path.replace(_NODE_RECORD, "/namespaces/ns/records"))[0]
        )
        log, position = self._server.log, int(query["resourceVersion"])
        furthest = 0  # a watch that could go back again while it catches up might never get further
        loop = asyncio.get_running_loop()
        ends_at = loop.time() + seconds
        while loop.time() < ends_at:
            if self.cut:
                raise ApiError(None, "connection reset")
            if position >= len(log):
                await self._server.next_change(resource, ends_at + 0.001)
                continue
            change, position = log[position], position + 1
            if change.resource != resource or not (line := watch_line(change, "labelSelector" in query)):
                continue
            if rng := self._strikes("stale_watch", resource):
                await asyncio.sleep(rng.choice((0.1, 1, 8)))
            if rng := self._strikes("broken_watch", resource):
                yield rng.choice((b'{"type": "ERROR", "object": {"code": 410}}', line[:40]))
            yield line
            if self._strikes("duplicate_event", resource):
                yield line
            if position > furthest and (rng := self._strikes("rewound_watch", resource)):
                furthest, position = position, max(position - rng.randint(1, 30), 0)


def _is_about_nominations(query):
    """The model's scheduler nominates no pod."""
    return "nominatedNodeName" in query.get("fieldSelector", "")


def _target(path):
    """The resource and the name."""
    parts = path.split("/")
    rest = parts[parts.index("namespaces") + 2 :] if "namespaces" in parts else parts[-1:]
    return rest[0], rest[1] if len(rest) > 1 else None
