"""The Lease by which a controller shows that it is at work, to other controllers and to users.

It has a fixed place, unlike the one that elects a leader, whose name and namespace neither a user's CLI nor a second
controller can know. A controller of the whole cluster keeps it in kube-system, where no job's author may write. One
that serves some namespaces keeps one in each.
"""

from collections.abc import Iterable
from datetime import datetime

from framework_controller import times
from framework_controller.api.capacity import Identity
from framework_controller.api.record import Record

NAME = "frameworkcontroller-at-work"
OF_THE_CLUSTER = "kube-system"
VERSION_ANNOTATION = "app.kubernetes.io/version"


class _Spec(Record, frozen=True, kw_only=True):
    holder_identity: str = ""  # the same for all replicas of one controller
    renew_time: datetime | None = None


class Presence(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _Spec = _Spec()

    @property
    def renewed_at(self) -> float:
        return self.spec.renew_time.timestamp() if self.spec.renew_time else 0


def path(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{NAME}"


def absent_since(leases: Iterable[Presence | None], now: float) -> float | None:
    """When a controller was last at work, unless one is now. None too if there is no sign either way."""
    last = max((each.renewed_at for each in leases if each), default=0)
    return last if 0 < last < now - times.PRESENCE_DURATION_SEC else None
