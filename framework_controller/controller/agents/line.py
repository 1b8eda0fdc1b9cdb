"""One agent's connection: lines over TLS.

It uses the socket itself. The event loop's own TLS keeps buffers for each connection that triple its memory.
"""

import asyncio
import contextlib
import socket
import ssl
from typing import Any

import msgspec

from framework_controller import times
from framework_controller.agent.protocol import LONGEST_REPORT_BYTES
from framework_controller.controller.agents.exchange import Refused

_RECORD_BYTES = 16384  # the most that TLS puts into one record, so a read leaves nothing behind inside OpenSSL
_LONGEST_BACKLOG_BYTES = 16 << 20  # of orders that an agent does not read


class TlsLine:
    __slots__ = ("_descriptor", "_is_closed", "_loop", "_readable", "_received", "_socket", "_unsent")

    def __init__(self, accepted: socket.socket, tls: ssl.SSLContext) -> None:
        """The first read shakes hands."""
        accepted.setblocking(False)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = tls.wrap_socket(accepted, server_side=True, do_handshake_on_connect=False)
        self._loop, self._descriptor = asyncio.get_running_loop(), self._socket.fileno()
        self._received, self._unsent = b"", bytearray()
        self._is_closed = False
        self._readable: asyncio.Future[None] | None = None  # None while the loop does not watch the socket

    async def read(self) -> bytes:
        """Raises OSError once the connection has ended."""
        while b"\n" not in self._received:
            if len(self._received) > LONGEST_REPORT_BYTES:
                raise Refused("size", f"a report may have {LONGEST_REPORT_BYTES} bytes")
            self._received += await self._receive()
        line, _, self._received = self._received.partition(b"\n")
        return line

    def send(self, message: dict[str, Any]) -> None:
        if self._is_closed:
            return
        was_idle = not self._unsent
        self._unsent += msgspec.json.encode(message) + b"\n"
        if was_idle:
            self._flush()
        if len(self._unsent) > _LONGEST_BACKLOG_BYTES:
            self.close()

    async def part(self) -> None:
        """Let the other side read our last words. Closing while it still sends would reset the connection."""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(times.AGENT_PARTING_SEC):
                if not self._unsent:
                    socket.socket.shutdown(self._socket, socket.SHUT_WR)
                while True:
                    await self._receive()

    def close(self) -> None:
        """It ends a read that is under way. Whoever reads then calls `release`."""
        if not self._is_closed:
            self._is_closed = True
            self._loop.remove_writer(self._descriptor)
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # SSLSocket's own would turn TLS off

    def release(self) -> None:
        self.close()
        self._loop.remove_reader(self._descriptor)
        self._socket.close()

    async def _receive(self) -> bytes:
        """It always waits first, so that no agent can keep the event loop to itself."""
        if self._readable is None:
            self._loop.add_reader(self._descriptor, self._on_readable)
        self._readable = self._loop.create_future()
        await self._readable
        with contextlib.suppress(ssl.SSLWantReadError):
            if self._is_closed or not (chunk := self._socket.recv(_RECORD_BYTES)):
                raise ConnectionError
            return chunk
        return b""

    def _on_readable(self) -> None:
        if self._readable and not self._readable.done():
            self._readable.set_result(None)
        else:  # nobody reads just now, so the loop would call this again and again
            self._readable = None
            self._loop.remove_reader(self._descriptor)

    def _flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except ssl.SSLWantWriteError:
            self._loop.add_writer(self._descriptor, self._flush)
        except OSError:
            self.close()
        else:
            self._loop.remove_writer(self._descriptor)
