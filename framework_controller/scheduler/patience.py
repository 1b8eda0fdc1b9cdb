"""A gang that fits only far apart waits a little for a closer place, where that is cheap and likely to pay.

Both hold for a gang that is small beside the cluster: it keeps few GPUs idle, and many others may end meanwhile.
Without the wait, best fit leaves about a third of the gangs in more racks than they need.
"""

from framework_controller.api.status import Assignment
from framework_controller.scheduler import topology
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.snapshot import Snapshot

_MOST_SHARE = 0.02


def would_wait(gang: Gang, nodes: Assignment, snapshot: Snapshot) -> bool:
    if snapshot.now >= gang.patient_until or gang.is_guaranteed or not snapshot.capacity.topology_patience_sec:
        return False
    return topology.is_loose(gang.roles, nodes, snapshot.capacity.index, _MOST_SHARE)
