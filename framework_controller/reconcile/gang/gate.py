"""Keep every container of a built-in gang from starting until all pods have a node.

Each container needs a key of the attempt's ConfigMap, which is added on admission. A kubelet pulls the image and
gives the pod its address, and then waits. This needs nothing of the pod's image or its service account.
"""

from framework_controller.api.status import FrameworkAttempt
from framework_controller.reconcile.template import Json, add_variables

KEY_PREFIX = ".gang-admitted-"


def key(attempt: FrameworkAttempt) -> str:
    """Unlike any earlier attempt's, which a kubelet may still have in its cache."""
    return f"{KEY_PREFIX}{attempt.config_map_uid}"


def close(spec: Json, attempt: FrameworkAttempt) -> None:
    source = {"configMapKeyRef": {"name": attempt.config_map_name, "key": key(attempt)}}
    add_variables(spec, [{"name": "FC_INTERNAL_GANG_GATE", "valueFrom": source}])
