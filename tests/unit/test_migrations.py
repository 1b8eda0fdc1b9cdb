"""Statuses of FrameworkController and of earlier formats, as every reader gets them."""

import json
from pathlib import Path

import pytest

from framework_controller.api import admitted
from framework_controller.api.framework import decode_framework
from framework_controller.api.migrations import migrated
from framework_controller.jobs.job import Job

STORED = Path(__file__).parents[1] / "stored"


def frameworks(name):
    return {each["metadata"]["name"]: each for each in json.loads((STORED / f"{name}.json").read_text())["frameworks"]}


def status_of(document):
    return decode_framework(json.dumps(document).encode()).status


def test_an_outcome_of_frameworkcontroller_gets_a_message():
    stored = frameworks("frameworkcontroller-1.0")
    assert (Job(stored["completed"]).message, Job(stored["running"]).message) == ("Succeeded", "")
    outcome = stored["completed"]["status"]["attemptStatus"]["completionStatus"]
    outcome |= {"code": 1, "phrase": "Broken", "diagnostics": "why"}
    outcome["trigger"] |= {"taskRoleName": "a", "taskIndex": 0}
    assert Job(stored["completed"]).message == "Broken (1) in a-0: why"


def test_a_status_without_a_timeline_gets_its_present_activity_as_one():
    status = status_of(frameworks("format-7")["running"])
    assert [(each.activity, each.since) for each in status.timeline] == [("running", status.activity_since)]


def test_a_gang_that_was_admitted_with_accelerators_that_did_not_count_keeps_its_room():
    document = frameworks("format-13")["holder"]
    document["status"]["gang"]["admittedGpus"] = {"a": 0}
    framework = decode_framework(json.dumps(document).encode())
    assert admitted.size(framework.status.gang, framework.spec.task_roles[0]) == 1


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.json")))
def test_every_format_is_read_and_what_it_stored_is_not_replaced(name):
    for document in frameworks(name).values():
        status, stored = status_of(document), document["status"]
        assert migrated(status) is status
        assert status.message == stored.get("message", status.message)
        if "timeline" in stored:
            assert [each.activity or None for each in status.timeline] == [
                each.get("activity") for each in stored["timeline"]
            ]


def test_the_nulls_that_an_older_crd_kept_in_a_spec_are_read_as_the_server_will_soon_give_them():
    def read(**spec):
        framework = decode_framework(json.dumps({"metadata": {"name": "a"}, "spec": spec}).encode())
        return framework.spec, framework.spec_problem

    role = {"name": "a", "taskNumber": 1, "task": {"pod": {"spec": {"nodeName": None}}}}
    with_nulls = role | {"frameworkAttemptCompletionPolicy": None, "task": role["task"] | {"retryPolicy": None}}
    recovery = {"hangTimeoutSec": None}
    assert read(taskRoles=None, retryPolicy=None) == read()
    assert read(taskRoles=[with_nulls], recovery=recovery, description=None) == read(
        taskRoles=[role], recovery=recovery
    )
    assert read(taskRoles=[role], recovery=recovery)[1] is None
    assert "spec.taskRoles[0].taskNumber" in read(taskRoles=[role | {"taskNumber": "one"}], retryPolicy=None)[1]
