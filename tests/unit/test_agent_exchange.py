"""Orders to a job with more agents than are served in one turn of the event loop."""

import asyncio
from collections import Counter

from framework_controller.controller.agents.exchange import ORDERS_AT_A_TIME, Caller, Exchange
from framework_controller.controller.cache import Cache, Key
from framework_controller.scheduler.capacity import Capacity
from tests.support.build import role
from tests.support.recovery import training

KEY, SIZE = Key("ns", "job"), 2 * ORDERS_AT_A_TIME + 1


class Line(list):
    def send(self, message):
        self.append((message["command"], message["restartCount"]))


class Crowd:
    def __init__(self):
        self.bench, self.is_leader = training(role(size=SIZE)), True
        cache = Cache(lambda _: None, None, Capacity(), self.now)
        self.entry, self.exchange = (
            cache.entries[KEY],
            Exchange(cache, self.now, lambda _: None, lambda: self.is_leader),
        )
        self.entry.children, self.entry.framework = self.bench.cache, self.bench.framework
        callers = [Caller("ns", f"job-{pod}", self.bench.uid(pod)) for pod in self.bench.pods]
        self.sessions = [self.exchange.connect(each, "job", Line()) for each in callers]
        for session in self.sessions:
            self.exchange.receive(session, b'{"restartCount": 0, "phase": "Running"}')
            assert session.line.pop() == ("Run", 0)

    def now(self):
        return self.bench.now

    def store(self, bench):
        self.entry.framework = bench.framework
        self.exchange.send_new_orders(KEY)

    @property
    def heard(self):
        return Counter(tuple(each.line) for each in self.sessions)


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def test_other_work_goes_on_between_the_orders_and_every_agent_that_stays_gets_its_own_once():
    crowd = Crowd()
    crowd.store(crowd.bench.crash("a-0").settle())
    assert crowd.heard == {(("Stop", 0),): ORDERS_AT_A_TIME, (): SIZE - ORDERS_AT_A_TIME}
    crowd.exchange.disconnect(crowd.sessions[-1])
    await turns(3)
    assert crowd.heard == {(("Stop", 0),): SIZE - 1, (): 1}


async def test_an_order_that_is_out_of_date_before_its_turn_is_never_sent():
    crowd = Crowd()
    crowd.store(crowd.bench.crash("a-0").settle())
    crowd.store(crowd.bench.stop_all())
    await turns(3)
    assert crowd.heard == {(("Stop", 0), ("Run", 1)): ORDERS_AT_A_TIME, (("Run", 1),): SIZE - ORDERS_AT_A_TIME}


def test_a_leader_that_has_been_replaced_renews_no_lease():
    crowd, orders = Crowd(), []
    session = crowd.sessions[0]
    session.line.send = orders.append
    for crowd.is_leader in (True, False):
        crowd.exchange.receive(session, b'{"restartCount": 0, "phase": "Running", "sentAt": 7}')
    assert [each.get("lease", {}).get("renews") for each in orders] == [7, None]
