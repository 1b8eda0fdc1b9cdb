"""The parent of the sandbox's programs, and with nodes, process 1 of its namespaces. It ends when its stdin does."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path
from typing import NoReturn

from framework_controller.sandbox import cgroups, components, network, webhook
from framework_controller.sandbox.layout import API_ADDRESS, Blueprint, Layout, node_name
from framework_controller.sandbox.outages import Outages

SETTLED_SEC = 5  # a program that ends sooner than this could not start
_POLL_SEC = 0.1


class Init:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._running: dict[int, tuple[str, subprocess.Popen[bytes], float]] = {}
        self.outages = Outages(layout, boot=lambda number: self.start(components.node(layout, number)))

    def start(self, commands: components.Commands) -> None:
        for name, command in commands.items():
            with (self._layout.logs / f"{name}.log").open("ab") as log:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            self._running[process.pid] = (name, process, time.monotonic())

    def reap(self, block: bool) -> None:
        """Collects orphans too. A program of the control plane that had settled is started again."""
        pid, status = os.waitpid(-1, 0 if block else os.WNOHANG)
        if pid not in self._running:
            return
        name, process, started = self._running.pop(pid)
        process.returncode = os.waitstatus_to_exitcode(status)
        if name in map(node_name, set(self.outages.unpowered)):
            return
        if name.startswith("node") or time.monotonic() - started < SETTLED_SEC:
            log = self._layout.logs / f"{name}.log"
            last_line = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
            fail(self._layout, f"{name} ended with {process.returncode}: {last_line[-400:]} (see {log})")
        assert isinstance(process.args, list)
        self.start({name: process.args})


def fail(layout: Layout, cause: str) -> NoReturn:
    layout.failure.write_text(cause)
    _end_all()


def _end_all() -> NoReturn:
    if os.getpid() != 1:  # the end of process 1 ends its namespace
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _end_with_stdin() -> None:
    os.read(0, 1)
    _end_all()


def _api_is_ready(blueprint: Blueprint) -> bool:
    server = API_ADDRESS if blueprint.nodes else f"127.0.0.1:{blueprint.port}"
    try:
        urllib.request.urlopen(
            f"https://{server}/readyz", timeout=5, context=ssl.create_default_context(cafile="ca.crt")
        )
    except OSError:
        return False
    return True


def main(layout: Layout, listener_descriptor: int) -> None:
    blueprint = Blueprint.read(layout)
    if blueprint.nodes:
        try:
            cgroups.confine([Path(path) for path in blueprint.cgroups])
            network.build_hub({n: components.network_namespace(layout, n) for n in blueprint.node_numbers})
        except Exception as error:
            fail(layout, f"cannot set up its cgroups and network: {error}")
        listener = socket.socket(fileno=listener_descriptor)
        threading.Thread(target=network.relay, args=(listener,), daemon=True).start()
        threading.Thread(target=webhook.serve, args=(layout,), daemon=True).start()
    threading.Thread(target=_end_with_stdin, daemon=True).start()

    init = Init(layout)
    init.start(components.storage_and_api(blueprint))
    while not _api_is_ready(blueprint):
        init.reap(block=False)
        time.sleep(_POLL_SEC)
    init.start(components.api_clients(layout, blueprint))
    if blueprint.nodes:
        threading.Thread(target=init.outages.serve, daemon=True).start()
    while True:
        init.reap(block=True)


if __name__ == "__main__":
    main(Layout(Path(sys.argv[1])), int(sys.argv[2]))
