"""The objects of the whole cluster that a Framework refers to by name. Without the permission to watch, none."""

from dataclasses import dataclass, field

from framework_controller.api.capacity import PriorityClass, RuntimeClass
from framework_controller.api.kueue import ResourceFlavor


@dataclass(frozen=True)
class Classes:
    priority: dict[str, PriorityClass] = field(default_factory=dict)
    runtime: dict[str, RuntimeClass] = field(default_factory=dict)
    workload_priority: dict[str, PriorityClass] = field(default_factory=dict)  # these two are Kueue's
    flavors: dict[str, ResourceFlavor] = field(default_factory=dict)

    def priority_of(self, name: str | None) -> PriorityClass | None:
        """Of a pod that names that class, or none."""
        if name:
            return self.priority.get(name)
        return min((each for each in self.priority.values() if each.global_default), key=_value, default=None)


def _value(priority: PriorityClass) -> int:
    return priority.value
