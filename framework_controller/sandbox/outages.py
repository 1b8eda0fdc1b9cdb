"""Break and mend nodes. The sandbox's process 1 does it, at a word from `Sandbox` on a socket in its private folder."""

import contextlib
import os
import signal
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from framework_controller.sandbox import components, network
from framework_controller.sandbox.layout import Layout

POWER, NETWORK, MEND = "power", "network", "mend"


class Outages:
    def __init__(self, layout: Layout, boot: Callable[[int], None]) -> None:
        self.unpowered: set[int] = set()
        self._layout, self._boot = layout, boot

    def serve(self) -> NoReturn:
        with _socket(self._layout) as (listener, address):
            listener.bind(address)
            listener.listen()
            while True:
                with listener.accept()[0] as caller, contextlib.suppress(ConnectionError):
                    action, number = caller.recv(64).decode().split()
                    try:
                        self._carry_out(action, int(number))
                    except Exception as error:
                        caller.sendall(repr(error).encode())

    def _carry_out(self, action: str, number: int) -> None:
        namespace = components.network_namespace(self._layout, number)
        if action == MEND and number in self.unpowered:
            network.attach(number, namespace)
            self._boot(number)
            self.unpowered.remove(number)
            return
        network.set_link(number, is_up=action == MEND)  # first, since a machine without power closes no connection
        if action == POWER:
            self.unpowered.add(number)
            while pids := _processes_of(namespace):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def ask(layout: Layout, action: str, number: int) -> str:
    """Returns once it is done: with nothing, or with what went wrong."""
    with _socket(layout) as (line, address):
        line.connect(address)
        line.sendall(f"{action} {number}".encode())
        return line.recv(4096).decode()


@contextlib.contextmanager
def _socket(layout: Layout) -> Iterator[tuple[socket.socket, str]]:
    """With an address that is short enough, wherever the folder is."""
    folder = os.open(layout.state, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as unix:
            yield unix, f"/proc/self/fd/{folder}/outages"
    finally:
        os.close(folder)


def _processes_of(network_namespace: Path) -> list[int]:
    """Those in the node's network namespace, and their descendants, which are its pods. The youngest come first."""
    own, found, children = network_namespace.stat(), [], defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.path.samestat((path / "ns" / "net").stat(), own):
                found.append(int(path.name))
            else:
                parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[1]
                children[int(parent)].append(int(path.name))
    for pid in found:  # it grows meanwhile
        found += children.pop(pid, [])
    return found[::-1]
