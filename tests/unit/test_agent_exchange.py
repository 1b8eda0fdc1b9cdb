"""Orders to a job with more agents than are served in one turn of the event loop, and their answers."""

import asyncio
import json
from collections import Counter

import pytest

from framework_controller import times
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
        self.wakes = asyncio.Queue()
        cache = Cache(self.wakes.put_nowait, None, Capacity(), self.now)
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

    def wakes_for(self, sessions, **report):
        """How many reconciles their reports call for at once."""
        while not self.wakes.empty():
            self.wakes.get_nowait()
        for each in sessions:
            self.exchange.receive(each, json.dumps({"restartCount": 0, **report}).encode())
        return self.wakes.qsize()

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


async def told_to_stop():
    crowd = Crowd()
    crowd.store(crowd.bench.crash("a-0").settle())
    await turns(3)
    return crowd


async def test_only_the_last_answer_to_an_order_calls_for_a_reconcile():
    crowd = await told_to_stop()
    *others, last = crowd.sessions
    assert crowd.wakes_for(crowd.sessions, phase="Stopping") == crowd.wakes_for(others, phase="Stopped") == 0
    assert crowd.wakes_for([last], phase="Stopped") == 1
    crowd.store(crowd.bench.stop_all())
    await turns(3)
    assert crowd.wakes_for(others, phase="Running", restartCount=1) == 0
    assert crowd.wakes_for([last], phase="Running", restartCount=1) == 1


async def test_answers_are_taken_in_though_the_last_never_comes(monkeypatch):
    monkeypatch.setattr(times, "LAST_ANSWER_SEC", 0)
    crowd = await told_to_stop()
    for session in crowd.sessions[:2]:
        assert crowd.wakes_for([session], phase="Stopped") == 0
        assert await asyncio.wait_for(crowd.wakes.get(), 30) == KEY


async def test_an_agent_that_has_hung_up_is_not_waited_for():
    crowd = await told_to_stop()
    crowd.exchange.disconnect(crowd.sessions.pop())
    assert crowd.wakes_for(crowd.sessions, phase="Stopped") == 1


@pytest.mark.parametrize("report", [{"phase": "Stopped", "failure": {"exitCode": 1}}, {"phase": "Ending"}])
async def test_other_news_does_not_wait_for_the_last_answer(report):
    crowd = await told_to_stop()
    assert crowd.wakes_for(crowd.sessions[:1], **report) == 1


def test_a_leader_that_has_been_replaced_renews_no_lease():
    crowd, orders = Crowd(), []
    session = crowd.sessions[0]
    session.line.send = orders.append
    for crowd.is_leader in (True, False):
        crowd.exchange.receive(session, b'{"restartCount": 0, "phase": "Running", "sentAt": 7}')
    assert [each.get("lease", {}).get("renews") for each in orders] == [7, None]
