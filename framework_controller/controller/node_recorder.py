"""Keep the nodes' record. Its marks follow from the Frameworks' stored statuses, so a new leader misses none."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import NoReturn

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import codes, names, node_record
from framework_controller.api.core import ConfigMap
from framework_controller.api.framework import Framework
from framework_controller.api.node_record import Finding, Kind, Mark, NodeRecord, Standing
from framework_controller.api.nodes import CORDON
from framework_controller.api.status import FrameworkStatus
from framework_controller.controller.config import Config
from framework_controller.controller.nodes import NodeSink
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.events import Event, EventSender
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import ByNamespace, Store

_MERGE = {"Content-Type": "application/merge-patch+json"}
_MOST_BYTES = 900_000  # of a ConfigMap's megabyte
_CORDONED = f"internal.{names.GROUP}/cordoned"  # so that a cordon of the admin's own is never lifted
_KINDS = {
    codes.NODE_LOST.number: Kind.LOST,
    codes.NODE_UNHEALTHY.number: Kind.SIGNAL,
    codes.HARDWARE_ERROR.number: Kind.HARDWARE_ERROR,
    codes.NODE_CHECK_FAILED.number: Kind.FAILED_CHECK,
}

log = structlog.get_logger()


class NodeRecorder:
    def __init__(
        self, api: Api, nodes: NodeSink, events: EventSender, config: Config, clock: Callable[[], float]
    ) -> None:
        self._api, self._nodes, self._events, self._config, self._clock = api, nodes, events, config, clock
        self._stored: ByNamespace = {}
        self._record = NodeRecord()  # as it is stored, with the marks that are yet to be
        self._findings: dict[str, Finding] | None = None
        self._news = asyncio.Event()
        query, decode = {"fieldSelector": f"metadata.name={node_record.NAME}"}, msgspec.json.Decoder(ConfigMap).decode
        self.informer = Informer(
            api, node_record.COLLECTION, query, decode, Store(self._stored, None, self._read), optional=True
        )

    def note(self, framework: Framework) -> None:
        status, record, now = framework.status, self._record, self._clock()
        for node, kind, time in _incidents(status) if status else ():
            mark = Mark(time=time, kind=kind, namespace=framework.metadata.namespace, job=framework.metadata.name)
            known = record.marks.get(node, ())
            if mark not in known and node in self._nodes.present and record.counts(node, mark, now):
                record.marks[node] = node_record.thinned((*record.marks_of(node, now), mark))
                if record.marks[node] != known:
                    self._news.set()

    async def run(self, frameworks: Callable[[], Iterable[Framework]]) -> NoReturn:
        for framework in frameworks():  # they were listed before the nodes
            self.note(framework)
        is_failing = False
        while True:
            self._news.clear()
            self._judge()
            await asyncio.sleep(times.SIDE_WRITE_DELAY_SEC)
            try:
                await self._store()
                await self._cordon()
                is_failing = False
            except ApiError as error:
                if not is_failing:
                    log.warning("cannot keep the nodes' record, or cordon a node", cause=error.message)
                is_failing = True
                if error.may_pass:
                    self._news.set()
            await asyncio.sleep(times.NODE_RECORD_WRITE_SEC)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(times.NODE_RECORD_REVIEW_SEC):
                    await self._news.wait()

    @property
    def _config_map(self) -> ConfigMap | None:
        return next((named.get(node_record.NAME) for named in self._stored.values()), None)

    def _read(self, _namespace: str) -> None:
        read = NodeRecord.of(self._config_map.data if self._config_map else {})
        for node, marks in self._record.marks.items():
            read.marks[node] = node_record.thinned({*marks, *read.marks.get(node, ())})
        self._record = read
        self._judge()
        self._news.set()

    def _judge(self) -> None:
        before, record = self._findings, self._record
        self._findings = findings = record.findings(self._nodes.present, self._clock())
        sound, cleared = Finding(Standing.SOUND, "its record has faded or been cleared"), record.cleared
        standings = {node: findings.get(node, sound) for node in (*findings, *cleared, *(before or ()))}
        self._nodes.set_opinions(
            {
                node: (each.standing, cleared[node].timestamp() if node in cleared else 0)
                for node, each in standings.items()
            }
        )
        if before is None:
            return
        for node, finding in standings.items():
            if finding.standing is not before.get(node, sound).standing:
                subject = {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node}  # as a kubelet names it
                is_bad = finding.standing is not Standing.SOUND
                self._events.send(Event(subject, f"Node{finding.standing}", finding.why, warning=is_bad))

    async def _store(self) -> None:
        """Each node has a key of its own, so an admin who clears one and this write cannot undo each other."""
        stored, wanted = self._config_map.data if self._config_map else {}, self._entries()
        changes: dict[str, str | None] = {key: text for key, text in wanted.items() if stored.get(key) != text}
        if not (
            self.informer.has_access and (changes or (stored.keys() - wanted.keys()) & {*node_record.SETTINGS_KEYS})
        ):
            return  # what has only faded goes with the next change
        changes |= dict.fromkeys(stored.keys() - wanted.keys())
        if self._config_map:
            await self._api.request("PATCH", node_record.PATH, msgspec.json.encode({"data": changes}), headers=_MERGE)
        else:
            body = {"metadata": {"name": node_record.NAME}, "data": wanted}
            await self._api.request("POST", node_record.COLLECTION, msgspec.json.encode(body))

    def _entries(self) -> dict[str, str]:
        record, now, stored = self._record, self._clock(), self._config_map.data if self._config_map else {}
        record.marks = {node: tuple(marks) for node in record.marks if (marks := record.marks_of(node, now))}
        recent = (node for node, time in record.cleared.items() if now < time.timestamp() + times.NODE_SUSPECTED_SEC)
        entries = {key: stored[key] for key in map(node_record.cleared_key, recent)}
        settings = self._config.node_signals, self._config.topology_levels, self._config.accelerators
        for key, setting in zip(node_record.SETTINGS_KEYS, settings, strict=True):
            entries |= {key: msgspec.json.encode(setting).decode()} if setting else {}
        room, findings = _MOST_BYTES, self._findings or {}
        for node in sorted(
            record.marks, key=lambda each: (each in findings, record.marks[each][-1].time), reverse=True
        ):
            text = msgspec.json.encode(record.marks[node]).decode()
            if (room := room - len(node) - len(text)) > 0:
                entries[node] = text
        return entries

    async def _cordon(self) -> None:
        findings = self._findings or {}
        for name, node in list(self._nodes.present.items()):
            is_avoided = name in findings and findings[name].standing is Standing.AVOIDED
            is_wanted, is_ours = is_avoided and self._config.cordon_avoided_nodes, _CORDONED in node.labels
            if is_wanted != is_ours and not (is_wanted and node.is_cordoned):
                patch = {
                    "metadata": {"labels": {_CORDONED: "" if is_wanted else None}},
                    "spec": {"unschedulable": is_wanted},
                }
                await self._api.request("PATCH", f"/api/v1/nodes/{name}", msgspec.json.encode(patch), headers=_MERGE)


def _incidents(status: FrameworkStatus) -> Iterator[tuple[str, Kind, datetime]]:
    for fault in status.latest_faults:
        if fault.evidence == CORDON.text:  # an admin's plan is no fault
            continue
        # A check that has passed nowhere says nothing of the node.
        if fault.code != codes.NODE_CHECK_FAILED.number or status.attempt_status.checked_run:
            yield fault.node_name, _KINDS[fault.code], fault.time
    for tasks in (*(run.failed_tasks for run in status.previous_attempts[-1:]), status.attempt_status.failed_tasks):
        for task in tasks:
            if task.code > 0 or task.code == codes.HANG.number or task.lost_peer:
                yield task.node_name, Kind.FAILURE, task.finish_time
