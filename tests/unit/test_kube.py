"""The connection, against a server on loopback that misbehaves on purpose, and the work queue."""

import asyncio
import json
import socket
import subprocess
import sys
from http.client import IncompleteRead

import aiohttp
import pytest
import urllib3
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from framework_controller.kube.connection import RateLimit, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from framework_controller.kube.queue import WorkQueue
from framework_controller.kube.raw_client import ApiClient, RESTClientObject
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


def spy_on(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *given, **more: calls.append(given) or real(self, *given, **more))
    return calls


async def test_requests_and_watches_go_through_kubernetes_asyncio(monkeypatch):
    calls, sent = spy_on(monkeypatch, ApiClient, "request"), spy_on(monkeypatch, RESTClientObject, "request")

    async def handle(request):
        return web.Response(text=f"{request.query['labelSelector']}\n")

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        assert await api.request("DELETE", "/a", query={"labelSelector": "x in (1,+)"}) == b"x in (1,+)\n"
        assert [line async for line in api.watch("/b", {"labelSelector": "y=&"}, 1)] == [b"y=&"]
    assert [call[:2] for call in calls] == sent == [("DELETE", f"{address}/a"), ("GET", f"{address}/b")]


@pytest.mark.parametrize("body", ['{"a":  "é"}'.encode(), b"", None])
@pytest.mark.parametrize(
    ("method", "kind"),
    [("POST", None), ("PUT", None), ("DELETE", None), ("PATCH", "merge-patch+json"), ("PATCH", "apply-patch+yaml")],
)
async def test_a_body_arrives_as_it_was_encoded_and_with_its_type(method, kind, body):
    arrived = []

    async def handle(request):
        arrived.extend((await request.read(), request.headers.getall("Content-Type"), "Body-Type" in request.headers))
        return web.Response()

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        await api.request(method, "/", body, headers=kind and {"Content-Type": f"application/{kind}"})
    assert arrived == [body or b"", [f"application/{kind or 'json'}"], False]


async def test_watches_never_use_up_the_connections():
    async def handle(request):
        if "watch" not in request.query:
            return web.Response(text="done")
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"open\n")
        return await asyncio.Event().wait()

    async with serving(handle) as address, connect(Location(None, None, False, address)) as api:
        watches = [api.watch("/", {}, 30) for _ in range(110)]  # the library's own pool has 100
        assert {await anext(each) for each in watches} == {b"open"}
        assert await api.request("GET", "/") == b"done"
        for each in watches:
            await each.aclose()


def test_the_librarys_models_are_imported_only_for_a_program_that_uses_them():
    program = """
import asyncio, sys
import framework_controller.controller.main
print([name for name in sys.modules if ".client.models." in name or ".client.api." in name])

import kubernetes_asyncio
from kubernetes_asyncio import client, config, watch

async def decode():
    async with client.ApiClient() as api:
        return client.CoreV1Api(api).api_client.deserialize(client.rest.RESTResponse(reply, "{}"), "V1Pod")

reply = type("Reply", (), {"status": 200, "reason": ""})
print(type(asyncio.run(decode())) is client.V1Pod, config.load_kube_config.__name__, kubernetes_asyncio.__project__)
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said == "[]\nTrue load_kube_config kubernetes_asyncio\n"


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


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (urllib3.exceptions.ProtocolError("Connection broken: IncompleteRead(0)", IncompleteRead(b"")), "broke off"),
        (
            urllib3.exceptions.ProtocolError("Connection aborted.", ConnectionResetError(104, "reset")),
            "Connection reset",
        ),
        (aiohttp.ClientPayloadError("not completed: <TransferEncodingError: 400, message='x'>"), "broke off"),
        (aiohttp.SocketTimeoutError("Timeout on reading data from socket"), "timed out"),
        (socket.gaierror(-2, "Name or service not known"), ": Name or service not known"),
    ],
)
def test_a_lost_connection_is_told_without_the_names_of_classes(cause, words):
    assert ApiError.unanswered("https://cluster", cause).message.endswith(words)
