"""The culprit and its error, for a job without agents, and whose log is kept."""

import pytest

from framework_controller.controller.config import Config
from framework_controller.reconcile.model.actions import Delete, ReadLog
from tests.support.bench import Bench
from tests.support.build import job, policy, role
from tests.support.lineup import finish, ordered, start
from tests.support.recovery import ENDPOINT, created, training
from tests.unit.agent.test_lastwords import PEER, traceback, under_torchrun

VICTIM, CULPRIT = (under_torchrun(traceback(error, "[rank0]: ")) for error in (PEER, "ValueError: bad"))


def running(size=3, config=None, **spec):
    bench = Bench(job(role(size=size), **spec), **config or {}).settle()
    for pod in bench.bind(*bench.pods).pods:
        bench.show(f"job-{pod}", phase="Running", containerStatuses=[{"name": "main", "state": {"running": {}}}])
    return bench.settle()


def failing(bench, pod, log):
    bench.logs[f"job-{pod}"] = log
    return bench.exit(pod, 1, message=log[-900:])


def reads(bench):
    return [action.pod for action in bench.actions if isinstance(action, ReadLog)]


def test_the_error_behind_torchruns_own_is_read_before_any_pod_goes():
    bench = failing(running(), "a-1", "x" * 99 + "\nx" * 500 + ("y" * 99 + "\n") * 990 + CULPRIT).settle()
    order = [type(action) for action in bench.actions if isinstance(action, ReadLog | Delete)]
    assert (bench.status.message, order[:3]) == (
        "ContainerUnrecognizedFailed (1) in a-1 on node0: ValueError: bad",
        [ReadLog, ReadLog, Delete],
    )
    kept = bench.kept_logs["0.0.a-1"]
    assert (reads(bench), 65400 < len(kept) <= 65536, kept.endswith(CULPRIT)) == (["job-a-0", "job-a-1"], True, True)


def test_the_trigger_stays_the_first_to_end_and_the_culprit_is_named_beside_it():
    bench = running(retryPolicy=policy(1))
    bench.logs |= {"job-a-1": "step 1\n", "job-a-2": CULPRIT}
    (run,) = failing(bench, "a-0", VICTIM).settle().status.previous_attempts
    assert (run.completion_status.trigger.task_index, bench.kept_logs) == (0, {"0.0.a-0": VICTIM, "0.0.a-2": CULPRIT})
    assert [(each.name, bool(each.lost_peer), each.error.splitlines()[-1]) for each in run.failed_tasks] == [
        *(("a-0", True, PEER), ("a-2", False, "ValueError: bad"))
    ]

    bench = running()
    bench.logs["job-a-2"] = CULPRIT
    assert (
        failing(bench, "a-0", VICTIM)
        .settle()
        .status.message.endswith("lost a peer; the cause is in a-2 on node0: ValueError: bad")
    )


def test_a_pod_that_the_cluster_took_is_the_cause_whatever_it_said_last():
    bench = running()
    bench.logs["job-a-1"] = VICTIM
    bench.begin_deletion("job-a-1").settle()
    (lost,) = bench.status.attempt_status.failed_tasks
    assert (lost.code, bool(lost.error), bool(lost.lost_peer), reads(bench)[-1]) == (-101, False, False, "job-a-1")


def test_a_large_job_has_only_some_of_its_logs_read():
    assert len(reads(failing(running(size=100), "a-0", VICTIM).settle())) == 32


def test_only_the_chiefs_log_is_read_for_a_success_or_a_stop_and_none_against_the_config():
    benches = running(size=1).exit("a-0", 0), running().edit(executionType="Stop")
    benches += (failing(running(config={"keep_culprit_logs": False}), "a-0", CULPRIT),)
    assert [(reads(each.settle()), each.status.state) for each in benches] == [
        (read, "Completed") for read in (["job-a-0"], ["job-a-0"], [])
    ]


def test_each_stages_chief_has_its_log_kept():
    bench = start(ordered())
    bench.logs = {f"job-{pod}": f"of {pod}\n" for pod in ("a-0", "b-0", "b-1", "c-0")}
    finish(start(finish(start(finish(bench, "a-0")), "b-0", "b-1")), "c-0")
    assert bench.kept_logs == {f"0.0.{pod}": f"of {pod}\n" for pod in ("a-0", "b-0", "c-0")}


def test_a_pod_that_stays_has_its_log_kept_for_each_run_and_an_old_error_is_not_charged_again():
    bench = training()
    for pod in ("a-0", "a-1", "a-0", "a-1"):
        bench.logs = {f"job-{each}": CULPRIT if each == pod == "a-1" else "fine\n" for each in bench.pods}
        for each in bench.pods:
            bench.show(f"job-{each}", containerStatuses=[{"name": "main", "state": {"running": {}}}])
        bench.crash(pod).settle().stop_all().start_all().settle(after=700)
    assert sorted(bench.kept_logs) == ["0.0.a-0", "0.1.a-0", "0.1.a-1", "0.2.a-0", "0.3.a-0", "0.3.a-1"]
    assert [[each.name for each in run.failed_tasks] for run in bench.status.previous_attempts] == [
        ["a-0"],
        ["a-1"],
    ] * 2


def test_a_restart_in_place_waits_for_no_log_of_a_task_whose_agent_has_reported_its_failure():
    bench = training()
    bench.logs = {"job-a-1": CULPRIT}
    bench.report("a-1", phase="Failed", failure={"exitCode": 1}, error="ValueError: bad").settle().stop_all()
    (run,) = bench.settle().status.previous_attempts
    assert (reads(bench), run.failed_tasks[0].error, bench.kept_logs) == ([], "ValueError: bad", {"0.0.a-1": CULPRIT})


@pytest.mark.parametrize("inits", [[], [{"name": "fetch", "state": {"terminated": {"exitCode": 0}}}]])
def test_a_crash_that_the_agent_reports_before_the_kubelet_has_seen_its_container_keeps_that_containers_log(inits):
    bench = created(role(), recovery={"inPlace": False}).bind("a-0")
    waiting = [{"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}]
    bench.show("job-a-0", phase="Pending", initContainerStatuses=inits, containerStatuses=waiting)
    bench.logs["job-a-0"] = CULPRIT
    bench.crash("a-0").settle()
    assert [each.container for each in bench.actions if isinstance(each, ReadLog)] == ["main"]
    assert bench.kept_logs == {"0.0.a-0": CULPRIT}


def test_the_job_completes_only_once_the_last_lines_are_kept_or_overdue():
    bench = running().edit(executionType="Stop")
    bench.expectations.followed = frozenset(["a pod whose node hangs"])
    assert (bench.settle().pods, bench.status.state) == ([], "AttemptDeletionPending")
    assert bench.settle(after=3).status.state == "Completed"


@pytest.mark.parametrize(
    ("spec", "claim"), [({}, "usual"), ({"logs": {"claim": "data"}}, "data"), ({"logs": {}}, None)]
)
def test_the_configs_claim_is_the_default_and_stays_with_the_job_when_the_config_changes(spec, claim):
    manifest = job(role(volumes=[{"name": "own", "persistentVolumeClaim": {"claimName": "data"}}]), **spec)
    bench = Bench(manifest, log_claims={"ns": "usual"})
    bench.endpoint = ENDPOINT
    bench.plan()
    bench.decode = Config().framework_decoder()
    pod = bench.settle().pod_spec("a-0")
    claims = {
        e["name"]: e["persistentVolumeClaim"]["claimName"] for e in pod["volumes"] if "persistentVolumeClaim" in e
    }
    mounts = {each["mountPath"]: each["name"] for each in pod["containers"][0].get("volumeMounts", ())}
    assert (claims.get(mounts.get("/mnt/frameworklogs")), len(set(claims.values()))) == (claim, len(claims))
