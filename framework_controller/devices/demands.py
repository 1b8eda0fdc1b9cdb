"""What a pod takes of the devices, and how many GPUs that makes with its plain resources.

What cannot be judged is not required of a node. The cluster's scheduler then finds out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from framework_controller.api import resources
from framework_controller.api.capacity import BoundPod
from framework_controller.api.core import PodClaim
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.devices.inventory import Inventory, Sort
from framework_controller.devices.objects import CLASS_PREFIX, Request, Wish
from framework_controller.pods.template import Json


@dataclass
class Demand:
    """All of it comes on top of the pod's plain resources."""

    required: Counter[str] = field(default_factory=Counter)  # of its node
    overlaps: Counter[str] = field(default_factory=Counter)  # other kinds, which the devices that it gets may be of
    quota: Counter[str] = field(default_factory=Counter)
    gpus: int = 0  # with those that are not required, since it is not known where they are
    is_exact: bool = True  # a node with what is required will do
    lacks_template: bool = False


def of_template(inventory: Inventory, namespace: str, requests: Amounts, claims: Sequence[PodClaim]) -> Demand:
    demand = Demand()
    for name, amount in requests.items():
        if "/" not in name:
            continue
        sorts = _sorts(inventory, name)
        demand.overlaps.update(dict.fromkeys({kind for each in sorts for kind in each.kinds} - {name}, amount))
        is_gpu = name in inventory.accelerators or (name.startswith(CLASS_PREFIX) and _are_gpus(inventory, name, sorts))
        if is_gpu and not resources.is_accelerator(name):
            demand.gpus += amount // 1000
            demand.required[GPUS] += amount // 1000
    for claim in claims:
        template = inventory.templates.get(namespace, {}).get(claim.resource_claim_template_name)
        demand.lacks_template |= bool(claim.resource_claim_template_name) and not template
        demand.is_exact &= bool(template and not template.wanted.constraints)
        for request in template.wanted.requests if template else ():
            _add_request(inventory, request, demand)
    return demand


def of_pod(inventory: Inventory, namespace: str, uid: str, requests: Amounts, claims: Sequence[PodClaim]) -> Amounts:
    """All that a pod with a node takes there."""
    if not (claims or inventory.kinds or inventory.accelerators):
        return requests
    given = inventory.given_to(uid, len(claims))
    demand = of_template(inventory, namespace, requests, claims if given is None else ())
    more = resources.summed(demand.overlaps, {**demand.required, GPUS: demand.gpus}, given or {})
    return resources.summed(requests, more) if any(more.values()) else requests


def counted(inventory: Inventory, pod: BoundPod) -> BoundPod:
    asked = pod.plain_requests or pod.requests
    requests = of_pod(inventory, pod.metadata.namespace, pod.metadata.uid, asked, pod.claims)
    return pod if requests is pod.requests else msgspec.structs.replace(pod, requests=requests, plain_requests=asked)


def further_gpus(inventory: Inventory, namespace: str, template: Json) -> int | None:
    """Those of a pod that the template alone does not show. None if a claim's template is missing."""
    claims = claims_of(template)
    if not (claims or inventory.kinds or inventory.accelerators):
        return 0
    demand = of_template(inventory, namespace, resources.counted(resources.of_pod(template)), claims)
    return None if demand.lacks_template else demand.gpus


def claims_of(template: Json) -> tuple[PodClaim, ...]:
    """A malformed template has none: creating the pod will name the fault."""
    try:
        return msgspec.convert(resources.claims(template), tuple[PodClaim, ...])
    except msgspec.ValidationError:
        return ()


def _add_request(inventory: Inventory, request: Request, demand: Demand) -> None:
    """Of a choice among several wishes, only the GPUs that all have in common are counted."""
    choices = [_of_wish(inventory, each) for each in request.choices]
    if request.exactly:
        (own,) = choices
    else:
        gpus = min((each.required[GPUS] for each in choices), default=0)
        own = Demand(Counter({GPUS: gpus}), gpus=min((each.gpus for each in choices), default=0), is_exact=False)
    demand.required += own.required
    demand.overlaps += own.overlaps
    demand.quota += own.quota
    demand.gpus += own.gpus
    demand.is_exact &= own.is_exact


def _of_wish(inventory: Inventory, wish: Wish) -> Demand:
    if wish.admin_access:  # it only looks at devices that others use
        return Demand(is_exact=False)
    kind = inventory.kind_of(wish)
    sorts, counts = _sorts(inventory, kind), {wish.count}
    if wish.allocation_mode == "All":
        counts = {sum(n for sort, n in stock if kind in sort.kinds) for stock in inventory.stocks} - {0} or {1}
    count = min(counts)
    demand = Demand(gpus=count * _are_gpus(inventory, CLASS_PREFIX + wish.device_class_name, sorts), is_exact=False)
    if wish.allocation_mode == "ExactCount":
        demand.quota[f"{wish.device_class_name}.deviceclass.resource.k8s.io/devices"] = 1000 * count
    is_known = inventory.sees_slices and kind in inventory.kinds and wish.allocation_mode in ("ExactCount", "All")
    if not is_known or not all(each.is_plain and not (each.is_tainted and wish.tolerations) for each in sorts):
        return demand
    demand.required.update({GPUS: demand.gpus, kind: 1000 * count})
    demand.overlaps.update(dict.fromkeys({other for each in sorts for other in each.kinds} - {kind}, 1000 * count))
    is_selected = not (wish.selectors and kind.startswith(CLASS_PREFIX)) and not wish.capacity
    demand.is_exact = is_selected and len(counts) == 1 and not any(kind in e.doubts or e.overlaps for e in sorts)
    return demand


def _sorts(inventory: Inventory, kind: str) -> set[Sort]:
    return {sort for stock in inventory.stocks for sort, _ in stock if kind in sort.kinds}


def _are_gpus(inventory: Inventory, of_class: str, sorts: set[Sort]) -> bool:
    return all(each.is_accelerator for each in sorts) if sorts else inventory.names_accelerator(of_class)
