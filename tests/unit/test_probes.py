import asyncio
import threading
import time
import urllib.error
import urllib.request

import pytest

from framework_controller import times
from framework_controller.controller import probes
from framework_controller.controller.config import Config
from framework_controller.controller.controller import Controller
from framework_controller.controller.metrics import Metrics
from framework_controller.controller.replica import Replica
from framework_controller.errors import UserError
from tests.simulation.chance import Chance
from tests.simulation.link import Faults, Link
from tests.simulation.server import Server
from tests.support import virtual_time
from tests.support.waiting import until


def test_a_loop_that_does_not_run_is_reported_by_another_thread(monkeypatch):
    heartbeat = probes.Heartbeat()
    with probes.serving("127.0.0.1:0", {"/healthz": heartbeat.problem}, Metrics().registry) as port:
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz").read() == b"ok\n"
        monotonic = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + times.STUCK_LOOP_SEC + 1)
        with pytest.raises(urllib.error.HTTPError) as raised:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz")
    assert (raised.value.code, b"event loop has been stuck" in raised.value.read()) == (503, True)


def test_no_thread_outlives_the_server():
    before = set(threading.enumerate())
    with probes.serving("127.0.0.1:0", {}, Metrics().registry):
        (thread,) = set(threading.enumerate()) - before
    until(lambda: not thread.is_alive())


def test_a_watch_that_keeps_failing_is_unhealthy_and_an_idle_one_is_not():
    async def scenario():
        link, metrics = Link(Server(), Chance(0), Faults()), Metrics()
        replica = Replica(link, None, lambda _: Controller(link, Config(), metrics), metrics)
        assert replica.unready()
        running = asyncio.create_task(replica.run())
        await asyncio.sleep(1000)
        assert (replica.unhealthy(), replica.unready()) == (None, None)
        link.cut = True
        await asyncio.sleep(400)
        assert "has not worked for" in replica.unhealthy()
        link.cut = False
        await asyncio.sleep(100)
        assert (replica.unhealthy(), running.done()) == (None, False)

    virtual_time.run(scenario())


@pytest.mark.parametrize("address", ["nonsense", "127.0.0.1:99999", "127.0.0.1:"])
def test_a_bad_address_is_named(address):
    with pytest.raises(UserError, match="--http-address"), probes.serving(address, {}, Metrics().registry):
        pass
