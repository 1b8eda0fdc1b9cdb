"""From the JSON of a child to what the cache keeps of it."""

from collections.abc import Callable
from typing import Any

import msgspec

from framework_controller.api import names
from framework_controller.api.core import Companion, ConfigMap, Pod
from framework_controller.api.kueue import Workload
from framework_controller.reconcile.model.children import Kind

_SHAPES = {Kind.CONFIG_MAP: ConfigMap, Kind.WORKLOAD: Workload}
_decode_pod = msgspec.json.Decoder(Pod).decode


def _lean_pod(document: bytes) -> Pod:
    """Its template may give it 256 KB of annotations."""
    pod = _decode_pod(document)
    for key in pod.metadata.annotations.keys() - names.POD_ANNOTATIONS:
        del pod.metadata.annotations[key]
    return pod


DECODERS: dict[Kind, Callable[[bytes], Any]] = {
    kind: _lean_pod if kind is Kind.POD else msgspec.json.Decoder(_SHAPES.get(kind, Companion)).decode for kind in Kind
}
