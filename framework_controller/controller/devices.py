"""Keep the inventory of devices current, and with it what the queue knows of nodes, pods and gangs."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from framework_controller.api import resources
from framework_controller.controller.cache import Cache
from framework_controller.controller.leftover_claims import LeftoverClaims
from framework_controller.controller.nodes import NodeSink
from framework_controller.devices import demands, objects
from framework_controller.devices.objects import Claim, ClaimTemplate, DeviceClass, ResourceSlice
from framework_controller.kube.connection import Api
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import Store


class DeviceWatch:
    """All of it is optional. A cluster before 1.34 has none of these resources."""

    def __init__(
        self, cache: Cache, nodes: NodeSink, clock: Callable[[], float], renew_gangs: Callable[[], None]
    ) -> None:
        self._cache, self._nodes, self._clock, self._renew_gangs = cache, nodes, clock, renew_gangs
        self._capacity, self._inventory = cache.gangs.capacity, cache.gangs.capacity.inventory
        self._known = self._outline()
        self.leftovers = LeftoverClaims(cache, clock)

    def informers(self, api: Api, scopes: list[str | None]) -> list[Informer[Any]]:
        def informer(resource: str, scope: str | None, shape: type[Any], sink: Any) -> Informer[Any]:
            return Informer(
                api, objects.path(resource, scope), {}, msgspec.json.Decoder(shape).decode, sink, optional=True
            )

        inventory = self._inventory
        return [
            informer("deviceclasses", None, DeviceClass, Store({"": inventory.classes}, None, self._kinds_changed)),
            *(
                informer("resourceclaimtemplates", e, ClaimTemplate, Store(inventory.templates, e, self._kinds_changed))
                for e in scopes
            ),
            informer("resourceslices", None, ResourceSlice, _Changes(self._slices_changed, self.leftovers.count_all)),
            *(
                informer("resourceclaims", each, Claim, _Changes(self._claims_changed, self.leftovers.count_all))
                for each in scopes
            ),
        ]

    def _kinds_changed(self, namespace: str) -> None:
        self._nodes.recount(self._inventory.renew())
        if not self._renew_all():
            self._cache.gangs.namespace_changed(namespace)
            self._wake_claimants(namespace)

    def _slices_changed(self, changes: "list[tuple[ResourceSlice, bool]]") -> None:
        self._inventory.sees_slices = True
        self._nodes.recount(
            [each.spec.node_name for each, is_gone in changes if self._inventory.set_slice(each, is_gone)]
        )
        self._renew_all()

    def _claims_changed(self, changes: "list[tuple[Claim, bool]]") -> None:
        for claim, is_gone in changes:
            self._recount_pods(self._inventory.set_claim(claim.metadata.uid, None if is_gone else claim))
            self.leftovers.claim_changed(claim, is_gone)

    def _renew_all(self) -> bool:
        """Only if what a claim takes may have changed, which one more node like the others does not do."""
        before, self._known = self._known, self._outline()
        if before != self._known:
            self._recount_pods(list(self._capacity.pods))
            self.leftovers.count_all()
            self._renew_gangs()
            self._wake_claimants(None)
        return before != self._known

    def _outline(self) -> object:
        return self._inventory.kinds, frozenset(self._inventory.stocks), self._inventory.sees_slices

    def _recount_pods(self, uids: Iterable[str]) -> None:
        for pod in filter(None, map(self._capacity.pods.get, uids)):
            counted = demands.counted(self._inventory, pod)
            if counted is not pod and self._capacity.set_pod(pod.metadata.uid, counted, self._clock()):
                self._cache.gangs.room_changed()

    def _wake_claimants(self, namespace: str | None) -> None:
        for key, entry in self._cache.in_scope(namespace):
            roles = (
                entry.framework.whole_spec.task_roles if entry.framework and not entry.framework.is_completed else ()
            )
            if any(resources.claims(role.task.pod) for role in roles):
                self._cache.wake(key)


class _Changes:
    """A sink that hands on each object that has changed, and whether it has gone."""

    def __init__(self, hand_on: Callable[[list[tuple[Any, bool]]], None], after_list: Callable[[], None]) -> None:
        self._hand_on, self._after_list = hand_on, after_list
        self._known: dict[str, Any] = {}  # by UID

    def changed(self, item: Any) -> None:
        self._known[item.metadata.uid] = item
        self._hand_on([(item, False)])

    def deleted(self, item: Any, document: bytes) -> None:
        self._known.pop(item.metadata.uid, None)
        self._hand_on([(item, True)])

    def listed(self, items: list[Any], version: int) -> None:
        before, self._known = self._known, {each.metadata.uid: each for each in items}
        gone = [(each, True) for uid, each in before.items() if uid not in self._known]
        self._hand_on([*gone, *((each, False) for each in items if each != before.get(each.metadata.uid))])
        self._after_list()
