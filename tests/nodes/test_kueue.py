"""`provider: kueue` on a real API server. The test plays Kueue's part, with CRDs that check nothing."""

import contextlib

import pytest

from framework_controller.kube.errors import ApiError
from tests.support.build import UNTIL_GO, job, role
from tests.support.clusters import restart_garbage_collector
from tests.support.kueue import admission, conditions_of, holds
from tests.support.legacy import schemaless_crd
from tests.support.space import MERGE
from tests.support.status import code, counted, nodes, retries
from tests.support.waiting import until

API = "kueue.x-k8s.io/v1beta2"
GANG = {"provider": "kueue", "queue": "team"}


class Kueue:
    def __init__(self, space):
        self._client, self._path = space.client, f"/apis/{API}/namespaces/{space.name}/workloads"

    def workloads(self):
        return self._client.get(self._path)["items"]

    def when(self, condition=bool):
        return until(lambda: next(filter(condition, self.workloads()), None), self.workloads)

    def write(self, status):
        self._client.request(
            "PATCH", f"{self._path}/{self.when()['metadata']['name']}/status", {"status": status}, headers=MERGE
        )


@pytest.fixture
def kueue(space):
    space.apply(schemaless_crd(API, "Workload"), schemaless_crd(API, "ResourceFlavor", "Cluster"))
    flavor = {"apiVersion": API, "kind": "ResourceFlavor", "metadata": {"name": "second"}}

    def is_served():
        with contextlib.suppress(ApiError):
            space.client.get(f"/apis/{API}/resourceflavors")
            return space.client.get(f"/apis/{API}/workloads")

    until(is_served)
    space.kubectl("apply", "-f", "-", stdin=flavor | {"spec": {"nodeLabels": {"kubernetes.io/hostname": "node2"}}})
    space.start_controller()
    return Kueue(space)


def test_it_is_admitted_evicted_admitted_again_and_finished(space, kueue):
    space.create(job(role(script=UNTIL_GO, size=2), gang=GANG))
    assert (kueue.when()["spec"]["queueName"], space.says("waiting for Kueue")["runTime"], space.pods()) == (
        "team",
        None,
        {},
    )
    kueue.write(admission("second"))
    assert nodes(space.running()) == ["node2", "node2"]
    ready = kueue.when(lambda workload: conditions_of(workload).get("PodsReady") == "True")

    kueue.write({"conditions": [*ready["status"]["conditions"], holds("Evicted", "Preempted")]})
    released = kueue.when(lambda workload: "admission" not in workload["status"])
    assert (space.pods(), conditions_of(released)["QuotaReserved"], conditions_of(released)["Requeued"]) == (
        {},
        "False",
        "True",
    )

    kueue.write(admission("second"))
    status = space.running()
    assert (retries(status), counted(status), status["previousAttempts"][0]["completionStatus"]["code"]) == (1, 0, -132)
    space.let_go("job-a-0", "job-a-1")
    assert code(space.completed()) == 0
    assert conditions_of(kueue.when(lambda workload: not workload["metadata"].get("finalizers")))["Finished"] == "True"


@pytest.mark.parametrize("propagation", ["Foreground", "Background"])
def test_a_framework_that_is_deleted_holds_its_quota_until_its_pods_have_ended_and_leaves_nothing(
    space, kueue, propagation
):
    restart_garbage_collector(space.sandbox)
    space.create(
        job(
            role(script="trap '' TERM; until [ -e /tmp/go ]; do sleep 0.1; done", terminationGracePeriodSeconds=999),
            gang=GANG,
        )
    )
    kueue.write(admission("second"))
    space.running()
    space.delete("frameworks/job", propagationPolicy=propagation)
    until(lambda: "deletionTimestamp" in space.pods()["job-a-0"]["metadata"])
    space.controller.kill()
    space.start_controller()
    assert len(kueue.workloads()) == 1
    space.let_go("job-a-0")
    until(lambda: not (kueue.workloads() or space.get("frameworks/job")))
