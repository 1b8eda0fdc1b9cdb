"""Each test process has a sandbox of its own. Each test has a namespace in it, and starts a controller for that."""

import contextlib
from collections import defaultdict

import pytest

from framework_controller.api import names
from tests.support.clusters import SharedSandbox, need_root, sandbox_in
from tests.support.editor import Editor
from tests.support.space import Space
from tests.support.tiers import tier_of
from tests.support.waiting import until


@pytest.fixture
def root():
    need_root()


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    with contextlib.closing(SharedSandbox(lambda: tmp_path_factory.mktemp("sandbox"))) as shared:
        yield shared


@pytest.fixture(autouse=True)
def _no_idle_sandbox(request, shared_sandbox):
    if "sandbox" not in request.fixturenames:
        shared_sandbox.close()


@pytest.fixture
def sandbox(request, shared_sandbox):
    """The kind that the test's tier has."""
    tier = tier_of(request.node.nodeid)
    assert tier.nodes is not None, f"a test in tests/{tier.name} has no cluster"
    return shared_sandbox.with_nodes(tier.nodes)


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
def live(served):
    """A namespace with a controller and kubelets."""
    assert served.sandbox.blueprint.nodes, "this tier has no kubelets"
    return served


@pytest.fixture
def recovering(space):
    """A namespace with kubelets, and a controller that their agents can reach."""
    space.start_controller(agents=True)
    return space


@pytest.fixture
def editor(served):
    return Editor(served)


@pytest.fixture
def free_gpus(space):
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
def own_cluster(tmp_path):
    """Starts a cluster that the test may harm, and returns a namespace in it."""
    with contextlib.ExitStack() as running:

        def start(nodes, with_crd=True):
            sandbox = running.enter_context(sandbox_in(tmp_path / "sandbox", nodes, with_crd))
            return running.enter_context(contextlib.closing(Space(sandbox, tmp_path)))

        yield start


@pytest.fixture
def bare(own_cluster):
    """A namespace in a control plane that has no CRD."""
    return own_cluster(nodes=0, with_crd=False)
