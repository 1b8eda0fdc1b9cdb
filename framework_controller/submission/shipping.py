"""What a Framework needs so that its command runs inside a snapshot.

One init container brings a static busybox. The next runs that in the job's own image, which thus needs no tar, and
whose user then owns the files.
"""

import contextlib
import copy
import math
import posixpath
from typing import Annotated

import msgspec

from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.pods.template import volume_for_claim
from framework_controller.submission.roles import main_container, pod_spec, roles

PART_BYTES = 1_000_000  # a Secret holds at most 1 MiB
USUAL_FOLDER = "/code"
CLAIM_FOLDER = ".frameworkctl-code"

_ANNOTATION = f"internal.{names.GROUP}/code"
_FOLDER, _TOOLS, _SOURCE = "frameworkcode", "frameworkcode-tools", "frameworkcode-source"
_UNPACKER = "frameworkcode-unpack"
_MOUNTS = "/mnt/frameworkcode"
_BUSYBOX = f"{_MOUNTS}/tools/busybox"
_UNPACK = f'set -o pipefail; "$0" cat "$@" | "$0" tar -xzof - -C {_MOUNTS}/folder'


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a job's snapshot is. It is stored in an annotation."""

    digest: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    size: int
    image: str
    claim: str | None = None
    # The start of the claim's UID. Claims of several namespaces may share a volume, and each clears only its own.
    folder: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]*$")] = ""

    @property
    def short(self) -> str:
        return self.digest[:24]

    @property
    def secrets(self) -> list[str]:
        parts = 0 if self.claim else math.ceil(min(self.size, 100 * PART_BYTES) / PART_BYTES)
        return [f"framework-code-{self.short}-{number}" for number in range(parts)]

    @property
    def path_on_claim(self) -> str:
        return posixpath.join(CLAIM_FOLDER, self.folder, f"{self.short}.tar.gz")


def source_of(framework: Json) -> Source | None:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode((framework["metadata"].get("annotations") or {}).get(_ANNOTATION, ""), type=Source)
    return None


def add(framework: Json, source: Source, folder: str | None) -> None:
    """In place of any snapshot that it has, whose folder it then takes."""
    framework["metadata"].setdefault("annotations", {})[_ANNOTATION] = msgspec.json.encode(source).decode()
    for role in roles(framework):
        pod, main = pod_spec(role), main_container(role)
        mounts = main.setdefault("volumeMounts", [])
        if all(each.get("name") != _FOLDER for each in mounts):
            main["workingDir"] = folder = folder or USUAL_FOLDER
            if folder == "/" or any(each.get("mountPath") == folder for each in mounts):
                raise UserError(f"the code needs a folder of its own, and {folder} is taken; choose a --working-dir")
            mounts.append({"name": _FOLDER, "mountPath": folder})
        pod["volumes"] = [*_others(pod, "volumes"), *_volumes(source)]
        volume = volume_for_claim(pod["volumes"], source.claim, _SOURCE) if source.claim else _SOURCE
        pod["initContainers"] = [*_containers(source, main, volume), *_others(pod, "initContainers")]


def brings_tools(container: Json) -> bool:
    return container.get("name") == _TOOLS


def _others(pod: Json, key: str) -> list[Json]:
    return [each for each in pod.get(key) or () if each.get("name") not in (_FOLDER, _TOOLS, _SOURCE, _UNPACKER)]


def _volumes(source: Source) -> list[Json]:
    parts = [{"secret": {"name": name, "items": [{"key": "part", "path": name}]}} for name in source.secrets]
    in_secrets = [] if source.claim else [{"name": _SOURCE, "projected": {"sources": parts}}]
    return [{"name": _FOLDER, "emptyDir": {}}, {"name": _TOOLS, "emptyDir": {}}, *in_secrets]


def helper(main: Json) -> Json:
    """What a container needs to suit the same quota and policies. An init container's share is used again."""
    asked = main.get("resources") or {}
    resources = {
        side: shared
        for side in ("requests", "limits")
        if (shared := {key: each for key, each in (asked.get(side) or {}).items() if key in ("cpu", "memory")})
    }
    security = copy.deepcopy(main.get("securityContext")) or {"allowPrivilegeEscalation": False}
    return {"securityContext": security} | ({"resources": resources} if resources else {})


def _containers(source: Source, main: Json, volume: object) -> list[Json]:
    def tools() -> Json:
        return {"name": _TOOLS, "mountPath": f"{_MOUNTS}/tools"}

    files = [f"{_MOUNTS}/source/{each}" for each in source.secrets or [source.path_on_claim]]
    mounts = [
        tools(),
        {"name": volume, "mountPath": f"{_MOUNTS}/source", "readOnly": True},
        {"name": _FOLDER, "mountPath": f"{_MOUNTS}/folder"},
    ]
    bring = {"name": _TOOLS, "image": source.image, "command": ["cp", "/bin/busybox", _BUSYBOX]}
    unpack = {
        "name": _UNPACKER,
        "image": main.get("image"),
        "command": [_BUSYBOX, "sh", "-c", _UNPACK, _BUSYBOX, *files],
    }
    return [bring | helper(main) | {"volumeMounts": [tools()]}, unpack | helper(main) | {"volumeMounts": mounts}]
