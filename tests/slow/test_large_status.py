"""Statuses that are far too large to store as they are."""

import json
import random
import uuid

import pytest

from framework_controller.reconcile import budget
from framework_controller.reconcile.model.actions import Create
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.packing import Packer
from tests.support.bench import Bench, ended
from tests.support.build import job, role


@pytest.mark.parametrize(("size", "compress"), [(300, True), (300, False), (10_000, True)])
def test_messages_are_trimmed_to_fit_but_those_of_the_trigger_last(size, compress):
    rng = random.Random(1)
    bench = Bench(job(role(size=size)))
    bench.perform(*bench.plan().actions)
    (first,) = bench.plan().actions
    for task in bench.tasks():
        name = task.attempt_status.pod_name
        annotations = first.manifest["metadata"]["annotations"] | {"FC_TASK_UID": task.instance_uid}
        metadata = first.manifest["metadata"] | {"name": name, "annotations": annotations}
        messages = [rng.randbytes(2000).hex() + "<>" * 40 for _ in range(2)]
        status = {
            "phase": "Failed",
            "podIP": ".".join(str(each) for each in (10, *rng.randbytes(3))),
            "containerStatuses": [ended(1, name=f"c{n}", message=message) for n, message in enumerate(messages)],
        }
        bench.children[name] = {"kind": "Pod", "metadata": metadata, "status": status}
        metadata["uid"] = str(uuid.UUID(int=rng.getrandbits(128)))
        bench.show(name)
    assert not any(isinstance(action, Create) and action.kind is Kind.POD for action in bench.plan().actions)

    status, encoded = budget.fit(bench.framework, bench.status, compress, Packer())
    assert len(encoded) + 5 * (encoded.count(b"<") + encoded.count(b">")) < budget.OBJECT_BYTES
    assert status.attempt_status.completion_status == bench.outcome
    trigger, other = (
        task.attempt_status.completion_status for task in status.attempt_status.roles[0].task_statuses[:2]
    )
    assert trigger == bench.tasks()[0].attempt_status.completion_status
    details = json.loads(other.diagnostics.partition("unmatched: ")[2])
    assert [each["code"] for each in details["containers"]] == [1, 1]
    assert len(other.pod.containers[0].message) < 4000
