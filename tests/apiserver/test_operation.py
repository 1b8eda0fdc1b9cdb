"""Replicas, probes, metrics and Events, with the controller outside the cluster."""

import signal

import pytest

from framework_controller.api import presence
from tests.support.build import job, unscheduled
from tests.support.kubelets import finish
from tests.support.probes import PROBES, fetch, metric
from tests.support.status import code, pod_uids, retries
from tests.support.waiting import until


def test_two_replicas_fail_no_job_and_hand_over_on_sigterm_and_on_kill_9(space):
    first = space.start_controller(PROBES, elected=True, real_times=True).says("watching Frameworks")
    second = space.start_controller(PROBES, elected=True, real_times=True).says("standing by")
    assert [(fetch(each, "/readyz"), metric(each, "leader")) for each in (first, second)] == [("ok\n", 1), ("ok\n", 0)]
    jobs = [space.create(job(unscheduled(size=2), name=f"job{n}"))["metadata"]["name"] for n in range(10)]
    before = [pod_uids(space.when(lambda status: all(pod_uids(status)), name)) for name in jobs]
    assert metric(second, "api_requests_total", method="POST") == 0

    first.process.send_signal(signal.SIGTERM)
    assert first.exit_code() == 0
    leases = space.client.get(f"/apis/coordination.k8s.io/v1/namespaces/{space.name}/leases")["items"]
    (lease,) = (each for each in leases if each["metadata"]["name"] != presence.NAME)
    assert lease["spec"].get("holderIdentity") is None or lease["spec"]["leaseTransitions"] == 1
    second.says("watching Frameworks")
    third = space.start_controller(elected=True, real_times=True).says("standing by")
    second.kill()
    for pod in space.pods().values():
        finish(space, pod)
    third.says("watching Frameworks")
    after = [space.when(code_is_stored, name) for name in jobs]
    assert [(code(status), retries(status), pod_uids(status)) for status in after] == [(0, 0, uids) for uids in before]


def code_is_stored(status):
    return code(status) is not None


def test_controllers_of_other_namespaces_do_not_wait_for_each_other(space):
    for served in (space.name, "kube-public"):
        flags = ("--namespace", served, "--lease-namespace", space.name)
        assert "standing by" not in space.start("frameworkcontroller", *flags).says("watching Frameworks").log


@pytest.mark.parametrize("flags", [("--lease-name=mine",), ("--no-leader-elect",)])
def test_a_controller_with_another_lease_refuses_to_work_beside_the_one_at_work(space, flags):
    first = space.start_controller(elected=True).says("watching Frameworks")
    until(lambda: space.kubectl("get", "lease", presence.NAME, check=False).returncode == 0)
    second = space.start("frameworkcontroller", "--namespace", space.name, *flags)
    assert (second.exit_code(), first.process.poll()) == (1, None)
    assert f"another controller is at work in the namespace {space.name}" in second.log
    assert "watching Frameworks" not in second.log


def test_with_no_controller_at_work_the_clocks_stand_still_and_commands_say_so(served):
    served.create(job(unscheduled()))
    served.launched()
    until(lambda: served.kubectl("get", "lease", presence.NAME, check=False).returncode == 0)
    assert served.ctl("list").stderr == ""
    served.controller.kill()
    assert "will once a controller is at work; none answers now" in served.ctl("stop", "job").stdout
    until(lambda: "No controller is at work" in served.ctl("list").stderr)
    assert all("No controller is at work" in served.ctl(each, "job").stdout for each in ("get", "why"))
    seen = served.sdk().get("job")
    assert sum(seen.seconds_spent.values()) <= max(seen.known_until - seen.created.timestamp(), 0) + 1
    served.start_controller()
    assert code(served.when(code_is_stored)) == -210
    until(lambda: served.ctl("list").stderr == "")


def test_a_lease_that_cannot_be_made_is_one_line(space):
    controller = space.start_controller("--lease-namespace=nosuch", elected=True)
    assert controller.exit_code() == 1
    (line,) = controller.log.splitlines()
    assert 'namespaces "nosuch" not found' in line
