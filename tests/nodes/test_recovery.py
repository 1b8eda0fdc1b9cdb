"""`spec.recovery`, with real agents in real pods."""

import re
import signal

import pytest

from tests.support.build import BARRIER_DIRECTORY, container, job, policy, python_role, role
from tests.support.status import code, condition, counted, pod_uids, restarts, result, retries, tasks
from tests.support.waiting import until

IN_PLACE = {"recovery": {"inPlace": True}, "retryPolicy": policy(3)}

CRASH_ON_GO = """
    print("run", run, "begins")
    until_go()
    raise ValueError(f"bad batch in run {run}")
"""


def said(space, pod, text):
    return until(lambda: text in (log := space.kubectl("logs", pod, "-c", "main", check=False).stdout) and log)


def at_work(space, count):
    return space.when(lambda status: restarts(status) == count and condition(status, "Ready")[0] == "True")


def test_a_crash_restarts_every_command_in_its_pod_until_the_retries_are_used_up(recovering):
    space = recovering
    saves = 'signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved in run", run)))\n    '
    workers = python_role(code=f"\n    {saves.strip()}{CRASH_ON_GO}", size=3, automountServiceAccountToken=False)
    space.create(job(workers, recovery={"inPlace": True}, retryPolicy=policy(2), keepPods="Failed", gang={}))
    pods = pod_uids(at_work(space, 0))
    for run in (0, 1):
        for index in range(3):
            said(space, f"job-a-{index}", f"run {run} begins")
        space.let_go(f"job-a-{run + 1}")
        status = at_work(space, run + 1)
    assert (pod_uids(status), retries(status), status["retryPolicyStatus"]["accountableRetriedCount"]) == (pods, 0, 2)
    assert re.findall("run . begins|saved.*", said(space, "job-a-0", "run 2 begins")) == [
        *("run 0 begins", "saved in run 0", "run 1 begins", "saved in run 1", "run 2 begins")
    ]

    space.let_go("job-a-0")
    status = space.completed()
    assert (code(status), result(status)["trigger"]["taskIndex"], list(space.pods())) == (1, 0, ["job-a-0"])
    assert re.fullmatch(
        r"ContainerUnrecognizedFailed \(1\) in a-0 on node.: ValueError: bad batch in run 2", status["message"]
    )

    story = space.ctl("why", "job").stdout
    assert re.findall(r"Culprit: (\S+) on node|(ValueError: .*)|Done: +(.*)", story) == [
        *(("a-1", "", ""), ("", "ValueError: bad batch in run 0", ""), ("", "", "restarted in place")),
        *(("a-2", "", ""), ("", "ValueError: bad batch in run 1", ""), ("", "", "restarted in place")),
        *(("a-0", "", ""), ("", "ValueError: bad batch in run 2", ""), ("", "", "no retry, so the job ended")),
    ], story
    for flags, run in ((["job", "--previous"], 1), (["--previous", "job"], 1), (["job", "-p", "2"], 0)):
        lines = space.ctl("logs", *flags).stdout.splitlines()
        assert (lines[0], lines[-1]) == (f"run {run} begins", f"ValueError: bad batch in run {run}")
    assert "has 2 earlier runs" in space.ctl("logs", "job", "--previous=3").stderr
    until(lambda: {"RunFailed", "RestartedInPlace"} <= {event["reason"] for event in space.events()})
    assert re.findall(r"(RunFailed|RestartedInPlace) .*(code|restart)=(\d+)", space.controller.log)[:4] == [
        *(("RunFailed", "code", "1"), ("RestartedInPlace", "restart", "1")),
        *(("RunFailed", "code", "1"), ("RestartedInPlace", "restart", "2")),
    ]
    space.ctl("delete", "job")
    assert [each["metadata"]["name"] for each in space.get("configmaps")["items"]] == ["kube-root-ca.crt"]


def test_only_a_lost_pod_is_replaced_and_its_new_address_and_a_rescale_reach_the_others(recovering):
    space = recovering
    script = f"""
        hosts = open("{BARRIER_DIRECTORY}/hostfile").read().split()
        print("run", run, "has", os.environ["MASTER_ADDR"], os.environ["WORLD_SIZE"], *hosts, os.environ["MASTER_PORT"])
        until_go()
    """
    workers = python_role(code=script, size=2)
    container(workers)["env"] = [{"name": "MASTER_PORT", "value": "7"}]
    retry = policy(0) | {"retryDisruptions": True}
    space.create(job(workers, **IN_PLACE | {"retryPolicy": retry}, discovery={"presets": ["pytorch"], "barrier": True}))
    before = pod_uids(at_work(space, 0))
    space.edit("taskRoles/0/taskNumber", 3)
    said(space, "job-a-2", "run 0 has")
    space.delete("pods/job-a-0")
    status = at_work(space, 1)
    addresses = [task["attemptStatus"]["podIP"] for task in tasks(status)]
    for index in range(3):
        said(space, f"job-a-{index}", f"run 1 has {addresses[0]} 3 {' '.join(addresses)} 7\n")
    (run,) = status["previousAttempts"]
    assert (pod_uids(status)[0] != before[0], pod_uids(status)[1] == before[1]) == (True, True)
    assert (run["completionStatus"]["code"], run["replacedTasks"], retries(status)) == (-101, "a-0", 0)
    assert space.ctl("logs", "job", "-p", "--role=a", "-i1").stdout.startswith("run 0 has job-a-0.job 2 ")
    space.let_go("job-a-0", "job-a-1", "job-a-2")
    assert code(space.completed()) == 0


def test_a_finished_task_runs_again_and_the_same_culprit_twice_gets_another_node(recovering):
    space = recovering
    space.create(
        job(python_role("done", 'print("ran", run)'), python_role(code=CRASH_ON_GO), keepPods="All", **IN_PLACE)
    )
    nodes = []
    for run in range(3):
        said(space, "job-done-0", f"ran {run}")
        said(space, "job-a-0", f"run {run} begins")
        status = space.when(lambda status: tasks(status)[0]["state"] == "Completed")
        nodes.append((pod_uids(status)[1], tasks(status)[1]["attemptStatus"]["podNodeName"]))
        if run < 2:
            space.let_go("job-a-0")
    assert (nodes[0] == nodes[1], nodes[1][1] != nodes[2][1]) == (True, True)


def test_a_hang_is_caught_with_its_stack_and_quiet_ranks_and_bars_raise_no_alarm(recovering):
    space = recovering
    script = """
        def load_batch():
            time.sleep(9999)
        def all_reduce():
            until_go() if run else time.sleep(9999)
        if index == 0:
            print("loading")
            time.sleep(6 * (run == 0))
            for step in range(1, 31):
                print(f"\\rstep {step + 100 * run}/130", end="", file=sys.stderr)
                time.sleep(0.2)
            while run and not os.path.exists("/tmp/go"):
                step += 1
                print(f"\\rstep {step + 100}/130", end="", file=sys.stderr)
                time.sleep(0.2)
        load_batch() if (index, run) == (1, 0) else all_reduce()
    """
    recovery = {"inPlace": True, "hangTimeoutSec": 4, "progressPattern": r"step (\d+)"}
    space.create(job(python_role(code=script, size=3), recovery=recovery, retryPolicy=policy(1)))
    status = space.when(lambda status: restarts(status) == 1 and status["activity"] == "running")
    (run,) = status["previousAttempts"]
    outcome = run["completionStatus"]
    assert (outcome["code"], outcome["trigger"]["taskIndex"], run["progress"]["step"]) == (-340, 1, 30)
    assert [(each["tasks"], each["frames"].split()[0]) for each in run["hang"]["stacks"]] == [
        *(("a-1", "load_batch"), ("a-0, a-2", "all_reduce"))
    ]
    assert (status["secondsSpent"]["hung"] >= 4, status["secondsSpent"]["starting"] >= 6) == (True, True)
    assert re.search(r"Suspect: a-1 on node.\n  Stack: +a-1\n    \| load_batch", space.ctl("why", "job").stdout)
    assert re.search(r"Step: +1\d\d\nGoodput: +\d+% \(.*hung", space.ctl("get", "job").stdout)
    assert re.search(r"STEP +GOODPUT\njob +Running .* 1\d\d +\d+%", space.ctl("list").stdout)
    space.edit("recovery/hangTimeoutSec", 600)
    space.let_go("job-a-2", "job-a-1", "job-a-0")
    assert code(space.completed()) == 0


def test_a_victim_that_fails_first_is_not_the_culprit(recovering):
    space = recovering
    space.claim_shared_volume()
    script = f"""
        sign = pathlib.Path("/mnt/{space.name}")
        if index == 0:
            until_go()
            sign.touch()
            raise RuntimeError("Connection closed by peer [10.0.0.1]:1")
        while not sign.exists(): time.sleep(0.02)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGSEGV)
    """
    workers = python_role(
        code=script, size=2, volumes=[{"name": "s", "persistentVolumeClaim": {"claimName": "shared"}}]
    )
    container(workers)["volumeMounts"] = [{"name": "s", "mountPath": "/mnt"}]
    space.create(job(workers, recovery={"hangTimeoutSec": 600}))
    at_work(space, 0)
    space.let_go("job-a-0")
    status = space.completed()
    assert (code(status), status["message"].endswith("Fatal Python error: Segmentation fault")) == (139, True)
    assert re.search(r"Culprit: a-1 .*Victims: a-0 on node., which had only lost", space.ctl("why", "job").stdout, re.S)


def test_running_out_of_memory_and_a_missing_program_keep_their_codes(recovering):
    greedy, missing = python_role(code="b'x' * (300 << 20)"), python_role()
    container(greedy)["resources"] = {"limits": {"memory": "100Mi"}}
    container(missing)["command"] = ["no-such-program"]
    for name, each in (("greedy", greedy), ("missing", missing)):
        recovering.create(job(each, name=name, recovery={"inPlace": True}, retryPolicy=policy(3, fancy=True)))
    ends = [recovering.completed(name) for name in ("greedy", "missing")]
    assert [(code(each), restarts(each)) for each in ends] == [(-1200, 0), (-1203, 0)]


def test_without_python_or_a_command_it_runs_as_ever_and_says_why(recovering):
    space = recovering
    script = 'echo "attempt $FC_FRAMEWORK_ATTEMPT_ID"; until [ -e /tmp/go ]; do sleep 0.1; done; exit 3'
    bare = role("b", script, terminationGracePeriodSeconds=1)
    container(bare)["args"] = container(bare).pop("command")
    space.create(job(role(script=script), bare, **IN_PLACE))
    space.says(
        "role b has no agent, so hangs go unnoticed and a retry replaces its pods: its main container has no command"
    )
    space.says("a-0: no word from its agent")
    assert "the image has no Python 3.8" in said(space, "job-a-0", "attempt 0")
    space.let_go("job-a-0")
    said(space, "job-a-0", "attempt 1")
    assert space.status()["previousAttempts"][0]["completionStatus"]["code"] == 3


def test_an_image_without_a_shell_gets_a_pod_without_an_agent(recovering):
    copy = {"name": "copy", "image": "busybox", "command": ["cp", "/bin/busybox", "/tools/true"]}
    copy["volumeMounts"] = [{"name": "tools", "mountPath": "/tools"}]
    shell_less = role(initContainers=[copy], volumes=[{"name": "tools", "emptyDir": {}}])
    container(shell_less).update(command=["true"], volumeMounts=[{"name": "tools", "mountPath": "/bin"}])
    status = recovering.run(job(shell_less, recovery={"inPlace": True}))
    assert (code(status), status["rolesWithoutAgent"], retries(tasks(status)[0]), retries(status)) == (0, ["a"], 1, 0)


def test_killing_the_leader_in_training_and_in_a_restart_loses_nothing(space):
    slow_to_stop = """
        signal.signal(signal.SIGTERM, lambda *_: print("told to stop"))
        print("run", run, "begins as", os.getpid())
        until_go()
        sys.exit(index if run == 0 else 0)
    """
    leader = space.start_controller(agents=True, elected=True).says("watching Frameworks")
    recovery = {"inPlace": True, "gracePeriodSec": 600}
    space.create(job(python_role(code=slow_to_stop, size=2), recovery=recovery, retryPolicy=policy(1)))
    pods = pod_uids(at_work(space, 0))
    first_log = said(space, "job-a-0", "begins")

    standby = space.start_controller(agents=True, elected=True).says("standing by")
    leader.process.send_signal(signal.SIGKILL)
    said(space, "job-a-1", "begins")
    space.let_go("job-a-1")  # it fails while nobody leads
    assert said(space, "job-a-0", "told to stop") == f"{first_log}told to stop\n"

    space.start_controller(agents=True, elected=True).says("standing by")
    standby.process.send_signal(signal.SIGKILL)
    space.let_go("job-a-0")  # it stops while nobody leads
    for index in (0, 1):
        assert said(space, f"job-a-{index}", "run 1 begins").count("begins") == 2
    space.let_go("job-a-0", "job-a-1")
    status = space.completed()
    assert (code(status), pod_uids(status), restarts(status), counted(status)) == (0, pods, 1, 1)


def submit(space, *arguments):
    done = space.ctl("submit", "job", "--no-project", "--name=job", "--image=localhost/sandbox/python", *arguments)
    assert done.returncode == 0, done.stderr


def test_steady_progress_beside_a_line_that_stands_still_is_no_hang_and_the_last_step_is_stored(recovering):
    script = "import time\nfor n in range(1, 25): print(f'step {n}\\nbest at step 1', flush=True); time.sleep(0.25)"
    submit(recovering, "--hang-timeout=3s", r"--progress-pattern=step (\d+)", "--", "python3", "-c", script)
    status = recovering.completed()
    assert (code(status), status["progress"]["step"]) == (0, 24)


def test_a_job_that_is_stopped_keeps_the_step_at_which_it_saved(recovering):
    script = """
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("step 104")))
        print("step 1")
        until_go()
    """
    recovering.create(job(python_role(code=script), recovery={"progressPattern": r"step (\d+)"}))
    recovering.when(lambda status: status["activity"] == "running")
    recovering.stop()
    assert recovering.completed()["progress"]["step"] == 104


def test_shared_memory_is_cleared_a_reference_follows_the_count_and_a_stale_lock_costs_no_retry(recovering):
    script = """
        sys.stdout = sys.stderr  # one pipe, so that the traceback cannot overtake this line
        print("reference", sys.argv[1], os.environ["RUN"], "with", os.listdir("/dev/shm"))
        open("/dev/shm/batch", "w").close()
        open("/tmp/lock", "x").close()
        if run == 0:
            until_go()
            raise ValueError
    """
    workers = python_role(code=script)
    container(workers).update(args=["$(FC_RESTART_COUNT)"], env=[{"name": "RUN", "value": "r$(FC_RESTART_COUNT)"}])
    recovering.create(job(workers, recovery={"inPlace": True}, retryPolicy=policy(1)))
    said(recovering, "job-a-0", "reference 0")
    recovering.let_go("job-a-0")
    status = recovering.completed()
    assert (code(status), restarts(status), counted(status)) == (0, 2, 1)
    assert recovering.ctl("logs", "job", "-p").stdout.startswith("reference 1 r1 with []\n")
    assert re.search(
        r"FileExistsError.*Done: +restarted in new pods, at no cost", recovering.ctl("why", "job").stdout, re.S
    )


def test_a_rank_saves_for_as_long_as_its_template_allows_and_one_that_is_killed_is_named(recovering):
    script = """
        def save(*_):
            time.sleep(6 if index == 1 else 999)
            sys.exit(pathlib.Path("/tmp/saved").touch())
        signal.signal(signal.SIGTERM, save)
        print("run", run, "has a checkpoint:", os.path.exists("/tmp/saved"))
        until_go()
        sys.exit(1)
    """
    recovering.create(job(python_role(code=script, size=3, terminationGracePeriodSeconds=10), **IN_PLACE))
    for index in range(3):
        said(recovering, f"job-a-{index}", "run 0")
    recovering.let_go("job-a-0")
    assert "run 1 has a checkpoint: True" in said(recovering, "job-a-1", "run 1")
    assert re.search(r"Killed: +a-2 \(python3\) outlasted the grace", recovering.ctl("why", "job").stdout)


def test_agents_that_give_up_on_a_controller_in_mid_restart_cost_no_retry(recovering):
    """A kubelet's SIGTERM ends a waiting agent just as its patience does, and a minute sooner."""
    space = recovering
    space.create(
        job(python_role(code=CRASH_ON_GO, size=2), discovery={"dns": True}, **IN_PLACE | {"retryPolicy": policy(1)})
    )
    at_work(space, 0)
    space.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": {"pods": 0}}}
    )
    until(lambda: space.get("resourcequotas/none").get("status"))
    space.delete("pods/job-a-1")
    space.when(lambda status: status["attemptStatus"].get("restart", {}).get("phase") == "Starting")
    space.kubectl("exec", "job-a-0", "--", "sh", "-c", "kill 1", check=False)
    space.when(lambda status: restarts(status) == 2)
    space.delete("resourcequotas/none")
    status = at_work(space, 2)
    assert ([run["completionStatus"]["code"] for run in status["previousAttempts"]], counted(status)) == (
        [-101, -135],
        1,
    )


@pytest.mark.parametrize("flags", [[], ["--restart-in-place"]])
def test_a_quoted_command_gets_the_same_signals_as_one_that_is_not(recovering, flags, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "t.py").write_text(
        "import os, signal, time\n"
        "print([each for each in (2, 3) if signal.getsignal(each) is signal.SIG_IGN], flush=True)\n"
        "for each in (10, 15): signal.signal(each, lambda number, _: print('got', number, flush=True))\n"
        "print('ready', flush=True)\n"
        "while not os.path.exists('/tmp/go'): time.sleep(0.05)\n"
    )
    forms = {"quoted": ["python3 t.py"], "words": ["--", "python3", "t.py"]}
    for name, command in forms.items():
        submit(recovering, f"--name={name}", f"--code={tmp_path / 'code'}", *flags, *command)
    for name in forms:
        said(recovering, pod := f"{name}-worker-0", "ready")
        for number in (10, 15):
            recovering.kubectl("exec", pod, "-c", "main", "--", "sh", "-c", f"kill -{number} 1")
            said(recovering, pod, f"got {number}")
        recovering.let_go(pod)
        assert (code(recovering.completed(name)), recovering.log_of(pod)) == (0, "[]\nready\ngot 10\ngot 15\n")
