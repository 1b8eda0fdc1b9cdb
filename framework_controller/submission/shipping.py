"""What a Framework needs so that its command runs inside a snapshot.

One init container brings a static busybox. The next runs that in the job's own image, which thus needs no tar, and
whose user then owns the files.
"""

import copy

import msgspec

from framework_controller.api import code
from framework_controller.api.code import FOLDER_VOLUME, SOURCE_VOLUME, UNPACKER, Source
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.pods.template import volume_for_claim
from framework_controller.submission.roles import main_container, pod_spec, roles

USUAL_FOLDER = "/code"

_TOOLS = "frameworkcode-tools"
_MOUNTS = "/mnt/frameworkcode"
_BUSYBOX = f"{_MOUNTS}/tools/busybox"
_UNPACK = f'set -o pipefail; "$0" cat "$@" | "$0" tar -xzof - -C {_MOUNTS}/folder'


def source_of(framework: Json) -> Source | None:
    return code.source_in(framework["metadata"].get("annotations") or {})


def add(framework: Json, source: Source, folder: str | None) -> None:
    """In place of any snapshot that it has, whose folder it then takes."""
    framework["metadata"].setdefault("annotations", {})[code.ANNOTATION] = msgspec.json.encode(source).decode()
    for role in roles(framework):
        pod, main = pod_spec(role), main_container(role)
        mounts = main.setdefault("volumeMounts", [])
        if all(each.get("name") != FOLDER_VOLUME for each in mounts):
            main["workingDir"] = folder = folder or USUAL_FOLDER
            if folder == "/" or any(each.get("mountPath") == folder for each in mounts):
                raise UserError(f"the code needs a folder of its own, and {folder} is taken; choose a --working-dir")
            mounts.append({"name": FOLDER_VOLUME, "mountPath": folder})
        pod["volumes"] = [*_others(pod, "volumes"), *_volumes(source)]
        volume = volume_for_claim(pod["volumes"], source.claim, SOURCE_VOLUME) if source.claim else SOURCE_VOLUME
        pod["initContainers"] = [*_containers(source, main, volume), *_others(pod, "initContainers")]


def brings_tools(container: Json) -> bool:
    return container.get("name") == _TOOLS


def _others(pod: Json, key: str) -> list[Json]:
    return [
        each for each in pod.get(key) or () if each.get("name") not in (FOLDER_VOLUME, _TOOLS, SOURCE_VOLUME, UNPACKER)
    ]


def _volumes(source: Source) -> list[Json]:
    parts = [{"secret": {"name": name, "items": [{"key": "part", "path": name}]}} for name in source.secrets]
    in_secrets = [] if source.claim else [{"name": SOURCE_VOLUME, "projected": {"sources": parts}}]
    return [{"name": FOLDER_VOLUME, "emptyDir": {}}, {"name": _TOOLS, "emptyDir": {}}, *in_secrets]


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
        {"name": FOLDER_VOLUME, "mountPath": f"{_MOUNTS}/folder"},
    ]
    bring = {"name": _TOOLS, "image": source.image, "command": ["cp", "/bin/busybox", _BUSYBOX]}
    unpack = {
        "name": UNPACKER,
        "image": main.get("image"),
        "command": [_BUSYBOX, "sh", "-c", _UNPACK, _BUSYBOX, *files],
    }
    return [bring | helper(main) | {"volumeMounts": [tools()]}, unpack | helper(main) | {"volumeMounts": mounts}]
