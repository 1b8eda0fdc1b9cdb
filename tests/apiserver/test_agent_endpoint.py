"""Whom the controller listens to, with tokens from a real API server."""

import base64
import json
import re
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest

from framework_controller.controller.agents import certificates
from tests.support.build import job, policy, unscheduled, with_gpu
from tests.support.calls import ON_LOOPBACK, Call, agent_of, directions, token
from tests.support.kubelets import run_all
from tests.support.status import restarts
from tests.support.waiting import until

SECRET = "secrets/lease-agents"
RUNNING = {"restartCount": 0, "phase": "Running"}
FAILED = RUNNING | {"phase": "Failed", "failure": {"exitCode": 1}}


def start(space):
    space.start_controller(ON_LOOPBACK, "--http-address=127.0.0.1:0", "--lease-name=lease")


@pytest.fixture
def jobs(space):
    start(space)
    for name in ("job", "other"):
        spec = {"recovery": {"inPlace": True, "hangTimeoutSec": 5}, "retryPolicy": policy(9)}
        space.create(job(with_gpu(unscheduled(size=2)), name=name, **spec))
        run_all(space, name)
    return space


def metric(space, name):
    port = re.search(r"serving probes and metrics port=(\d+)", space.controller.log)[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
        found = re.search(rf"^frameworkcontroller_{re.escape(name)} (.*)", reply.read().decode(), re.MULTILINE)
    return float(found[1]) if found else None


def test_a_report_that_is_refused_changes_nothing(jobs):
    own, before = token(jobs, "job-a-0"), [jobs.status(name) for name in ("job", "other")]
    head, claims, signature = own.split(".")
    unsigned = base64.urlsafe_b64encode(
        json.dumps(json.loads(base64.urlsafe_b64decode(f"{head}==")) | {"alg": "none"}).encode()
    )
    cases = [
        ({}, FAILED, "the token is not valid"),
        (None, FAILED, "the first line must have a token"),
        ({"token": token(jobs, "other-a-0")}, FAILED, "not in the current attempt"),
        ({"token": token(jobs, None)}, FAILED, "not bound to a pod"),
        ({"token": token(jobs, "job-a-0", "https://kubernetes.default.svc")}, FAILED, "Audience"),
        ({"token": f"{head}.{token(jobs, 'job-a-1').split('.')[1]}.{signature}"}, FAILED, "Signature"),
        ({"token": f"{unsigned.decode().rstrip('=')}.{claims}."}, FAILED, "the token is not valid"),
        ({"token": own}, FAILED | {"restartCount": 1}, "the restart count is 0"),
        ({"token": own}, FAILED | {"padding": "x" * 140_000}, "may have 131072 bytes"),
        ({"token": own}, FAILED | {"failure": {"exitCode": 0}}, "cannot be read"),
        ({"token": own}, b'{"a":' + b"[" * 100_000, "cannot be read"),
        ({"token": own}, b"\xff\x00", "cannot be read"),
    ]
    for greeting, report, cause in cases:
        call = Call(directions(jobs), FAILED if greeting is None else {"framework": "job"} | greeting)
        assert cause in call.send(report).answer()["refused"]
    flood = agent_of(jobs, "job-a-1").send(
        b"\n".join([json.dumps(RUNNING).encode()] * 200 + [json.dumps(FAILED).encode()])
    )
    assert "5 reports a second" in flood.answer(lambda answer: "refused" in answer)["refused"]

    jobs.run(job(executionType="Stop", name="later"))  # so the controller has had its turn
    after = [jobs.status(name) for name in ("job", "other")]
    assert [each["attemptStatus"] for each in after] == [each["attemptStatus"] for each in before]
    assert metric(jobs, 'refused_reports_total{reason="token"}') == 6


def test_an_agent_speaks_only_for_its_own_task_and_for_the_current_run(jobs):
    first, second = (agent_of(jobs, f"job-a-{index}") for index in (0, 1))
    silent = RUNNING | {"isSilent": True, "hasStepped": True, "progressAgeSec": 5}
    assert first.send(silent | {"pod": "job-a-1"}).answer()["command"] == "Run"
    second.send(silent)
    for phase, command in (("Dumped", "Dump"), ("Stopped", "Stop")):
        for each in (first, second):
            each.told(command)
            each.send(RUNNING | {"phase": phase})
    assert first.told("Run")["restartCount"] == restarts(jobs.status()) == 1
    assert first.send(FAILED).answer(lambda answer: "refused" in answer)["command"] == "Run"

    second.send(FAILED | {"restartCount": 1, "hasStepped": True})
    restart = jobs.when(lambda status: "restart" in status["attemptStatus"])["attemptStatus"]["restart"]
    assert restart["completionStatus"]["trigger"]["taskIndex"] == 1
    names = "hangs_total", "restarts_in_place_total", 'recovery_seconds_count{by="restart_in_place"}', "agents"
    assert [metric(jobs, name) for name in names] == [1, 1, 1, 2]
    until(lambda: (metric(jobs, f'gpu_seconds_total{{state="recovering",team="{jobs.name}"}}') or 0) >= 2)


def test_a_certificate_near_its_end_is_renewed_and_agents_that_know_only_the_old_one_still_connect(jobs):
    jobs.controller.kill()
    (old,) = certificates.renewed([], datetime.now(UTC) - timedelta(days=300))
    jobs.patch(
        SECRET,
        [
            {
                "op": "replace",
                "path": "/data",
                "value": {"old": base64.b64encode(old.with_key).decode(), "spoilt": "eA=="},
            }
        ],
    )
    start(jobs)
    until(lambda: directions(jobs)["certificates"].count("BEGIN") == 2)
    assert len(jobs.get(SECRET)["data"]) == 2
    for trusted in (directions(jobs)["certificates"], certificates.trusted([old])):
        assert agent_of(jobs, "job-a-0", certificates=trusted).send(RUNNING).answer()["command"] == "Run"
