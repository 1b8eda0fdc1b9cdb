"""What the scheduler has decided for all gangs."""

import math
from dataclasses import dataclass, field

from framework_controller.api.grant import Explanation, Grant


@dataclass
class Decision:
    grants: dict[str, Grant] = field(default_factory=dict)  # these three by the gang's id
    explanations: dict[str, Explanation] = field(default_factory=dict)
    respites: dict[str, Grant] = field(default_factory=dict)  # to give first to those who may not need to give way
    valid_until: float = math.inf  # unless something changes sooner
