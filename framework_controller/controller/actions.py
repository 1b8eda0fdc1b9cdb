"""Carry out a plan's actions, and note in the cache how each went."""

from collections.abc import Callable
from typing import Any, assert_never

import msgspec
import structlog

from framework_controller.api import names
from framework_controller.api.core import ConfigMap, Metadata, Pod
from framework_controller.controller.cache import Entry
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.writes import REQUEST_TIMEOUT_SEC
from framework_controller.reconcile.children import Kind
from framework_controller.reconcile.plan import Action, Create, Delete, DeleteFramework, LookUp, RestoreLabel

DECODERS: dict[Kind, Callable[[bytes], Any]] = {
    Kind.POD: msgspec.json.Decoder(Pod).decode,
    Kind.CONFIG_MAP: msgspec.json.Decoder(ConfigMap).decode,
}

log = structlog.get_logger()


def children_path(kind: Kind, namespace: str | None) -> str:
    return f"/api/v1/namespaces/{namespace}/{kind.value}" if namespace else f"/api/v1/{kind.value}"


class Actor:
    """Acts for one Framework."""

    def __init__(self, api: Api, clock: Callable[[], float], entry: Entry, framework: Metadata) -> None:
        self._api = api
        self._clock = clock
        self._entry = entry
        self._framework = framework

    async def perform(self, action: Action) -> None:
        match action:
            case Create():
                await self._create(action)
            case Delete():
                await self._delete(action)
            case LookUp():
                await self._look_up(action)
            case RestoreLabel():
                await self._restore_label(action)
            case DeleteFramework():
                path = names.framework_path(self._framework.namespace, self._framework.name)
                await self._delete_exactly(path, self._framework.uid, propagationPolicy="Foreground")
            case _:
                assert_never(action)

    async def _create(self, create: Create) -> None:
        observed, children = self._entry.observed, self._entry.children(create.kind)
        path = children_path(create.kind, self._framework.namespace)
        try:
            reply = await self._api.request("POST", path, msgspec.json.encode(create.manifest))
        except ApiError as error:
            now = self._clock()
            if error.may_have_happened:
                children.doubts[create.name] = now + REQUEST_TIMEOUT_SEC
            if create.group not in observed.holds and create.name not in observed.holds:
                key = f"{self._framework.namespace}/{self._framework.name}"
                log.warning("could not create", framework=key, name=create.name, cause=error.message)
            observed.refused(create, error.status, error.message, now, error.retry_after or 0)
            if error.status == 409:  # it may be ours, from a request whose reply was lost
                await self._look_up(LookUp(create.kind, create.name, None))
        else:
            children.created(DECODERS[create.kind](reply))
            observed.accepted(create)

    async def _delete(self, delete: Delete) -> None:
        children = self._entry.children(delete.kind)
        options: dict[str, Any] = {"gracePeriodSeconds": 0} if delete.force else {}
        if delete.kind is Kind.CONFIG_MAP:
            options["propagationPolicy"] = "Foreground"  # users may have given it dependents of their own
        if not await self._delete_exactly(self._path(delete.kind, delete.name), delete.uid, **options):
            children.gone(delete.name, delete.uid)
        elif sighting := children.find(delete.name, delete.uid):
            sighting.deletion_asked = True
            sighting.deletion_forced |= delete.force

    async def _delete_exactly(self, path: str, uid: str, **options: Any) -> bool:
        """Returns whether the object was still there."""
        try:
            await self._api.request("DELETE", path, msgspec.json.encode({"preconditions": {"uid": uid}, **options}))
        except ApiError as error:
            if error.status == 404 or (error.status == 409 and "UID" in error.message):
                return False
            raise
        return True

    async def _look_up(self, look_up: LookUp) -> None:
        children = self._entry.children(look_up.kind)
        asked_at = self._clock()
        try:
            child = DECODERS[look_up.kind](await self._api.request("GET", self._path(look_up.kind, look_up.name)))
        except ApiError as error:
            if error.status != 404:
                raise
            child = None
        children.looked_up(look_up.name, look_up.uid, child)
        if children.doubts.get(look_up.name, float("inf")) <= asked_at:
            del children.doubts[look_up.name]

    async def _restore_label(self, restore: RestoreLabel) -> None:
        patch = {"metadata": {"uid": restore.uid, "labels": {names.FRAMEWORK_NAME: self._framework.name}}}
        headers = {"Content-Type": "application/merge-patch+json"}
        path = self._path(restore.kind, restore.name)
        try:
            reply = await self._api.request("PATCH", path, msgspec.json.encode(patch), headers=headers)
        except ApiError:
            await self._look_up(LookUp(restore.kind, restore.name, restore.uid))  # no watch would tell if it has gone
            raise
        child = DECODERS[restore.kind](reply)
        self._entry.children(restore.kind).looked_up(restore.name, restore.uid, child)
        if child.metadata.labels.get(names.FRAMEWORK_NAME) != self._framework.name:
            raise ApiError(403, f"something keeps changing the label {names.FRAMEWORK_NAME} of {restore.name}")

    def _path(self, kind: Kind, name: str) -> str:
        return f"{children_path(kind, self._framework.namespace)}/{name}"
