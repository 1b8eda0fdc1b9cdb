"""Snapshots and passed variables in Secrets. Each job that uses one owns it, and it goes with the last.

A snapshot's Secrets are owned by the Frameworks that use it, which are created first and held. Kubernetes then cleans
up after any interruption, and the controller needs no right to read Secrets.
"""

import base64
import json
import os
from collections import defaultdict
from collections.abc import Iterable

from framework_controller.access.errors import FrameworkError, NotFound
from framework_controller.api import names
from framework_controller.api.code import PART_BYTES, Source
from framework_controller.documents.manifest import Json
from framework_controller.jobs.job import Job
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.submission.listener import Listener, size_in_words
from framework_controller.submission.passing import Passed
from framework_controller.submission.shipping import source_of
from framework_controller.submission.snapshot import Snapshot

MOST_BYTES_IN_NAMESPACE = 64_000_000

_LABEL = f"internal.{names.GROUP}/code"  # the snapshot's digest
_SIZE = f"internal.{names.GROUP}/bytes"
_ONLY_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_ONE, _MANY = ({"Accept": _ONLY_METADATA.format(kind)} for kind in ("", "List"))
_UPLOAD_SEC = 120


class Store:
    def __init__(self, api: Client, namespace: str, listener: Listener) -> None:
        self._api = api
        self._namespace = namespace
        self._listener = listener
        self._path = f"/api/v1/namespaces/{namespace}/secrets"

    def prepare(self, source: Source, can_upload: bool) -> None:
        """Before any job is made: see that the snapshot is there, or make room for it."""
        stored = self._stored()
        if {each["name"] for each in stored.pop(source.short, ())} >= set(source.secrets):
            return
        if not can_upload:
            raise _dropped()
        excess = source.size + sum(map(_size, stored.values())) - MOST_BYTES_IN_NAMESPACE
        if excess > 0:
            self._drop(list(stored.values()), excess)

    def keep(self, source: Source, snapshot: Snapshot | None, owners: list[Json]) -> None:
        """Twice, since the garbage collector may have been deleting a part while it got its new owners."""
        for _ in range(2):
            present = {each["name"]: each for each in self._stored(source.short)[source.short]}
            for number, name in enumerate(source.secrets):
                if name in present and self._adopt(present[name], owners):
                    continue
                if snapshot is None:
                    raise _dropped()
                snapshot.archive.seek(number * PART_BYTES)
                self._create(name, source, snapshot.archive.read(PART_BYTES), owners)
                self._listener.progress("Uploading", snapshot.archive.tell(), snapshot.size)
            if not present:
                return

    def keep_values(self, passed: Passed, owners: list[Json]) -> None:
        data = {name: base64.b64encode(os.fsencode(value)).decode() for name, value in passed.values.items()}
        secret = {"metadata": {"name": passed.secret, "ownerReferences": owners}, "immutable": True, "data": data}
        self._api.request("POST", self._path, secret, headers=_ONE)

    def share(self, secrets: Iterable[str], owners: list[Json]) -> None:
        for name in secrets:
            self._adopt({"name": name}, owners)

    def _create(self, name: str, source: Source, part: bytes, owners: list[Json]) -> None:
        metadata = {"name": name, "labels": {_LABEL: source.short}, "annotations": {_SIZE: str(len(part))}}
        content = {"immutable": True, "data": {"part": base64.b64encode(part).decode()}}
        secret = {"metadata": metadata | {"ownerReferences": owners}} | content
        try:
            self._api.request("POST", self._path, secret, headers=_ONE, timeout=_UPLOAD_SEC)
        except ApiError as error:
            if error.is_over_quota:
                raise FrameworkError(f"no room for the code: {error}; delete old jobs, or use --code-claim") from error
            if not (error.is_name_taken and self._adopt(metadata, owners)):  # another submit was quicker
                raise

    def _adopt(self, secret: Json, owners: list[Json]) -> bool:
        """False if it has gone. This kind of patch adds to the owners, whoever else does so at the same time."""
        if not (new := [each for each in owners if each not in secret.get("ownerReferences", ())]):
            return True
        headers = _ONE | {"Content-Type": "application/strategic-merge-patch+json"}
        try:
            self._api.request(
                "PATCH", f"{self._path}/{secret['name']}", {"metadata": {"ownerReferences": new}}, None, headers
            )
        except ApiError as error:
            if error.is_missing_object:
                return False
            raise
        return True

    def _stored(self, digest: str | None = None) -> defaultdict[str, list[Json]]:
        """The metadata of each snapshot's parts."""
        query = {"labelSelector": f"{_LABEL}={digest}" if digest else _LABEL}
        found = defaultdict[str, list[Json]](list)
        for item in json.loads(self._api.request("GET", self._path, None, query, _MANY))["items"] or ():
            found[item["metadata"]["labels"][_LABEL]].append(item["metadata"])
        return found

    def _drop(self, snapshots: list[list[Json]], excess: int) -> None:
        """Those that only completed jobs use, the one that was last submitted longest ago first."""
        jobs = {job.uid: job for job in map(Job, self._api.list_all(names.frameworks_path(self._namespace)))}

        def users(parts: list[Json]) -> list[Job]:
            uids = {owner["uid"] for part in parts for owner in part.get("ownerReferences", ())}
            owners = (jobs[uid] for uid in uids & jobs.keys())
            # One that has been updated still owns its earlier snapshots.
            current = (e for e in owners if (own := source_of(e.document)) and own.short == parts[0]["labels"][_LABEL])
            return sorted(current, key=lambda job: (str(job.created), job.name))

        idle = [parts for parts in snapshots if all(job.completed for job in users(parts))]
        if sum(map(_size, idle)) < excess:
            raise FrameworkError(
                f"the code of unfinished jobs leaves no room within the {size_in_words(MOST_BYTES_IN_NAMESPACE)} that "
                f"the namespace {self._namespace} may hold; wait for some, stop some, or use --code-claim CLAIM"
            )
        for parts in sorted(idle, key=lambda parts: [str(job.created) for job in users(parts)[-1:]]):
            if excess > 0 and all(map(self._delete_if_unchanged, parts)):
                excess -= _size(parts)
                if owners := users(parts):
                    whose = owners[-1].name + f" and {len(owners) - 1} more" * (len(owners) > 1)
                    self._listener.note(f"Dropped the code of {whose}, to make room; a rerun now needs --code")

    def _delete_if_unchanged(self, part: Json) -> bool:
        """A job may have adopted it since it was listed."""
        unchanged = {"preconditions": {key: part[key] for key in ("uid", "resourceVersion")}}
        try:
            self._api.request("DELETE", f"{self._path}/{part['name']}", unchanged)
        except ApiError as error:
            if not (error.is_conflict or error.is_missing_object):
                raise
            return error.is_missing_object
        return True


def _size(parts: list[Json]) -> int:
    sizes = (each.get("annotations", {}).get(_SIZE, "") for each in parts)
    return sum(int(each) if each.isdecimal() else PART_BYTES for each in sizes)


def _dropped() -> NotFound:
    return NotFound("the job's code is no longer stored, as the room was needed; `rerun --code DIR` ships it again")
