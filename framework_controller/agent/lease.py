"""The lease by which a task on a lost node is known to have stopped. reconcile/agents/leases.py has the proof.

An agent is a holder, and a witness for a few others. It pings its witnesses each second, and may run for LEASE_SEC
after a ping that half of them have answered, or a report that the controller has. This file does no I/O.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any, Dict, List, NamedTuple, Tuple

from framework_controller.agent.protocol import LEASE_MARGIN_SEC, LEASE_SEC, MOST_TESTIMONIES, SILENT_SEC, quorum

Json = Dict[str, Any]
Address = Tuple[str, int]
Letters = List[Tuple[Address, Json]]

PING_SEC = 1
_CALL_SEC = 2.5  # after so long without a renewal it calls the controller, before any witness says that it is silent
_REMEMBERED_SEC = 600


class Holder:
    """It *pledges* to its witnesses that it will stop without them. Until it has, nobody may count on that."""

    def __init__(self, name: str) -> None:
        self.pledged: dict[str, Address] = {}
        self._name = name
        self._offered: dict[str, Address] = {}
        self._renewed_at = -math.inf
        self._answered: dict[str, float] = {}  # by witness, when the latest ping was sent that it has answered
        self._withdraws_from: float | None = None
        self._knowing: set[str] = set()  # that the pledge is withdrawn, or else gone for good

    def holds(self, now: float) -> bool:
        return now < self._renewal() + LEASE_SEC

    def should_call(self, now: float) -> bool:
        return now >= self._renewal() + _CALL_SEC

    def take_terms(self, terms: Json, now: float) -> None:
        self._renewed_at = max(self._renewed_at, terms.get("renews") or -math.inf)
        self._offered = {name: (host, port) for name, (host, port) in terms["witnesses"].items()}
        if self.pledged and self.pledged != self._offered and self._withdraws_from is None:
            self._withdraws_from, self._knowing = now, set()
        self._knowing.update(terms.get("gone", ()))
        self._change_pledge(now)

    def take_answer(self, answer: Json, now: float) -> None:
        witness, sent_at = answer["from"], math.inf if answer.get("releases") else answer["sentAt"]
        if witness in self.pledged or witness in self._offered:
            self._answered[witness] = max(self._answered.get(witness, -math.inf), sent_at)
            if self._withdraws_from is not None and sent_at > self._withdraws_from:
                self._knowing.add(witness)
            self._change_pledge(now)

    def pings(self, now: float, is_leaving: bool = False) -> Letters:
        pledge = [] if is_leaving or self._withdraws_from is not None else sorted(self.pledged)
        everyone = {**self.pledged, **self._offered}
        return [
            (at, {"from": self._name, "to": each, "sentAt": now, "pledge": pledge}) for each, at in everyone.items()
        ]

    @property
    def stance(self) -> object:
        """When this changes, the witnesses are to hear of it at once."""
        return sorted(self.pledged), sorted(self._offered), self._withdraws_from

    def _renewal(self) -> float:
        return max(self._renewed_at, self._vouched_at(self.pledged)) if self.pledged else math.inf

    def _vouched_at(self, witnesses: Collection[str]) -> float:
        return sorted(self._answered.get(each, -math.inf) for each in witnesses)[-quorum(len(witnesses))]

    def _change_pledge(self, now: float) -> None:
        """An old pledge binds until too few believe in it to convince the controller."""
        if self._withdraws_from is not None:
            knowing = [each for each in self.pledged if each in self._knowing or self._answered.get(each) == math.inf]
            if len(knowing) < quorum(len(self.pledged)):
                return
            self.pledged, self._withdraws_from = {}, None
            self._answered = {name: at for name, at in self._answered.items() if name in self._offered}
        # Where a network policy keeps the pods apart, no answer comes, and so there is never a pledge.
        if not self.pledged and self._offered and now < self._vouched_at(self._offered) + _CALL_SEC:
            self.pledged = self._offered


class _Ward(NamedTuple):
    address: Address
    pledge: list[str]
    sent_at: float  # by its own clock
    answered_at: float


class Witness:
    def __init__(self, name: str) -> None:
        self._name = name
        self._wards: dict[str, _Ward] = {}
        self._withheld: dict[str, int] = {}  # by holder, since when the controller has withheld its lease
        self._shunned: set[str] = set()  # for good, unless the controller names one as a ward again
        self._is_leaving = False

    def take_terms(self, terms: Json, now: float) -> None:
        self._withheld = terms["withheld"]
        self._shunned = (self._shunned - set(terms["wards"])) | self._withheld.keys()
        named = {*terms["wards"], *self._withheld}
        self._wards = {
            name: ward
            for name, ward in self._wards.items()
            if name in named or now < ward.answered_at + _REMEMBERED_SEC
        }

    def answer(self, ping: Json, sender: Address, now: float) -> Letters:
        holder, known = ping["from"], self._wards.get(ping["from"])
        if holder in self._shunned or (known and ping["sentAt"] <= known.sent_at):
            return []
        self._wards[holder] = _Ward(sender, ping["pledge"], ping["sentAt"], now)
        return [(sender, {"from": self._name, "to": holder, "sentAt": ping["sentAt"], "releases": self._is_leaving})]

    def leave(self, now: float) -> Letters:
        """It will never testify, so those that run on may count it as answering. They then need no controller."""
        self._is_leaving = True
        return [
            (ward.address, {"from": self._name, "to": name, "releases": True})
            for name, ward in self._wards.items()
            if name not in self._shunned and now < ward.answered_at + SILENT_SEC
        ]

    def testimonies(self, now: float) -> dict[str, Json]:
        """By holder, for those that have pledged and then fallen silent."""
        silent = [
            (name, ward)
            for name, ward in self._wards.items()
            if self._name in ward.pledge and now >= ward.answered_at + SILENT_SEC and not self._is_leaving
            if name in self._withheld or name not in self._shunned
        ]
        return {
            name: {
                "pledge": ward.pledge,
                "expiredFor": self._withheld.get(name)
                if now >= ward.answered_at + LEASE_SEC + LEASE_MARGIN_SEC
                else None,
            }
            for name, ward in silent[:MOST_TESTIMONIES]
        }
