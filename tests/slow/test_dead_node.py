"""A node that dies."""

import signal

from tests.support.build import SLEEP, job, role, with_gpu
from tests.support.cli import ok, rows
from tests.support.programs import read, signal_inside
from tests.support.space import code, condition, nodes, retries

FREE_RETRIES = {"retryDisruptions": True}


def test_a_node_that_dies_is_named_avoided_and_costs_no_retry_once_it_is_deleted(own_cluster):
    own = own_cluster(nodes=2)
    own.start_controller()
    talker = with_gpu(role(script=f"echo hello; {SLEEP}", size=2), 2)
    own.create(job(talker, gang={}, retryPolicy=FREE_RETRIES))
    survivor = nodes(own.running()).index("node1")
    signal_inside(own.sandbox, lambda each: b"--node-ip=10.95.0.102" in read(each / "cmdline"), signal.SIGSTOP)

    own.create(job(role(nodeSelector={"kubernetes.io/hostname": "node2"}), name="late", gang={}))
    assert condition(own.says("the node node2 has not answered", "late"), "Admitted")[0] == "False"
    logs = own.ctl("logs", "job", "--all")
    assert (logs.returncode, logs.stdout, "node2 does not answer" in logs.stderr) == (
        1,
        f"[a-{survivor}] hello\n",
        True,
    )
    assert condition(own.says("the node node2 has stopped answering"), "Stalled") == ("True", "NodeLost")
    shown = rows(ok(own, "get", "job"))
    assert (shown[f"job-a-{survivor}"][0], shown[f"job-a-{1 - survivor}"][0]) == ("Running", "Unknown")

    own.kubectl("delete", "node", "node2")
    status = own.when(retries)
    outcome = status["previousAttempts"][0]["completionStatus"]
    assert (outcome["code"], "node2, which no longer exists" in outcome["diagnostics"]) == (-101, True)
    assert (status["retryPolicyStatus"]["accountableRetriedCount"], code(own.status("late"))) in [(0, None), (0, -130)]
