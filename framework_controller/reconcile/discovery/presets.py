"""The variables of each preset. They are set on the pod, so an image's own entrypoint gets them."""

from framework_controller.api import topology
from framework_controller.api.spec import Preset
from framework_controller.api.status import FrameworkAttempt
from framework_controller.reconcile.discovery import dns, volcano
from framework_controller.reconcile.template import Json, add_variables, plain_variables
from framework_controller.reconcile.turn import Turn

_LIBRARIES = {
    Preset.TENSORFLOW: (topology.tensorflow, topology.TENSORFLOW_PORT),
    Preset.PYTORCH: (topology.pytorch, topology.PYTORCH_PORT),
    Preset.JAX: (topology.jax, topology.JAX_PORT),
}


def apply(turn: Turn, spec: Json, attempt: FrameworkAttempt, role: str, index: int) -> None:
    discovery = turn.framework.spec.discovery
    if not (discovery and discovery.presets):
        return
    hosts = turn.once(dns.hosts)
    values: dict[str, str] = {}
    for preset, (variables, usual_port) in _LIBRARIES.items():
        if preset in discovery.presets:
            values |= variables(hosts, role, index, dict.fromkeys(hosts, discovery.port or usual_port).__getitem__)
    if Preset.VOLCANO in discovery.presets:
        values |= volcano.variables(hosts, index)
        volcano.mount_host_files(spec, attempt)
    add_variables(spec, plain_variables(values), unless_set=True)
