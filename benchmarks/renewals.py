"""How long a controller leaves its Lease unrenewed. It must stop writing after 10 s."""

import itertools
from datetime import datetime

import msgspec

from benchmarks.rig import Named, Rig

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


class _Renewal(msgspec.Struct, rename="camel"):
    renew_time: datetime


class _Lease(Named):
    spec: _Renewal


async def watch(bench: Rig) -> list[float]:
    """The list grows by the time of each renewal."""
    times: list[float] = []
    await bench.watch(_LEASES, _Lease, lambda lease: times.append(lease.spec.renew_time.timestamp()))
    return times


def longest_gap(times: list[float]) -> float:
    return max(later - earlier for earlier, later in itertools.pairwise(times))
