"""Each test process has a sandbox of its own. Each test has a namespace in it, and starts a controller for that."""

import contextlib
import json
import os
import signal
from collections import defaultdict

import pytest

from framework_controller.api import crd, names
from framework_controller.kube.apply import apply
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import Layout
from framework_controller.sandbox.preflight import NEWEST_KUBERNETES
from tests.support.programs import ROOT
from tests.support.space import Space
from tests.support.waiting import until

IS_ROOT = os.geteuid() == 0
KUBERNETES = os.environ.get("FRAMEWORK_TEST_KUBERNETES") or NEWEST_KUBERNETES

# A shell starts background jobs with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"nothing may be skipped in CI: {reason}")
    pytest.skip(reason)


@contextlib.contextmanager
def sandbox_in(directory, nodes):
    sandbox = Sandbox(Layout(directory))
    with contextlib.chdir(ROOT):  # which becomes its workspace
        sandbox.up(nodes, gpus=2 if nodes else 0, controller=False, kubernetes=KUBERNETES)
    try:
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


@pytest.fixture
def root():
    if not IS_ROOT:
        unavailable("the sandbox's nodes need root")


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with sandbox_in(tmp_path_factory.mktemp("sandbox"), nodes=2 if IS_ROOT else 0) as running:
        install(running, crd.definition())
        yield running


@pytest.fixture
def space(sandbox, tmp_path):
    """A namespace, with no controller yet."""
    with contextlib.closing(Space(sandbox, tmp_path)) as opened:
        yield opened


@pytest.fixture
def served(space):
    """A namespace with a controller, for tests in which no pod has to run."""
    space.start_controller()
    return space


@pytest.fixture
def live(root, served):
    """A namespace with a controller and kubelets."""
    return served


@pytest.fixture
def recovering(root, space):
    """A namespace with kubelets, and a controller that their agents can reach."""
    space.start_controller(agents=True)
    return space


@pytest.fixture
def free_gpus(root, space):
    """A namespace with all four GPUs free."""
    until(lambda: not any("nvidia.com/gpu" in str(pod["spec"]) for pod in space.client.get("/api/v1/pods")["items"]))
    return space


@pytest.fixture
def gpus(free_gpus, space):
    """The same, for gangs that keep their size. Afterwards, its pods' whole history must show no partial start."""
    start = {"resourceVersion": space.get("pods")["metadata"]["resourceVersion"]}
    history, stop = space.record("pods", start)
    yield space
    stop()
    placed, sizes = defaultdict(set), {}
    for pod in history:
        notes, variables = pod["metadata"].get("annotations", {}), pod["spec"]["containers"][0].get("env", ())
        gate = next((str(each) for each in variables if each["name"] == "FC_INTERNAL_GANG_GATE"), None)
        attempt = notes.get(names.CONFIGMAP_UID), gate, next((e for e in map(str, variables) if "RESTART" in e), None)
        if pod["spec"].get("nodeName"):
            placed[attempt].add(pod["metadata"]["name"])
        containers = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
        if any(each.get("containerID") for each in containers):
            sizes.setdefault(attempt, len(placed[attempt]))
    assert sizes
    assert sizes == {attempt: len(placed[attempt]) for attempt in sizes}


@pytest.fixture
def bare(tmp_path):
    """A namespace in a control plane of its own, which has no CRD."""
    with sandbox_in(tmp_path / "sandbox", nodes=0) as running, contextlib.closing(Space(running, tmp_path)) as opened:
        yield opened
