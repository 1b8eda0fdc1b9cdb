import base64
import dataclasses
import gzip
import itertools
import json

import pytest
from msgspec import UNSET
from msgspec.structs import asdict, replace

from framework_controller.agent.protocol import NO_RESULT
from framework_controller.api.migrations import migrated
from framework_controller.reconcile.model.actions import KeepLog
from tests.support.bench import START, counts, ended
from tests.support.build import BARRIER_DIRECTORY, container, policy, role, template, with_barrier
from tests.support.recovery import ENDPOINT, PEER, created, dumping, replacing, stopping, training

WAITS = ("all_reduce (torch/distributed/distributed_c10d.py:9)", "main (train.py:1)")
LOADS = ("load_batch (train.py:5)", "main (train.py:2)")
SAVES = ("save (train.py:7)", "main (train.py:3)")
READS_LOSS = ("log (train.py:9)", "main (train.py:4)")
LAUNCHER = ("_invoke_run (torch/distributed/elastic/agent/server/api.py:9)",)
LOADER = ("select (selectors.py:1)", "_worker_loop (torch/utils/data/_utils/worker.py:3)")


def periods(bench):
    pairs = itertools.pairwise(bench.status.timeline)
    return [(each.activity, (following.since - each.since).total_seconds()) for each, following in pairs]


def blamed(outcome):
    return f"{outcome.trigger.task_role_name}-{outcome.trigger.task_index}" if outcome.trigger else None


def test_the_count_rises_only_when_every_agent_has_stopped_and_nothing_else_changes():
    bench = stopping()
    uids, actions = [bench.uid(pod) for pod in bench.pods], len(bench.actions)
    assert (bench.commands, bench.codes(), bench.outcome) == (["Stop", "Stop"], [None, None], None)
    assert (
        bench.status.message == "restarting in place after ContainerUnrecognizedFailed (1) in a-0 on node0: ValueError"
    )
    bench.report("a-0", phase="Stopped", failure={"exitCode": 1}).report("a-1", phase="Stopping").settle(after=4)
    assert (bench.attempt.restart_count, bench.status.message.endswith("waiting for a-1 to stop")) == (0, True)
    bench.stop_all()
    assert (bench.attempt.restart_count, bench.attempt.id, counts(bench.status), bench.commands) == (
        1,
        0,
        (0, 1),
        ["Run"] * 2,
    )
    assert ([bench.uid(pod) for pod in bench.pods], bench.status.message) == (uids, "")
    assert list(map(type, bench.actions[actions:])) == [KeepLog]
    assert (bench.last_run.in_place, bench.last_run.failed_tasks[0].name, bench.attempt.failed_tasks) == (
        True,
        "a-0",
        (),
    )


def test_a_report_of_the_last_run_does_not_fail_the_next():
    bench = stopping().stop_all().crash("a-0", restartCount=0).settle()
    assert (bench.attempt.run_outcome, bench.commands) == (None, ["Run", "Run"])


@pytest.mark.parametrize(
    ("spec", "code", "expected"),
    [
        ({"retryPolicy": policy(0)}, 1, "ends"),
        ({"retryPolicy": policy(5, fancy=True)}, 210, "ends"),
        ({"retryPolicy": policy(0, fancy=True)}, 200, "free"),
        ({"retryPolicy": policy(0, fancy=True)}, 201, "ends"),  # a conflict gives the nodes up
        ({"retryPolicy": policy(1)}, 200, "counted"),
        ({"recovery": {"inPlace": False}}, 1, "ends"),
    ],
)
def test_a_restart_is_judged_as_the_retry_that_it_replaces(spec, code, expected):
    bench = training(**spec).crash("a-0", code=code)
    bench.plan()
    restart = bench.attempt.restart
    assert ("ends" if bench.outcome else "counted" if restart.counted else "free") == expected
    assert (bench.attempt.run_outcome.code, bench.commands[0]) == (code, "Exit" if bench.outcome else "Stop")


def test_quick_runs_back_off_as_quick_attempts_do():
    bench, delays = created().start_all(), []
    for run in range(5):
        delays.append(bench.crash(f"a-{run % 2}").settle().attempt.restart.delay_sec)
        assert bench.stop_all().attempt.restart_count == run + (delays[-1] == 0)
        bench.settle(after=delays[-1])
    assert (delays, bench.attempt.restart_count) == ([0, 0, 1, 2, 4], 5)


def test_a_tasks_own_retry_and_a_tolerated_failure_leave_the_others_alone():
    bench = training(role(size=2, retry=policy(1), fail_at=2)).crash("a-0").settle()
    assert (counts(bench.tasks()[0]), bench.attempt.restart_count, bench.commands) == ((1, 1), 0, ["Run", "Run"])
    assert (bench.start_all().crash("a-0").settle().codes(), bench.pods, bench.commands) == (
        [1, None],
        ["a-1"],
        ["Run"],
    )


def test_a_new_pod_is_made_after_the_old_run_is_over_and_all_start_when_it_has_an_address():
    bench = training(gang={}).begin_deletion("job-a-1").settle().remove("job-a-1").settle()
    assert bench.pods == ["a-0"]
    assert (bench.stop_all().commands, bench.variables("a-1")["FC_RESTART_COUNT"]) == (["Wait", "Wait"], "1")
    assert bench.bind("a-1").settle().commands == ["Wait", "Wait"]
    assert (bench.show("job-a-1", phase="Pending", podIP="10.0.0.9").settle().commands, bench.status.gang.phase) == (
        ["Run", "Run"],
        "Admitted",
    )


def test_tasks_that_know_nothing_of_each_other_do_not_wait_for_a_node():
    assert replacing().commands == ["Run", "Run"]


def edit_template(bench):
    container(bench.spec["taskRoles"][0])["image"] = "mended"


@pytest.mark.parametrize(
    ("meanwhile", "replaced"),
    [
        (lambda bench: bench.report("a-1", phase="Stopping").wait(45), "a-1"),
        (lambda bench: bench.exit("a-1", 143), "a-1"),
        (lambda bench: bench.report("a-1", phase="Ending"), "a-1"),
        (edit_template, "a-0, a-1"),
    ],
)
def test_a_pod_that_cannot_stay_is_replaced_at_no_further_cost(meanwhile, replaced):
    bench = stopping().report("a-0", phase="Stopped")
    meanwhile(bench)
    assert (bench.settle().last_run.replaced_tasks, counts(bench.status), bench.attempt.restart_count) == (
        replaced,
        (0, 1),
        1,
    )


@pytest.mark.parametrize(("word", "replaced"), [("$(WORLD_SIZE)", "a-0, a-1"), ("$(FC_POD_NAME) $(date)", "")])
def test_after_a_rescale_a_command_in_which_the_kubelet_has_filled_in_a_size_needs_a_new_pod(word, replaced):
    bench = training(role(script=word, size=2)).resize(3).settle().start_all().crash("a-2").settle()
    assert bench.stop_all().last_run.replaced_tasks == replaced


def test_the_same_culprit_twice_running_gets_a_pod_that_prefers_another_node():
    bench = stopping().stop_all().settle(after=100).crash("a-0").settle()
    assert bench.stop_all().last_run.replaced_tasks == "a-0"
    assert '"NotIn", "values": ["node0"]' in json.dumps(bench.pod_spec("a-0")["affinity"])


@pytest.mark.parametrize(("edit", "code"), [({"suspend": True}, None), ({"executionType": "Stop"}, -210)])
def test_a_failure_is_counted_and_kept_even_if_the_attempt_ends_during_its_restart(edit, code):
    bench = stopping().edit(**edit).settle()
    assert (counts(bench.status)[1], bench.last_run.completion_status.code, bench.pods) == (1, 1, [])
    assert (bench.outcome and bench.outcome.code) == code


def test_a_restart_that_is_given_up_is_counted_once():
    bench = training()
    bench.stuck.add("job-a-1")
    bench.begin_deletion("job-a-1").settle().report("a-0", phase="Stopped").settle(after=300)
    assert (bench.outcome.code, bench.pods) == (-101, ["a-1"])
    assert (counts(bench.remove("job-a-1").settle().status), bench.last_run.in_place) == ((1, 1), False)


def test_a_new_leader_waits_for_the_agents_before_it_gives_up_on_their_pods():
    bench = stopping().wait(200)
    bench.endpoint = dataclasses.replace(ENDPOINT, since=bench.now)
    assert (bench.restart().settle(after=14).codes(), bench.stop_all().last_run.replaced_tasks) == ([None, None], "")


def test_a_create_that_may_still_arrive_holds_the_next_run_back():
    bench = created().start_all()
    bench.expectations.took_over(bench.status, bench.now + 30)
    assert bench.crash("a-0").settle().stop_all().settle(after=29).attempt.restart_count == 0
    assert bench.settle(after=1).attempt.restart_count == 1


@pytest.mark.parametrize(
    ("failures", "culprit"),
    [
        ([("a-2", "ValueError", 0.2), ("a-0", "KeyError", 0.1)], "a-2"),
        ([("a-0", PEER, 3), ("a-2", "ValueError", 0)], "a-2"),
        ([("a-0", PEER, 6), ("a-1", PEER, 7)], "a-1"),
        ([*((f"a-{index}", PEER, 2) for index in range(8)), ("a-8", "ValueError", 1), ("a-9", PEER, 0)], "a-8"),
    ],
)
def test_the_culprit_is_the_first_to_fail_that_has_not_only_lost_a_peer(failures, culprit):
    bench = training(role(size=10)).wait(0.5)
    for pod, words, age in failures:
        bench.crash(pod, words, ageSec=age)
    assert blamed(bench.settle().attempt.run_outcome) == culprit
    assert culprit in [each.name for each in bench.stop_all().last_run.failed_tasks]


def test_a_victim_waits_for_its_cause_which_may_be_a_disruption_that_costs_no_retry():
    bench = training(retryPolicy=policy(0) | {"retryDisruptions": True}).crash("a-0", PEER).settle()
    assert (bench.attempt.run_outcome, bench.wake_at) == (None, bench.now + 5)
    restart = bench.wait(2).begin_deletion("job-a-1").settle().attempt.restart
    assert (restart.completion_status.code, restart.counted) == (-101, False)


def silent_but(pod, **fields):
    return lambda: training().fall_silent().report(pod, **fields)


def with_lost_connection():
    bench = training().fall_silent()
    bench.cached("a-1").agent = dataclasses.replace(bench.cached("a-1").agent, lost_at=bench.now)
    return bench


def with_retried_task():
    bench = training(role(size=2, retry=policy(1))).crash("a-1").settle().start_all().wait(60)
    return bench.fall_silent("a-0", progressAgeSec=61).report("a-1", isSilent=True, isStarting=True)


@pytest.mark.parametrize(
    ("arrange", "is_hang"),
    [
        (lambda: training().fall_silent(), True),
        (silent_but("a-1", isSilent=True, isStarting=True, ageSec=100), True),  # a quiet rank
        (silent_but("a-1", hasStepped=True), False),
        (lambda: training().fall_silent(hasStepped=False, isStarting=True), False),
        (lambda: training().fall_silent(hasStepped=False), True),
        (with_lost_connection, False),
        (with_retried_task, False),
        (lambda: training().resize(3).settle().fall_silent("a-0", "a-1"), False),  # they may wait for the new one
        (lambda: training().exit("a-0", 0).settle().fall_silent().wait(59), False),
        (lambda: training().exit("a-0", 0).settle().fall_silent().wait(60), True),
        (lambda: training(recovery={"hangTimeoutSec": None}).fall_silent(), False),
    ],
)
def test_a_hang_is_silence_of_the_whole_job(arrange, is_hang):
    bench = arrange().settle()
    assert (bool(bench.attempt.hang), "Dump" in bench.commands) == (is_hang, is_hang)


@pytest.mark.parametrize(
    ("stacks", "suspect"),
    [
        ([[WAITS], [LOADS]], "a-1"),
        ([[READS_LOSS], [READS_LOSS], [WAITS]], "a-2"),  # NCCL's ranks wait wherever they need a result
        ([[READS_LOSS], [LOADS], [READS_LOSS]], "a-1"),
        ([[SAVES], [SAVES], [LOADS]], "a-2"),
        ([[LAUNCHER, WAITS, LOADER], [LAUNCHER, WAITS, LOADS]], "a-1"),
        ([[WAITS], [LAUNCHER], [WAITS]], "a-1"),
        ([[WAITS], [WAITS]], None),
        ([[SAVES], [LOADS]], None),
        ([[], []], None),
        ([[]], "a-0"),
    ],
)
def test_the_suspect_is_the_task_whose_stack_stands_out(stacks, suspect):
    bench = dumping(role(size=len(stacks)))
    for index, own in enumerate(stacks):
        bench.dump(f"a-{index}", *own)
    outcome = bench.settle().attempt.run_outcome
    assert (outcome.code, blamed(outcome)) == (-340, suspect)


def test_time_is_accounted_for_through_a_queue_a_hang_a_restart_and_a_suspension():
    bench = created(recovery={"progressPattern": r"step (\d+)"}, executionType="Create").wait(1)
    bench.edit(executionType="Start").settle().start_all().settle(after=2)
    bench.report("a-0", hasStepped=True, step=1, progressAgeSec=0).settle().settle(after=64)
    bench.fall_silent(step=9).settle().dump("a-0", WAITS).dump("a-1", LOADS).settle().stop_all().settle(after=8)
    bench.report("a-0", hasStepped=True, step=5, progressAgeSec=0).settle()
    assert (bench.last_run.progress.step, bench.status.progress.step) == (9, 5)
    assert (bench.last_run.recovery_time - bench.last_run.finish_time).total_seconds() == 8
    bench.edit(suspend=True).settle().wait(16).edit(executionType="Stop").settle().settle(after=99)
    spent = {"queued": 1, "starting": 2, "running": 4, "hung": 60, "recovering": 8, "suspended": 16}
    assert (asdict(bench.status.seconds_spent), bench.status.activity_since) == (
        spent | {"saving": 0, "redone": 0},
        None,
    )
    assert (periods(bench), bench.status.timeline[-1].activity) == (list(spent.items()), UNSET)


def test_the_timeline_keeps_its_newest_periods():
    bench = training(retryPolicy=policy(99))
    for seconds in range(20, 60):
        bench.crash(f"a-{seconds % 2}").settle().settle(after=2).stop_all().start_all().settle(after=seconds)
    assert (len(bench.status.timeline), periods(bench)[-2:]) == (60, [("running", 58), ("recovering", 2)])


def test_a_status_without_a_timeline_gets_one_with_its_next_change_and_no_sooner():
    bench = training()
    bench.status = before = migrated(replace(bench.status, timeline=UNSET))
    assert bench.settle(after=5).status == before
    assert periods(bench.crash("a-0").settle()) == [("running", 105)]


def test_progress_changes_the_status_at_most_once_in_30_seconds():
    bench, changes = training(recovery={"progressPattern": r"(\d+)"}), []
    for step in range(600):
        before = bench.status
        bench.wait(0.7).report(*bench.pods, hasStepped=True, step=step, progressAgeSec=0.1).settle()
        changes += [bench.now] * (bench.status != before)
    assert {30 <= later - earlier < 33 for earlier, later in itertools.pairwise(changes)} == {True}


def test_the_next_run_is_told_addresses_and_the_barriers_files_but_not_what_the_user_has_set():
    workers = role(size=2)
    container(workers)["env"] = [{"name": "PET_MASTER_PORT", "value": "7"}]
    bench = stopping(workers, discovery={"presets": ["pytorch", "tensorflow"]}).stop_all()
    first, variables = bench.tasks()[0].attempt_status.pod_ip, bench.order("a-1")["variables"]
    assert (variables["MASTER_ADDR"], variables["RANK"], f'["{first}:2222"' in variables["TF_CONFIG"]) == (
        first,
        "1",
        True,
    )
    assert not {"MASTER_PORT", "PET_MASTER_PORT"} & variables.keys()

    bench = stopping(with_barrier(role(size=2))).stop_all()
    files = {
        name: gzip.decompress(base64.b64decode(text)).decode() for name, text in bench.order("a-1")["files"].items()
    }
    assert (
        'RANK="1"' in files["pytorch.sh"],
        json.loads(files["framework.json"])["status"]["attemptStatus"]["restartCount"],
    ) == (True, 1)
    mounts = bench.pod_spec("a-0")["containers"][0]["volumeMounts"]
    assert [each["mountPath"] for each in mounts if each["name"] == "barrier"] == [
        BARRIER_DIRECTORY,
        "/mnt/frameworkagent-barrier",
    ]


def test_where_a_task_may_be_retried_alone_its_peers_go_on_knowing_it_by_name():
    bench = stopping(role(size=2), role("b", retry=policy(1)), discovery={"presets": ["tensorflow"]}).stop_all()
    assert bench.order("a-0")["variables"]["TF_CONFIG"] == bench.variables("a-0")["TF_CONFIG"]


def test_the_main_container_is_wrapped_and_a_pattern_stays_text():
    both = role(size=1)
    template(both)["spec"]["containers"].append({"name": "trainer", "command": ["train"], "args": ["$(X)"]})
    both["task"]["mainContainer"] = "trainer"
    side, main = created(both, recovery={"progressPattern": "a$(B)$$"}).pod_spec("a-0")["containers"]
    setup = main["env"][-1]["value"]
    assert (side["command"][0], main["command"][-2:], main["args"]) == ("sh", ["frameworkagent", "train"], ["$(X)"])
    assert ("$" in setup, json.loads(setup)["settings"]["progressPattern"]) == (False, "a$(B)$$")


@pytest.mark.parametrize(
    ("arrange", "warning"),
    [
        (lambda: created(endpoint=None), "the controller serves no agents"),
        (lambda: created(role(restartPolicy="OnFailure")), "its restartPolicy is not Never"),
        (
            lambda: created(recovery={"progressPattern": r"\pN"}),
            r"any output counts as progress, since progressPattern has \p",
        ),
        (lambda: created().run("a-0").settle(after=15), "a-0: no word from its agent"),
    ],
)
def test_what_it_cannot_do_is_a_warning_and_the_job_is_retried_as_ever(arrange, warning):
    bench = arrange()
    assert (warning in bench.status.message, bench.stall) == (True, None)
    assert (bench.exit("a-0", 1).settle().attempt.id, bench.last_run.in_place) == (1, False)


def test_a_new_certificate_reaches_the_config_map():
    bench = training()
    bench.endpoint = dataclasses.replace(ENDPOINT, directions="renewed", since=START)
    assert "renewed" in bench.settle().children["job-attempt"]["data"].values()


def test_a_rank_that_has_raised_and_cannot_exit_is_the_suspect_whatever_its_peers_do():
    bench = dumping(role(size=3)).dump("a-0", LOADS)
    at_exit = [{"frames": ["shutdown (jax/_src/distributed.py:1)", "clean_up (jax/_src/api.py:2)"]}]
    bench.report("a-1", phase="Dumped", stacks=at_exit, error=PEER)
    outcome = bench.report("a-2", phase="Dumped", stacks=at_exit, error="ValueError: bad").settle().attempt.run_outcome
    assert (blamed(outcome), outcome.diagnostics.endswith("a-2 could not exit after ValueError: bad")) == ("a-2", True)


@pytest.mark.parametrize(
    ("recovery", "pod", "grace"),
    [({}, {}, 30), ({}, {"terminationGracePeriodSeconds": 120}, 120), ({"gracePeriodSec": 0}, {}, 0)],
)
def test_a_restart_gives_a_trainer_as_long_as_deleting_its_pod_would(recovery, pod, grace):
    bench = stopping(role(size=2, **pod), recovery=recovery).report("a-0", phase="Stopped")
    assert bench.order("a-1")["settings"]["gracePeriodSec"] == grace
    assert bench.report("a-1", phase="Stopping").settle(after=grace + 14).codes() == [None, None]
    assert bench.report("a-1", phase="Stopped", killed="python3").settle().last_run.killed_tasks == "a-1 (python3)"


@pytest.mark.parametrize("has_sidecar", [False, True])
def test_an_agent_that_gives_up_between_two_runs_costs_no_retry_and_blames_nobody(has_sidecar):
    bench = stopping(role(size=3), retryPolicy=policy(1)).stop_all().wait(100)
    bench.report("a-0").crash("a-0", "TimeoutError")  # it had its order, and has waited for the others in vain
    end = ended(143, bench.now, message=f"step 9\n{NO_RESULT}\n")
    bench.show("job-a-1", phase="Running" if has_sidecar else "Failed", containerStatuses=[end]).settle()
    assert (bench.attempt.run_outcome.code, blamed(bench.attempt.run_outcome)) == (-135, None)
    bench.stop_all()
    assert (counts(bench.status), bench.attempt.restart_count, bench.last_run.replaced_tasks) == ((0, 1), 2, "a-1")
    assert "a-1" not in [each.name for each in bench.last_run.failed_tasks]


def test_an_agent_that_gives_up_after_a_hang_leaves_the_hang_as_the_cause():
    bench = dumping().dump("a-0", WAITS).exit("a-1", 134, message=NO_RESULT).settle()
    assert (bench.attempt.run_outcome.code, bench.attempt.restart.counted) == (-340, True)


def error(text):
    return {"words": text, "error": f"Traceback (most recent call last):\n{text}"}


@pytest.mark.parametrize(
    ("retries", "first", "second", "expected"),
    [
        (5, error("ValueError: batch 7"), error("FileExistsError: lock"), "new pods"),
        (5, {"words": ""}, {"words": "", "code": 9}, "new pods"),
        (5, error("ValueError: batch 7"), error("ValueError: batch 8"), "counted"),
        (5, error("ValueError: batch 7"), error("OSError: full") | {"hasStepped": True}, "counted"),
        (1, error("ValueError: batch 7"), error("OSError: full") | {"hasStepped": True}, "new pods"),
        (1, {"words": ""}, {"words": ""}, "new pods"),
        (1, error("ValueError: batch 7"), error("ValueError: batch 8"), "ends"),
    ],
)
def test_a_failure_that_leftovers_may_have_caused_gets_new_pods_and_costs_no_retry(retries, first, second, expected):
    bench = training(retryPolicy=policy(retries)).crash("a-0", **first).settle().stop_all().wait(5)
    pods = {bench.uid(pod) for pod in bench.pods}
    bench.crash("a-1", **second).settle().stop_all()
    kept = pods & {bench.uid(pod) for pod in bench.pods}
    found = "ends" if bench.outcome else "counted" if kept else "new pods"
    assert (found, counts(bench.status)[1]) == (expected, 1 + (expected == "counted"))


def test_a_failure_in_the_new_pods_is_the_jobs_own():
    bench = stopping(retryPolicy=policy(1)).stop_all().wait(5).crash("a-1", code=9).settle().settle(after=5)
    assert bench.start_all().wait(5).crash("a-0", code=8).settle().outcome.code == 8


SHM = {"volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}


@pytest.mark.parametrize(
    ("main", "pod", "sidecar", "is_cleared"),
    [
        ({}, {}, None, True),
        ({}, {}, {}, False),
        ({}, {"hostIPC": True}, None, False),
        (SHM, {"volumes": [{"name": "shm", "emptyDir": {}}]}, {}, True),
        (SHM, {"volumes": [{"name": "shm", "emptyDir": {}}]}, SHM, False),
        (SHM, {"volumes": [{"name": "shm", "hostPath": {"path": "/dev/shm"}}]}, None, False),
    ],
)
def test_shared_memory_is_cleared_only_where_nobody_else_has_it(main, pod, sidecar, is_cleared):
    workers = role(**pod)
    container(workers).update(main)
    template(workers)["spec"]["containers"] += [] if sidecar is None else [{"name": "side", **sidecar}]
    setup = json.loads(created(workers).variables("a-0")["FC_INTERNAL_AGENT"])
    assert setup["sharedMemory"] == ("/dev/shm" if is_cleared else None)


def test_the_last_step_is_kept_when_the_rank_that_counts_finishes_first_and_others_print_on():
    bench = training().report("a-0", hasStepped=True, step=1, progressAgeSec=0).settle().wait(5)
    bench.report("a-0", phase="Ending", hasStepped=True, step=24, progressAgeSec=0).exit("a-0", 0).settle()
    bench.settle(after=40).report("a-1", phase="Ending", hasStepped=True, progressAgeSec=0).exit("a-1", 0).settle()
    assert (bench.outcome.code, bench.status.progress.step) == (0, 24)


def test_the_step_of_a_job_that_is_stopped_is_its_last():
    bench = training().report("a-0", hasStepped=True, step=1, progressAgeSec=0).settle().wait(9)
    bench.stuck.add("job-a-0")
    bench.edit(executionType="Stop").settle().wait(2)
    bench.report("a-0", phase="Ending", hasStepped=True, step=104, progressAgeSec=0).remove("job-a-0").settle()
    assert (bench.status.state, bench.status.progress.step) == ("Completed", 104)
