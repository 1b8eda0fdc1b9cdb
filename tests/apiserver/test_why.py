"""Every wait is explained in the message, a condition and an Event, and the explanation goes when the wait does."""

import contextlib

from tests.support.build import (
    container,
    core,
    job,
    policy,
    template,
    unscheduled,
    with_finalizer,
)
from tests.support.explanations import clears, explains
from tests.support.kubelets import for_each
from tests.support.status import code, pod_uids
from tests.support.waiting import until


def test_a_missing_service_account_and_the_time_of_the_retry(served):
    served.create(job(unscheduled(serviceAccountName="late"), retryPolicy=policy(-1)))
    explains(served, "RetryDelay", "retry at 20", "(-310) in a-0", 'serviceaccount "late" not found', stalled=False)
    served.apply(core("ServiceAccount", "late"))
    served.launched()
    clears(served)


def test_the_time_of_a_tasks_retry(served):
    served.create(job(unscheduled(serviceAccountName="late", retry=policy(-1))))
    explains(served, "TaskRetryDelay", "a-0: retry at 20", 'serviceaccount "late" not found', stalled=False)


def test_a_full_quota(served):
    served.apply(core("ResourceQuota", "small", spec={"hard": {"pods": "1"}}))
    until(lambda: served.get("resourcequotas/small")["status"].get("used"))  # until then, it admits everything
    served.create(job(unscheduled(size=3)))
    explains(served, "QuotaExceeded", "and 1 more: ", "exceeded quota: small")
    served.delete("resourcequotas/small")
    served.launched()
    clears(served)


def test_a_pod_that_is_stuck_terminating(served):
    served.create(job(with_finalizer(unscheduled())))
    served.launched()
    served.stop()
    explains(served, "PodStuckTerminating", "pod job-a-0 is stuck terminating: its finalizer example.com/hold")
    served.release("job-a-0")
    assert served.completed()["message"].startswith("StopFrameworkRequested (-210)")


@contextlib.contextmanager
def protected_pods(space):
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]}
    scope = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": scope,
            "validations": [{"expression": "false", "message": "pods are protected"}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": space.name, "validationActions": ["Deny"]},
    }
    space.apply(*(core(kind, space.name, spec=spec) | {"apiVersion": group} for kind, spec in specs.items()))
    try:
        until(lambda: space.kubectl("delete", "pod", "job-a-0", "--dry-run=server", check=False).returncode)
        yield
    finally:
        for kind in specs:
            space.kubectl("delete", kind, space.name)


def test_pods_that_may_not_be_deleted(served):
    served.create(job(unscheduled(size=3)))
    served.launched()
    with protected_pods(served):
        served.stop()
        explains(served, "DeletionRefused", "job-a-0 and 2 more: cannot delete the pod: ", "pods are protected")
    assert (code(served.completed()), served.pods()) == (-210, {})


def test_names_that_are_taken(served):
    served.apply(core("Pod", "job-a-0", **template(unscheduled())), core("ConfigMap", "job-attempt"))
    served.apply(core("Service", "job", spec={"clusterIP": "None"}))
    served.create(job(unscheduled(), discovery={"dns": True}))
    explains(served, "NameTaken", "ConfigMap job-attempt is taken")
    served.delete("configmaps/job-attempt")
    explains(served, "ObjectRefused", "Service job: its name is taken")
    assert "selector" not in served.get("services/job")["spec"]
    served.delete("services/job")
    explains(served, "NameTaken", "a-0: the name of pod job-a-0 is taken")
    served.delete("pods/job-a-0")
    served.launched()
    clears(served)


def test_no_tasks_and_a_hold(served):
    served.create(job(unscheduled(size=0), executionType="Create"))
    explains(served, "Held", "set spec.executionType to Start", stalled=False)
    served.edit("executionType", "Start")
    explains(served, "NoTasks", "has no tasks")
    served.edit("taskRoles/0/taskNumber", 1)
    clears(served)


def test_fields_that_the_server_drops_are_named_also_after_a_restart(served):
    sloppy = unscheduled(size=3, nodeSelecter={"a": "b"})
    container(sloppy)["limits"] = {"nvidia.com/gpu": 1}
    template(sloppy)["labels"] = {"a": "b"}
    served.create(job(sloppy))
    parts = ['role a: unknown field "spec.nodeSelecter"', '"spec.containers[0].limits"', 'field "labels"']
    before = explains(served, "PodWarning", *parts, stalled=False)["warnings"]
    served.controller.kill()
    served.edit("description", "edited")
    served.start_controller()
    assert (served.when(lambda status: status["observedGeneration"] == 2)["warnings"], len(before)) == (before, 3)


def test_many_pods_with_one_changing_cause_make_one_line_and_few_writes(served):
    served.create(job(unscheduled(size=100)))
    served.launched()

    def refuse(pod, text):
        refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": text}
        served.patch(f"pods/{pod}/status", {"status": {"conditions": [refusal]}})

    for_each(served.pods(), lambda pod: refuse(pod, "no room"))
    assert served.says("and 99 more")["message"] == "a-0 and 99 more: no node: no room"
    history, stop = served.record(
        "frameworks", {"resourceVersion": served.get("frameworks/job")["metadata"]["resourceVersion"]}
    )
    for number in range(200):
        refuse("job-a-0", f"try {number}")
    assert all(pod_uids(served.says("try 199")))
    stop()
    assert len(history) < 20
    assert [each["reason"] for each in served.events()].count("Unschedulable") == 1
