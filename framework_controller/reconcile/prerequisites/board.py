"""Which Framework waits for which. It wakes those that wait, and gives out the turns of each concurrency group."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from framework_controller.api.framework import Framework
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.model.peers import Peers

_Key = tuple[str, str]  # a namespace, and the name of a Framework or of a group


@dataclass(frozen=True)
class _Standing:
    """Of a Framework that has prerequisites, and has not completed."""

    uid: str
    awaits: frozenset[str]
    group: str | None
    has_turn: bool
    wants_turn: bool
    seniority: tuple[object, ...]


class PrerequisiteBoard:
    def __init__(self, wake: Callable[[str, str], None], find: Callable[[str, str], Framework | None]) -> None:
        self._wake = wake
        self._find = find
        self._standings: dict[_Key, _Standing] = {}
        self._waiters: defaultdict[_Key, set[str]] = defaultdict(set)
        self._members: defaultdict[_Key, set[str]] = defaultdict(set)
        self._fates: dict[_Key, tuple[str, bool] | None] = {}  # of those that are waited for, as last told
        self._claims: dict[_Key, str] = {}  # UIDs whose turn is being stored, or may have been

    def note(self, key: _Key, framework: Framework | None) -> None:
        namespace, name = key
        fate = (framework.metadata.uid, framework.is_completed) if framework else None
        if key in self._waiters and self._fates.get(key, ()) != fate:
            self._fates[key] = fate
            self._wake_all(namespace, self._waiters[key])
        before, now = self._standings.get(key), _standing(framework)
        if before == now:
            return
        if not (now and now.uid == self._claims.get(key)) or now.has_turn:
            self._claims.pop(key, None)
        if before:
            del self._standings[key]
            self._enrol(self._waiters, key, before.awaits, is_in=False)
            self._enrol(self._members, key, _group_of(before), is_in=False)
            self._wake_all(namespace, before.awaits - (now.awaits if now else set()))  # they may now be deleted
        if now:
            self._standings[key] = now
            self._enrol(self._waiters, key, now.awaits, is_in=True)
            self._enrol(self._members, key, _group_of(now), is_in=True)
        # Only one that leaves the line, or frees a turn, can let another go.
        if before and before.group and not (now and now.uid == before.uid and (now.wants_turn or now.has_turn)):
            others = self._members.get((namespace, before.group), set()) - {name}
            self._wake_all(namespace, {each for each in others if self._standings[namespace, each].wants_turn})

    def claim(self, key: _Key, status: FrameworkStatus) -> None:
        """Before that status is stored, so that nobody else is given the same turn meanwhile."""
        if (own := self._standings.get(key)) and status.has_met_prerequisites and not own.has_turn:
            self._claims[key] = own.uid

    def peers(self, key: _Key, framework: Framework) -> Peers:
        own = self._standings.get(key)
        if not own or own.has_turn:
            return Peers(is_awaited=key in self._waiters)
        earlier = {name: found for name in sorted(own.awaits) if (found := self._find(key[0], name))}
        concurrency = framework.spec.concurrency
        has_turn = not concurrency or key in self._claims or self._ahead(key, own) < concurrency.limit
        return Peers(earlier, self._cycle(key), has_turn, key in self._waiters)

    def _ahead(self, key: _Key, own: _Standing) -> int:
        others = ((key[0], name) for name in self._members[key[0], own.group or ""] if name != key[1])
        return sum(
            other.has_turn or each in self._claims or (other.wants_turn and other.seniority < own.seniority)
            for each, other in ((each, self._standings[each]) for each in others)
        )

    def _cycle(self, key: _Key) -> tuple[str, ...]:
        namespace, own = key
        paths = deque[tuple[str, ...]]([()])
        seen = set[str]()
        while paths and key in self._waiters:
            path = paths.popleft()
            standing = self._standings.get((namespace, path[-1] if path else own))
            for name in sorted(standing.awaits - seen) if standing else ():
                if name == own:
                    return *path, own
                seen.add(name)
                paths.append((*path, name))
        return ()

    def _enrol(self, index: defaultdict[_Key, set[str]], key: _Key, names: frozenset[str], is_in: bool) -> None:
        for name in names:
            under = key[0], name
            (index[under].add if is_in else index[under].discard)(key[1])
            if not index[under]:
                del index[under]
                self._fates.pop(under, None)

    def _wake_all(self, namespace: str, names: set[str] | frozenset[str]) -> None:
        for name in sorted(names):
            if self._find(namespace, name):
                self._wake(namespace, name)


def _standing(framework: Framework | None) -> _Standing | None:
    if not framework or not framework.whole_spec.has_prerequisites or framework.is_completed:
        return None
    spec, status, metadata = framework.whole_spec, framework.status, framework.metadata
    has_turn = bool(status and status.has_met_prerequisites)
    recorded = status.prerequisites.after if status and status.prerequisites else ()
    awaits = frozenset(spec.awaited) - {each.name for each in recorded if each.is_settled}
    is_stuck = bool(awaits or spec.is_held or metadata.deleting or framework.status_problem)
    return _Standing(
        uid=metadata.uid,
        awaits=awaits,
        group=spec.concurrency.group if spec.concurrency else None,
        has_turn=has_turn,
        wants_turn=not (has_turn or is_stuck),
        seniority=(str(metadata.creation_timestamp), len(metadata.name), metadata.name),  # trial 9 before trial 10
    )


def _group_of(standing: _Standing) -> frozenset[str]:
    return frozenset([standing.group] if standing.group else ())
