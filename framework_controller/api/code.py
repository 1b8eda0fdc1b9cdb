"""How a Framework names the snapshot of its code. `submit` writes this, and the controller reads it for an update."""

import contextlib
import math
import posixpath
from collections.abc import Mapping
from typing import Annotated

import msgspec

from framework_controller.api import names

PART_BYTES = 1_000_000  # a Secret holds at most 1 MiB
CLAIM_FOLDER = ".frameworkctl-code"
ANNOTATION = f"internal.{names.GROUP}/code"
FOLDER_VOLUME, SOURCE_VOLUME, UNPACKER = "frameworkcode", "frameworkcode-source", "frameworkcode-unpack"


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


def source_in(annotations: Mapping[str, str]) -> Source | None:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode(annotations.get(ANNOTATION, ""), type=Source)
    return None


def folder_of(container: Mapping[str, object]) -> str | None:
    mounts = container.get("volumeMounts")
    own = (e for e in (mounts if isinstance(mounts, list) else ()) if isinstance(e, dict))
    return next((str(each.get("mountPath")) for each in own if each.get("name") == FOLDER_VOLUME), None)


def without_snapshot(template: Mapping[str, object]) -> Mapping[str, object]:
    """A pod's template, less all that `update` changes."""
    if not isinstance(spec := template.get("spec"), dict):
        return template
    rest = {
        key: [each for each in spec[key] if not (isinstance(each, dict) and each.get("name") == name)]
        for key, name in (("volumes", SOURCE_VOLUME), ("initContainers", UNPACKER))
        if isinstance(spec.get(key), list)
    }
    return {**template, "spec": spec | rest}
