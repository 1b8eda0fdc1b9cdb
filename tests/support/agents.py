"""The real agent as a process on this machine, with a controller that says what the test tells it to.

`./dev gpu` uses it where no package is installed, so at its top it imports only what needs none.
"""

import json
import os
import queue
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from framework_controller.agent.launch import LAUNCH
from framework_controller.agent.protocol import DIRECTORY
from framework_controller.controller.agents.program import program
from tests.support.waiting import PATIENCE_SEC, until

SETTINGS = {"hangTimeoutSec": None, "firstStepTimeoutSec": 60, "progressPattern": None, "gracePeriodSec": 600}


class Agent:
    def __init__(self, directory, command, *, path=None, stdout=None, settings=None, **setup):
        self.directory, self.settings = directory, SETTINGS | (settings or {})
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._reports, self._line, self._order = queue.Queue(), None, None
        self._sending = threading.Lock()
        trusted = self.write_certificate(directory / "key.pem")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(directory / "key.pem")
        directions = {"host": "127.0.0.1", "port": self._listener.getsockname()[1]}
        (directory / "controller.json").write_text(json.dumps(directions | {"certificates": trusted}))
        (directory / "token").write_text("token")
        (directory / "agent.zip").write_bytes(program())
        (directory / "termination-log").touch()
        setup = {
            "restartCount": 0,
            "inPlace": True,
            "holdsFailures": True,
            "watchesOutput": True,
            "patienceSec": 600,
        } | setup
        setup |= {"framework": "job", "directory": str(directory), "barrierDirectory": str(directory / "barrier")}
        setup |= {"terminationLog": str(directory / "termination-log"), "settings": self.settings}
        self.order("Run" if setup["restartCount"] == 0 else "Wait", setup["restartCount"])
        threading.Thread(target=self._serve, daemon=True).start()
        variables = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
        with (directory / "stdout").open("wb") as out, (directory / "stderr").open("wb") as errors:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", LAUNCH.replace(DIRECTORY, str(directory)), "sh", *command],
                cwd=directory,
                env=variables
                | {"PATH": str(path or f"{Path(sys.executable).parent}:{os.environ['PATH']}")}
                | {"FC_INTERNAL_AGENT": json.dumps(setup)},
                stdout=stdout or out,
                stderr=errors,
            )

    def write_certificate(self, path):
        """With its key. Returns what the agent is to trust."""
        from framework_controller.controller.agents import certificates

        (certificate,) = certificates.renewed([], datetime.now(UTC))
        path.write_bytes(certificate.with_key)
        return certificates.trusted([certificate])

    def close(self):
        self.order("Stop", 99, settings=self.settings | {"gracePeriodSec": 0})
        if self.process.poll() is None:
            self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.process.kill()
        self.process.wait()
        self.go_away()

    def go_away(self):
        for each in filter(None, (self._listener, self._line)):
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._listener.close()

    def order(self, command, count=0, **more):
        self._order = {"command": command, "restartCount": count, "settings": self.settings, **more}
        self._answer()

    def reports(self, **wanted):
        """The next report that has those values."""
        while not wanted.items() <= (report := self._reports.get(timeout=PATIENCE_SEC)).items():
            pass
        return report

    def output(self, stream="stdout"):
        return (self.directory / stream).read_bytes()

    def prints(self, text):
        return until(lambda: text.encode() in self.output() and self.output().decode(), self.output)

    def exit_code(self):
        return self.process.wait(PATIENCE_SEC)

    def _answer(self):
        with self._sending, suppress(OSError):
            if self._line:
                self._line.sendall(json.dumps(self._order).encode() + b"\n")

    def _serve(self):
        with (
            suppress(OSError),
            self._tls.wrap_socket(self._listener.accept()[0], server_side=True) as line,
            line.makefile("rb") as lines,
        ):
            lines.readline()
            self._line = line
            for each in lines:
                self._reports.put(json.loads(each))
                self._answer()
