"""The agent's connection to the controller, kept up by a thread of its own.

The agent must report at any moment while it waits for an order, and the standard library has no WebSocket. So this is
plain TLS, on which a heartbeat costs no request.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from framework_controller.agent import protocol

_CONNECT_SEC = 2  # a replica on a dead node must not keep it long from the other
_ANSWER_SEC = 15
_FIRST_PAUSE_SEC, _LONGEST_PAUSE_SEC = 0.05, 2.0


class Link:
    def __init__(self, directory: Path, framework: str, on_order: Callable[[dict[str, Any]], None]) -> None:
        self.away_since: float | None = time.monotonic()  # None while the controller answers
        self.has_answered = False
        self.trouble = "no answer yet"
        self._directory = directory
        self._framework = framework
        self._on_order = on_order
        self._sent = threading.Event()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)

    def start(self, report: Callable[[], dict[str, Any]]) -> None:
        self._report = report
        threading.Thread(target=self._keep_connected, daemon=True).start()

    def report_now(self) -> None:
        self._sent.clear()
        with contextlib.suppress(BlockingIOError):
            self._ringer.send(b"!")

    def flush(self, seconds: float, is_worth_a_first_call: bool) -> None:
        """Wait until the last report has been answered, unless nobody listens. A short run may end before any call."""
        if self.away_since is None or (is_worth_a_first_call and not self.has_answered):
            self._sent.wait(seconds)

    def _keep_connected(self) -> None:
        pause = _FIRST_PAUSE_SEC
        while True:
            try:
                self._call()
            except (OSError, ValueError) as error:
                self.trouble = str(error)
            pause = _FIRST_PAUSE_SEC if self.away_since is None else min(2 * pause, _LONGEST_PAUSE_SEC)
            self.away_since = self.away_since or time.monotonic()
            time.sleep(pause)

    def _call(self) -> None:
        """Only the leader listens. The files are read each time, since the kubelet renews them."""
        controller = json.loads((self._directory / protocol.CONTROLLER_FILE).read_bytes())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False  # it trusts the controller's own certificates, and no authority
        tls.load_verify_locations(cadata=controller["certificates"])
        with _connect(controller["host"], controller["port"]) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(_ANSWER_SEC)
            with tls.wrap_socket(plain) as connection:
                token = (self._directory / protocol.TOKEN_FILE).read_text().strip()
                _send(connection, {"token": token, "framework": self._framework})
                self._converse(connection)

    def _converse(self, connection: ssl.SSLSocket) -> None:
        received, report_at, answer_by = b"", 0.0, None
        while True:
            if time.monotonic() >= report_at:
                _send(connection, self._report())
                report_at = time.monotonic() + protocol.HEARTBEAT_SEC
                answer_by = answer_by or time.monotonic() + _ANSWER_SEC
            wait = min(report_at, answer_by or report_at) - time.monotonic()
            ready, _, _ = select.select([connection, self._bell], [], [], max(wait, 0))
            if self._bell in ready:
                self._bell.recv(4096)
                report_at = 0.0
            *lines, received = (received + _receive(connection)).split(b"\n")
            for line in lines:
                self._take(json.loads(line))
                answer_by = None
                if report_at:
                    self._sent.set()
            if answer_by and time.monotonic() >= answer_by:
                raise OSError(f"no answer in {_ANSWER_SEC} s")

    def _take(self, message: dict[str, Any]) -> None:
        if "command" not in message:
            raise OSError(f"it refuses this agent: {message.get('refused')}")
        self.away_since, self.has_answered = None, True
        self._on_order(message)


def _connect(host: str, port: int) -> socket.socket:
    """In a new order each time, since a leader that is frozen still accepts connections."""
    *others, last = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda _: os.urandom(1))
    for other in others:
        with contextlib.suppress(OSError):
            return socket.create_connection((str(other[4][0]), port), _CONNECT_SEC)
    return socket.create_connection((str(last[4][0]), port), _CONNECT_SEC)


def _send(connection: ssl.SSLSocket, message: dict[str, Any]) -> None:
    connection.settimeout(_ANSWER_SEC)
    connection.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")


def _receive(connection: ssl.SSLSocket) -> bytes:
    """All that has arrived. If the connection has ended as well, the next call says so."""
    connection.setblocking(False)
    chunks = []
    with contextlib.suppress(ssl.SSLWantReadError):
        while chunk := connection.recv(1 << 16):
            chunks.append(chunk)
        if not chunks:
            raise OSError("it closed the connection")
    return b"".join(chunks)
