"""Pods that go missing, names that are taken, and Frameworks that cannot be read."""

import functools
import json

from tests.support.build import job, role, template, unscheduled
from tests.support.status import code, pod_uids, result, retries, tasks
from tests.support.waiting import until


def test_a_pod_that_left_no_trace_counts_as_deleted(served):
    served.create(job(unscheduled()))
    served.when(lambda status: all(pod_uids(status)))
    served.controller.kill()
    served.delete("pods/job-a-0")
    served.start_controller()
    assert code(served.completed()) == -101


def test_a_pod_whose_creation_was_not_recorded_is_adopted(served):
    served.create(job(unscheduled()))
    before = pod_uids(served.when(lambda status: all(pod_uids(status))))
    served.controller.kill()
    task = "/status/attemptStatus/taskRoleStatuses/0/taskStatuses/0"
    forgotten = {"state": "AttemptCreationPending", "attemptStatus/podUID": None, "attemptStatus/instanceUID": None}
    served.patch(
        "frameworks/job/status", [{"op": "add", "path": f"{task}/{k}", "value": v} for k, v in forgotten.items()]
    )
    served.start_controller()
    assert pod_uids(served.when(lambda status: all(pod_uids(status)))) == before


def test_a_name_that_is_taken_is_waited_out(served):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job-a-0"}, **template(unscheduled())}
    served.apply(pod, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "job-attempt"}})
    served.create(job(unscheduled(size=2)))
    served.controller.says('name="job-attempt"')
    served.delete("configmaps/job-attempt")
    assert pod_uids(served.when(lambda status: pod_uids(status)[1]))[0] is None
    served.delete("pods/job-a-0")
    status = served.when(lambda status: all(pod_uids(status)))
    assert (retries(status), [retries(task) for task in tasks(status)]) == (0, [0, 0])


def test_a_pod_that_admission_forbids_fails_with_the_reason(served):
    status = served.run(job(role(serviceAccountName="nosuch")))
    assert (code(status), 'serviceaccount "nosuch" not found' in result(status)["diagnostics"]) == (-310, True)


def test_a_framework_nested_deeper_than_python_decodes_harms_no_other(served):
    served.controller.kill()
    deep = functools.reduce(lambda text, _: f"[{text}]", range(5000), "")
    manifest = json.dumps(job(unscheduled(unknown="DEEP"), name="deep")).replace('"DEEP"', deep)
    served.kubectl("create", "--raw", served.path("frameworks"), "-f", "-", stdin=manifest)
    served.start_controller()
    served.create(job(unscheduled()))
    until(lambda: set(served.pods()) == {"deep-a-0", "job-a-0"})


def test_a_framework_with_a_corrupt_status_is_left_alone_and_harms_no_other(served):
    served.create(job(unscheduled(), name="corrupt"))
    served.when(lambda status: all(pod_uids(status)), "corrupt")
    junk = {"taskRoleStatuses": None, "taskRoleStatusesCompressed": "anVuaw=="}
    served.patch("frameworks/corrupt/status", {"status": {"attemptStatus": junk}})
    served.controller.says("taskRoleStatusesCompressed is not gzip")
    assert (code(served.run(job(executionType="Stop"))), list(served.pods())) == (-210, ["corrupt-a-0"])
