"""Carry out a plan's actions, and tell the Framework's expectations how each went."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, assert_never

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import barrier, names
from framework_controller.api.core import Metadata
from framework_controller.controller import ssh_keys
from framework_controller.controller.cache import Entry, Key
from framework_controller.controller.decoders import DECODERS
from framework_controller.controller.kept_logs import LogKeeper
from framework_controller.controller.notifier import Notifier
from framework_controller.kube.connection import METADATA_ONLY, Api
from framework_controller.kube.errors import ApiError
from framework_controller.reconcile.model.actions import (
    Action,
    ChildRequest,
    Create,
    CreateKeys,
    Delete,
    DeleteFramework,
    KeepLog,
    LookUp,
    Notify,
    Patch,
    ReadLog,
    RefusePod,
    ReviewAccess,
    Update,
    role_key,
)
from framework_controller.reconcile.model.children import Kind

_AT_A_TIME = 16

log = structlog.get_logger()


class Means(NamedTuple):
    """What all actors share."""

    api: Api
    clock: Callable[[], float]
    logs: LogKeeper
    notifier: Notifier
    wake: Callable[[Key], None]


class Actor:
    """Acts for one Framework."""

    def __init__(self, means: Means, entry: Entry, framework: Metadata) -> None:
        self._means, self._api, self._clock = means, means.api, means.clock
        self._entry = entry
        self._expectations = entry.expectations
        self._framework = framework

    async def perform_all(self, actions: Sequence[Action]) -> None:
        """A few at a time, to leave room for other Frameworks.

        An edit, such as Stop, makes the remaining creates stale. The reconcile that it starts asks for them anew.
        """
        remaining = iter(actions)

        async def work() -> None:
            for action in remaining:
                latest = self._entry.framework
                is_edited = not (latest and latest.metadata.generation == self._framework.generation)
                if not (is_edited and isinstance(action, Create)):
                    await self._perform(action)

        if len(actions) > 1:
            # Each worker ends before any error is raised, or two reconciles would act for one Framework at once.
            for error in await asyncio.gather(*(work() for _ in actions[:_AT_A_TIME]), return_exceptions=True):
                if error:
                    raise error
        else:
            await work()

    async def look_up(self, look_up: LookUp) -> None:
        asked_at = self._clock()
        document = await self._read(look_up.kind, look_up.name)
        child = None if document is None else DECODERS[look_up.kind](document)
        self._expectations.looked_up(look_up, child, asked_at, self._framework.uid)

    async def _perform(self, action: Action) -> None:
        match action:
            case RefusePod():
                self._expectations.refused(action)
            case ReviewAccess():
                await self._review_access(action.account)
            case ReadLog():
                self._expectations.log_read(action, await self._means.logs.read(self._framework, action))
            case KeepLog():
                await self._keep_log(action)
            case Notify():
                self._notify(action)
            case DeleteFramework():
                path = names.framework_path(self._framework.namespace, self._framework.name)
                await self._delete_exactly(path, self._framework.uid, propagationPolicy="Foreground")
            case _:
                try:
                    await self._request(action)
                except ApiError as error:
                    self._log_first_failure(action, error)
                    now = self._clock()
                    if question := self._expectations.failed(action, error, now, now + times.REQUEST_TIMEOUT_SEC):
                        await self._perform(question)

    async def _keep_log(self, keep: KeepLog) -> None:
        def on_end() -> None:
            self._expectations.log_kept(keep)
            self._wake()

        self._expectations.log_is_being_kept(keep)
        await self._means.logs.keep(self._framework, keep, on_end)

    def _notify(self, message: Notify) -> None:
        def on_end(cause: str) -> None:
            self._expectations.deliveries[message.key] = cause
            self._wake()

        self._expectations.deliveries[message.key] = None
        self._means.notifier.send(self._framework.namespace, message, on_end)

    def _wake(self) -> None:
        self._means.wake(Key(self._framework.namespace, self._framework.name))

    async def _request(self, request: ChildRequest) -> None:
        match request:
            case Create():
                await self._create(request)
            case CreateKeys():
                await self._create_keys(request)
            case Delete():
                await self._delete(request)
            case LookUp():
                await self.look_up(request)
            case Patch():
                await self._patch(request)
            case Update():
                await self._update(request)
            case _:
                assert_never(request)

    async def _create(self, create: Create) -> None:
        warnings: list[str] = []
        path, body = create.kind.path(self._framework.namespace), msgspec.json.encode(create.manifest)
        child = DECODERS[create.kind](await self._api.request("POST", path, body, warnings=warnings))
        self._expectations.created(create, child, [each for each in warnings if not _is_noise(each)])

    async def _create_keys(self, create: CreateKeys) -> None:
        secret = {"metadata": create.metadata | {"name": create.name}, "stringData": ssh_keys.fresh()}
        path = create.kind.path(self._framework.namespace)
        await self._api.request("POST", path, msgspec.json.encode(secret), headers=METADATA_ONLY)
        self._expectations.keys_exist(create, self._clock())

    async def _delete(self, delete: Delete) -> None:
        grace = 0 if delete.force else delete.grace_sec
        options: dict[str, Any] = {} if grace is None else {"gracePeriodSeconds": grace}
        if delete.kind is Kind.CONFIG_MAP:
            options["propagationPolicy"] = "Foreground"  # users may have given it dependents of their own
        was_there = await self._delete_exactly(self._path(delete.kind, delete.name), delete.uid, **options)
        self._expectations.deleted(delete, was_there)

    async def _delete_exactly(self, path: str, uid: str, **options: Any) -> bool:
        """Returns whether the object was still there."""
        try:
            body = msgspec.json.encode({"preconditions": {"uid": uid}, **options})
            await self._api.request("DELETE", path, body, headers=METADATA_ONLY)
        except ApiError as error:
            if error.is_missing_object or error.is_other_uid:
                return False
            raise
        return True

    async def _patch(self, patch: Patch) -> None:
        body = patch.patch | {"metadata": patch.patch.get("metadata", {}) | {"uid": patch.uid}}
        is_custom = bool(patch.kind.group)
        headers = {"Content-Type": f"application/{'' if is_custom else 'strategic-'}merge-patch+json"}
        path = self._path(patch.kind, patch.name) + "/status" * ("status" in body)
        reply = await self._api.request("PATCH", path, msgspec.json.encode(body), headers=headers)
        took_effect = is_custom or patch.news is not None or _contains(msgspec.json.decode(reply), patch.patch)
        self._expectations.patched(patch, DECODERS[patch.kind](reply), took_effect, self._clock())

    async def _update(self, update: Update) -> None:
        document = await self._read(update.kind, update.name)
        if document is not None and (stored := msgspec.json.decode(document))["metadata"]["uid"] == update.uid:
            stored["metadata"]["labels"] = stored["metadata"].get("labels", {}) | update.labels
            stored["spec"] = stored.get("spec", {}) | update.spec
            document = await self._api.request("PUT", self._path(update.kind, update.name), msgspec.json.encode(stored))
        self._expectations.updated(update, None if document is None else DECODERS[update.kind](document))

    async def _review_access(self, account: str) -> None:
        path, body = barrier.access_review(account, self._framework.namespace)
        try:
            review = msgspec.json.decode(await self._api.request("POST", path, msgspec.json.encode(body)))
            allowed = review["status"]["allowed"]
        except ApiError as error:
            allowed = None if error.may_pass else True  # if it may not ask, it has nothing to report
        self._expectations.reviewed(account, allowed, self._clock())

    async def _read(self, kind: Kind, name: str) -> bytes | None:
        try:
            return await self._api.request("GET", self._path(kind, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _log_first_failure(self, request: ChildRequest, error: ApiError) -> None:
        role = request.role if isinstance(request, Create) else None
        backoffs = self._expectations.backoffs
        if isinstance(request, CreateKeys) and error.is_name_taken:  # the usual answer from the second attempt on
            return
        if request.key not in backoffs and not (role and role_key(role) in backoffs):
            framework = f"{self._framework.namespace}/{self._framework.name}"
            log.warning(f"could not {request.verb}", framework=framework, name=request.name, cause=error.message)

    def _path(self, kind: Kind, name: str) -> str:
        return f"{kind.path(self._framework.namespace)}/{name}"


def _is_noise(warning: str) -> bool:
    """Hostnames are cut to length by the kubelet, and a template may set an FC_ variable on purpose."""
    return warning.startswith("metadata.name:") or 'hides previous definition of "FC_' in warning


def _contains(stored: Any, patch: Any) -> bool:
    if isinstance(patch, dict):
        return all(_contains((stored or {}).get(key), value) for key, value in patch.items())
    if isinstance(patch, list):
        return all("$patch" in item or item in (stored or ()) for item in patch)
    return bool(stored == patch)
