"""What a pod asks of its node, by the scheduler's arithmetic."""

import functools
import math
import re
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any

from framework_controller.api import quantity

Quantities = dict[str, Fraction | int]
Amounts = dict[str, int]  # in thousandths, which are quicker to add than fractions

GPUS = "GPUs"  # among Amounts, and always there: the accelerators of every vendor together, in whole units

_ACCELERATOR = re.compile(
    r".*/gpu|nvidia\.com/(mig-.*|gpu\.shared)|google\.com/tpu|aws\.amazon\.com/neuron(core|device)?|habana\.ai/gaudi"
)
_NEURON = "aws.amazon.com/neuron"


def of_pod(template: dict[str, Any], side: str = "requests", defaults: Quantities | None = None) -> Quantities:
    """Its requests, or its limits. A malformed part counts as nothing: creating the pod will name it."""

    def asked(container: object) -> Quantities:
        resources = _map(_map(container).get("resources"))
        return (defaults or {}) | parsed(resources.get("limits")) | parsed(resources.get(side))

    spec = _map(template.get("spec"))
    sidecars: Quantities = {}
    peak: Quantities = {}
    for container in _list(spec.get("initContainers")):
        together = total([sidecars, asked(container)])
        peak = _greater(peak, together)
        if _map(container).get("restartPolicy") == "Always":
            sidecars = together
    amounts = _greater(peak, total([sidecars, *(asked(each) for each in _list(spec.get("containers")))]))
    # The pod's own limits stand in for requests only where no container has any.
    whole = _map(spec.get("resources"))
    amounts = parsed(whole.get("limits")) | amounts | parsed(whole.get(side))
    return total([amounts, parsed(spec.get("overhead"))])


def gpus(template: dict[str, Any]) -> int:
    return _gpus(of_pod(template))


def may_have_gpus(template: dict[str, Any], accelerators: Collection[str]) -> bool:
    """Any claim may be for one."""
    return bool(claims(template)) or any(
        n and (is_accelerator(k) or k in accelerators) for k, n in of_pod(template).items()
    )


def claims(template: dict[str, Any]) -> list[Any]:
    return _list(_map(template.get("spec")).get("resourceClaims"))


@functools.lru_cache(1024)
def is_accelerator(resource: str) -> bool:
    return bool(_ACCELERATOR.fullmatch(resource))


def of_node(allocatable: Amounts, accelerators: Collection[str] = ()) -> int:
    """Its GPUs. Neuron's plugin offers the same chips under several names, whole and as cores."""
    own = {name: amount // 1000 for name, amount in allocatable.items() if is_accelerator(name) or name in accelerators}
    neuron = [own.pop(name) for name in list(own) if name.startswith(_NEURON)]
    return sum(own.values()) + max(neuron, default=0)


def counted_node(allocatable: object) -> Amounts:
    amounts = counted(parsed(allocatable))
    return amounts | {GPUS: of_node(amounts)}


def summed(*parts: Mapping[str, int]) -> Amounts:
    return {name: sum(each.get(name, 0) for each in parts) for part in parts for name in part}


def counted(quantities: Quantities) -> Amounts:
    return {GPUS: _gpus(quantities)} | {name: math.ceil(each * 1000) for name, each in quantities.items() if each}


def counted_pod(requests: Quantities) -> Amounts:
    """A pod also takes one of its node's `pods`."""
    return counted(requests) | {"pods": 1000}


def parsed(amounts: object) -> Quantities:
    return {name: amount for name, text in _map(amounts).items() if (amount := quantity.parse(text)) is not None}


def total(parts: list[Quantities]) -> Quantities:
    summed: Quantities = {}
    for amounts in parts:
        for name, amount in amounts.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def _gpus(quantities: Quantities) -> int:
    return int(sum(amount for name, amount in quantities.items() if is_accelerator(name)))


def _greater(first: Quantities, second: Quantities) -> Quantities:
    return first | {name: max(amount, first.get(name, amount)) for name, amount in second.items()}


def _map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
