"""A model of the API server, for one namespace: versions, preconditions, graceful deletion and a log for watches."""

import asyncio
from itertools import count
from typing import NamedTuple

import msgspec

from tests.simulation.objects import is_deleting, is_finished, is_labelled, uid_of
from tests.support.bench import timestamp
from tests.support.errors import api_error
from tests.support.patching import merged
from tests.support.virtual_time import now

_RESOURCES = (
    "frameworks",
    "pods",
    "configmaps",
    "leases",
    "services",
    "podgroups",
    "nodes",
    "priorityclasses",
    "records",
    "frameworkusages",
)


class Change(NamedTuple):
    resource: str
    before: dict | None
    after: dict  # for a removal, the last state
    removed: bool
    by: str

    @property
    def begins_deletion(self):
        return self.before is not None and is_deleting(self.after) and not is_deleting(self.before)


class Server:
    def __init__(self):
        self.objects = {resource: {} for resource in _RESOURCES}
        self.admit = lambda method, resource, item: None  # raises to refuse
        self.hides_nodes = False  # from the controller
        self.keeps_usage = False  # it has that CRD
        self.log = []  # a change's version is its position, from 1
        self.listeners = []
        self._waiting = {}
        self._uids = count(1)
        self._deletion_began = {}

    def handle(self, method, resource, name, body, query, by):
        if resource == "events" and method == "POST":
            return {}
        if resource == "frameworkusages":
            return self._handle_usage(method, body, query, by)
        if method == "GET" and name is None:
            items = [
                each
                for each in self.objects.get(resource, {}).values()
                if "labelSelector" not in query or is_labelled(each)
            ]
            return {"metadata": {"resourceVersion": str(len(self.log))}, "items": items}
        if method == "POST":
            self.admit(method, resource, body)
            return self.create(resource, body, by)
        stored = self.objects[resource].get(name)
        if stored is None:
            raise api_error(404, "NotFound", f'{resource} "{name}" not found', name=name, kind=resource)
        if method == "GET":
            return stored
        for key, wanted in (body.get("preconditions") or body.get("metadata") or {}).items():
            if key in ("uid", "resourceVersion") and wanted != stored["metadata"][key]:
                cause = "Precondition failed: UID in precondition" if key == "uid" else "the object has been modified"
                raise api_error(409, "Conflict", cause, name=name, kind=resource)
        self.admit(method, resource, stored)
        if method == "DELETE":
            return self.delete(resource, name, by, body.get("gracePeriodSeconds"), body.get("propagationPolicy"))
        if method == "PATCH":
            return self.patch(resource, name, body, by)
        return self.store(resource, stored | {"status": body["status"]} if resource == "frameworks" else body, by)

    def _handle_usage(self, method, body, query, by):
        """No story is long enough for a sheet to expire."""
        if method == "PATCH":
            identity = {"namespace": "ns", "uid": f"usage-{body['metadata']['name']}"}
            return self.store("frameworkusages", merged(body, {"metadata": identity}), by)
        sheets = [] if "<" in query["labelSelector"] else list(self.objects["frameworkusages"].values())
        return {"metadata": {"resourceVersion": str(len(self.log))}, "items": sheets}

    def create(self, resource, item, by):
        if (name := item["metadata"]["name"]) in self.objects[resource]:
            raise api_error(409, "AlreadyExists", f'{resource} "{name}" already exists', name=name, kind=resource)
        namespace = "" if resource in ("nodes", "priorityclasses") else "ns"
        identity = {"namespace": namespace, "uid": f"{next(self._uids):08}", "creationTimestamp": timestamp(now())}
        item = merged(item, {"metadata": identity | {"generation": 1}})
        return self.store(resource, item | ({"status": {"phase": "Pending"}} if resource == "pods" else {}), by)

    def patch(self, resource, name, patch, by):
        return self.store(resource, merged(self.objects[resource][name], patch), by)

    def delete(self, resource, name, by, grace=None, propagation=None):
        stored = self.objects[resource][name]
        may_run = resource == "pods" and stored["spec"].get("nodeName") and not is_finished(stored)
        grace = (30 if grace is None else grace) if may_run else 0
        if is_deleting(stored) and grace >= stored["metadata"]["deletionGracePeriodSeconds"]:
            return stored
        began = self._deletion_began.setdefault(uid_of(stored), now())
        marks = {"deletionTimestamp": timestamp(max(began + grace, now())), "deletionGracePeriodSeconds": grace}
        if propagation == "Foreground":
            marks["finalizers"] = ["foregroundDeletion"]
        stored = self.patch(resource, name, {"metadata": marks}, by)
        return stored if grace or stored["metadata"].get("finalizers") else self.remove(resource, name, by)

    def remove(self, resource, name, by):
        stored = self.objects[resource].pop(name)
        return self._commit(resource, stored, stored, True, by)

    def store(self, resource, item, by):
        before = self.objects[resource].get(item["metadata"]["name"])
        return before if item == before else self._commit(resource, before, item, False, by)

    def _commit(self, resource, before, item, removed, by):
        item = item | {"metadata": item["metadata"] | {"resourceVersion": str(len(self.log) + 1)}}
        if not removed:
            self.objects[resource][item["metadata"]["name"]] = item
        change = Change(resource, before, item, removed, by)
        self.log.append(change)
        for listener in self.listeners:
            listener(change)
        for waiter in self._waiting.pop(resource, ()):
            _wake(waiter)
        return item

    def forget_old_changes(self):
        """For a long story, at a moment when no watch is behind."""
        forgotten = Change("", None, {}, False, "")
        self.log[:-50] = [forgotten] * len(self.log[:-50])

    async def next_change(self, resource, latest):
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        self._waiting.setdefault(resource, []).append(waiter)
        timer = loop.call_at(latest, _wake, waiter)
        try:
            await waiter
        finally:
            timer.cancel()


def _wake(waiter):
    if not waiter.done():
        waiter.set_result(None)


def watch_line(change, selects_label):
    """None if a watcher does not see the change."""
    kind, item = "DELETED" if change.removed else "MODIFIED", change.after
    if selects_label and not is_labelled(item):
        if not is_labelled(change.before):
            return None
        kind, item = (
            "DELETED",
            merged(change.before, {"metadata": {"resourceVersion": item["metadata"]["resourceVersion"]}}),
        )
    return msgspec.json.encode({"type": kind, "object": item})
