"""Which gangs start, and where, for a controller that sees the nodes. docs/gangs.md has the rules in words.

It is a pure function of what the gangs have stored and the cluster shows, so a restart changes no decision.
"""

from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.grants import grants
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.steps.account import account
from framework_controller.scheduler.steps.admit import admit
from framework_controller.scheduler.steps.backfill import backfill
from framework_controller.scheduler.steps.explain import explain
from framework_controller.scheduler.steps.grow import grow
from framework_controller.scheduler.steps.preempt import preempt
from framework_controller.scheduler.steps.reserve import reserve


def decide(snapshot: Snapshot) -> Decision:
    ledger = account(snapshot)
    line = admit(ledger)
    ahead = len(ledger.started)
    preemption = preempt(ledger, line.head)
    reservation = reserve(ledger, line.head, preemption)
    left = backfill(ledger, line, reservation)
    grown = grow(ledger, left, [*preemption.evicted, *preemption.shrunk] if preemption else ())
    explanations = explain(ledger, left.waiters, reservation, preemption.evicted if preemption else ())
    given, respites = grants(ledger, left.waiters, reservation, preemption, grown, ahead)
    return Decision(given, explanations, respites, snapshot.valid_until(anybody_waits=bool(left.waiters)))
