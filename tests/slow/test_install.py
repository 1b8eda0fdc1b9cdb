"""A release, and its images under its install.yaml."""

import contextlib
import json
import shutil
import signal

import pytest
import yaml

from framework_controller.api import names
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox import tools
from tests.support import releasing
from tests.support.build import BARRIER_DIRECTORY, job, policy, python_role, role, with_barrier
from tests.support.clusters import unavailable
from tests.support.programs import read, signal_inside
from tests.support.releasing import VERSION
from tests.support.status import code, pod_uids, retries
from tests.support.waiting import until

HOME = "framework-controller"


@pytest.fixture
def released(root, tmp_path):
    """The registry, and the folder of the files."""
    if not shutil.which("buildah"):
        unavailable("building the images needs buildah")
    with releasing.registry(tmp_path) as host:
        files = releasing.release(f"{host}/Team", tmp_path, "--push", f"--tag=v{VERSION}")
        yield f"{host}/team", files
    shutil.rmtree(files)


def check_what_was_published(registry, files):
    releasing.run("sh", "-c", f"cd {files} && sha256sum --check SHA256SUMS")
    assert (files / f"framework_controller-{VERSION}-py3-none-any.whl").exists()
    assert [each["kind"] for each in yaml.safe_load_all((files / "crds.yaml").read_text())] == 2 * [
        "CustomResourceDefinition"
    ]
    chart = f"oci://{registry}/charts/{HOME}"
    from_chart = releasing.run(tools.helm(print), "template", chart, f"--version={VERSION}", "--plain-http", HOME=files)
    for name in ("frameworkcontroller", "frameworkbarrier"):
        image = f"{registry}/{name}:{VERSION}"
        assert all(f": {image}\n" in each for each in (from_chart, (files / "install.yaml").read_text()))
        assert json.loads(releasing.run(releasing.crane(), "manifest", image))["manifests"]
        (listing,) = files.glob(f"{name}-*.spdx.json")
        software = {each["name"]: each["versionInfo"] for each in json.loads(listing.read_text())["packages"]}
        assert (software[HOME], "kubernetes-asyncio" in software) == (VERSION, True)


def install(files, space):
    for archive in files.glob("*.tar"):
        space.sandbox.load_image(archive)
    space.kubectl("apply", "-n", "", "-f", files / "install.yaml")
    space.kubectl("-n", HOME, "rollout", "status", f"deploy/{HOME}", "--timeout=400s")
    return space


def leader(space):
    lease = space.client.get(f"/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases/{HOME}")
    return lease["spec"].get("holderIdentity")


def test_in_the_cluster_a_barrier_job_and_agents_outlast_their_leader_and_the_api_server(released, own_cluster):
    registry, files = released
    check_what_was_published(registry, files)
    space = install(files, own_cluster(nodes=1, with_crd=False))
    controller_image, barrier_image = (f"{registry}/framework{each}:{VERSION}" for each in ("controller", "barrier"))
    script = f"FB_A_PORT=1 FB_B_PORT=2 . {BARRIER_DIRECTORY}/injector.sh"
    late = role("b", script, schedulingGates=[{"name": "example.com/hold"}])
    space.create(job(*(with_barrier(each, barrier_image) for each in (role("a", script, size=2), late))))
    before = pod_uids(space.when(lambda status: status["addressedTasks"] == "2/3"))
    trainer = python_role(code="print('run', run); until_go(); sys.exit(run == 0)", size=2)
    space.create(job(trainer, name="agents", recovery={"inPlace": True}, retryPolicy=policy(1)))
    with_agents = pod_uids(space.running("agents"))

    first = leader(space)
    in_leader = f"HOSTNAME={first.partition('_')[0]}\0".encode()
    signal_inside(space.sandbox, lambda process: in_leader in read(process / "environ"), signal.SIGKILL)
    until(lambda: leader(space) not in (first, None))
    signal_inside(space.sandbox, lambda process: b"bin/kube-apiserver\0" in read(process / "cmdline"), signal.SIGKILL)

    def release():
        with contextlib.suppress(ApiError):
            space.patch("pods/job-b-0", {"spec": {"schedulingGates": None}})
            return space.client.get(names.frameworks_path())

    until(release)
    status = space.completed()
    assert (code(status), retries(status), pod_uids(status)) == (0, 0, before)
    space.let_go("agents-a-0")
    until(lambda: all("run 1" in space.log_of(pod) for pod in ("agents-a-0", "agents-a-1")))
    space.let_go("agents-a-0", "agents-a-1")
    status = space.completed("agents")
    assert (code(status), retries(status), pod_uids(status)) == (0, 0, with_agents)
    assert [each["metadata"]["name"] for each in space.get("configmaps")["items"] if "binaryData" in each] != []
    logs = space.kubectl("-n", HOME, "logs", "--tail=-1", "-l", f"app.kubernetes.io/name={HOME}")
    assert ("Traceback" in logs, f'version="{VERSION}"' in logs) == (False, True)
    until(lambda: space.events()[-1]["reason"] == "Succeeded")

    # As deployments of FrameworkController start it.
    command = ["bash", "-c", "id -u && echo 'workerNumber: no' > /tmp/frameworkcontroller.yaml && "]
    command[2] += "cp /tmp/frameworkcontroller.yaml . && ./start.sh"
    space.kubectl("run", "old", f"--image={controller_image}", "--restart=Never", "--command", "--", *command)
    until(lambda: space.get("pods/old")["status"]["phase"] == "Failed")
    user, error = space.log_of("old", "old").splitlines()
    assert (user, "frameworkcontroller.yaml: workerNumber" in error) == ("65532", True)
