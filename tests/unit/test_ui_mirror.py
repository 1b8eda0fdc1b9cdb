"""The watches and sockets behind the web page."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import ClientError, test_utils, web

from framework_controller.ui import live
from framework_controller.ui.mirror import Mirror


async def test_a_probe_that_is_cancelled_just_as_its_answer_comes_ends():
    """A watch that is refused cancels it, and can tell of the refusal only once it has ended."""
    asked = []

    async def request(*_):
        asked.append(True)
        if len(asked) > 1:
            raise AssertionError("it has gone on")
        asyncio.get_running_loop().call_soon(probing.cancel)

    probing = asyncio.create_task(Mirror(SimpleNamespace(request=request), "default").probe(reads_leases=False))
    await asyncio.wait([probing])
    assert probing.cancelled()


async def test_a_page_that_closes_during_the_handshake_is_no_error(caplog):
    async def serve(request):
        request.transport.close()
        return await live.while_open(request, web.WebSocketResponse(), asyncio.Event().wait)

    app = web.Application()
    app.router.add_get("/", serve)
    async with test_utils.TestClient(test_utils.TestServer(app)) as client:
        with pytest.raises(ClientError):
            await client.ws_connect("/")
    assert [each.getMessage() for each in caplog.records if each.levelname == "ERROR"] == []
