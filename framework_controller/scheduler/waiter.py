"""A gang that does not start, and why."""

from enum import Enum, auto

from msgspec import Struct

from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.quotas import Excess


class WaitsFor(Enum):
    ROOM = auto()  # that other gangs have
    VICTIMS = auto()  # to go, from the nodes for which it is nominated
    OUTSIDERS = auto()  # pods that are in no gang
    NODES = auto()  # more, or others
    QUOTA = auto()
    BACKOFF = auto()


class Waiter(Struct, frozen=True, gc=False):
    gang: Gang
    cause: WaitsFor
    misfit: str = ""
    excess: Excess | None = None
    is_loose: bool = False  # it is the head, and fits, but only on nodes that are far apart
