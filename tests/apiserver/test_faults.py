"""Inputs and accidents that have broken controllers of this kind."""

import contextlib
import json
import signal

import pytest

from framework_controller.api.framework import decode_framework
from framework_controller.kube.errors import ApiError
from framework_controller.reconcile.provide import SMALLEST_BATCH
from tests.support.build import container, job, policy, role, template, unscheduled, with_finalizer
from tests.support.kubelets import finish, for_each, run_all
from tests.support.space import Space
from tests.support.status import code, pod_uids, result, retries, tasks
from tests.support.waiting import until


def test_a_number_for_a_variable_fails_that_framework_alone(served):
    numeric = unscheduled()
    container(numeric)["env"] = [{"name": "YEAR", "value": 1996}]
    outcome = result(served.run(job(numeric, name="numeric")))
    assert (outcome["code"], "spec.containers.env.value" in outcome["diagnostics"]) == (-200, True)
    served.create(job(unscheduled()))
    served.launched()


def test_kill_9_in_the_middle_of_a_launch_remakes_no_pod(space):
    space.start_controller(kubeClientQps=50, kubeClientBurst=1)
    space.create(job(unscheduled(size=200)))
    until(lambda: len(space.pods()) >= 100)
    space.controller.kill()
    before = {pod["metadata"]["uid"] for pod in space.pods().values()}
    space.start_controller(real_times=True)
    after = set(pod_uids(space.launched()))
    assert (len(before) < 200, before - after, len(after)) == (True, set(), 200)


def test_stop_in_the_middle_of_a_launch_creates_at_most_one_more_batch(space):
    controller = space.start_controller(kubeClientQps=50, kubeClientBurst=1)
    space.create(job(unscheduled(size=300)))
    until(lambda: len(space.pods()) >= 40)
    controller.process.send_signal(signal.SIGSTOP)
    space.stop()
    at_stop = len(space.pods())
    controller.process.send_signal(signal.SIGCONT)
    created = sum(uid is not None for uid in pod_uids(space.completed()))
    assert (created <= at_stop + SMALLEST_BATCH < 300, space.pods()) == (True, {})


def test_pods_that_succeed_and_are_deleted_at_once_have_all_succeeded(served):
    served.create(job(unscheduled(size=50)))
    served.launched()

    def finish_and_delete(pod):
        finish(served, pod)
        with contextlib.suppress(ApiError):  # the controller may be quicker
            served.delete(f"pods/{pod['metadata']['name']}")

    for_each(served.pods().values(), finish_and_delete)
    assert [code(task) for task in tasks(served.completed())] == [0] * 50


def test_pods_that_are_refused_are_retried_ever_more_slowly(served):
    served.create(job(role(serviceAccountName="nosuch"), retryPolicy=policy(-1)))
    served.when(lambda status: (status["retryPolicyStatus"]["retryDelaySec"] or 0) >= 4)
    delays = [
        each["status"]["retryPolicyStatus"]["retryDelaySec"] for each in served.controller.snapshots("OnFrameworkRetry")
    ]
    assert delays[:4] == [0, 0, 1, 2]


def test_long_messages_of_many_failed_pods_are_trimmed_and_stop_still_works(space):
    noisy = unscheduled(size=301, fail_at=-1)
    template(noisy)["spec"]["containers"].append(container(noisy) | {"name": "second"})
    space.start_controller(largeFrameworkCompression=False)
    space.create(job(noisy))
    space.launched()
    space.controller.kill()  # so that all are seen at once: one that comes later, and finds room, is not trimmed
    for_each(list(space.pods().values())[:300], lambda pod: finish(space, pod, 1, "x" * 4089 + "the end"))
    space.start_controller(largeFrameworkCompression=False)
    until(lambda: len(space.pods()) == 1)
    space.stop()
    assert code(space.completed()) == -210
    stored = decode_framework(space.client.request("GET", space.path("frameworks/job"))).status
    outcomes = [task.attempt_status.completion_status for task in stored.attempt_status.roles[0].task_statuses]
    messages = [each.message for outcome in outcomes if outcome.pod for each in outcome.pod.containers]
    assert (len(messages), all(len(each) < 4096 and each.endswith("the end") for each in messages)) == (600, True)
    assert all(json.loads(each.diagnostics.partition("unmatched: ")[2]) for each in outcomes if each.pod)


def test_replacing_a_finished_framework_does_not_run_it_again(served):
    manifest = job(unscheduled())
    served.create(manifest)
    finish(served, until(served.pods)["job-a-0"])
    before = served.completed()
    served.kubectl("replace", "-f", "-", stdin=job(unscheduled(), description="replaced"))
    served.run(job(executionType="Stop", name="later"))  # so the controller has seen that
    after = served.status()
    assert (after["state"], after["attemptStatus"], served.pods()) == ("Completed", before["attemptStatus"], {})


def test_one_name_in_two_namespaces(space):
    with contextlib.closing(Space(space.sandbox, space.directory)) as other:
        space.start_controller("--namespace", other.name)
        for each in (space, other):
            each.create(job(unscheduled()))
        untouched = pod_uids(other.launched())
        finish(space, until(space.pods)["job-a-0"], 7)
        assert (code(space.completed()), code(other.status()), pod_uids(other.status())) == (7, None, untouched)


def test_deleted_and_made_again_at_once_it_inherits_nothing(served):
    served.create(job(with_finalizer(unscheduled())))
    (old,) = pod_uids(served.launched())
    served.delete("frameworks/job")
    served.create(job(unscheduled()))
    until(lambda: served.pods()["job-a-0"]["metadata"].get("deletionTimestamp"))
    served.release("job-a-0")
    status = served.launched()
    assert (pod_uids(status) != [old], code(status), retries(status), retries(tasks(status)[0])) == (True, None, 0, 0)


def test_a_namesake_of_a_child_that_comes_and_goes_after_completion_changes_nothing(served):
    before = served.run(job(unscheduled(), executionType="Stop", retryPolicy=policy(-2)))
    metadata = {"name": "job-a-0", "labels": {"FC_FRAMEWORK_NAME": "job"}}
    served.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **template(unscheduled())})
    served.delete("pods/job-a-0")
    until(lambda: served.controller.snapshots("OnPodDeletion"))
    served.run(job(executionType="Stop", name="later"))
    assert served.status() == before


def test_the_controllers_own_deletions_cause_no_second_retry(served):
    served.create(job(unscheduled(size=20, retry=policy(fancy=True)), retryPolicy=policy(5, fancy=True)))
    served.launched()
    finish(served, served.pods()["job-a-7"], 1)
    status = served.when(lambda status: retries(status) and all(pod_uids(status)))
    assert (retries(status), {retries(task) for task in tasks(status)}) == (1, {0})


def test_a_pod_on_a_dead_node_is_forced_by_a_timer_that_outlives_the_controller(served):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": served.name}, "spec": {"unschedulable": True}}
    served.apply(node)
    try:
        served.create(job(role(nodeName=served.name, force_after=5, terminationGracePeriodSeconds=3600)))
        served.launched()
        served.stop()
        served.when(lambda status: tasks(status)[0]["state"] == "AttemptDeleting")
        served.controller.kill()
        served.start_controller()
        assert (code(served.completed()), served.pods()) == (-210, {})
    finally:
        served.client.request("DELETE", f"/api/v1/nodes/{served.name}")


@pytest.mark.parametrize("child", ["pods/job-a-0", "configmaps/job-attempt"])
def test_a_stripped_label_is_restored_and_ends_nothing(served, child):
    served.create(job(unscheduled()))
    before = pod_uids(run_all(served))
    served.patch(child, {"metadata": {"labels": {"FC_FRAMEWORK_NAME": None}}})
    until(lambda: served.get(child)["metadata"].get("labels", {}).get("FC_FRAMEWORK_NAME") == "job")
    assert (code(served.status()), pod_uids(served.running())) == (None, before)
