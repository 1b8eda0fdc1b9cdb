"""The connection, against a server on loopback that misbehaves on purpose, and the work queue."""

import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from framework_controller.kube.connection import RateLimit, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from framework_controller.kube.queue import WorkQueue
from framework_controller.kube.wire import LineSplitter, decode_any_depth
from tests.support.loopback import serving


@pytest.fixture
def sleeps(monkeypatch):
    """Records pauses instead of making them."""
    asked, real_sleep = [], asyncio.sleep

    async def sleep(seconds):
        asked.append(seconds)
        await real_sleep(0)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return asked


async def test_429_is_repeated_after_the_pause_that_the_server_asks_for(sleeps):
    answers = [web.Response(status=429, headers={"Retry-After": "7"}), web.Response(text="done")]

    async def handle(request):
        assert await request.read() == b"body"
        return answers.pop(0)

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        assert await api.request("POST", "/", b"body") == b"done"
    assert 7 in sleeps


async def test_another_failure_is_not_repeated_and_carries_the_servers_message():
    requests = []

    async def handle(request):
        requests.append(request)
        return web.json_response({"message": "etcd is away"}, status=500)

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        with pytest.raises(ApiError, match="etcd is away") as raised:
            await api.request("POST", "/")
    assert (len(requests), raised.value.may_have_happened) == (1, True)


async def test_requests_are_bounded_in_number_at_once():
    active, most, full = 0, 0, asyncio.Event()

    async def handle(_):
        nonlocal active, most
        active += 1
        most = max(most, active)
        if active == 32:
            full.set()
        await full.wait()
        active -= 1
        return web.Response()

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        await asyncio.gather(*(api.request("GET", "/") for _ in range(200)))
    assert most == 32


async def test_a_rate_limit_lets_a_burst_through_and_spaces_the_rest(sleeps):
    limit = RateLimit(per_second=0.01, burst=3)
    for _ in range(5):
        await limit.wait()
    assert [round(seconds, -2) for seconds in sleeps] == [100, 200]


async def test_a_key_is_never_in_two_hands_and_comes_again_if_added_meanwhile():
    queue, calls, done = WorkQueue(), [], asyncio.Event()

    async def process(key):
        calls.append("start")
        if len(calls) == 1:
            queue.add(key)
            queue.add(key)
        await asyncio.sleep(0)
        calls.append("end")
        if len(calls) == 4:
            raise ApiError(500, "fails once")
        if len(calls) == 6:
            done.set()

    workers = [asyncio.create_task(queue.work(process)) for _ in range(3)]
    queue.add("key")
    await done.wait()
    for worker in workers:
        worker.cancel()
    assert (calls, len(queue)) == (["start", "end"] * 3, 0)


@given(st.lists(st.lists(st.sampled_from([b"a", b"b", b"\n"])).map(b"".join)))
def test_lines_are_the_same_however_they_are_cut(chunks):
    splitter = LineSplitter()
    lines = [line for chunk in chunks for line in splitter.feed(chunk)]
    assert lines == [line for line in b"".join(chunks).split(b"\n")[:-1] if line]


def test_too_deep_a_value_is_cut_and_the_rest_is_kept():
    document = b'{"before": "[\\"{", "deep": %s, "after": [1]}' % (b"[" * 200_000 + b"]" * 200_000)
    decoded = decode_any_depth(json.loads, document)
    assert (decoded["before"], decoded["after"]) == ('["{', [1])
