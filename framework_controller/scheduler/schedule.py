"""Which gangs start, and where, for a controller that sees the nodes. docs/architecture.md explains each step.

It is a pure function of what the gangs have stored and the cluster shows, so a restart changes no decision.
"""

from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.steps.account import account
from framework_controller.scheduler.steps.admit import admit
from framework_controller.scheduler.steps.backfill import backfill
from framework_controller.scheduler.steps.evict import evict
from framework_controller.scheduler.steps.explain import explain
from framework_controller.scheduler.steps.grant import grant
from framework_controller.scheduler.steps.grow import grow
from framework_controller.scheduler.steps.lend import lend
from framework_controller.scheduler.steps.preempt import preempt
from framework_controller.scheduler.steps.reserve import reserve


def decide(snapshot: Snapshot) -> Decision:
    # 1. Find out what is free, once the gangs that have started have their room.
    ledger = account(snapshot)
    # 2. Clear the nodes for which a gang has been nominated, and start it when they are free.
    evictions = evict(ledger)
    # 3. Start gangs in the order of the line, up to the first that does not fit: the head.
    head, waiters = admit(ledger, evictions.nominees)
    # 4. Keep nodes for the head.
    reservation = reserve(ledger, head)
    # 5. Nominate one gang that would fit if others gave way. They are evicted once that is stored.
    nomination, look_again_at = preempt(ledger, reservation, waiters)
    # 6. Start gangs from behind the head, where they do not delay it.
    waiters, unreserved = (waiters, None) if nomination else backfill(ledger, reservation, waiters)
    # 7. Start preemptible gangs in the room that is kept as spares.
    waiters = lend(ledger, unreserved, head, waiters)
    # 8. Give what is left to gangs that want to grow.
    grown = grow(ledger, unreserved, waiters)
    # 9. Say why the others wait, and until when.
    explanations = explain(ledger, reservation, waiters)
    # 10. List what each gang is to store, in order.
    grants, writes = grant(ledger, evictions, reservation, nomination, waiters, grown)
    return Decision(grants, explanations, writes, min(snapshot.valid_until(bool(waiters)), look_again_at))
