"""The real watch loop and both clients, against a server on loopback that misbehaves."""

import asyncio
import itertools
import json

import pytest
from aiohttp import web

from framework_controller import times
from framework_controller.kube import connection, following, informer, watch_loop
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from tests.support.loopback import serving


def item(version, **more):
    return {"metadata": {"resourceVersion": str(version)}, **more}


def event(kind, an_object):
    return json.dumps({"type": kind, "object": an_object}).encode() + b"\n"


class Sink:
    def __init__(self):
        self.seen = []
        self.has_last = asyncio.Event()

    def changed(self, an_item):
        self.seen.append(an_item)
        if an_item.get("last"):
            self.has_last.set()

    def listed(self, items, version):
        self.seen.append(f"list {version}")


async def streaming(request, *chunks):
    response = web.StreamResponse()
    await response.prepare(request)
    for chunk in chunks:
        await response.write(chunk)
    return response


async def gone(request):
    return web.json_response({"message": "too old"}, status=410)


async def error_event(request):
    return await streaming(request, event("ERROR", {"code": 410, "message": "too old"}))


async def truncated_line(request):
    return await streaming(request, event("ADDED", item(9))[:-9])


async def garbled_line(request):
    return await streaming(request, b"<html>\n")


async def reset(request):
    await streaming(request, b'{"type":')
    request.transport.abort()
    return web.Response()


async def silence(request):
    await streaming(request)
    await asyncio.Event().wait()


async def watch_after(first_watch):
    """What the sink sees, and the versions that watches start from."""
    lists, watches, sink = [], [], Sink()

    async def handle(request):
        if "watch" not in request.query:
            lists.append(request)
            return web.json_response(item(len(lists), items=[]))
        watches.append(request.query["resourceVersion"])
        return await (
            first_watch(request) if len(watches) == 1 else streaming(request, event("ADDED", item(50, last=1)))
        )

    async with serving(handle) as address, connection.connect(Location(None, None, False, address)) as api:
        running = asyncio.create_task(informer.Informer(api, "/things", {}, json.loads, sink).run())
        await sink.has_last.wait()
        running.cancel()
    return sink.seen[:-1], watches


@pytest.mark.parametrize("trouble", [gone, error_event, garbled_line])
async def test_a_lost_position_leads_to_a_new_list(trouble):
    assert await watch_after(trouble) == (["list 1", "list 2"], ["1", "2"])


@pytest.mark.parametrize("trouble", [truncated_line, reset, silence])
async def test_a_broken_watch_goes_on_from_where_it_was(trouble, monkeypatch):
    if trouble is silence:
        monkeypatch.setattr(times, "WATCH_SEC", (1, 1))
        monkeypatch.setattr(times, "CLIENT_SLACK_SEC", 1)
    assert await watch_after(trouble) == (["list 1"], ["1", "1"])


async def test_an_object_of_one_and_a_half_megabytes_arrives_whole():
    large = item(7, text="x" * 1_500_000)
    seen = await watch_after(lambda request: streaming(request, event("ADDED", large), event("BOOKMARK", item(8))))
    assert seen == (["list 1", large], ["1", "8"])


async def test_a_request_without_an_answer_times_out_and_may_still_take_effect(monkeypatch):
    monkeypatch.setattr(times, "CLIENT_SLACK_SEC", 0.2 - times.REQUEST_TIMEOUT_SEC)
    async with serving(silence) as address, connection.connect(Location(None, None, False, address)) as api:
        assert await api.writes.drain(0)
        with pytest.raises(ApiError, match="timed out"):
            await api.request("POST", "/")
        assert not await api.writes.drain(0)


@pytest.mark.parametrize("status", [403, 404])
async def test_an_optional_watch_holds_up_nothing_and_begins_once_it_is_possible(status, monkeypatch):
    monkeypatch.setattr(times, "UNAVAILABLE_WATCH_SEC", 0)
    refusals, sink = [status] * 3, Sink()

    async def handle(request):
        if refusals:
            return web.json_response({"message": "no"}, status=refusals.pop())
        if "watch" in request.query:
            return await streaming(request, event("ADDED", item(50, last=1)))
        return web.json_response(item(1, items=[]))

    async with serving(handle) as address, connection.connect(Location(None, None, False, address)) as api:
        things = informer.Informer(api, "/things", {}, json.loads, sink, optional=True)
        await things.first_list()
        assert sink.seen == []
        running = asyncio.create_task(things.run())
        await sink.has_last.wait()
        running.cancel()
    assert sink.seen[0] == "list 1"


async def test_a_list_has_smaller_pages_where_its_objects_are_large(monkeypatch):
    monkeypatch.setattr(watch_loop, "PAGE_BYTES", 100_000)
    sizes = [0] * 600 + [9000] * 40 + [300_000] + [0] * 1200
    things, limits, listed = [item(1, number=n, ballast="x" * size) for n, size in enumerate(sizes)], [], []

    async def handle(request):
        first, limit = int(request.query.get("continue", 0)), int(request.query["limit"])
        limits.append(limit)
        position = {"resourceVersion": "1", "continue": str(first + limit) if first + limit < len(things) else ""}
        return web.json_response({"metadata": position, "items": things[first : first + limit]})

    sink = Sink()
    sink.listed = lambda items, version: listed.extend(items)
    async with serving(handle) as address, connection.connect(Location(None, None, False, address)) as api:
        await informer.Informer(api, "/things", {}, json.loads, sink).list()
    assert listed == things
    assert (limits[0], min(limits), limits[-1]) == (500, 1, 500)
    assert len(limits) < 40


async def test_a_list_that_is_no_json_is_tried_again():
    replies, sink = [web.json_response(item(1, items=[])), web.Response(text="<html>")], Sink()

    async def handle(request):
        return replies.pop()

    async with serving(handle) as address, connection.connect(Location(None, None, False, address)) as api:
        await informer.Informer(api, "/things", {}, json.loads, sink).first_list()
    assert sink.seen == ["list 1"]


def refusal(status):
    async def refuse(request):
        return web.json_response({"message": f"refused with {status}"}, status=status)

    return refuse


def listing(*items):
    async def answer(request):
        return web.json_response(item(1, items=items))

    return answer


async def followed(follow, *answers):
    """What `follow` returns, with a blocking client whose requests get those answers. The last one repeats."""
    queries = []

    async def handle(request):
        queries.append(dict(request.query))
        return await answers[min(len(queries), len(answers)) - 1](request)

    async with serving(handle) as address:
        return await asyncio.to_thread(follow, Client(Location(None, None, False, address))), queries


def first(count):
    return lambda client: list(itertools.islice(following.follow(client, "/things", {}), count))


@pytest.mark.parametrize("trouble", [gone, error_event, garbled_line, truncated_line, reset, refusal(403)])
async def test_following_goes_on_with_a_list_whatever_ends_a_watch(trouble):
    def changes(request):
        return streaming(request, event("MODIFIED", item(3)), event("BOOKMARK", item(4)), event("DELETED", item(5)))

    seen, _ = await followed(first(4), listing(item(1)), trouble, refusal(503), listing(item(2)), changes)
    assert seen == [item(1), item(2), item(3), None]


async def test_following_gives_up_on_a_refused_list_and_on_a_server_that_stays_away(monkeypatch):
    with pytest.raises(ApiError, match="refused with 403"):
        await followed(first(2), listing(), reset, refusal(403), listing())
    with pytest.raises(ApiError, match="refused with 503"):
        await followed(lambda client: list(following.follow(client, "/things", {}, 0.2)), refusal(503))
    monkeypatch.setattr(following, "_PATIENCE_SEC", 0.2)
    with pytest.raises(ApiError, match="refused with 503"):
        await followed(first(2), listing(), reset, refusal(503))


async def test_following_for_no_time_is_one_list():
    seen, queries = await followed(lambda client: list(following.follow(client, "/things", {}, 0)), listing(item(1)))
    assert (seen, len(queries)) == ([item(1)], 1)


async def test_a_column_is_followed_from_watch_to_watch_without_a_list():
    def table(version, *cells, columns=()):
        return item(version, rows=[{"cells": cells}], columnDefinitions=[{"name": each} for each in columns] or None)

    def one(request):
        return streaming(request, event("MODIFIED", table(8, "job", "1/3", columns=("Name", "Count"))))

    def two(request):
        return streaming(request, event("MODIFIED", table(9, "job", "2/3")), event("DELETED", table(10, "job", "2/3")))

    def cells(column):
        return lambda client: list(itertools.islice(following.follow_column(client, "/", "job", column, "7", 60), 3))

    seen, queries = await followed(cells("Count"), one, two)
    assert (seen, [each["resourceVersion"] for each in queries]) == (["1/3", "2/3", None], ["7", "8"])
    assert (await followed(cells("Other"), one))[0] == []
    with pytest.raises(ApiError, match="too old"):
        await followed(cells("Count"), error_event)
