"""The conditions, labels and taints by which a cluster's own monitors say that a node is sick."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from framework_controller.api.core import Node
from framework_controller.api.record import Record


class Action(StrEnum):
    """From the mildest."""

    IGNORE = "Ignore"
    AVOID = "Avoid"  # nothing new is placed there
    MOVE = "Move"  # and running tasks leave, once there is room or their job makes no steps
    EVICT = "Evict"  # they leave at once


class Signal(Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    condition: str = ""
    label: str = ""
    taint: str = ""
    value: str | bool | None = None  # a condition's status, True unless given; or of a label or taint, any unless given
    action: Action = Action.MOVE

    def __post_init__(self) -> None:
        if len(list(filter(None, (self.condition, self.label, self.taint)))) != 1:
            raise ValueError("give exactly one of condition, label and taint")

    def shown_by(self, node: Node) -> str:
        """Continues "the node NAME ...". Empty if the node does not show it."""
        wanted: str | bool | None
        if self.condition:
            kind, name, wanted = "condition", self.condition, True if self.value is None else self.value
            values = [each.status for each in node.status.conditions if each.type == name]
        elif self.label:
            kind, name, wanted = "label", self.label, self.value
            values = [node.metadata.labels[name]] if name in node.metadata.labels else []
        else:
            kind, name, wanted = "taint", self.taint, self.value
            values = [each.value for each in node.spec.taints if each.key == name]
        found = (each for each in values if wanted is None or each.lower() == str(wanted).lower())
        return next((f"has the {kind} {name}={each}".removesuffix("=") for each in found), "")


class Alarm(NamedTuple):
    text: str
    action: Action


_NVSENTINEL = (
    *("GpuMemWatch", "GpuNvlinkWatch", "GpuPcieWatch", "GpuInforomWatch", "GpuDriverWatch", "GpuThermalWatch"),
    *("SysLogsXIDError", "SysLogsSXIDError", "SysLogsGPUFallenOff"),
)
_EKS = ("AcceleratedHardwareReady", "NetworkingReady", "KernelReady", "StorageReady")
_HYPERPOD, _AUTOPILOT = "sagemaker.amazonaws.com/node-health-status", "autopilot.ibm.com/gpuhealth"

KNOWN = (
    *(Signal(condition=each) for each in _NVSENTINEL),
    *(Signal(condition=each, value=False) for each in _EKS),
    Signal(label=_HYPERPOD, value="UnschedulablePendingReplacement"),
    Signal(label=_HYPERPOD, value="UnschedulablePendingReboot"),
    Signal(label=_AUTOPILOT, value="EVICT"),
    Signal(label=_AUTOPILOT, value="WARN", action=Action.AVOID),
    Signal(label=_AUTOPILOT, value="TESTING", action=Action.AVOID),
    Signal(taint="cloud.google.com/impending-node-termination", action=Action.EVICT),
    Signal(taint="aws-node-termination-handler/spot-itn", action=Action.EVICT),
    Signal(condition="VMEventScheduled"),  # on AKS. It may be no more than a pause of seconds
)


def with_known(configured: Sequence[Signal]) -> tuple[Signal, ...]:
    """One that is configured replaces the known ones of its name: that of its value, or all if it gives none."""

    def is_replaced(known: Signal) -> bool:
        return any(
            (each.condition, each.label, each.taint) == (known.condition, known.label, known.taint)
            and (known.condition or each.value is None or str(each.value).lower() == str(known.value).lower())
            for each in configured
        )

    everything = (*configured, *(each for each in KNOWN if not is_replaced(each)))
    return tuple(each for each in everything if each.action is not Action.IGNORE)


def alarm_of(node: Node, signals: Iterable[Signal]) -> Alarm | None:
    """The gravest."""
    alarms = (Alarm(text, each.action) for each in signals if (text := each.shown_by(node)))
    return max(alarms, key=lambda each: list(Action).index(each.action), default=None)
