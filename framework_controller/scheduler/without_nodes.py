"""The queue of a controller that does not see the nodes. One gang of each queue holds the token, and may create pods.

A pure function of what the gangs have stored, so a restart rebuilds every token before it grants one. The token only
orders placement. That no gang starts in part is the gate's doing, and holds even if two have the token.

Without nodes in sight, a gang that did not fit regains its place after a growing delay. The cluster may have been full
of pods that the controller does not watch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from framework_controller import times
from framework_controller.api import admitted
from framework_controller.api.framework import Framework
from framework_controller.api.grant import Explanation, Grant, wants_turn
from framework_controller.api.status import CHILDLESS_STATES, BlockedBy, FrameworkStatus, GangPhase, GangStatus
from framework_controller.api.teams import Sharing
from framework_controller.scheduler import line
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.shares import Line, Loads


@dataclass(frozen=True, slots=True)
class Contender:
    id: str  # its namespace and name
    namespace: str
    queue: str
    team: str
    priority: int
    created: tuple[float, str]
    gpus: int
    phase: GangPhase
    since: float
    has_lost: bool
    holds_nodes: bool
    is_over_quota: bool
    rest_until: float
    stalled_until: float
    additions: tuple[tuple[str, int], ...] = ()  # the roles that have been scaled up since admission, and their sizes
    rank: tuple[float, ...] = ()  # nothing puts it before its team's turn

    @property
    def moments(self) -> tuple[float, ...]:
        """When time alone changes its standing."""
        gives_up = self.since + times.STUCK_POD_SEC if self.phase is GangPhase.RELEASING else 0
        return self.rest_until, self.stalled_until, gives_up


def contender(framework: Framework, status: FrameworkStatus | None, sharing: Sharing) -> Contender | None:
    """None for a Framework that neither wants nodes from the queue nor has any."""
    spec, metadata = framework.spec, framework.metadata
    if not (spec.gang and spec.has_builtin_gang and metadata.creation_timestamp) or framework.status_problem:
        return None
    if status and status.state in CHILDLESS_STATES:
        return None
    # It has its place before it has a status, or a younger gang whose first write was quicker would pass it.
    gang = (status and status.gang) or GangStatus(phase=GangPhase.WAITING, since=metadata.creation_timestamp)
    if gang.phase is GangPhase.WAITING and not wants_turn(framework, status):
        return None
    if gang.blocked_by is BlockedBy.OTHER or (gang.phase is GangPhase.ADMITTED and spec.task_total == 0):
        return None
    name = f"{metadata.namespace}/{metadata.name}"
    return Contender(
        id=name,
        namespace=metadata.namespace,
        queue=sharing.queue_of(spec.gang.queue, metadata.namespace),
        team=sharing.team_of(metadata.namespace),
        priority=spec.gang.priority,
        created=(_seconds(metadata.creation_timestamp), name),
        gpus=spec.gpu_total,
        phase=gang.phase,
        since=gang.since.timestamp(),
        has_lost=gang.rounds_lost > 0,
        holds_nodes=gang.placed_tasks > 0,
        is_over_quota=gang.blocked_by is BlockedBy.QUOTA,
        rest_until=_seconds(gang.rest_until),
        stalled_until=_seconds(gang.stalled_until),
        additions=tuple((r.name, r.task_number) for r in spec.task_roles if admitted.waiting_indexes(status, r)),
    )


def decide(contenders: Collection[Contender], capacity: Capacity, now: float) -> Decision:
    ranked = _ranked(contenders, capacity, now)
    others_run = any(gang.phase is GangPhase.ADMITTED for gang in ranked)
    holders = [gang for gang in ranked if _has_token(gang, now)]
    # A quota binds one namespace. While a gang waits for it, that namespace's gangs form a line of their own.
    over_quota = {(gang.queue, gang.namespace) for gang in holders if gang.is_over_quota}

    def line_of(gang: Contender) -> tuple[str, str]:
        return gang.queue, gang.namespace if (gang.queue, gang.namespace) in over_quota else ""

    lines: defaultdict[tuple[str, str], list[Contender]] = defaultdict(list)
    for gang in ranked:
        if gang.phase is GangPhase.WAITING or _has_token(gang, now):
            lines[line_of(gang)].append(gang)

    decision = Decision(valid_until=min((at for gang in ranked for at in gang.moments if at > now), default=math.inf))
    for members in lines.values():
        _serve_waiters(members, now, decision)
    busy = {gang.queue for members in lines.values() for gang in members if now >= gang.stalled_until}
    for gang in (each for each in ranked if each.additions and each.phase is GangPhase.ADMITTED):
        decision.grants[gang.id] = Grant(may_add=None if gang.queue in busy else dict(gang.additions))
    for position, gang in enumerate(holders):
        rivals = [senior for senior in holders[:position] if not senior.is_over_quota]
        decision.grants[gang.id] = Grant(
            has_token=True,
            is_head=gang is lines[line_of(gang)][0],
            has_senior_elsewhere=any(line_of(senior) != line_of(gang) for senior in rivals),
            others_run=others_run,
            others_hold=any(other.holds_nodes for other in holders if other is not gang),
        )
    return decision


def _ranked(contenders: Collection[Contender], capacity: Capacity, now: float) -> list[Contender]:
    admitted_gangs: list[Contender] = []
    stalled: list[Contender] = []
    teams, held = defaultdict[str, list[Contender]](list), Counter[Line]()
    for gang in sorted(contenders, key=lambda each: (-each.priority, each.created)):
        if gang.phase is GangPhase.ADMITTED:
            admitted_gangs.append(gang)
            held[gang.queue, gang.team] += gang.gpus
        else:
            (stalled if now < gang.stalled_until else teams[gang.team]).append(gang)
    loads = Loads.of(capacity.sharing, capacity.history, now, held)
    stalled.sort(key=lambda each: (each.phase is GangPhase.WAITING, each.since))  # they take turns among themselves
    return [*admitted_gangs, *line.merged({team: iter(own) for team, own in teams.items()}, loads.of_teams), *stalled]


def _serve_waiters(members: list[Contender], now: float, decision: Decision) -> None:
    waiters = [gang for gang in members if gang.phase is GangPhase.WAITING]
    ahead = next((gang for gang in members if gang.phase is not GangPhase.WAITING), None)
    if ahead is None and (ahead := _next_to_place(waiters, now)):
        decision.grants[ahead.id] = Grant(has_token=True, is_head=ahead is members[0])
        waiters.remove(ahead)
    for position, gang in enumerate(waiters, 1):
        # Its neighbour rather than the head, so that one admission changes few messages.
        is_known = ahead and ahead.namespace == gang.namespace
        behind = ahead and f"waiting behind {ahead.id if is_known else 'a gang of another namespace'}"
        decision.explanations[gang.id] = Explanation(position, behind or "waiting for its turn")
        ahead = gang


def _has_token(gang: Contender, now: float) -> bool:
    releasing = gang.phase is GangPhase.RELEASING and now < gang.since + times.STUCK_POD_SEC
    return releasing or gang.phase is GangPhase.PLACING


def _next_to_place(waiters: list[Contender], now: float) -> Contender | None:
    """After the head has lost a round, each gang that was already waiting gets one try. Newcomers do not."""
    head, *rest = waiters
    if head.has_lost or now < head.rest_until:
        for gang in rest:
            if gang.since <= head.since and now >= max(gang.rest_until, gang.stalled_until):
                return gang
    return head if now >= head.rest_until else None


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
