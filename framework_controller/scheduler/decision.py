"""What the scheduler has decided for all gangs, and in which order that is to be stored.

Each gang stores its own part, and two writes that are sent together may land in either order. So a write that counts on
another comes later in the list, and is not due until that one is stored. The next decision then lists it first.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from framework_controller.api.grant import Explanation, Grant


class WriteKind(Enum):
    START = auto()  # several may go together, since the room of each counts as taken from the moment that it is sent
    RESERVATION = auto()  # it makes, moves or ends a reservation or a nomination, and goes alone
    EVICTION = auto()  # it counts only on a nomination that is stored already, and nothing later counts on it


class Write(NamedTuple):
    kind: WriteKind
    gang: str
    grant: Grant


@dataclass(frozen=True)
class Decision:
    grants: dict[str, Grant] = field(default_factory=dict)  # by the gang's id, for as long as it has no write due
    explanations: dict[str, Explanation] = field(default_factory=dict)
    writes: tuple[Write, ...] = ()
    valid_until: float = math.inf  # unless something changes sooner

    def due(self, under_way: Collection[WriteKind] = ()) -> list[Write]:
        """The writes that may be sent now, while others of an earlier decision may still be under way."""
        if WriteKind.RESERVATION in under_way:
            return []
        evictions = [each for each in self.writes if each.kind is WriteKind.EVICTION]
        others = [each for each in self.writes if each.kind is not WriteKind.EVICTION]
        starts = list(takewhile(lambda each: each.kind is WriteKind.START, others))
        return evictions + (starts or ([] if under_way else others[:1]))
