"""Where a node stands in the network, by its labels. A level is a label, and a domain is its nodes with one value."""

from collections.abc import Iterable, Mapping, Sequence

from framework_controller.api import names
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus

Place = tuple[tuple[str, str], ...]  # the levels that a node has, from the widest, each with its value

RACK = f"{names.GROUP}/rack"  # for a cluster whose provider sets no label
# Their values are unique in a cluster, and one domain may span several switches.
_NVLINK_DOMAINS = ("topology.k8s.aws/ultraserver-id", "accelerator.topograph.run/domain", "nvidia.com/gpu.clique")
KNOWN_LEVELS = (
    "topology.kubernetes.io/zone",
    *(f"cloud.google.com/gce-topology-{level}" for level in ("block", "subblock")),
    *(f"topology.k8s.aws/network-node-layer-{layer}" for layer in (1, 2, 3)),
    *(f"oci.oraclecloud.com/host.{level}_id" for level in ("network_block", "rack")),
    *(f"fabric.topograph.run/tier-{tier}" for tier in (3, 2, 1, 0)),
    RACK,
    *_NVLINK_DOMAINS,
)


def place_of(labels: Mapping[str, str], levels: Sequence[str] = ()) -> Place:
    return tuple((level, labels[level]) for level in levels or KNOWN_LEVELS if labels.get(level))


def domain_of(place: Place, label: str, value: str) -> Place:
    """Nodes that agree on a label but not on the wider levels are in different domains, as rack 1 of two halls is."""
    own = label, value
    return place[: place.index(own) + 1] if own in place and label not in _NVLINK_DOMAINS else (own,)


def spread(places: Iterable[Place]) -> dict[str, int]:
    """How many domains of each level they are in."""
    domains: dict[str, set[Place]] = {}
    for place in set(places):
        for label, value in place:
            domains.setdefault(label, set()).add(domain_of(place, label, value))
    return {label: len(found) for label, found in sorted(domains.items())}


def confined_roles(spec: FrameworkSpec, status: FrameworkStatus | None) -> list[str]:
    """Those that `gang.topology` keeps in one domain. A launcher without GPUs may have to run on other nodes."""
    if not (spec.gang and spec.gang.topology):
        return []
    earlier = {role.name for role in status.attempt_status.roles if not role.is_member} if status else ()
    roles = [role for role in spec.task_roles if role.name not in earlier]
    return [role.name for role in roles if role.gpus] or [role.name for role in roles]
