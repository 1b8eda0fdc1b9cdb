"""Start the sandboxes that tests run in."""

import contextlib
import json
import os
import signal

import pytest

from framework_controller.api import crd, names
from framework_controller.kube.apply import apply
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.init import SETTLED_SEC
from framework_controller.sandbox.layout import Layout
from framework_controller.sandbox.preflight import NEWEST_KUBERNETES
from tests.support.programs import ROOT, age_of, processes_of, read, signal_inside
from tests.support.waiting import until

KUBERNETES = os.environ.get("FRAMEWORK_TEST_KUBERNETES") or NEWEST_KUBERNETES


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"nothing may be skipped in CI: {reason}")
    pytest.skip(reason)


def need_root():
    if os.geteuid() != 0:
        unavailable("the sandbox's nodes need root")


@contextlib.contextmanager
def sandbox_in(directory, nodes, with_crd=True, **options):
    if nodes:
        need_root()
    sandbox = Sandbox(Layout(directory))
    with contextlib.chdir(ROOT):  # which becomes its workspace
        sandbox.up(nodes, gpus=2 if nodes else 0, controller=False, kubernetes=KUBERNETES, **options)
    try:
        if with_crd:
            apply(sandbox.client(), crd.of_usage(), "")
            install(sandbox, crd.definition())
        yield sandbox
    finally:
        sandbox.down()


def install(sandbox, definition):
    client = sandbox.client()
    apply(client, definition, "")

    def served():
        with contextlib.suppress(ApiError):
            return json.loads(client.request("GET", f"/apis/{names.API_VERSION}")) and client.get(
                names.frameworks_path()
            )

    until(served)


def restart_garbage_collector(sandbox):
    """It then knows every kind. By itself, it looks for new ones only every 30 s."""

    def is_settled_manager(process):
        """One that ends sooner would take the sandbox down."""
        return b"bin/kube-controller-manager\0" in read(process / "cmdline") and age_of(process) > SETTLED_SEC + 1

    until(lambda: any(map(is_settled_manager, processes_of(sandbox))))
    signal_inside(sandbox, is_settled_manager, signal.SIGKILL)


class SharedSandbox:
    """The one sandbox that a test process keeps from test to test. It is replaced when a test needs another kind."""

    def __init__(self, new_directory):
        self._new_directory = new_directory
        self._running = contextlib.ExitStack()
        self._sandbox = None

    def with_nodes(self, count):
        if not self._sandbox or self._sandbox.blueprint.nodes != count:
            self.close()
            self._sandbox = self._running.enter_context(sandbox_in(self._new_directory(), count))
        return self._sandbox

    def close(self):
        self._sandbox = None
        self._running.close()
