"""Keep an open page current: send it each of its parts that has changed.

It uses a WebSocket. A browser opens only six HTTP connections to one server, so with server-sent events a few tabs
would block the next.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import WSMsgType, web

from framework_controller.ui.mirror import Mirror

_TICK_SEC = 1  # durations grow although nothing changes
_SHORTEST_REST_SEC = 0.05


async def keep_current(
    request: web.Request, mirror: Mirror, draw: Callable[[Mapping[str, str]], dict[str, str]]
) -> web.StreamResponse:
    """The page sends its query whenever the user changes that."""
    socket, is_stale = web.WebSocketResponse(compress=False), asyncio.Event()
    query: Mapping[str, str] = request.query

    async def send_changes() -> None:
        shown: dict[str, str] = {}
        while True:
            is_stale.clear()
            began, parts = time.monotonic(), draw(query)
            effort = time.monotonic() - began
            if changed := {name: part for name, part in parts.items() if part != shown.get(name)}:
                await socket.send_json(changed)
            shown = parts
            await asyncio.sleep(max(effort, _SHORTEST_REST_SEC))  # which leaves time for the watches
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(max(_TICK_SEC - 2 * effort, 4 * effort)):
                    await is_stale.wait()

    def hear(text: str) -> None:
        nonlocal query
        query = dict(parse_qsl(text))
        is_stale.set()

    mirror.listeners.add(is_stale)
    try:
        return await while_open(request, socket, send_changes, hear)
    finally:
        mirror.listeners.remove(is_stale)


async def while_open(
    request: web.Request,
    socket: web.WebSocketResponse,
    send: Callable[[], Coroutine[Any, Any, None]],
    hear: Callable[[str], None] = lambda _: None,
) -> web.StreamResponse:
    """Run `send` until the page closes the socket. An empty message each second tells the page that we still answer."""

    async def beat() -> None:
        while True:
            await asyncio.sleep(_TICK_SEC)
            await socket.send_json({})

    try:
        await socket.prepare(request)
    except ConnectionError:  # it closed during the handshake, and aiohttp cannot finish a socket that never opened
        return web.Response()
    try:
        async with asyncio.TaskGroup() as tasks:
            sending = [tasks.create_task(each) for each in (send(), beat())]
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    hear(message.data)
            for each in sending:
                each.cancel()
    except* ConnectionError:  # it closed in the middle of a message
        pass
    return socket
