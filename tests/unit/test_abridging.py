import json

import pytest

from framework_controller.api import names
from framework_controller.controller.abridging import abridged
from framework_controller.controller.decoders import DECODERS
from framework_controller.controller.redacting import REDACTED, redacted
from framework_controller.reconcile.model.children import Kind

LIMIT = 8192
MARK = {names.ABRIDGED_ANNOTATION: "true"}
OURS = {names.TASK_UID: "task"}


def pod(variables=(), containers=1, **annotations):
    env = [{"name": "V", "value": value} for value in variables]
    statuses = [{"name": f"c{number}"} for number in range(containers)]
    metadata = {"name": "p", "uid": "u", "annotations": OURS | annotations, "managedFields": []}
    return {"metadata": metadata, "spec": {"containers": [{"env": env}]}, "status": {"containerStatuses": statuses}}


def logged(document):
    text = abridged(json.dumps(document).encode(), LIMIT)
    assert len(text) <= LIMIT
    return json.loads(text)


def test_a_snapshot_within_the_limit_is_left_as_it_is():
    assert logged(pod(["v" * 5000])) == pod(["v" * 5000])


def test_long_texts_are_cut_first():
    found = logged(pod(["é" * 900_000, "short"], notes="n" * 9000))
    assert found["spec"] == pod(["é" * 1000 + "...", "short"])["spec"]
    assert found["metadata"] == {"name": "p", "uid": "u", "annotations": OURS | MARK | {"notes": "n" * 1000 + "..."}}


@pytest.mark.parametrize(("containers", "parts"), [(1, {"metadata", "status"}), (1000, {"metadata"})])
def test_then_the_spec_goes_and_then_the_status(containers, parts):
    found = logged(pod(["v"] * 1000, containers, notes="n"))
    assert (set(found), found["metadata"]["annotations"]) == (parts, OURS | MARK)


def test_a_template_of_any_depth_is_abridged():
    text = b'{"metadata": {"name": "p"}, "spec": %s}' % (b"[" * 9000 + b"]" * 9000)
    assert json.loads(abridged(text, LIMIT))["metadata"]["annotations"] == MARK


def test_the_cache_keeps_only_the_annotations_that_the_controller_reads():
    assert DECODERS[Kind.POD](json.dumps(pod(notes="n")).encode()).metadata.annotations == OURS


@pytest.mark.parametrize(
    "variables", [[{"name": "TOKEN", "value": "hunter2"}], {"TOKEN": "hunter2"}, ["TOKEN=hunter2"]]
)
def test_users_values_are_taken_out_wherever_they_stand(variables):
    probe = {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}}
    main = {"image": "i", "env": variables, "command": ["login", "hunter2"], "livenessProbe": probe}
    notes = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", names.VALUES_ANNOTATION: "hunter2"}
    roles = [{"task": {"pod": {"spec": {"initContainers": [main]}}}}]
    document = {"metadata": {"annotations": notes, "labels": {"env": "prod"}}, "spec": {"taskRoles": roles}}
    text = redacted(json.dumps(document).encode())
    assert (b"hunter2" in text, json.loads(text)["metadata"]["labels"]) == (False, {"env": "prod"})


def test_a_snapshot_keeps_its_form_and_the_controllers_own_variables():
    own, reference = {"name": names.TASK_INDEX, "value": "3"}, {"name": "A", "valueFrom": {"secretKeyRef": {}}}
    document = {"spec": {"containers": [{"env": [own, reference, {"name": "B", "value": "b"}]}]}, "status": {"a": 1}}
    expected = {"containers": [{"env": [own, reference, {"name": "B", "value": REDACTED}]}]}
    assert json.loads(redacted(json.dumps(document).encode())) == document | {"spec": expected}
