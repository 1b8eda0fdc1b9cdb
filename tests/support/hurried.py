"""`frameworkcontroller` for tests: it waits less, and is forked from a process that has already imported it."""

import ctypes
import multiprocessing
import os
import signal
import subprocess

from framework_controller import times

# Each is still several times as long as what it waits for takes on two loaded cores.
SHORT = {
    "PREDECESSOR_SEC": 4,
    "LEASE_DURATION_SEC": 8,
    "LEASE_WRITING_SEC": 6,
    "LEASE_RENEW_SEC": 1,
    "LEASE_POLL_SEC": 0.25,
    "UNAVAILABLE_WATCH_SEC": 3,
    "CALM_BEFORE_GROWTH_SEC": 3,
    "NO_NODE_BEFORE_SHRINK_SEC": 10,
}
_NETWORK_NAMESPACE = 0x40000000

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["framework_controller.controller.main"])


class Controller:
    """It is handled like a `Popen`. `network` is the path of a namespace to run in."""

    def __init__(self, arguments, directory, environment, log, network=None):
        self._process = _forks.Process(target=_run, args=(arguments, directory, environment, log, network), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("frameworkcontroller", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:  # or its id may be another's by now
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, directory, environment, log, network):
    from framework_controller.controller.main import main

    os.setpgid(0, 0)
    with log.open("a") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    if network:
        with network.open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _NETWORK_NAMESPACE) == 0
    for name, seconds in SHORT.items():
        setattr(times, name, seconds)
    main(arguments, prog_name="frameworkcontroller")
