"""Frameworks on real kubelets."""

import time
from datetime import datetime

import pytest

from tests.support.build import SLEEP, UNTIL_GO, container, job, policy, role, with_finalizer
from tests.support.status import code, pod_uids, result, retries, tasks
from tests.support.waiting import until

EXIT_0_ON_SIGTERM = "trap 'exit 0' TERM; echo trapped; sleep inf & wait"


def phase(space, pod):
    return (space.get(f"pods/{pod}") or {}).get("status", {}).get("phase")


def test_a_job_that_sets_nothing_fails_when_its_task_does(live):
    minimal = {"name": "my-role", "task": role(script="echo $FC_TASKROLE_NAME; exit 3")["task"]}
    status = live.run(job(minimal, name="my-job"))
    assert (code(status), result(status)["type"]["name"]) == (3, "Failed")
    assert result(tasks(status)[0])["pod"]["containers"][0]["message"] == "my-role\n"
    assert live.get("configmaps/my-job-attempt") is None


def test_task_and_framework_retries_nest(live):
    script = '[ "$FC_FRAMEWORK_ATTEMPT_ID $FC_TASK_ATTEMPT_ID" = "1 1" ]'
    status = live.run(job(role(script=script, retry=policy(1)), retryPolicy=policy(1)))
    assert (code(status), retries(status), retries(tasks(status)[0])) == (0, 1, 1)


def test_newer_pod_fields_are_passed_on_and_a_native_sidecar_is_not_blamed(live):
    sidecar = {"name": "proxy", "image": "busybox", "command": ["sh", "-c", SLEEP], "restartPolicy": "Always"}
    status = live.run(job(role(script="exit 5", initContainers=[sidecar]), retryPolicy=policy(fancy=True)))
    assert (code(status), retries(status)) == (5, 0)
    assert [each["name"] for each in result(tasks(status)[0])["pod"]["containers"]] == ["proxy", "main"]


def test_a_command_that_does_not_exist_fails_for_good(live):
    missing = role()
    container(missing)["command"] = ["nosuch"]
    status = live.run(job(missing, retryPolicy=policy(3, fancy=True)))
    assert (code(status), retries(status), "StartError" in result(status)["diagnostics"]) == (-1203, 0, True)


def test_running_out_of_memory_is_permanent(live):
    greedy = role(script="x=x; for _ in $(seq 28); do x=$x$x; done")  # it ends even where no limit is enforced
    container(greedy)["resources"] = {"limits": {"memory": "32Mi"}}
    assert result(live.run(job(greedy)))["phrase"] == "ContainerDockerOOMKilled"


def test_an_edit_of_the_template_reaches_later_pods_only(live):
    live.create(job(role(script=SLEEP)))
    (first,) = pod_uids(live.running())
    live.edit("taskRoles", [role(script="exit 4", size=2)])
    status = live.completed()
    assert ([code(task) for task in tasks(status)], pod_uids(status)[0]) == ([-220, 4], first)


def test_a_pod_that_outstays_its_timeout_is_forced(live):
    live.create(job(role(script="sleep 600", force_after=1, terminationGracePeriodSeconds=3600)))
    live.running()
    live.stop()
    assert (code(live.completed()), live.pods()) == (-210, {})


def test_a_task_counts_before_its_pod_is_gone_and_the_job_completes_only_after(live):
    live.create(job(with_finalizer(role("a", succeed_at=1)), role("b", SLEEP)))
    status = live.when(lambda status: [task["state"] for task in tasks(status)] == ["AttemptDeleting", "Completed"])
    assert (code(status), status["state"], status["completionTime"]) == (0, "AttemptDeletionPending", None)
    live.release("job-a-0")
    assert code(live.completed()) == 0


def test_a_pod_that_finished_before_it_was_deleted_keeps_its_outcome(live):
    live.create(job(with_finalizer(role(script=UNTIL_GO))))
    live.running()
    live.controller.kill()
    live.let_go("job-a-0")
    until(lambda: phase(live, "job-a-0") == "Succeeded")
    ended = live.get("pods/job-a-0")["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
    until(lambda: time.time() >= datetime.fromisoformat(ended).timestamp() + 5)  # sooner, it may be a kubelet's doing
    live.delete("pods/job-a-0")
    live.start_controller()
    assert code(live.when(result)) == 0


def test_a_deleted_trainer_that_exits_0_has_not_succeeded_though_only_its_last_state_is_seen(live):
    live.create(job(with_finalizer(role(script=EXIT_0_ON_SIGTERM.replace("exit 0", "sleep 2; exit 0")))))
    live.running()
    until(lambda: "trapped" in live.log_of("job-a-0"))
    live.controller.kill()
    live.delete("pods/job-a-0")
    until(lambda: live.get("pods/job-a-0")["metadata"]["deletionGracePeriodSeconds"] == 0)
    live.start_controller()
    assert (phase(live, "job-a-0"), code(live.when(result))) == ("Succeeded", -101)


@pytest.mark.parametrize("watched", [True, False])
def test_a_drained_trainer_that_exits_0_has_not_succeeded(live, watched):
    live.create(job(with_finalizer(role(script=EXIT_0_ON_SIGTERM))))
    live.running()
    until(lambda: "trapped" in live.log_of("job-a-0"))
    if not watched:
        live.controller.kill()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job-a-0"}}
    live.client.request("POST", live.path("pods/job-a-0/eviction"), eviction)
    until(lambda: phase(live, "job-a-0") == "Succeeded")
    if not watched:
        live.start_controller()
    assert code(live.when(result)) == -101


def test_deleting_in_the_foreground_leaves_nothing_and_starts_no_attempt(live):
    live.create(job(with_finalizer(role(script=SLEEP)), retryPolicy=policy(-2)))
    live.running()
    live.delete("frameworks/job", propagationPolicy="Foreground")
    assert code(live.when(result)) == -100
    live.release("job-a-0")
    (last,) = until(lambda: live.controller.snapshots("OnFrameworkDeletion"))
    assert (retries(last["status"]), live.pods(), live.get("configmaps/job-attempt")) == (0, {}, None)
