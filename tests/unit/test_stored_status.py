"""The status as JSON: its keys, its compression and its size."""

import base64
import gzip
import json
import random

import msgspec
import pytest
from msgspec.structs import replace

from framework_controller.api.compression import THRESHOLD_BYTES
from framework_controller.api.framework import decode_framework
from framework_controller.reconcile import budget
from framework_controller.reconcile.packing import Packer
from tests.support.bench import Bench
from tests.support.build import job, role

LIFECYCLE = {"state", "startTime", "runTime", "completionTime", "transitionTime", "retryPolicyStatus", "attemptStatus"}
ATTEMPT = {"id", "startTime", "runTime", "completionTime", "instanceUID", "completionStatus"}
OUTCOME = {"code", "phrase", "type", "diagnostics"}


def stored(bench, compress=True):
    return json.loads(budget.fit(bench.framework, bench.status, compress, Packer())[1])


def test_every_key_is_present_even_while_null():
    status = stored(Bench(job(role("a"), role("b", size=0), executionType="Create")).settle())
    attempt = status["attemptStatus"]
    filled, empty = attempt["taskRoleStatuses"]
    (task,) = filled["taskStatuses"]
    assert set(status) >= LIFECYCLE
    assert set(status["retryPolicyStatus"]) >= {"totalRetriedCount", "accountableRetriedCount", "retryDelaySec"}
    assert set(attempt) >= ATTEMPT | {"configMapName", "configMapUID"}
    assert set(filled) >= {"name", "instanceUID", "podGracefulDeletionTimeoutSec"}
    assert set(task) >= LIFECYCLE | {"index", "instanceUID", "deletionPending"}
    assert set(task["attemptStatus"]) >= ATTEMPT | {"podName", "podUID", "podIP", "podHostIP", "podNodeName"}
    assert (empty["taskStatuses"], status["startTime"]) == ([], "2027-01-15T08:00:00Z")
    assert "taskRoleStatusesCompressed" not in attempt


def test_an_empty_trigger_or_pod_is_left_out():
    attempt = stored(Bench(job(executionType="Stop")).settle())["attemptStatus"]
    assert set(attempt["completionStatus"]) == OUTCOME
    assert set(attempt["taskRoleStatuses"][0]["taskStatuses"][0]["attemptStatus"]["completionStatus"]) == OUTCOME


def test_null_attributes_are_read():
    bench = Bench(job()).settle().exit("a-0", 0).settle()
    document = bench.framework.document(bench.status).replace(b'"attributes":[]', b'"attributes":null')
    assert decode_framework(document).status.attempt_status.completion_status.type.attributes is None


def test_compression_starts_at_700_kib_and_reads_back_whole():
    below = Bench(job(role(size=1200), executionType="Create")).settle()
    assert len(msgspec.json.encode(below.status.attempt_status.roles)) < THRESHOLD_BYTES
    assert len(stored(below)["attemptStatus"]["taskRoleStatuses"][0]["taskStatuses"]) == 1200

    above = Bench(job(role(size=1400), executionType="Create")).settle()
    attempt = stored(above)["attemptStatus"]
    assert attempt["taskRoleStatuses"] is None
    plain = json.loads(gzip.decompress(base64.b64decode(attempt["taskRoleStatusesCompressed"])))
    assert plain == stored(above, compress=False)["attemptStatus"]["taskRoleStatuses"]
    assert decode_framework(json.dumps(above.manifest | {"status": stored(above)}).encode()).status == above.status


@pytest.mark.parametrize("sizes", [(), (0,), (250,), (700, 0, 3, 249, 1), (1,) * 300])
def test_tasks_that_are_packed_again_and_again_unpack_as_their_plain_json(sizes):
    (model,) = Bench(job(executionType="Create")).settle().status.attempt_status.roles
    rng, packer, (task,) = random.Random(0), Packer(), model.task_statuses
    assert len(msgspec.json.encode(task)) > budget._LEAST_TASK_BYTES
    tasks = [[replace(task, index=index) for index in range(size)] for size in sizes]
    for _ in range(10):
        roles = [replace(model, name=f"r{n}\0", task_statuses=tuple(each)) for n, each in enumerate(tasks)]
        assert gzip.decompress(packer.pack(roles)) == msgspec.json.encode(roles)
        for each in rng.sample(tasks, min(len(tasks), 1)):
            position = rng.randint(0, len(each))
            each[position : position + rng.randint(0, 2)] = [replace(task, instance_uid="x" * rng.randrange(9))]


def test_a_status_that_fits_in_no_other_way_is_compressed_whatever_the_setting():
    bench = Bench(job(role(size=5000), executionType="Create")).settle()
    assert "taskRoleStatusesCompressed" in stored(bench, compress=False)["attemptStatus"]
