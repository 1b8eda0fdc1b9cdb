"""`frameworkctl run`."""

import pytest

from tests.support.build import job, role, unscheduled
from tests.support.cli import run_manifests, start_run
from tests.support.kubelets import run_all
from tests.support.waiting import until


def test_it_fails_when_the_framework_is_deleted(served):
    command = start_run(served, job(unscheduled()))
    until(served.pods)
    run_all(served)
    command.says("is Running")
    served.delete("frameworks/job")
    assert (command.exit_code(), "the Framework job was deleted" in command.log) == (1, True)


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        ([job(retryPolcy={})], "spec.retryPolcy"),
        ([job(role(size=-1))], "spec.taskRoles[0].taskNumber"),
        ([job(), job(name="other")], "must hold exactly one job, and holds Framework, Framework"),
        ([job() | {"apiVersion": "v1"}], "apiVersion must be frameworkcontroller.microsoft.com/v1, not v1"),
        ([job(), {"apiVersion": "x/v1", "kind": "Odd", "metadata": {"name": "odd"}}], "no kind Odd in x/v1"),
    ],
)
def test_a_refusal_is_one_line(space, manifests, cause):
    done = run_manifests(space, *manifests)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, space.get("frameworks/job")) == (1, None)
    assert cause in line


def test_a_cluster_without_the_crd_is_one_line(bare):
    assert run_manifests(bare, job()).stderr.startswith("Error: the cluster has no Framework CRD")
