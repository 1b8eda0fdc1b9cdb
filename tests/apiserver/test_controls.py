"""The fields that control a run."""

import pytest

from framework_controller.kube.errors import ApiError
from tests.support.build import job, policy, role, unscheduled, with_task
from tests.support.kubelets import finish
from tests.support.status import code, condition, pod_uids, result, retries, tasks
from tests.support.waiting import until


def deciding(a_role, *indexes):
    a_role["frameworkAttemptCompletionPolicy"] = {"minFailedTaskCount": -1, "succeededTaskIndexes": list(indexes)}
    return a_role


def test_the_deadline_is_never_retried_and_leaves_out_time_suspended(served):
    served.create(job(unscheduled(), activeDeadlineSec=4, retryPolicy=policy(-2), suspend=True))
    served.create(job(unscheduled(), activeDeadlineSec=5, retryPolicy=policy(-2), name="clock"))
    served.launched("clock")
    served.controller.kill()
    served.start_controller()
    assert (code(served.completed("clock")), code(served.status()), served.status()["activeSec"]) == (-240, None, 0)
    served.edit("suspend", False)
    served.launched()
    status = served.completed()
    assert (code(status), retries(status), status["activeSec"] >= 4) == (-240, 0, True)


def test_suspending_removes_the_pods_costs_no_retry_and_gives_way_to_stop(served):
    served.create(job(unscheduled(size=2)))
    before = pod_uids(served.launched())
    served.edit("suspend", True)
    status = served.when(lambda status: condition(status, "Suspended")[0] == "True")
    assert (status["state"], status["attemptStatus"]["id"], served.pods()) == ("AttemptCreationPending", 1, {})
    served.edit("suspend", False)
    assert not set(before) & set(pod_uids(served.launched()))
    served.patch("frameworks/job", {"spec": {"suspend": True, "executionType": "Stop"}})
    status = served.completed()
    assert (code(status), status["retryPolicyStatus"]["accountableRetriedCount"]) == (-210, 0)


def test_a_framework_sets_its_own_retention(served):
    served.run(job(executionType="Stop", name="stays"))
    served.create(job(executionType="Stop", completedRetainSec=5))
    served.completed()
    served.controller.kill()
    served.start_controller()
    until(lambda: [each["metadata"]["name"] for each in served.get("frameworks")["items"]] == ["stays"])


@pytest.mark.parametrize(("exits", "outcome"), [({1: 5, 0: 0, 2: 0}, (0, 2)), ({0: 0, 2: 7}, (7, 2))])
def test_the_named_tasks_decide(served, exits, outcome):
    served.create(job(deciding(unscheduled(size=4), 0, 2)))
    served.launched()
    for index, exit_code in exits.items():
        assert code(served.status()) is None
        finish(served, served.pods()[f"job-a-{index}"], exit_code)
        served.when(lambda status, index=index: result(tasks(status)[index]))
    ended = result(served.completed())
    assert (ended["code"], ended["trigger"]["taskIndex"]) == outcome


def test_an_unknown_main_container_fails_for_good(served):
    status = served.run(job(with_task(role(), mainContainer="train")))
    assert (code(status), "mainContainer is 'train', but the pod's containers are main" in status["message"]) == (
        -200,
        True,
    )


@pytest.mark.parametrize(
    ("malformed", "named"),
    [
        (job(suspend="yes"), "spec.suspend"),
        (job(startTimeoutSec=0), "spec.startTimeoutSec"),
        (job(activeDeadlineSec=-5), "spec.activeDeadlineSec"),
        (job(activeDeadlineSec=10**18), "spec.activeDeadlineSec"),
        (job(completedRetainSec=-1), "spec.completedRetainSec"),
        (job(keepPods="Running"), "spec.keepPods"),
        (job(retryPolicy={"avoidFailedNodes": 1}), "spec.retryPolicy.avoidFailedNodes"),
        (job(deciding(role(), -1)), "succeededTaskIndexes[0]"),
        (job(deciding(role(size=2), 0, 2)), 'succeededTaskIndexes: Invalid value: "object": every index must be below'),
        (job(with_task(role(), mainContainer="")), "task.mainContainer"),
        (job(with_task(role(), maxContainerRestarts=-1)), "task.maxContainerRestarts"),
        (job(gang={"provider": "slurm"}), "spec.gang.provider"),
        (job(gang={"placementTimeoutSec": 0}), "spec.gang.placementTimeoutSec"),
        (job(gang={"queue": "My Queue"}), "spec.gang.queue"),
        (job(discovery={"presets": ["mxnet"]}), "spec.discovery.presets[0]"),
        (job(discovery={"port": 70000}), "spec.discovery.port"),
    ],
)
def test_nonsense_is_refused_with_the_field_named(space, malformed, named):
    with pytest.raises(ApiError) as raised:
        space.create(malformed)
    assert named in raised.value.message


@pytest.mark.parametrize(("field", "value"), [("gang", {"priority": 1}), ("gang", None), ("discovery", {"dns": True})])
def test_gang_and_discovery_cannot_be_edited(space, field, value):
    space.create(job(gang={}))
    with pytest.raises(ApiError, match=f"spec.{field}.*cannot be edited"):
        space.patch("frameworks/job", {"spec": {field: value}})
    space.patch("frameworks/job", {"spec": {"gang": {}, "executionType": "Stop"}})
