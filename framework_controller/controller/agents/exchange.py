"""Take the reports of agents whose pod is proven, and send them their orders. The simulation drives this too.

Agents' reports and orders are handled a few at a time, with other work in between. The restart of 10,000 tasks takes
many seconds of CPU. In one piece, it would hold up every other job.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

import msgspec

from framework_controller.agent.protocol import LONGEST_REPORT_BYTES
from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.controller.agents.answers import Answers
from framework_controller.controller.cache import Cache, Key
from framework_controller.reconcile.model.agents import Endpoint, Heard, Report
from framework_controller.reconcile.model.children import Cached
from framework_controller.reconcile.orders import Order, Orders

REPORTS_PER_SEC, REPORT_BURST = 5, 50
ORDERS_AT_A_TIME = 16

_decode_report = msgspec.json.Decoder(Report).decode


class Refused(Exception):
    """Nothing was changed, and the connection ends. Its arguments are one word for the metrics, and why."""


class Caller(NamedTuple):
    """As its token proves."""

    namespace: str
    pod: str
    uid: str


class Line(Protocol):
    def send(self, message: dict[str, Any]) -> None: ...

    def close(self) -> None: ...


@dataclasses.dataclass(slots=True)
class Session:
    key: Key
    caller: Caller
    line: Line
    last_order: Order | None = None
    last_terms: object = None  # the news of the lease that it was sent last
    last_report: Report | None = None  # also one that was refused for its restart count


class Exchange:
    def __init__(
        self, cache: Cache, clock: Callable[[], float], on_refusal: Callable[[str], None], is_leader: Callable[[], bool]
    ) -> None:
        self.endpoint: Endpoint | None = None
        self.on_refusal = on_refusal
        self._cache = cache
        self._clock = clock
        self._is_leader = is_leader
        self._sessions: dict[Key, dict[str, Session]] = {}  # by pod UID
        self._orders: dict[Key, Orders] = {}
        self._answers: dict[Key, Answers] = {}

    def __len__(self) -> int:
        return sum(map(len, list(self._sessions.values())))

    def announce(self, endpoint: Endpoint) -> None:
        """The attempts' ConfigMaps follow it."""
        if endpoint != self.endpoint:
            self.endpoint = endpoint
            for key, entry in self._cache.entries.items():
                if entry.framework and entry.framework.spec.recovery:
                    self._cache.wake(key)

    def connect(self, caller: Caller, framework: str, line: Line) -> Session:
        """A pod has one connection, its latest."""
        session = Session(Key(caller.namespace, framework), caller, line)
        self._spend(self._find(session)[0])
        if earlier := self._sessions.get(session.key, {}).get(caller.uid):
            self.disconnect(earlier)
            earlier.line.close()
        if session.key not in self._sessions:
            self._sessions[session.key] = {}
            self._answers[session.key] = Answers(partial(self._cache.wake, session.key))
        self._sessions[session.key][caller.uid] = session
        return session

    def receive(self, session: Session, line: bytes) -> None:
        if not self._is_current(session):
            raise Refused("replaced", "the pod has a newer connection")
        cached, pod, orders = self._find(session)
        self._spend(cached)
        if len(line) > LONGEST_REPORT_BYTES:
            raise Refused("size", f"a report may have {LONGEST_REPORT_BYTES} bytes")
        try:
            session.last_report = report = _decode_report(line)
        except (ValueError, RecursionError) as error:
            raise Refused("malformed", f"the report cannot be read: {error}") from error
        cached.called_at = self._clock()
        if cached.uid in orders.witnesses.withheld:
            self._cache.wake(session.key)
        if report.restart_count != orders.restart_count:
            # An agent that has missed an order is behind through no fault of its own, so it is given that order.
            self.on_refusal("restart_count")
            self._send(session, orders, pod, {"refused": f"the restart count is {orders.restart_count}"})
            return
        before, cached.agent = cached.agent, Heard(report, self._clock())
        self._send(session, orders, pod, {})
        if before is None or before.lost_at or before.report.state != report.state:
            self._answers[session.key].take_news(report)

    def disconnect(self, session: Session) -> None:
        if not self._is_current(session):
            return
        del self._sessions[session.key][session.caller.uid]
        self._answers[session.key].forget(session.caller.uid)
        if not self._sessions[session.key]:
            del self._sessions[session.key], self._answers[session.key]
            self._orders.pop(session.key, None)
        if (cached := self._cached(session)) and cached.agent and not cached.agent.lost_at:
            cached.agent = dataclasses.replace(cached.agent, lost_at=self._clock())
            self._cache.wake(session.key)

    def send_new_orders(self, key: Key) -> None:
        """To be called whenever the cache may have a newer stored status."""
        known = self._orders.get(key)
        if key not in self._sessions or (orders := self._orders_of(key)) is known or orders is None:
            return
        self._send_to_some(key, orders, iter(list(self._sessions[key].values())))

    def _send_to_some(self, key: Key, orders: Orders, sessions: Iterator[Session]) -> None:
        """A large job's orders take seconds in all. Other jobs must not wait for that."""
        if self._orders.get(key) is not orders:
            return  # newer ones are on their way to everyone
        sent = 0
        for session in filter(self._is_current, sessions):
            pod = (cached := self._cached(session)) and cached.existing
            if not (pod and session.last_order and orders.is_of_this_attempt(pod)):
                continue
            if orders.of(pod) != session.last_order or session.last_terms not in (None, orders.witnesses.news):
                self._send(session, orders, pod, {})
                if (sent := sent + 1) == ORDERS_AT_A_TIME:
                    asyncio.get_running_loop().call_soon(self._send_to_some, key, orders, sessions)
                    return

    def _send(self, session: Session, orders: Orders, pod: Pod, remark: dict[str, str]) -> None:
        session.last_order, report = orders.of(pod), session.last_report
        order = session.last_order | orders.start_of(pod, report) | remark
        self._answers[session.key].note_order(session.caller.uid, session.last_order["command"], report)
        # A leader that has been replaced may not know it yet, and must renew no lease.
        if report and report.sent_at is not None and self._is_leader():
            session.last_terms = orders.witnesses.news
            if terms := orders.witnesses.terms(pod, report):
                order["lease"] = terms
        session.line.send(order)

    def _find(self, session: Session) -> tuple[Cached[Pod], Pod, Orders]:
        cached = self._cached(session)
        if cached and (pod := cached.existing) and names.AGENT_ANNOTATION in pod.metadata.annotations:
            if session.key in self._sessions:
                self.send_new_orders(session.key)
                orders = self._orders.get(session.key)
            else:
                orders = self._fresh_orders(session.key)
            if orders and orders.is_of_this_attempt(pod):
                return cached, pod, orders
        raise Refused("pod", f"the token's pod is not in the current attempt of {session.key}")

    def _orders_of(self, key: Key) -> Orders | None:
        entry, known = self._cache.entries.get(key), self._orders.pop(key, None)
        orders = known if known and entry and known.framework is entry.framework else self._fresh_orders(key)
        if orders:
            self._orders[key] = orders
        return orders

    def _fresh_orders(self, key: Key) -> Orders | None:
        entry = self._cache.entries.get(key)
        framework = entry.framework if entry else None
        return Orders(framework, framework.status) if framework and framework.status else None

    def _cached(self, session: Session) -> Cached[Pod] | None:
        entry = self._cache.entries.get(session.key)
        return entry.children.pods.find(session.caller.pod, session.caller.uid) if entry else None

    def _is_current(self, session: Session) -> bool:
        return self._sessions.get(session.key, {}).get(session.caller.uid) is session

    def _spend(self, cached: Cached[Pod]) -> None:
        """A token bucket for each pod, so that a new connection does not refill it."""
        now = self._clock()
        full_at = max(cached.agent_rested_at, now) + 1 / REPORTS_PER_SEC
        if full_at > now + REPORT_BURST / REPORTS_PER_SEC:
            raise Refused("rate", f"a pod may send {REPORTS_PER_SEC} reports a second")
        cached.agent_rested_at = full_at
