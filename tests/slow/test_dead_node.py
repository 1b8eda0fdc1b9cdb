"""A node that dies."""

import re
import signal

from tests.support import programs
from tests.support.build import SLEEP, container, job, policy, python_role, role, template, with_gpu
from tests.support.cli import ok, rows
from tests.support.programs import read, signal_inside
from tests.support.status import code, condition, counted, nodes, pod_uids, restarts, retries
from tests.support.waiting import until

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
    assert "since only the agent of spec.recovery can show" in own.says("`kubectl delete node node2`")["message"]
    shown = rows(ok(own, "get", "job"))
    assert (shown[f"job-a-{survivor}"][0], shown[f"job-a-{1 - survivor}"][0]) == ("Running", "Unknown")

    own.kubectl("delete", "node", "node2")
    status = own.when(retries)
    outcome = status["previousAttempts"][0]["completionStatus"]
    assert (outcome["code"], "node2, which no longer exists" in outcome["diagnostics"]) == (-101, True)
    assert (status["retryPolicyStatus"]["accountableRetriedCount"], code(own.status("late"))) in [(0, None), (0, -130)]


# It would save its work on SIGTERM, as a trainer does.
APPENDS = """
    def write(word):
        with open("/mnt/runs", "a") as file:
            file.write(f"{run} {index} {word}\\n")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(write("saves")))
    while True:
        write("steps")
        time.sleep(0.05)
"""


def test_a_node_that_loses_its_network_or_its_power_is_left_behind_and_never_writes_again(own_cluster):
    own = own_cluster(nodes=3)
    own.start_controller(agents=True, everywhere=True)
    file = own.claim_shared_volume() / "runs"
    workers = with_gpu(python_role(code=APPENDS, size=2), 2)
    container(workers)["volumeMounts"] = [{"name": "shared", "mountPath": "/mnt"}]
    template(workers)["spec"]["volumes"] = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
    own.create(job(workers, gang={"spareNodes": 1}, recovery={"inPlace": True}))

    def sandbox(*arguments):
        done = programs.run("frameworkctl", "sandbox", *arguments, FRAMEWORK_SANDBOX_DIR=own.sandbox.layout.root)
        assert done.returncode == 0, done.stderr

    def at_work(run):
        status = own.when(lambda status: restarts(status) == run and condition(status, "Ready")[0] == "True")
        until(lambda: file.exists() and all(file.read_text().count(f"{run} {each} steps") > 40 for each in (0, 1)))
        return status

    before = at_work(0)
    for run, how in enumerate(("network", "power"), 1):
        lost, (spare,) = nodes(before)[1], {"node1", "node2", "node3"} - set(nodes(before))
        sandbox("break", lost, "--how", how)
        after = at_work(run)
        assert (nodes(after), pod_uids(after)[0], counted(after)) == ([nodes(before)[0], spare], pod_uids(before)[0], 0)
        assert re.search(
            rf"NodeLost \(-104\).*node {lost} fell silent.*Moved: +a-1 from {lost} to {spare}\n +Cost: +\d+s",
            ok(own, "why", "job"),
            re.DOTALL,
        )
        until(
            lambda lost=lost: "Suspected" in rows(ok(own, "nodes"))[lost] or "NotReady" in rows(ok(own, "nodes"))[lost]
        )
        sandbox("mend", lost)
        until(lambda: sum(b"agent.zip" in read(each / "cmdline") for each in programs.processes_of(own.sandbox)) == 2)
        assert ok(own, "nodes", "clear", lost) == f"The record of {lost} is cleared.\n"
        before = own.when(lambda status, lost=lost: status["gang"]["nodes"].get("+spare") == {lost: 1})
    runs = [int(line.split()[0]) for line in file.read_text().splitlines()]
    assert (runs == sorted(runs), " 1 saves" in file.read_text()) == (True, False)
    reboot_under_a_job_without_an_agent(own, sandbox)


def reboot_under_a_job_without_an_agent(own, sandbox):
    own.stop("job")
    own.create(job(role(script=SLEEP), name="plain", retryPolicy=policy(1)))
    (node,) = nodes(own.running("plain"))
    sandbox("break", node, "--how", "power")
    sandbox("mend", node)
    status = own.when(retries, "plain")
    assert (status["previousAttempts"][0]["completionStatus"]["code"], counted(status)) == (-104, 0)
