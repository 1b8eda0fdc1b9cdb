"""frameworkctl's commands, as a user types them."""

import json
import re

import pytest

from tests.support.build import SLEEP, UNTIL_GO, job, policy, role
from tests.support.cli import ok, refusal, rows
from tests.support.status import code, retries


def test_text_reaches_the_container_unchanged_and_logs_reach_the_terminal_tamed(live):
    text = """$(HOME) $$ $$(x) `id` "q" 'r' \\n; é [red]"""
    flags = ("--name=job", "--image=busybox", "--env", f"TEXT={text}", "--follow")
    shown = ok(live, "submit", "job", *flags, "sh", "-c", r'printf "%s\n%s\n\033[2Jend\n" "$TEXT" "$0"', text)
    assert re.findall(r"\[worker-0\] (.*)", shown) == [text, text, "end"]
    assert "already exists" in refusal(live, "submit", "job", *flags, "true")


def test_a_server_reads_stopped_and_a_rerun_runs_it_all_again(live):
    script = f'[ $FC_TASKROLE_NAME = worker ] && echo "$TF_CONFIG" || {{ {SLEEP}; }}'
    assert (
        live.ctl(
            "submit", "tfjob", "--name=job", "--image=busybox", "--workers=2", "--ps=1", "--gang", script
        ).returncode
        == 0
    )
    ok(live, "wait", "job")
    shown = rows(ok(live, "get", "job"))
    assert [shown[f"job-{task}"][0] for task in ("worker-0", "worker-1", "ps-0")] == [
        "Succeeded",
        "Succeeded",
        "Stopped",
    ]
    assert json.loads(ok(live, "logs", "job"))["task"] == {"type": "worker", "index": 0}
    assert json.loads(ok(live, "logs", "job", "--role=worker", "-i", "1"))["task"]["index"] == 1
    assert [line.split()[0] for line in ok(live, "logs", "job", "--all").splitlines()] == ["[worker-0]", "[worker-1]"]
    assert "has no role chief; it has worker, ps" in refusal(live, "logs", "job", "--role=chief")
    assert "has no container nosuch" in refusal(live, "logs", "job", "-c", "nosuch")

    assert "job-2-worker-1.job-2:2222" in ok(live, "rerun", "job", "--follow")
    assert "Submitted job-3" in ok(live, "rerun", "job-2")
    listed = rows(ok(live, "list"))
    assert (listed["NAME"][:3], listed["job-2"][:3]) == (["STATUS", "TASKS", "GPUS"], ["Succeeded", "3", "0"])


def test_logs_follow_across_retries_and_fall_back_on_the_stored_tail(live):
    live.create(job(role(script=f"echo attempt $FC_FRAMEWORK_ATTEMPT_ID; {UNTIL_GO}; exit 3"), retryPolicy=policy(1)))
    follower = live.start("frameworkctl", "logs", "-f", "job", "-n", live.name)
    for attempt in (0, 1):
        follower.says(f"attempt {attempt}")
        live.let_go("job-a-0")
    assert (follower.exit_code(), re.findall("^attempt .*", follower.log, re.M)) == (0, ["attempt 0", "attempt 1"])

    done = live.ctl("logs", "job")
    assert (done.stdout, "has gone" in done.stderr) == ("attempt 1\n", True)
    assert "is not Succeeded: ContainerUnrecognizedFailed (3) in a-0" in refusal(live, "wait", "job")
    assert ok(live, "wait", "job", "--for=failed") == "job is Failed\n"
    assert re.search(
        r"Earlier attempts:\n  0: ContainerUnrecognizedFailed \(3\).*\n    a-0 on node.*\n    \| attempt 0\n",
        ok(live, "get", "job"),
    )


@pytest.mark.parametrize("exit_code", [0, 5])
def test_as_a_sidecar_tensorboard_holds_up_nothing_even_if_the_image_lacks_it(live, exit_code):
    live.ctl(
        "submit", "job", "--name=job", "--image=busybox", "--tensorboard", f"touch /training_logs/x; exit {exit_code}"
    )
    status = live.completed()
    assert (code(status), retries(status)) == (exit_code, 0)
