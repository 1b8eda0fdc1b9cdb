"""Carry out a plan's actions, and note in the cache how each went."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, assert_never

import msgspec
import structlog

from framework_controller.api import barrier, names
from framework_controller.api.core import ConfigMap, Metadata, Pod
from framework_controller.controller import companions
from framework_controller.controller.cache import Entry
from framework_controller.kube.connection import METADATA_ONLY, Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.writes import REQUEST_TIMEOUT_SEC
from framework_controller.reconcile.children import Kind
from framework_controller.reconcile.plan import (
    Action,
    Create,
    Delete,
    DeleteFramework,
    Ensure,
    LookUp,
    Patch,
    ReviewAccess,
)

DECODERS: dict[Kind, Callable[[bytes], Any]] = {
    Kind.POD: msgspec.json.Decoder(Pod).decode,
    Kind.CONFIG_MAP: msgspec.json.Decoder(ConfigMap).decode,
}

_AT_A_TIME = 16

log = structlog.get_logger()


def core_path(resource: str, namespace: str | None) -> str:
    return f"/api/v1/namespaces/{namespace}/{resource}" if namespace else f"/api/v1/{resource}"


class Actor:
    """Acts for one Framework."""

    def __init__(self, api: Api, clock: Callable[[], float], entry: Entry, framework: Metadata) -> None:
        self._api = api
        self._clock = clock
        self._entry = entry
        self._framework = framework

    async def perform_all(self, actions: Sequence[Action]) -> None:
        """A few at a time, to leave room for other Frameworks. An edit, such as Stop, drops the creates left."""
        remaining, errors = iter(actions), []

        async def work() -> None:
            for action in remaining:
                latest = self._entry.framework
                if isinstance(action, Create) and not (
                    latest and latest.metadata.generation == self._framework.generation
                ):
                    continue
                try:
                    await self.perform(action)
                except ApiError as error:
                    errors.append(error)

        if len(actions) > 1:
            await asyncio.gather(*(work() for _ in actions[:_AT_A_TIME]))
        else:
            await work()
        if errors:
            raise errors[0]

    async def perform(self, action: Action) -> None:
        match action:
            case Create():
                await self._create(action)
            case Delete():
                await self._delete(action)
            case LookUp():
                await self._look_up(action)
            case Patch():
                await self._patch(action)
            case Ensure():
                await self._ensure(action)
            case ReviewAccess():
                await self._review_access(action.account)
            case DeleteFramework():
                path = names.framework_path(self._framework.namespace, self._framework.name)
                await self._delete_exactly(path, self._framework.uid, propagationPolicy="Foreground")
            case _:
                assert_never(action)

    async def _create(self, create: Create) -> None:
        observed, children = self._entry.observed, self._entry.children(create.kind)
        path = core_path(create.kind.value, self._framework.namespace)
        warnings: list[str] = []
        try:
            reply = await self._api.request("POST", path, msgspec.json.encode(create.manifest), warnings=warnings)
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
            observed.warnings[create.group] = [each for each in warnings if not _is_noise(each)]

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
            body = msgspec.json.encode({"preconditions": {"uid": uid}, **options})
            await self._api.request("DELETE", path, body, headers=METADATA_ONLY)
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
            is_live = isinstance(child, Pod) and not child.finished
            if is_live and child.metadata.annotations.get(names.FRAMEWORK_UID) == self._framework.uid:
                children.doubts[look_up.name] = asked_at + 1  # the watch may be far behind, so ask until it has gone

    async def _patch(self, patch: Patch) -> None:
        observed = self._entry.observed
        body = patch.patch | {"metadata": patch.patch.get("metadata", {}) | {"uid": patch.uid}}
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        try:
            reply = await self._api.request(
                "PATCH", self._path(patch.kind, patch.name), msgspec.json.encode(body), headers=headers
            )
        except ApiError as error:
            observed.hold(patch.key, error.status, error.message, self._clock(), error.retry_after or 0)
            await self._look_up(LookUp(patch.kind, patch.name, patch.uid))  # no watch may tell if it has gone
            return
        self._entry.children(patch.kind).looked_up(patch.name, patch.uid, DECODERS[patch.kind](reply))
        if patch.news is not None:
            told, count, _ = observed.nudges.get(patch.uid, ("", 0, 0.0))
            observed.nudges[patch.uid] = (patch.news, count + 1 if told == patch.news else 1, self._clock())
        elif not _contains(msgspec.json.decode(reply), patch.patch):
            observed.hold(patch.key, 403, "an admission webhook undoes the change", self._clock())
            return
        observed.holds.pop(patch.key, None)

    async def _ensure(self, wanted: Ensure) -> None:
        observed = self._entry.observed
        try:
            await companions.ensure(self._api, self._framework.namespace, wanted)
        except ApiError as error:
            observed.hold(wanted.key, error.status, error.message, self._clock(), error.retry_after or 0)
        else:
            observed.holds.pop(wanted.key, None)
            observed.ensured[wanted.key] = wanted

    async def _review_access(self, account: str) -> None:
        path, body = barrier.access_review(account, self._framework.namespace)
        try:
            allowed = msgspec.json.decode(await self._api.request("POST", path, msgspec.json.encode(body)))["status"][
                "allowed"
            ]
        except ApiError as error:
            allowed = None if error.may_pass else True  # if it may not ask, it has nothing to report
        self._entry.observed.access[account] = (allowed, self._clock())

    def _path(self, kind: Kind, name: str) -> str:
        return f"{core_path(kind.value, self._framework.namespace)}/{name}"


def _is_noise(warning: str) -> bool:
    """Hostnames are cut to length by the kubelet, and a template may set an FC_ variable on purpose."""
    return warning.startswith("metadata.name:") or 'hides previous definition of "FC_' in warning


def _contains(stored: Any, patch: Any) -> bool:
    if isinstance(patch, dict):
        return all(_contains((stored or {}).get(key), value) for key, value in patch.items())
    if isinstance(patch, list):
        return all("$patch" in item or item in (stored or ()) for item in patch)
    return bool(stored == patch)
