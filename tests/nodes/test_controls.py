"""Evidence that survives, and the fields that control a run."""

import pytest

from tests.support.build import SLEEP, UNTIL_GO, container, job, policy, role, template, with_task
from tests.support.status import code, retries, tasks
from tests.support.waiting import until

FIRST_ATTEMPT = '[ "$FC_FRAMEWORK_ATTEMPT_ID" = 0 ]'


def with_sidecar(a_role):
    template(a_role)["spec"]["containers"].append(container(role(script=SLEEP)) | {"name": "sidecar"})
    return with_task(a_role, mainContainer="main")


def test_an_earlier_attempt_keeps_the_last_words_of_the_victim_and_of_the_frozen_culprit(live):
    victim = role("victim", f"{FIRST_ATTEMPT} || exit 0; {UNTIL_GO}; echo peer timed out; exit 1")
    frozen = role("frozen", f"{FIRST_ATTEMPT} || exit 0; echo stuck in allreduce; {SLEEP}")
    live.create(job(victim, frozen, retryPolicy=policy(1)))
    nodes = [task["attemptStatus"]["podNodeName"] for task in tasks(live.running())]
    until(lambda: live.log_of("job-frozen-0"))
    live.let_go("job-victim-0")
    (earlier,) = live.completed()["previousAttempts"]
    outcome = earlier["completionStatus"]
    assert (earlier["id"], outcome["code"], outcome["trigger"]["taskRoleName"], earlier["nodeName"]) == (
        0,
        1,
        "victim",
        nodes[0],
    )
    assert [
        (each["taskRoleName"], each["code"], each["nodeName"], each["logTail"]) for each in earlier["failedTasks"]
    ] == [
        ("victim", 1, nodes[0], "peer timed out\n"),
        ("frozen", -220, nodes[1], "stuck in allreduce\n"),
    ]


@pytest.mark.parametrize(("keep", "kept"), [("All", ["job-bad-0", "job-good-0"]), ("Failed", ["job-bad-0"])])
def test_kept_pods_are_of_the_last_attempt_have_their_logs_and_go_with_the_framework(live, keep, kept):
    say = "echo attempt $FC_FRAMEWORK_ATTEMPT_ID"
    roles = role("good", say), role("bad", f"{say}; {UNTIL_GO}; exit 1"), role("server", SLEEP)
    live.create(job(*roles, keepPods=keep, retryPolicy=policy(1)))
    for attempt in (0, 1):
        states = ["Completed", "AttemptRunning", "AttemptRunning"]
        live.when(
            lambda status, n=attempt, wanted=states: (
                (retries(status), [t["state"] for t in tasks(status)]) == (n, wanted)
            )
        )
        live.let_go("job-bad-0")
    assert (code(live.completed()), sorted(live.pods()), live.get("configmaps/job-attempt")) == (1, kept, None)
    assert {live.kubectl("logs", pod) for pod in kept} == {"attempt 1\n"}
    live.delete("frameworks/job")
    until(lambda: not live.pods())


def test_a_start_timeout_says_why_and_outlives_the_controller(live):
    live.create(
        job(
            role("a", SLEEP), role("b", nodeSelector={"no": "such"}), startTimeoutSec=15, retryPolicy=policy(fancy=True)
        )
    )
    admitted = live.says("no node")["attemptStatus"]["admitTime"]
    live.controller.kill()
    live.start_controller()
    status = live.completed()
    assert (code(status), retries(status), status["attemptStatus"]["admitTime"]) == (-320, 0, admitted)
    assert "tasks had not started after 15 s: b-0: no node" in status["message"]


@pytest.mark.parametrize("level", ["task", "framework"])
def test_a_retry_prefers_another_node_but_is_not_barred_from_any(live, level):
    avoiding = policy(2) | {"avoidFailedNodes": True}
    failing = role(script="exit 1", retry=avoiding if level == "task" else None)
    status = live.run(job(failing, **({"retryPolicy": avoiding} if level == "framework" else {})))
    attempts = [*status["previousAttempts"], status["attemptStatus"]]
    nodes = [each["nodeName"] for attempt in attempts for each in attempt["failedTasks"]]
    assert (code(status), len(nodes), sorted(nodes[:2])) == (1, 3, ["node1", "node2"])


@pytest.mark.parametrize(
    ("script", "restart", "expected"),
    [
        ("true", "Never", 0),
        ("exit 5", "Never", 5),
        ("[ -e /v/once ] || { touch /v/once; exit 5; }", "OnFailure", 0),
    ],
)
def test_a_task_ends_with_its_main_container_and_a_sidecar_is_not_blamed(live, script, restart, expected):
    a_role = role(script=script, restartPolicy=restart, volumes=[{"name": "v", "emptyDir": {}}])
    container(a_role)["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    status = live.run(job(with_sidecar(a_role), retryPolicy=policy(fancy=True)))
    assert (code(status), retries(status), live.pods()) == (expected, 0, {})
