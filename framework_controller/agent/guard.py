"""Keep the lease: ping the witnesses, answer others' pings, and freeze the command while the lease has run out.

It has a thread of its own, so nothing that holds up the rest of the agent can make it late.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable

from framework_controller.agent import processes
from framework_controller.agent.lease import PING_SEC, Holder, Json, Letters, Witness
from framework_controller.agent.output import say

_LOOK_SEC = 0.1
_COPIES = 3  # of a last word, which is not answered
_SIGNATURE_BYTES = 32


def clock() -> float:
    """It goes on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Guard:
    def __init__(self, call_controller: Callable[[], None]) -> None:
        self.lock = threading.RLock()  # to be held while a command is started
        self.is_frozen = False
        self.state: Json = {}  # for the agent's reports
        self._call_controller = call_controller
        self._socket: socket.socket | None = None
        self._ping_at = 0.0

    @property
    def allows_work(self) -> bool:
        return self._socket is None or self._holder.holds(clock())

    def take_terms(self, terms: Json) -> None:
        with self.lock:
            if self._socket or self._open(terms):
                before = self._holder.stance
                self._holder.take_terms(terms, clock())
                self._witness.take_terms(terms, clock())
                self._look(before)

    def leave(self) -> None:
        """For when nothing of the command is left."""
        with self.lock:
            if self._socket:
                self._send((self._witness.leave(clock()) + self._holder.pings(clock(), is_leaving=True)) * _COPIES)

    def _open(self, terms: Json) -> bool:
        host, port = terms["address"]
        opened = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            opened.bind((host, port))
        except OSError:  # the command uses that port. Without a pledge, a lost node is waited for
            opened.close()
            return False
        opened.setblocking(False)
        self._name, self._key = terms["name"], terms["key"].encode()
        self._holder, self._witness, self._socket = Holder(self._name), Witness(self._name), opened
        threading.Thread(target=self._keep, args=(opened,), daemon=True).start()
        return True

    def _keep(self, opened: socket.socket) -> None:
        try:
            while True:
                select.select([opened], [], [], _LOOK_SEC)
                with self.lock:
                    before = self._holder.stance
                    with contextlib.suppress(OSError):
                        self._receive(*opened.recvfrom(4096))
                    self._look(before)
        except BaseException as error:  # the pledge can no longer be kept, and the container's end ends all in it
            say(f"frameworkagent: cannot keep its lease, so this pod ends: {error!r}")
            os._exit(128 + signal.SIGKILL)

    def _receive(self, datagram: bytes, sender: tuple[str, int]) -> None:
        signature, body = datagram[:_SIGNATURE_BYTES], datagram[_SIGNATURE_BYTES:]
        if (
            not hmac.compare_digest(signature, self._signature(body))
            or (message := json.loads(body))["to"] != self._name
        ):
            return
        if "pledge" in message:
            self._send(self._witness.answer(message, sender, clock()))
        else:
            self._holder.take_answer(message, clock())

    def _look(self, stance_before: object) -> None:
        holder, now = self._holder, clock()
        if self.is_frozen == holder.holds(now):
            (processes.thaw if self.is_frozen else processes.freeze)()
            self.is_frozen = not self.is_frozen
            news = "frozen: it reaches neither the controller nor its peers" if self.is_frozen else "thawed"
            threading.Thread(target=say, args=(f"frameworkagent: the command is {news}",), daemon=True).start()
        state, is_due = {"pledge": sorted(holder.pledged), "testimonies": self._witness.testimonies(now)}, False
        if now >= self._ping_at or holder.stance != stance_before:
            self._send(holder.pings(now))
            self._ping_at, is_due = now + PING_SEC, holder.should_call(now)
        if is_due or state != self.state:
            self.state = state
            self._call_controller()

    def _send(self, letters: Letters) -> None:
        assert self._socket
        for address, message in letters:
            body = json.dumps(message).encode()
            with contextlib.suppress(OSError):  # there is no route
                self._socket.sendto(self._signature(body) + body, address)

    def _signature(self, body: bytes) -> bytes:
        """Any pod of the cluster can send to this port, and only the job's own know the key."""
        return hmac.digest(self._key, body, "sha256")
