"""Keep every container of a built-in gang from starting until all pods have a node.

The gate is a key of the attempt's ConfigMap, also for a job that has a barrier. It needs no further object. A barrier
as the gate could time out while the gang is still being placed.
"""

from framework_controller.api import names
from framework_controller.api.status import FrameworkAttempt
from framework_controller.pods.template import Json
from framework_controller.reconcile.model import gates
from framework_controller.reconcile.model.feature import ConfigMapEntry


def close(spec: Json, attempt: FrameworkAttempt) -> None:
    gates.close(spec, attempt, "FC_INTERNAL_GANG_GATE", _key(attempt))


def entry(attempt: FrameworkAttempt, is_open: bool) -> ConfigMapEntry:
    return gates.entry(_key(attempt), is_open)


def _key(attempt: FrameworkAttempt) -> str:
    """Each stage has its own. Those of earlier stages stay open."""
    return f"{names.GATE_KEY_PREFIX}{attempt.config_map_uid}" + (f".{attempt.stage}" if attempt.stage else "")
