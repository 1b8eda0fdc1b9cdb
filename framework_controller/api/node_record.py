"""What jobs have met on each node, and what follows from that. The controller, the CLI and the page share these rules.

It is one ConfigMap, in a place that no job's author may write. It holds no words of theirs.

The nodes' record is a ConfigMap, and not annotations of the nodes. The right to patch nodes would make the controller
far more powerful.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import msgspec

from framework_controller import times
from framework_controller.api.record import Record
from framework_controller.api.signals import Signal

NAME = "frameworkcontroller-nodes"
NAMESPACE = "kube-system"
COLLECTION = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
PATH = f"{COLLECTION}/{NAME}"

# A node's name is the key of its marks, and never has an underscore.
_CLEARED = "cleared_"
# The parts of the controller's config that its clients need too.
SIGNALS_KEY, LEVELS_KEY, ACCELERATORS_KEY = SETTINGS_KEYS = "_signals", "_levels", "_accelerators"

_JOBS_THAT_FAIL = 3
_KEPT_OF_A_KIND, _KEPT = 3, 16


class Kind(StrEnum):
    LOST = "Lost"
    HARDWARE_ERROR = "HardwareError"
    FAILED_CHECK = "FailedCheck"
    SIGNAL = "Signal"
    FAILURE = "Failure"  # of any other sort, as culprit or as victim


_CLAIMS = {
    Kind.LOST: "lost it",
    Kind.HARDWARE_ERROR: "had a hardware error",
    Kind.FAILED_CHECK: "failed its node check",
}


class Mark(Record, frozen=True, kw_only=True):
    time: datetime
    kind: Kind
    namespace: str
    job: str


class Standing(StrEnum):
    SOUND = "Sound"
    SUSPECTED = "Suspected"  # the queue uses it last
    AVOIDED = "Avoided"  # the queue does not use it


class Finding(NamedTuple):
    standing: Standing
    why: str


@dataclass
class NodeRecord:
    marks: dict[str, tuple[Mark, ...]] = field(default_factory=dict)  # by node, oldest first
    cleared: dict[str, datetime] = field(default_factory=dict)
    signals: tuple[Signal, ...] = ()
    levels: tuple[str, ...] = ()
    accelerators: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Mapping[str, str]) -> "NodeRecord":
        record = cls()
        for key, text in data.items():
            with contextlib.suppress(msgspec.DecodeError):  # an entry that someone has spoilt harms no other
                if key == SIGNALS_KEY:
                    record.signals = msgspec.json.decode(text, type=tuple[Signal, ...])
                elif key == LEVELS_KEY:
                    record.levels = msgspec.json.decode(text, type=tuple[str, ...])
                elif key == ACCELERATORS_KEY:
                    record.accelerators = msgspec.json.decode(text, type=tuple[str, ...])
                elif key.startswith(_CLEARED):
                    record.cleared[key.removeprefix(_CLEARED)] = msgspec.json.decode(text, type=datetime)
                else:
                    record.marks[key] = msgspec.json.decode(text, type=tuple[Mark, ...])
        return record

    def counts(self, node: str, mark: Mark, now: float) -> bool:
        is_cleared = node in self.cleared and mark.time.timestamp() <= self.cleared[node].timestamp()
        return not is_cleared and now < mark.time.timestamp() + times.NODE_SUSPECTED_SEC

    def marks_of(self, node: str, now: float) -> list[Mark]:
        return [each for each in self.marks.get(node, ()) if self.counts(node, each, now)]

    def findings(self, nodes: Collection[str], now: float) -> dict[str, Finding]:
        """Only a tenth of the nodes is ever avoided or suspected. Among fewer than ten, one may be suspected."""
        marks = {node: found for node in self.marks if node in nodes and (found := self.marks_of(node, now))}
        failing = {node: {(m.namespace, m.job) for m in own if m.kind is Kind.FAILURE} for node, own in marks.items()}
        total, ranked = sum(map(len, failing.values())), []
        for node, own in marks.items():
            jobs, usual = len(failing[node]), (total - len(failing[node])) / max(len(nodes) - 1, 1)
            if finding := _finding(own, jobs if jobs >= max(_JOBS_THAT_FAIL, 2 * usual) else 0, now):
                ranked.append((finding.standing is Standing.AVOIDED, own[-1].time.timestamp(), node, finding))
        most, findings = len(nodes) // 10, {}
        for place, (is_avoided, _, node, finding) in enumerate(sorted(ranked, reverse=True)):
            limit = Standing.SOUND if place >= max(most, 1) else Standing.SUSPECTED if is_avoided and not most else None
            capped = f"{finding.why}, but no more than a tenth of the nodes is set aside"
            findings[node] = Finding(limit, capped) if limit else finding
        return findings


def cleared_key(node: str) -> str:
    return _CLEARED + node


def thinned(marks: Iterable[Mark]) -> tuple[Mark, ...]:
    """The latest of each job and kind. One namespace can push out no other's, nor can failures push out the rest."""
    kept: defaultdict[tuple[str, Kind], dict[str, Mark]] = defaultdict(dict)
    for mark in sorted(marks, key=_order, reverse=True):
        if len(own := kept[mark.namespace, mark.kind]) < _KEPT_OF_A_KIND:
            own.setdefault(mark.job, mark)
    ranked = [
        (mark.kind is Kind.FAILURE, place, mark) for own in kept.values() for place, mark in enumerate(own.values())
    ]
    return tuple(sorted((mark for *_, mark in sorted(ranked, key=lambda each: each[:2])[:_KEPT]), key=_order))


def _order(mark: Mark) -> tuple[float, str, str, str]:
    return mark.time.timestamp(), mark.namespace, mark.job, mark.kind


def _finding(marks: list[Mark], failing_jobs: int, now: float) -> Finding | None:
    """A node check too runs in the author's own image, so it is only that namespace's word."""
    fresh = [each for each in marks if now < each.time.timestamp() + times.NODE_AVOIDED_SEC]
    namespaces = {each.namespace for each in fresh if each.kind in _CLAIMS}
    if len(namespaces) > 1:
        return Finding(Standing.AVOIDED, f"jobs of {len(namespaces)} namespaces have met faults there")
    if namespaces and any(each.kind is Kind.SIGNAL for each in fresh):
        return Finding(Standing.AVOIDED, "a job has met a fault there, and it has had a health signal")
    if claims := [each for each in marks if each.kind in _CLAIMS]:
        return Finding(
            Standing.SUSPECTED, f"a job {_CLAIMS[claims[-1].kind]}" + " there" * (claims[-1].kind is not Kind.LOST)
        )
    if any(each.kind is Kind.SIGNAL for each in marks):
        return Finding(Standing.SUSPECTED, "it has had a health signal")
    return Finding(Standing.SUSPECTED, f"{failing_jobs} different jobs have failed there") if failing_jobs else None
