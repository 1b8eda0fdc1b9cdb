"""The controller's end of an agent's connection, over TLS on loopback."""

import asyncio
import json
import socket
import ssl

import pytest
import trustme

from framework_controller.agent.protocol import LONGEST_REPORT_BYTES
from framework_controller.controller.agents.exchange import Refused
from framework_controller.controller.agents.line import TlsLine


@pytest.fixture
async def ends():
    """The controller's line, and the agent's reader and writer."""
    authority, ours, theirs = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(ours)
    authority.configure_trust(theirs)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        calling = asyncio.create_task(asyncio.open_connection(*listener.getsockname(), ssl=theirs, limit=1 << 25))
        line = TlsLine((await asyncio.get_running_loop().sock_accept(listener))[0], ours)
    greeting = asyncio.create_task(line.read())
    reader, writer = await calling
    writer.write(b"hello\n")
    assert await greeting == b"hello"
    yield line, reader, writer
    writer.transport.abort()
    line.release()


async def test_lines_are_whole_however_they_are_cut_into_records(ends):
    line, _, writer = ends
    for piece in (b"one\ntw", b"o\n" + b"x" * 100_000, b"\n"):
        writer.write(piece)
    assert [await line.read() for _ in range(3)] == [b"one", b"two", b"x" * 100_000]


async def test_orders_that_the_socket_cannot_take_at_once_arrive_in_order(ends):
    line, reader, _ = ends
    orders = [{"number": number, "files": "x" * 3_000_000} for number in range(4)]
    for order in orders:
        line.send(order)
    assert [json.loads(await reader.readline()) for _ in orders] == orders


async def test_an_agent_that_reads_no_order_is_hung_up_on(ends):
    line, _, _ = ends
    for _ in range(40):
        line.send({"files": "x" * 1_000_000})
    with pytest.raises(ConnectionError):
        await line.read()


async def test_closing_ends_a_read_that_is_under_way(ends):
    line, _, _ = ends
    reading = asyncio.create_task(line.read())
    await asyncio.sleep(0)
    line.close()
    with pytest.raises(ConnectionError):
        await reading


async def test_an_endless_line_is_refused_and_its_sender_is_told_while_it_still_sends(ends):
    line, reader, writer = ends
    writer.write(b"x" * 20 * LONGEST_REPORT_BYTES)
    with pytest.raises(Refused, match="size"):
        await line.read()
    line.send({"refused": "why"})
    await line.part()
    line.release()
    assert await reader.readline() == b'{"refused":"why"}\n'
