"""Who shares the cluster, and on which terms. Only the controller's config says so, since no author can edit that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from framework_controller.api.names import NAME_PATTERN
from framework_controller.api.record import Record
from framework_controller.api.spec import DEFAULT_QUEUE

USUAL_HALF_LIFE_SEC = 86400


class Team(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    namespaces: tuple[Annotated[str, Meta(pattern=NAME_PATTERN)], ...] = ()  # without any, the one of its name
    weight: Annotated[float, Meta(gt=0, le=1e9)] = 1
    guaranteed_gpus: Annotated[int, Meta(ge=0)] = 0


_UNLISTED = Team()


@dataclass(frozen=True)
class Sharing:
    teams: Mapping[str, Team] = field(default_factory=dict)
    queue_weights: Mapping[str, float] = field(default_factory=dict)
    queue_teams: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the queues that not all may use
    half_life_sec: float = USUAL_HALF_LIFE_SEC

    def team_of(self, namespace: str) -> str:
        """A namespace that no team lists is a team of its own. Its name alone makes it no member of another."""
        return self._members.get(namespace) or (f"namespace/{namespace}" if namespace in self.teams else namespace)

    def weight_of(self, team: str) -> float:
        return self.teams.get(team, _UNLISTED).weight

    def queue_of(self, name: str, namespace: str) -> str:
        """Any author can write any name, so only a queue that the admin has opened to her gives a line and a share."""
        is_open = name not in self.queue_teams or self.team_of(namespace) in self.queue_teams[name]
        return name if name in self.queue_weights and is_open else DEFAULT_QUEUE

    @cached_property
    def guarantees(self) -> dict[str, int]:
        return {name: team.guaranteed_gpus for name, team in self.teams.items() if team.guaranteed_gpus}

    @cached_property
    def _members(self) -> dict[str, str]:
        return {namespace: name for name, team in self.teams.items() for namespace in team.namespaces or (name,)}
