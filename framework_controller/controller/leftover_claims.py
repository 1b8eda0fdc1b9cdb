"""A claim keeps its devices for a while after its pod has ended. Meanwhile it counts as a pod outside the queue.

That is mostly a moment. But Kubernetes 1.34 frees one that it made for a plain resource only once the pod is deleted.
"""

from collections import defaultdict
from collections.abc import Callable

from framework_controller.api.capacity import BoundPod
from framework_controller.controller.cache import Cache
from framework_controller.devices.objects import Claim


class LeftoverClaims:
    def __init__(self, cache: Cache, clock: Callable[[], float]) -> None:
        self._board, self._capacity, self._clock = cache.gangs, cache.gangs.capacity, clock
        self._allocated: dict[str, Claim] = {}  # by UID
        self._of_pods: defaultdict[str, set[str]] = defaultdict(set)

    def claim_changed(self, claim: Claim, is_gone: bool) -> None:
        """It gets its devices before its pod is bound, so this alone never makes it a leftover."""
        uid = claim.metadata.uid
        for pod in old.users if (old := self._allocated.pop(uid, None)) else ():
            self._of_pods[pod].discard(uid)
            if not self._of_pods[pod]:
                del self._of_pods[pod]
        if claim.devices and not is_gone:
            self._allocated[uid] = claim
            for pod in claim.users:
                self._of_pods[pod].add(uid)
        if uid in self._capacity.pods:
            self._count(uid)

    def pod_changed(self, uid: str) -> None:
        for claim in self._of_pods.get(uid, ()):
            self._count(claim)

    def count_all(self) -> None:
        for uid in self._allocated:
            self._count(uid)

    def _count(self, uid: str) -> None:
        stand_in = self._stand_in(self._allocated[uid]) if uid in self._allocated else None
        if self._capacity.set_pod(uid, stand_in, self._clock()):
            self._board.room_changed()

    def _stand_in(self, claim: Claim) -> BoundPod | None:
        capacity = self._capacity
        if any(each in capacity.pods or each in capacity.pending_pods for each in claim.users):
            return None
        node, amounts = capacity.inventory.taken_by(claim.devices)
        known = capacity.pods.get(claim.metadata.uid)
        return BoundPod(
            metadata=claim.metadata,
            node=node,
            requests=amounts,
            framework="",
            framework_uid="",
            role="",
            began=known.began if known else self._clock(),
            is_deleting=False,
        )
