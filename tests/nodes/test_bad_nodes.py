"""Tasks leave real nodes: for a signal, a hardware error, and a node check."""

import contextlib
import re

from tests.support.build import SLEEP, container, job, policy, python_role, role, with_gpu
from tests.support.cli import ok, rows
from tests.support.nodes import ECC
from tests.support.status import code, condition, counted, nodes, pod_uids, restarts, retries
from tests.support.waiting import until


def knowing_its_node(a_role):
    container(a_role)["env"] = [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    return a_role


@contextlib.contextmanager
def sick(space, node):
    space.kubectl("label", "node", node, "sagemaker.amazonaws.com/node-health-status=UnschedulablePendingReboot")
    try:
        yield
    finally:
        space.kubectl("label", "node", node, "sagemaker.amazonaws.com/node-health-status-")


def test_a_task_stays_on_a_sick_node_until_there_is_room_and_then_only_its_pod_is_replaced(free_gpus, recovering):
    space = recovering
    trainer, helper = with_gpu(python_role(code="until_go()"), 2), python_role("b", "until_go()")
    helper["task"]["pod"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "node2"}
    space.create(job(with_gpu(role(script=SLEEP, nodeSelector={"kubernetes.io/hostname": "node2"}), 2), name="other"))
    space.running("other")
    space.create(job(trainer, helper, recovery={"inPlace": True}))
    before = space.running()
    with sick(space, "node1"):
        space.says("UnschedulablePendingReboot, so the task moves as soon as there is room")
        assert rows(ok(space, "nodes"))["node1"][0] == "Unhealthy"
        space.stop("other")
        after = space.when(lambda status: restarts(status) and condition(status, "Ready")[0] == "True")
    assert (nodes(after), pod_uids(after)[1], counted(after)) == (["node2", "node2"], pod_uids(before)[1], 0)
    until(lambda: {"NodeFault", "TaskMoved"} <= {each["reason"] for each in space.events()})


def test_a_hardware_error_moves_a_job_at_no_cost_and_one_that_lies_still_ends(recovering):
    space = recovering
    once = python_role(code=f"if not run: sys.exit({ECC!r})")
    space.create(job(once, recovery={"inPlace": True}))
    space.create(job(role(script=f"echo {ECC!r}; exit 1"), name="liar", retryPolicy={"retryDisruptions": True}))
    status = space.completed()
    (fault,) = status["nodeFaults"]["latest"]
    assert (code(status), counted(status), {fault["nodeName"], *nodes(status)}) == (0, 0, {"node1", "node2"})
    assert re.search(r"NodeHardwareError.*had an ECC error.*Moved: +a-0 from node", ok(space, "why", "job"), re.DOTALL)
    status = space.completed("liar")
    assert (code(status), retries(status), status["nodeFaults"]["claims"]) == (1, 3, 3)


def test_a_task_whose_check_fails_moves_before_any_has_started_and_a_check_that_never_passes_says_so(recovering):
    space = recovering
    trainer = knowing_its_node(python_role(code="print('trains in run', run)", size=2))
    prefers = {
        "weight": 100,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node1"]}]},
    }
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefers]}}
    trainer["task"]["pod"]["spec"]["affinity"] = affinity
    check = {"command": ["sh", "-c", 'echo "checking $NODE"; [ $NODE$FC_TASK_INDEX != node11 ]']}
    space.create(job(trainer, recovery={"inPlace": True, "nodeCheck": check}, discovery={"dns": True}, keepPods="All"))
    hopeless = {"inPlace": True, "nodeCheck": {"command": ["sh", "-c", "echo no data; exit 3"]}}
    space.create(job(python_role(), name="hopeless", recovery=hopeless, retryPolicy=policy(5)))
    status = space.completed()
    assert (code(status), counted(status), nodes(status)[1]) == (0, 0, "node2")
    assert re.findall("trains.*", space.log_of("job-a-0") + space.log_of("job-a-1")) == ["trains in run 1"] * 2
    status = space.completed("hopeless")
    assert (code(status), counted(status)) == (-360, 0)
    story = " ".join(ok(space, "why", "hopeless").split())
    assert re.search("passed nowhere, so the fault is in the check.*exited with 3: no data", story)
