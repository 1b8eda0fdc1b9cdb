"""What the API server makes of the CRD."""

import json

import msgspec
import pytest

from framework_controller.api.spec import TaskRole
from framework_controller.documents import yaml_reader
from framework_controller.kube.errors import ApiError
from framework_controller.pods import manifests
from tests.support import programs
from tests.support.build import job, policy, role, template, unscheduled
from tests.support.clusters import install, restart_garbage_collector
from tests.support.legacy import loose_crd
from tests.support.lineup import after
from tests.support.programs import ROOT
from tests.support.status import code, result
from tests.support.waiting import until


def test_defaults(space):
    bare_role = {"name": "a", "task": role()["task"]}
    spec = space.create(job(bare_role))["spec"]
    assert (spec["executionType"], spec["retryPolicy"]) == ("Start", policy(0, fancy=False))
    (stored,) = spec["taskRoles"]
    assert (stored["taskNumber"], stored["task"]["retryPolicy"]) == (1, policy(0, fancy=False))
    assert stored["frameworkAttemptCompletionPolicy"] == {"minFailedTaskCount": 1, "minSucceededTaskCount": -1}


def test_an_explicit_zero_threshold_stays(space):
    (stored,) = space.create(job(role(fail_at=0)))["spec"]["taskRoles"]
    assert stored["frameworkAttemptCompletionPolicy"]["minFailedTaskCount"] == 0


@pytest.mark.parametrize(
    ("malformed", "named"),
    [
        (job(role("a"), role("a", size=3)), "spec.taskRoles[1]: Duplicate value"),
        (job() | {"spec": {}}, "spec.taskRoles: Required value"),
        (job(taskRoles=None), "spec.taskRoles: Required value"),
        (job() | {"spec": None}, "spec: Required value"),
        (job(*(role(name, size=10_000) for name in "abcde")), "at most 10000 tasks in all"),
        (job(role(size=-1)), "spec.taskRoles[0].taskNumber"),
        (job(role(size="2")), "spec.taskRoles[0].taskNumber"),
        (job(role("Worker")), "spec.taskRoles[0].name"),
        (job(role("a-")), "spec.taskRoles[0].name"),
        (job({"name": "a", "task": {}}), "spec.taskRoles[0].task.pod: Required value"),
        (job(role(fail_at=-2)), "minFailedTaskCount"),
        (job(retryPolicy=policy(-3)), "spec.retryPolicy.maxRetryCount"),
        (job(executionType="Pause"), "spec.executionType"),
        (job(role("a"), after(role("b"), a="Done")), "spec.taskRoles[1].dependsOn[0].state"),
        (job(role(size=2) | {"minTaskNumber": 3}), "must be at most taskNumber"),
        (job(name="a.b"), "metadata.name"),
        (job(name="a" * 64), "metadata.name"),
    ],
)
def test_a_malformed_framework_is_refused_with_the_field_named(space, malformed, named):
    with pytest.raises(ApiError) as raised:
        space.create(malformed)
    assert raised.value.status == 422
    assert named in raised.value.message


def test_of_recovery_only_the_times_and_the_pattern_can_be_edited_and_that_must_be_one(space):
    space.create(job(recovery={}))
    space.edit("recovery", {"hangTimeoutSec": 5, "progressPattern": r"step (\d+)"})
    for path, value, cause in (
        ("recovery/progressPattern", "step (", "missing closing"),
        ("recovery/inPlace", True, "nor can inPlace be edited"),
        ("recovery/hangTimeoutSec", 0, "greater than or equal to 1"),
    ):
        with pytest.raises(ApiError, match=cause):
            space.edit(path, value)


def test_the_order_of_roles_cannot_be_edited(space):
    space.create(job(after(role("a"), b="Ready"), role("b")))
    with pytest.raises(ApiError, match="cannot be edited"):
        space.edit("taskRoles/0/dependsOn/0/state", "Succeeded")


def test_a_framework_cannot_grow_past_the_limit(space):
    space.create(job(role("a", size=10_000), role("b", size=0)))
    with pytest.raises(ApiError, match="at most 10000 tasks"):
        space.edit("taskRoles/1/taskNumber", 1)


def test_what_known_clients_send(served):
    sloppy = unscheduled(succeed_at=5, restartPolicy="OnFailure", privileged=False)
    sloppy["task"] |= {"gpuNum": 1, "podGracefulDeletionTimeoutSec": None}
    template(sloppy)["spec"]["containers"][0]["resources"] = {"limits": {"cpu": 0.5, "nvidia.com/gpu": 1}}
    sent = job(sloppy, role("idle", size=0), name="1st", description=None)
    served.create(sent | {"status": None})
    until(served.pods)

    served.patch("frameworks/1st", {"spec": sent["spec"] | {"executionType": "Stop"}})
    stopped = served.completed("1st")
    served.patch("frameworks/1st", {"spec": {"executionType": "Start"}, "status": {"state": "AttemptRunning"}})
    served.run(job(executionType="Stop", name="later"))  # so the controller has seen that edit
    assert (code(stopped), served.pods()) == (-210, {})
    assert served.when(lambda status: status["observedGeneration"] == 3, "1st") == stopped | {"observedGeneration": 3}


def test_kubectl_shows_columns_and_explains_fields(served):
    served.run(job(role(size=2), executionType="Stop"))
    header, row = (line.split() for line in served.kubectl("get", "fw").splitlines())
    assert header == ["NAME", "STATE", "READY", "RETRIES", "RESULT", "AGE"]
    assert row[:5] == ["job", "Completed", "0/2", "0", "StopFrameworkRequested"]
    assert "-1 retries every failure" in served.kubectl("explain", "fw.spec.retryPolicy.maxRetryCount")


@pytest.mark.parametrize("example", sorted((ROOT / "examples").rglob("*.yaml")), ids=lambda path: path.name)
def test_every_example_and_its_pods_are_accepted(space, example):
    has_job = example.name != "nfs-volume.yaml"
    converted = programs.run("frameworkctl", "convert", example).stdout if has_job else example.read_text()
    assert "created" in space.kubectl("create", "--dry-run=server", "-f", "-", stdin=converted)
    documents, _ = yaml_reader.read(converted.encode(), "converted")
    for each in (each for document in documents for each in document.get("spec", {}).get("taskRoles", ())):
        pod = manifests.trial_pod(space.name, "job", msgspec.convert(each, TaskRole))
        assert "created" in space.kubectl("create", "--dry-run=server", "-f", "-", stdin=pod)


def test_yaml_is_read_as_kubectl_reads_it(space):
    scalars = "y N on Off tRue ~ Null 0o644 0644 089 0x1F 0b11 1_000 _1 +1 -0 1e3 1.5e-1 .5 1. 1:30 2020-01-02 = 1.2.3"
    text = (
        "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n"
        "base: &base {a: 1, b: 2}\nmerged: {<<: [*base, {b: 3, c: 4}], a: 0}\ntwice: {k: 1, k: 2}\n"
        "keys: {1: a, yes: b, 1.5: c}\ntagged: [!!str 1, !!int '2', !!binary aGk=]\n"
        "scalars:\n" + "".join(f"- {scalar}\n" for scalar in scalars.split())
    )
    by_kubectl = space.kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", "-", stdin=text)
    assert json.dumps(yaml_reader.read(text.encode(), "text")[0][0], sort_keys=True) == json.dumps(
        json.loads(by_kubectl), sort_keys=True
    )


def test_objects_stored_under_a_looser_crd_fail_alone_or_can_be_stopped_and_deleted(bare):
    install(bare.sandbox, loose_crd())
    stored = {
        "twice": job(role("a"), role("a", size=3)),
        "huge": job(*(role(name, size=10_000) for name in "abcde")),
        "empty": job({"name": "a", "taskNumber": 1, "task": {}}),
        "null": job(taskRoles=None),
        "good": job(unscheduled()),
    }
    for name, each in stored.items():
        bare.create(each | {"metadata": {"name": name}})
    bare.start_controller()

    for name, field in (("twice", "spec.taskRoles"), ("huge", "spec.taskRoles"), ("empty", "taskRoles[0].task")):
        outcome = result(bare.completed(name))
        assert (outcome["code"], field in outcome["diagnostics"]) == (-200, True)
    assert list(until(bare.pods)) == ["good-a-0"]
    for name in ("twice", "huge", "null", "good"):
        bare.patch(f"frameworks/{name}", {"spec": stored[name]["spec"] | {"executionType": "Stop"}})
    assert [code(bare.completed(name)) for name in ("null", "good")] == [-210, -210]
    restart_garbage_collector(bare.sandbox)
    for name in stored:
        bare.delete(f"frameworks/{name}", propagationPolicy="Foreground")
    until(lambda: bare.get("frameworks")["items"] == [], lambda: bare.get("frameworks"))
