"""The sheets of usage on a real API server."""

import json
import time

from framework_controller.api import names, usage
from tests.support.bench import timestamp
from tests.support.build import job, unscheduled, with_gpu
from tests.support.kubelets import finish
from tests.support.waiting import until


def test_it_outlives_the_job_and_the_controller_forgets_old_days_and_is_for_viewers_alone(space):
    today = usage.day_of(time.time())
    for day in (today - 91, today - 89):
        row = {"team": "old", "queue": "", "submitter": "", "gpu": "", "gpuSeconds": [7], "goodputSeconds": [7]}
        metadata = {"name": usage.name_of(day), "labels": {usage.DAY_LABEL: str(day)}}
        totals = {"countedUntil": timestamp(day * usage.DAY + 1), "rows": [row]}
        space.apply({"apiVersion": names.API_VERSION, "kind": usage.KIND, "metadata": metadata, "totals": totals})
    space.start_controller()
    space.create(job(with_gpu(unscheduled(), 2)))
    space.launched()
    space.patch(
        "pods/job-a-0/status", {"status": {"phase": "Running", "startTime": timestamp(start := time.time() - 1000)}}
    )
    space.running()
    finish(space, space.pods()["job-a-0"])
    seconds = 2 * (time.time() - start)
    (row,) = until(space.sdk().usage)
    assert (row.team, row.gpu, abs(row.gpu_seconds - seconds) < 10) == (space.name, "nvidia.com/gpu", True)
    until(lambda: usage.name_of(today - 91) not in space.kubectl("get", usage.PLURAL))

    space.kubectl("delete", "framework", "job")
    space.controller.kill()
    found = json.loads(space.ctl("usage", "--since=90d", "--by=team", "-ojson").stdout)
    assert [(each["team"], each["gpuSeconds"]) for each in found] == [(space.name, row.gpu_seconds), ("old", 7)]
    assert "at most" in space.ctl("usage", "--since=91d").stderr

    space.kubectl("create", "role", "viewer", "--verb=list", f"--resource={usage.PLURAL}")
    space.kubectl("create", "rolebinding", "viewer", "--role=viewer", "--user=ada")
    config = json.loads(space.kubectl("config", "view", "--raw", "-ojson"))
    config["users"][0]["user"]["as"] = "ada"
    (path := space.directory / "ada").write_text(json.dumps(config))
    done = until(lambda: (each := space.ctl("usage", "-A", "--kubeconfig", path)).returncode == 0 and each)
    assert ("You may not see the usage of all" in done.stderr, done.stdout.splitlines()[1].split()[1]) == (
        True,
        space.name,
    )
