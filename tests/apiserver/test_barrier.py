import gzip
import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from barrier import settings
from barrier.waiting import Waiter
from benchmarks.barriers import CountingClient
from framework_controller.api import compression
from tests.support import kubelets
from tests.support.bench import Bench
from tests.support.build import job, role, unscheduled
from tests.support.clusters import install
from tests.support.legacy import loose_crd
from tests.support.status import pod_uids, tasks


def start_barrier(space, name="job", **variables):
    return space.start("frameworkbarrier", FC_FRAMEWORK_NAMESPACE=space.name, FC_FRAMEWORK_NAME=name, **variables)


def store_with_status(space, bench, compress=False):
    """As FrameworkController would: all in one write, and without the count of addresses."""

    status = bench.status
    if compress:
        roles = json.loads(bench.framework.document(status))["status"]["attemptStatus"]["taskRoleStatuses"]
        status = compression.compressed(status, gzip.compress(json.dumps(roles).encode()))
    document = json.loads(bench.framework.document(status))
    del document["status"]["addressedTasks"]
    space.apply(document | {"metadata": {"name": "job"}})


def test_waiting_barriers_download_the_framework_at_most_twice_however_often_it_changes(served):
    size, location = 20, served.sandbox.location
    served.create(job(unscheduled(size=size)))
    served.launched()
    clients = [CountingClient(location) for _ in range(size)]
    given = settings.from_environment({"FC_FRAMEWORK_NAMESPACE": served.name, "FC_FRAMEWORK_NAME": "job"})
    with ThreadPoolExecutor(size) as pool:
        waits = [pool.submit(Waiter(client, given).wait) for client in clients]
        for count, pod in enumerate(served.pods().values(), 1):
            kubelets.run(served, pod)
            if count % 4 == 0:
                served.when(lambda status, count=count: status["addressedTasks"] == f"{count}/{size}")
        assert all(each.result() for each in waits)
    assert max(client.downloads for client in clients) == 2


@pytest.mark.parametrize(
    ("name", "variables", "cause"),
    [
        ("nosuch", {}, "there is no Framework"),
        ("job", {"BARRIER_CHECK_INTERVAL_SEC": "0"}, "BARRIER_CHECK_INTERVAL_SEC is '0'"),
        ("job", {"KUBECONFIG": "nosuch"}, "the kubeconfig nosuch does not exist"),
    ],
)
def test_what_cannot_pass_exits_210(space, name, variables, cause):
    barrier = start_barrier(space, name, **variables)
    assert (barrier.exit_code(), cause in barrier.log) == (210, True)


def test_it_ends_when_its_framework_is_deleted(served):
    served.create(job(unscheduled()))
    served.when(lambda status: all(pod_uids(status)))
    barrier = start_barrier(served, BARRIER_CHECK_INTERVAL_SEC=3000).says("waiting")
    served.delete("frameworks/job")
    assert barrier.exit_code() == 210


def test_api_errors_that_last_until_the_timeout_exit_1(space):
    barrier = start_barrier(space, KUBE_APISERVER_ADDRESS="https://127.0.0.1:1", BARRIER_CHECK_TIMEOUT_SEC=1)
    assert (barrier.exit_code(), "no answer from the API server at https://127.0.0.1:1" in barrier.log) == (1, True)


def test_under_the_original_controller_it_polls_and_decompresses(bare):
    install(bare.sandbox, loose_crd())
    bench = Bench(job(role(size=2))).settle().show("job-a-0", podIP="fd00::1").settle()
    store_with_status(bare, bench)
    barrier = start_barrier(bare, BARRIER_CHECK_INTERVAL_SEC=0.2).says("1 of 2 tasks have no address: a-1")
    store_with_status(bare, bench.show("job-a-1", podIP="10.0.0.2").settle(), compress=True)
    assert barrier.exit_code() == 0

    status = json.loads((barrier.directory / "framework.json").read_text())["status"]
    assert [task["attemptStatus"]["podIP"] for task in tasks(status)] == ["fd00::1", "10.0.0.2"]
    assert "taskRoleStatusesCompressed" not in status["attemptStatus"]
    injector = barrier.directory / "injector.sh"
    assert stat.S_IMODE(injector.stat().st_mode) == 0o755
    assert "FB_A_ADDRESSES=[fd00::1]:9,10.0.0.2:9\n" in subprocess.check_output(
        [injector], env={"FB_A_PORT": "9"}, text=True
    )
