"""The devices of each node, and those that each pod has been given.

Each class, and each selection from a class that some template makes, is a *kind*. A kind counts as a resource: a node
has as much of it as it has such devices. One device is of several kinds, so a pod that takes it takes one of each.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from typing import NamedTuple

from framework_controller.api import resources
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.devices.objects import (
    CLASS_PREFIX,
    Claim,
    ClaimTemplate,
    Device,
    DeviceClass,
    DeviceId,
    ResourceSlice,
    Wish,
)
from framework_controller.devices.selectors import Selector

# Each costs a look at every device. Of further ones only the class is counted.
_MOST_SELECTIONS, _MOST_OF_A_NAMESPACE = 64, 16
_ACCELERATORS = ("gpu", "mig", "tpu", "neuron", "gaudi")  # as the first word of a class's name, or of a driver's


class Sort(NamedTuple):
    """All that tells one device from another."""

    kinds: frozenset[str]
    doubts: frozenset[str]  # the kinds that it may be of, and so is counted as
    is_accelerator: bool
    is_plain: bool  # it is on one node, and one claim has it at a time
    overlaps: bool
    is_tainted: bool


Stock = frozenset[tuple[Sort, int]]  # of one node


class Inventory:
    def __init__(self, accelerators: Iterable[str] = ()) -> None:
        """`accelerators` is further names of resources, classes and drivers."""
        self.accelerators = frozenset(accelerators)
        self.classes: dict[str, DeviceClass] = {}  # `renew` must follow a change of these two
        self.templates: dict[str, dict[str, ClaimTemplate]] = {}  # by namespace and name
        self.sees_slices = False
        self.kinds: dict[str, tuple[str, ...]] = {}  # each with its expressions
        self.stocks: Counter[Stock] = Counter()  # how many nodes have each
        self._of_accelerators: frozenset[str] = frozenset()  # kinds
        self._selectors: dict[str, Selector] = {}
        self._slices: defaultdict[str, dict[str, ResourceSlice]] = defaultdict(dict)  # by node and name
        self._nodes: dict[str, Stock] = {}
        self._sorts: dict[DeviceId, Sort] = {}
        self._homes: dict[DeviceId, str] = {}  # the node of each
        self._claims: dict[str, dict[str, tuple[DeviceId, ...]]] = {}  # by their UID, and then their pod's
        self._given: defaultdict[str, dict[str, tuple[DeviceId, ...]]] = defaultdict(dict)  # the other way round

    def renew(self) -> list[str]:
        """Returns the nodes that have other amounts now."""
        kinds = dict(self._of_classes()) | dict(islice(self._selections(), _MOST_SELECTIONS))
        of_accelerators = frozenset(filter(self.names_accelerator, kinds))
        if (kinds, of_accelerators) == (self.kinds, self._of_accelerators):
            return []
        unchanged = {name for name, expressions in kinds.items() if self.kinds.get(name) == expressions}
        self.kinds, self._of_accelerators = kinds, of_accelerators
        expressions = {each for own in kinds.values() for each in own}
        self._selectors = {each: self._selectors.get(each) or Selector(each) for each in expressions}
        return [node for node in list(self._slices) if self._count(node, unchanged)]

    def set_slice(self, item: ResourceSlice, is_gone: bool = False) -> bool:
        """Returns whether its node has other amounts now."""
        node = item.spec.node_name
        for device, *_ in self._devices(node):
            self._sorts.pop(device, None)
            self._homes.pop(device, None)
        self._slices[node].pop(item.metadata.name, None)
        if not is_gone:
            self._slices[node][item.metadata.name] = item
        return self._count(node, frozenset())

    def set_claim(self, uid: str, claim: Claim | None) -> set[str]:
        """Returns the UIDs of the pods whose devices have changed."""
        old, new = self._claims.pop(uid, {}), claim.holdings if claim else {}
        for pod in old:
            del self._given[pod][uid]
            if not self._given[pod]:
                del self._given[pod]
        for pod, devices in new.items():
            self._claims[uid], self._given[pod][uid] = new, devices
        return {pod for pod in (*old, *new) if old.get(pod) != new.get(pod)}

    def set_claims(self, claims: Iterable[Claim]) -> None:
        self._claims.clear()
        self._given.clear()
        for each in claims:
            self.set_claim(each.metadata.uid, each)

    def of_node(self, node: str, allocatable: Amounts) -> Amounts:
        """A device plugin may offer the same GPUs as a driver does, so the two are not added."""
        stock = self._nodes.get(node)
        if not (stock or self.accelerators):
            return allocatable
        claimable = _amounts((sort, count) for sort, count in stock or () if not sort.is_tainted)
        gpus = max(claimable[GPUS], resources.of_node(allocatable, self.accelerators))
        return claimable | allocatable | {GPUS: gpus}

    def given_to(self, pod_uid: str, claims: int) -> Amounts | None:
        """None unless all of its claims are known to have their devices. The two watches are not in step."""
        if len(given := self._given.get(pod_uid, {})) < claims:
            return None
        devices = (each for own in given.values() for each in own)
        return _amounts((self._sorts.get(each) or self._unseen(each), 1) for each in devices)

    def taken_by(self, devices: Iterable[DeviceId]) -> tuple[str, Amounts]:
        """The node of one claim's devices, if it is known, and what they take of it."""
        known = [each for each in devices if self._homes.get(each)]
        return self._homes[known[0]] if known else "", _amounts((self._sorts[each], 1) for each in known)

    def product_of(self, node: str) -> str:
        """The name of its accelerators, if a driver tells that."""
        for device, details in self._devices(node):
            if self._sorts[device].is_accelerator:
                return str(details.attributes.get("productName", {}).get("string") or device[0])
        return ""

    def kind_of(self, wish: Wish) -> str:
        return _selection(wish) if _selection(wish) in self.kinds else CLASS_PREFIX + wish.device_class_name

    def names_accelerator(self, name: str) -> bool:
        """For a resource, a kind or a driver."""
        own = name.removeprefix(CLASS_PREFIX)
        if own in self.accelerators or resources.is_accelerator(own):
            return True
        return "/" not in own and "\n" not in own and own.partition(".")[0] in _ACCELERATORS

    def _of_classes(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Of two that serve one resource, the newer does, and then the first by name."""
        by_name = sorted(self.classes.items(), reverse=True)
        for name, each in sorted(by_name, key=lambda pair: str(pair[1].metadata.creation_timestamp)):
            yield CLASS_PREFIX + name, each.spec.expressions
            if each.spec.extended_resource_name:
                yield each.spec.extended_resource_name, each.spec.expressions

    def _selections(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        for _, templates in sorted(self.templates.items()):
            found = {
                _selection(wish): (*known.spec.expressions, *wish.expressions)
                for _, template in sorted(templates.items())
                for request in template.wanted.requests
                for wish in request.choices
                if wish.selectors and (known := self.classes.get(wish.device_class_name))
            }
            yield from islice(found.items(), _MOST_OF_A_NAMESPACE)

    def _devices(self, node: str) -> Iterator[tuple[DeviceId, Device]]:
        """While a driver replaces a pool's slices, only those of its newest generation count."""
        slices = [each.spec for each in self._slices.get(node, {}).values()]
        newest = {(e.driver, e.pool.name): e.pool.generation for e in sorted(slices, key=lambda e: e.pool.generation)}
        for each in slices:
            if each.pool.generation == newest[each.driver, each.pool.name]:
                yield from (((each.driver, each.pool.name, device.name), device) for device in each.devices)

    def _count(self, node: str, unchanged: Set[str]) -> bool:
        sorts = Counter[Sort]()
        for key, device in self._devices(node):
            self._sorts[key] = sort = self._sort(key, device, bool(node), unchanged)
            self._homes[key] = node
            sorts[sort] += 1
        old, new = self._nodes.pop(node, None), frozenset(sorts.items()) or None
        if new:
            self._nodes[node] = new
        elif not self._slices[node]:
            del self._slices[node]
        self.stocks.update([new] if new else ())
        self.stocks -= Counter([old] if old else ())
        return old != new

    def _sort(self, key: DeviceId, device: Device, is_on_node: bool, unchanged: Set[str]) -> Sort:
        known = self._sorts.get(key)
        kinds, doubts = (set(known.kinds & unchanged), set(known.doubts & unchanged)) if known else (set(), set())
        for kind in self.kinds.keys() - unchanged:
            answers = {self._selectors[each].matches(key[0], device) for each in self.kinds[kind]}
            if False not in answers:
                kinds.add(kind)
                doubts |= {kind} if None in answers else set()
        return Sort(
            frozenset(kinds),
            frozenset(doubts),
            is_accelerator=self.names_accelerator(key[0]) or not self._of_accelerators.isdisjoint(kinds - doubts),
            is_plain=is_on_node and not device.allow_multiple_allocations,
            overlaps=bool(device.consumes_counters),
            is_tainted=any(each.effect in ("NoSchedule", "NoExecute") for each in device.taints),
        )

    def _unseen(self, device: DeviceId) -> Sort:
        return Sort(frozenset(), frozenset(), self.names_accelerator(device[0]), False, False, False)


def _selection(wish: Wish) -> str:
    """Its first line is what users are told."""
    return "\n".join((f"{wish.device_class_name} that it selects", *map(repr, wish.expressions)))


def _amounts(devices: Iterable[tuple[Sort, int]]) -> Amounts:
    amounts: Counter[str] = Counter({GPUS: 0})
    for sort, count in devices:
        amounts[GPUS] += count * sort.is_accelerator
        amounts.update(dict.fromkeys(sort.kinds, 1000 * count))
    return dict(amounts)


def from_lists(
    classes: Iterable[DeviceClass],
    templates: Iterable[ClaimTemplate],
    slices: Iterable[ResourceSlice],
    accelerators: Iterable[str],
) -> Inventory:
    """For a client, which may see only some of them."""
    inventory = Inventory(accelerators)
    inventory.classes = {each.metadata.name: each for each in classes}
    for template in templates:
        inventory.templates.setdefault(template.metadata.namespace, {})[template.metadata.name] = template
    inventory.renew()
    for each in slices:
        inventory.set_slice(each)
    inventory.sees_slices = bool(inventory.stocks)
    return inventory
