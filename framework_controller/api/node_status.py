"""The parts of the status that are about bad nodes."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, UnsetType

from framework_controller.api.record import Record, doc


class NodeSignal(Record, frozen=True, kw_only=True):
    text: Annotated[str, doc("The signal.")]
    since: Annotated[datetime, doc("When it was first seen.")]
    is_due: Annotated[bool, doc("It has lasted long enough, so the task moves once there is room.")] = False


class AgentLease(Record, frozen=True, kw_only=True):
    withheld_time: Annotated[datetime, doc("Since when it is not renewed.")]
    has_expired: Annotated[bool, doc("The command cannot run any more, so the pod is deleted by force.")] = False


class NodeFault(Record, frozen=True, kw_only=True):
    node_name: Annotated[str, doc("The node.")]
    task: Annotated[str, doc("The first task that left it.")]
    run: Annotated[str, doc("The attempt and the restart, such as 0.2.")]
    time: Annotated[datetime, doc("When the task ended.")]
    code: Annotated[int, doc("From -104 to -107.")]
    evidence: Annotated[str, doc("What showed the fault.")]
    barred_until: Annotated[datetime | UnsetType, doc("The job's new pods keep off the node until then.")] = UNSET
    moved_to: Annotated[str | UnsetType, doc("The node on which the task then ran.")] = UNSET


class NodeFaults(Record, frozen=True, kw_only=True):
    latest: Annotated[tuple[NodeFault, ...], doc("The last 64, oldest first.")] = ()
    claims: Annotated[int, doc("How many free moves it has had on its own word.")] = 0
    skips_check: Annotated[bool, doc("The controller's node check fails everywhere, and is left out.")] = False

    @property
    def barred(self) -> frozenset[str]:
        return frozenset(each.node_name for each in self.latest if each.barred_until)
