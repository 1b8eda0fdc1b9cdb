"""`frameworkcontroller` as a program: how it starts, is configured and logs."""

import base64
import gzip
import json
import signal

import pytest
import yaml

from framework_controller.api import names
from tests.support import programs
from tests.support.build import job, policy, role, template, unscheduled
from tests.support.programs import one_line
from tests.support.status import code, retries, tasks
from tests.support.waiting import until


def test_it_runs_with_no_arguments_installs_its_crd_and_stops_on_sigterm(bare, tmp_path):
    refused = programs.run("frameworkcontroller", "--no-install-crd", KUBECONFIG=bare.sandbox.layout.kubeconfig)
    assert f"the CRD {names.CRD_NAME} is missing" in one_line(refused)

    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube" / "config").write_text(bare.sandbox.layout.kubeconfig.read_text())
    controller = bare.start("frameworkcontroller", KUBECONFIG="", HOME=tmp_path).says("watching Frameworks")
    assert code(bare.run(job(executionType="Stop"))) == -210
    controller.process.send_signal(signal.SIGTERM)
    assert controller.exit_code() == 0


def test_the_configured_address_overrides_the_kubeconfigs(space, tmp_path):
    kubeconfig = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
    address = kubeconfig["clusters"][0]["cluster"]["server"]
    kubeconfig["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:1"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    space.start_controller(
        kubeApiServerAddress=address, kubeConfigFilePath=str(tmp_path / "kubeconfig"), kubeClientQps=50
    )
    assert code(space.run(job(executionType="Stop"))) == -210


def test_a_completed_framework_is_deleted_after_its_retention(space):
    controller = space.start_controller(frameworkCompletedRetainSec=1)
    space.create(job(executionType="Create", name="waits"))
    space.create(job(executionType="Stop"))
    (snapshot,) = until(lambda: controller.snapshots("OnFrameworkDeletion"))
    assert (snapshot["status"]["state"], snapshot["metadata"]["finalizers"]) == ("Completed", ["foregroundDeletion"])
    assert [each["metadata"]["name"] for each in space.get("frameworks")["items"]] == ["waits"]


@pytest.mark.parametrize("config", [{}, {"largeFrameworkCompression": False}])
def test_a_large_status_is_compressed_unless_that_is_turned_off(space, config):
    space.start_controller(**config)
    attempt = space.run(job(role(size=1400), executionType="Stop"))["attemptStatus"]
    if config:
        roles = attempt["taskRoleStatuses"]
    else:
        assert attempt["taskRoleStatuses"] is None
        roles = json.loads(gzip.decompress(base64.b64decode(attempt["taskRoleStatusesCompressed"])))
    assert len(roles[0]["taskStatuses"]) == 1400


def cause_every_snapshot(space):
    worker = unscheduled(size=2, retry=policy(1))
    template(worker)["metadata"] = {"labels": {"shard": "s{{FC_TASK_INDEX}}"}}
    space.create(job(worker, retryPolicy=policy(1)))
    first = space.when(lambda status: all(task["attemptStatus"]["podUID"] for task in tasks(status)))
    space.delete("pods/job-a-0")
    space.when(lambda status: retries(tasks(status)[0]) == 1)
    space.edit("taskRoles/0/taskNumber", 1)
    space.when(lambda status: len(tasks(status)) == 1)
    space.delete("configmaps/job-attempt")
    space.when(lambda status: retries(status) == 1)
    space.delete("frameworks/job")
    space.run(job(executionType="Stop", name="last"))
    return first


def test_the_log_has_none_of_a_jobs_values(served):
    worker = unscheduled(script="login hunter2", retry=policy(1))
    template(worker)["spec"]["containers"][0]["env"] = [{"name": "HF_TOKEN", "value": "hunter2"}]
    served.kubectl("apply", "-f", "-", stdin=job(worker))  # which keeps a copy in an annotation
    served.launched()
    served.delete("pods/job-a-0")
    served.when(lambda status: retries(tasks(status)[0]) == 1)
    served.delete("frameworks/job")
    until(lambda: served.controller.snapshots("OnFrameworkDeletion"))
    assert ("HF_TOKEN" in served.controller.log, "hunter2" in served.controller.log) == (True, False)


def test_snapshots(served):
    first = cause_every_snapshot(served)
    snapshots = served.controller.snapshots
    (retried_task,), (removed_task,) = snapshots("OnTaskRetry"), snapshots("OnTaskDeletion")
    assert (code(retried_task["status"]), code(removed_task["status"])) == (-101, -230)
    assert (retried_task["kind"], retried_task["spec"]["retryPolicy"]) == ("Task", policy(1))
    metadata = retried_task["metadata"]
    assert (metadata["name"], metadata["uid"]) == ("job-a-0", tasks(first)[0]["instanceUID"])
    assert metadata["labels"] == {
        "shard": "s0",
        "FC_FRAMEWORK_NAME": "job",
        "FC_TASKROLE_NAME": "a",
        "FC_TASK_INDEX": "0",
    }
    assert metadata["annotations"]["FC_CONFIGMAP_UID"] == first["attemptStatus"]["configMapUID"]
    assert not {"FC_POD_NAME", "FC_TASK_UID", "FC_TASK_ATTEMPT_ID"} & set(metadata["annotations"])

    (retried,), (deleted,) = snapshots("OnFrameworkRetry"), snapshots("OnFrameworkDeletion")
    assert (retried["kind"], retried["status"]["state"], code(retried["status"])) == (
        "Framework",
        "AttemptCompleted",
        -100,
    )
    assert (deleted["metadata"]["name"], retries(deleted["status"])) == ("job", 1)
    assert snapshots("OnPodDeletion")[0]["spec"]["containers"][0]["image"] == "busybox:stable"


def test_snapshots_can_be_turned_off_one_by_one_and_logged_as_json(space):
    off = {"framework": {"onFrameworkRetry": False}, "task": {"onTaskDeletion": False}, "pod": {"onPodDeletion": False}}
    controller = space.start_controller("--log-format=json", logObjectSnapshot=off)
    cause_every_snapshot(space)
    lines = [json.loads(line) for line in controller.log.splitlines()]
    logged = [(line["trigger"], line["snapshot"]["kind"]) for line in lines if "snapshot" in line]
    assert logged == [("OnTaskRetry", "Task"), ("OnFrameworkDeletion", "Framework")]
