"""The queue that sees the nodes: two of them, with two pretend GPUs each, under the real scheduler."""

from datetime import datetime

import yaml

from tests.support import programs
from tests.support.build import SLEEP, UNTIL_GO, container, job, policy, role, template, with_gpu
from tests.support.status import code, condition, counted, nodes, phase, pod_uids, retries
from tests.support.waiting import until


def gang(name, size, gpus=1, script=UNTIL_GO, spec=None, **options):
    return job(with_gpu(role(script=script, size=size), gpus), name=name, gang=options, **spec or {})


def reserving(space, name):
    return space.when(lambda status: "reservedNodes" in status["gang"], name)


def table(text):
    return [line.split() for line in text.splitlines() if line]


def test_the_head_reserves_through_a_restart_and_only_a_gang_that_ends_in_time_passes_it(gpus):
    gpus.start_controller()
    gpus.create(gang("first", 2, spec={"activeDeadlineSec": 3600}))
    (node,) = set(nodes(first := gpus.running("first")))
    gpus.create(gang("head", 2, 2, "true"))
    reserving(gpus, "head")
    gpus.controller.kill()
    gpus.create(gang("a-endless", 1, script="true", queue="other"))
    gpus.create(gang("a-short", 1, script="true", spec={"activeDeadlineSec": 900}))
    gpus.start_controller(queueWeights={"other": 1})
    assert code(gpus.completed("a-short")) == 0
    head = gpus.says("needs 4 GPUs, 2 free (position 1 in queue default)", "head")
    gpus.says("needs 1 GPU, 2 free, but that room is kept for a gang ahead of it", "a-endless")
    wait = datetime.fromisoformat(head["gang"]["estimatedStartTime"]) - datetime.fromisoformat(first["activeSince"])
    assert (head["gang"]["position"], wait.total_seconds(), sorted(gpus.pods())) == (
        1,
        3601,
        ["first-a-0", "first-a-1"],
    )

    lines = [row[:7] for row in table(gpus.ctl("queue").stdout) if gpus.name in row]
    assert lines == [
        ["-", "default", gpus.name, "first", "Running", "2", "2"],
        ["1", "default", gpus.name, "head", "Queued", "4", "0"],
        ["1", "other", gpus.name, "a-endless", "Queued", "1", "0"],
    ]
    top = {row[0] if row[0] != gpus.name else row[1]: row for row in table(gpus.ctl("top").stdout)}
    assert (top["all"][1:], top[node][2:6], top["head"][3:5]) == (
        ["4", "2", "2", "0"],
        ["2", "2", "0", "0"],
        ["0", "2"],
    )

    gpus.let_go("first-a-0", "first-a-1")
    head, endless = gpus.completed("head"), gpus.completed("a-endless")
    assert (code(head), code(endless), counted(head)) == (0, 0, 0)
    assert head["attemptStatus"]["admitTime"] <= endless["attemptStatus"]["admitTime"]


def test_one_who_may_see_only_a_namespace_is_told_so(gpus):
    gpus.start_controller()
    gpus.create(gang("job", 1))
    gpus.running()
    gpus.kubectl("create", "role", "see", "--verb=get,list", "--resource=pods,frameworks")
    gpus.kubectl("create", "rolebinding", "see", "--role=see", f"--serviceaccount={gpus.name}:default")
    kubeconfig = yaml.safe_load(gpus.sandbox.layout.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["token"] = gpus.kubectl("create", "token", "default").strip()
    (gpus.directory / "limited").write_text(yaml.safe_dump(kubeconfig))
    flags = ("-n", gpus.name, "--kubeconfig", gpus.directory / "limited")
    until(lambda: programs.run("frameworkctl", *flags, "list").returncode == 0)
    queue, top = (programs.run("frameworkctl", *flags, command) for command in ("queue", "top"))
    assert queue.stderr == f"You may not list the Frameworks of all namespaces, so only those of {gpus.name} count.\n"
    assert (table(queue.stdout)[1][3], table(top.stdout)[1][1:4]) == ("job", ["job", "Running", "1"])
    assert "You may not list nodes" in top.stderr


def test_a_gang_that_retries_keeps_its_nodes_from_one_that_outranks_it(gpus):
    gpus.start_controller()
    script = f'{UNTIL_GO}; [ "$FC_FRAMEWORK_ATTEMPT_ID" = 1 ]'
    gpus.create(gang("job", 2, 2, script, {"retryPolicy": policy(1)}))
    gpus.running()
    gpus.create(gang("urgent", 1, script="true", priority=9))
    reserving(gpus, "urgent")
    gpus.let_go("job-a-0")
    gpus.when(retries)
    gpus.running()
    assert gpus.status("urgent")["attemptStatus"]["configMapUID"] is None


def test_a_preemptible_gang_and_one_of_a_lower_class_give_way_and_run_again(gpus):
    gpus.apply(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    )
    gpus.start_controller(queueGpuJobs=True)
    gpus.create(job(with_gpu(role(script=SLEEP), 2), name="plain"))
    gpus.create(gang("spot", 1, 2, SLEEP, preemptible=True))
    assert [phase(gpus.running(name)) for name in ("plain", "spot")] == ["Admitted"] * 2
    submit = ("submit", "job", "--image=busybox:stable", "--gpus=2")
    assert gpus.ctl(*submit, "--name=usual", "--time=1h", "true").returncode == 0
    assert code(gpus.completed("usual")) == 0
    assert [len(gpus.running(name)["previousAttempts"]) for name in ("plain", "spot")] == [0, 1]
    assert gpus.ctl(*submit, "--name=large", "--workers=2", "--priority-class=high", "true").returncode == 0
    assert code(gpus.completed("large")) == 0
    for status in map(gpus.running, ("plain", "spot")):
        assert (status["previousAttempts"][-1]["completionStatus"]["code"], counted(status)) == (-132, 0)
    assert "It gave way to a gang of a higher PriorityClass" in gpus.ctl("why", "plain").stdout


def test_gangs_that_cannot_start_have_no_pods_say_why_and_block_nobody(gpus):
    gpus.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "3"}}}
    )
    until(lambda: gpus.get("resourcequotas/q")["status"].get("used"))
    gpus.start_controller()
    gpus.create(gang("huge", 3, 2))
    gpus.create(gang("many", 4))
    gpus.create(gang("small", 1, script="true"))
    assert code(gpus.completed("small")) == 0
    huge = gpus.says("needs 6 GPUs, and the nodes that it may use have 4 in all", "huge")
    many = gpus.says("needs 4 pods, and the quota q allows 3", "many")
    assert [condition(each, "Stalled")[1] for each in (huge, many)] == ["GangDoesNotFit", "QuotaExceeded"]
    assert gpus.pods() == {}
    gpus.delete("resourcequotas/q")
    gpus.running("many")


def test_a_class_that_a_scoped_quota_forbids_preempts_nobody_and_added_tasks_wait_their_turn(free_gpus):
    gpus = free_gpus
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9}
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["urgent"]}]}
    quota = {"metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}, "scopeSelector": scope}}
    gpus.apply(urgent, {"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    until(lambda: gpus.get("resourcequotas/q")["status"].get("used"))
    gpus.start_controller()
    gpus.create(gang("job", 1, 2))
    before = pod_uids(gpus.running())
    gpus.create(gang("pushy", 2, 2, priorityClassName="urgent"))
    assert condition(gpus.says("the quota q allows 0", "pushy"), "Stalled")[1] == "QuotaExceeded"

    gpus.create(gang("head", 2, 2, "true"))
    reserving(gpus, "head")
    gpus.edit("taskRoles/0/taskNumber", 2)
    gpus.says("1 of its tasks came after admission")
    assert [each["metadata"]["uid"] for each in gpus.pods().values()] == before
    gpus.stop("head")
    assert pod_uids(gpus.running())[:1] == before


def test_what_the_estimate_cannot_see_is_left_to_the_scheduler_or_backs_off(gpus):
    gpus.start_controller()
    unbound = gang("a-unbound", 2, 2)
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}
    template(unbound["spec"]["taskRoles"][0])["spec"]["volumes"] = [claim]
    apart = gang("b-apart", 2)
    container(apart["spec"]["taskRoles"][0])["ports"] = [{"containerPort": 80, "hostPort": 30999}]
    gpus.create(unbound)
    gpus.create(apart)
    assert len(set(nodes(gpus.running("b-apart")))) == 2
    status = gpus.says('persistentvolumeclaim "missing" not found', "a-unbound")
    assert (status["gang"]["roundsLost"], counted(status)) == (2, 0)


def test_gangs_that_wait_place_or_run_carry_on_when_the_controller_begins_to_see_the_nodes(gpus):
    gpus.start_controller(queueCountsNodes=False)
    for name in ("a-runs", "b-places", "c-waits"):
        gpus.create(gang(name, 3, script=UNTIL_GO if name == "a-runs" else "true"))
    gpus.running("a-runs")
    gpus.says("1 of 3 pods placed", "b-places")
    gpus.controller.kill()
    gpus.start_controller()
    reserving(gpus, "b-places")
    gpus.let_go(*(f"a-runs-a-{index}" for index in range(3)))
    done = [gpus.completed(name) for name in ("a-runs", "b-places", "c-waits")]
    assert ([(code(each), counted(each)) for each in done], retries(done[0])) == ([(0, 0)] * 3, 0)


def test_an_authors_config_map_does_not_make_the_controller_count_on_an_autoscaler(space):
    space.kubectl("create", "configmap", "cluster-autoscaler-status")
    space.start_controller()
    space.create(gang("job", 3, 2))
    space.says("needs 6 GPUs, and the nodes that it may use have 4 in all")
    assert space.pods() == {}
