"""What is left of a run once its pods have gone."""

import asyncio
import contextlib
import os
import re

from framework_controller import times
from framework_controller.api.core import Metadata
from framework_controller.api.runs import RunId
from framework_controller.controller.errands import Errands
from framework_controller.controller.kept_logs import LogKeeper
from framework_controller.kube.connection import connect
from framework_controller.reconcile.model.actions import ReadLog
from framework_controller.sandbox import images
from tests.support.build import job, policy, python_role, role, with_gpu
from tests.support.cli import ok, refusal
from tests.support.editor import Editor
from tests.support.status import code, restarts, retries
from tests.support.waiting import PATIENCE_SEC, until

# It has last words however it ends. Only the first run of a job waits.
SPEAKER = """
    name = f"{os.environ['FC_FRAMEWORK_ATTEMPT_ID']}.{os.environ.get('FC_RESTART_COUNT', 0)}"
    def end(*_):
        time.sleep(0.5)
        print("last of", name, flush=True)
        os._exit(int(os.environ.get("EXIT", 1)) if name == "0.0" else 0)
    signal.signal(signal.SIGTERM, end)
    print("first of", name, "\\n" + "\\n".join(map(str, range(1500))), "\\nready", flush=True)
    if name == "0.0": until_go()
    end()
"""
WAYS = {
    "stop": {},
    "suspend": {},
    "preempt": {"gang": {"preemptible": True}},
    "retry": {"retryPolicy": policy(1)},
    "inplace": {"retryPolicy": policy(1), "recovery": {"inPlace": True}},
    "deadline": {},
    "drain": {},
    "drainlater": {"keepPods": "All"},
}


def speaker(way, **spec):
    made = python_role(code=SPEAKER)
    container = made["task"]["pod"]["spec"]["containers"][0]
    container["env"] = [{"name": "EXIT", "value": str(int(way != "drainlater"))}]
    container["command"][-1] = container["command"][-1].replace('os.environ["FC_RESTART_COUNT"]', "0")
    if way == "preempt":
        with_gpu(made, 2)["task"]["pod"]["spec"]["terminationGracePeriodSeconds"] = 30
    return job(made, name=f"{way}-{len(spec)}", **WAYS[way], **spec)


def evict(space, pod):
    """As a drain does."""
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    space.client.request("POST", space.path(f"pods/{pod}/eviction"), body)


def end(space, way, name):
    if way in ("retry", "inplace", "drainlater"):
        space.let_go(f"{name}-a-0")
    elif way == "drain":
        evict(space, f"{name}-a-0")
    elif way != "preempt":
        key, value = {"stop": ("executionType", "Stop"), "suspend": ("suspend", True)}.get(
            way, ("activeDeadlineSec", 1)
        )
        space.edit(key, value, name)


def test_a_runs_last_line_can_be_read_however_it_has_ended_with_a_claim_and_without(free_gpus, recovering):
    space, sdk = recovering, recovering.sdk()
    shared, ways = space.claim_shared_volume(), {}
    for way in WAYS:
        for spec in ({}, {"logs": {"claim": "shared"}}):
            ways[space.create(speaker(way, **spec))["metadata"]["name"]] = way
    for name, way in ways.items():
        until(lambda name=name: space.get(f"pods/{name}-a-0") and "ready" in space.log_of(f"{name}-a-0"))
        space.running(name)
        end(space, way, name)
    space.run(job(with_gpu(role(size=2), 2), name="rival", gang={}))
    for name, way in ways.items():
        space.when(lambda status: status["state"] == "Completed" or status.get("pausedRuns"), name)
        if way == "drainlater":
            evict(space, f"{name}-a-0")
    until(lambda: not space.pods(), lambda: list(space.pods()))

    statuses = {name: space.status(name) for name in ways}
    assert {ways[name]: (code(each), retries(each), restarts(each)) for name, each in statuses.items()} == {
        "stop": (-210, 0, 0),
        "suspend": (None, 1, 0),
        "preempt": (0, 1, 0),
        "retry": (0, 1, 0),
        "inplace": (0, 0, 1),
        "deadline": (-240, 0, 0),
        "drain": (-101, 0, 0),
        "drainlater": (0, 0, 0),
    }
    last_lines = {name: [each.text for each in sdk.logs(name, run="0.0", tail=1)] for name in ways}
    assert last_lines == {name: ["last of 0.0"] for name in ways}
    whole = ["first of 0.0 ", *map(str, range(1499)), "1499 ", "ready", "last of 0.0"]
    for name in (name for name in ways if name.endswith("1")):
        assert (shared / sdk.get(name).log_folder / "run-0.0/a-0.log").read_text().splitlines() == whole, name

    # What a user types, with no word of runs or claims.
    done = space.ctl("logs", "suspend-0")
    assert (done.stdout.splitlines(), "this is the end of its log" in done.stderr) == (whole[-1001:], True)
    done = space.ctl("logs", "inplace-1", "--previous")
    assert (done.stdout.splitlines(), done.stderr) == (whole, "")
    assert ok(space, "logs", "inplace-0", "--tail=1") == "last of 0.1\n"
    assert "has no run 7; it has 0.0, 1.0" in refusal(space, "logs", "retry-0", "--run=7")


def test_a_claim_is_read_and_copied_from_after_the_end_and_is_cleared_when_its_job_is_deleted(recovering, tmp_path):
    shared, editor = recovering.claim_shared_volume(), Editor(recovering)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/train.py").write_text(
        "import os\nfor n in range(3): print('task', os.environ['FC_TASK_INDEX'], 'loss:', 3 - n)\n"
        "open('/data/' + os.environ['FC_FRAMEWORK_UID'], 'w').write('weights')"
    )
    (tmp_path / "frameworkctl.yaml").write_text(f"image: {images.PYTHON}\nlogs: shared\nmetric: [loss]\n")
    flags = "--name=job", "--workers=2", "--code=mine", "--code-claim=shared", "--data=shared:/data"
    assert editor.ctl("submit", "job", *flags, "python3 train.py").returncode == 0
    made = editor.wait("job", timeout=PATIENCE_SEC)
    assert (made.succeeded, made.metrics["loss"].last, made.submitter) == (True, 1, "editor")
    assert re.search(r"Submitter: editor \(as its client says\)\nCommand: +python3 train.py", str(made))
    recovering.delete("pods")
    until(lambda: not recovering.pods())

    lines = list(editor.logs("job", all_tasks=True, tail=2))
    assert [each.text for each in lines] == [f"task {task} loss: {loss}" for task in (0, 1) for loss in (2, 1)]
    assert all(made.created <= each.time and not each.stored for each in lines)
    done = editor.ctl("cp", f"job:/data/{made.uid}", "weights")
    assert (done.returncode, (tmp_path / "weights").read_text()) == (0, "weights"), done.stderr
    assert "/code/train.py has gone with its container; only its claims" in editor.ctl("cp", "job:train.py", ".").stderr

    folder = shared / made.log_folder
    uid = recovering.get("persistentvolumeclaims/shared")["metadata"]["uid"]
    snapshots = shared / ".frameworkctl-code" / uid[:8]
    for name in ("recent-00000000", "old-00000000"):
        (folder.parent / name).mkdir()
    os.utime(folder.parent / "old-00000000", (0, 0))
    recovering.create(job(name="held", executionType="Create") | {"metadata": _with_code_of(made, "held")})
    editor.delete("job")
    assert ([each.name for each in folder.parent.iterdir()], len([*snapshots.iterdir()])) == (["recent-00000000"], 1)
    assert (editor.ctl("delete", "held").returncode, [*snapshots.iterdir()]) == (0, [])
    until(lambda: not recovering.pods())


def _with_code_of(submitted, name):
    return {"name": name, "annotations": submitted.document["metadata"]["annotations"]}


def test_a_bar_is_seen_while_it_moves_and_a_task_that_was_retried_alone_has_the_log_of_each_try(recovering):
    bar = """
        if os.environ["FC_TASK_ATTEMPT_ID"] == "0": sys.exit("the first try fails")
        sys.stderr.write("\\r1/3\\r2/3"); sys.stderr.flush()
        until_go()
        sys.stderr.write("\\r3/3\\n")
    """
    recovering.create(job(role(), python_role("b", bar, retry=policy(1)), recovery={}, keepPods="All"))
    sdk = recovering.sdk()
    with contextlib.closing(sdk.logs("job", "b", 0, follow=True)) as lines:
        assert next(each for each in lines if each.is_provisional).text.endswith("2/3")
        assert [each.text for each in sdk.logs("job", "b", 0, retry=0)] == ["the first try fails"]
        recovering.let_go("job-b-0")
        assert [(each.text[-3:], each.is_provisional) for each in lines] == [("3/3", False)]
    assert ok(recovering, "logs", "job", "--role=b", "-i0") == "3/3\n"


async def test_a_log_that_the_kubelet_does_not_know_of_yet_is_asked_for_again(live, monkeypatch):
    monkeypatch.setattr(times, "LOG_READING_SEC", PATIENCE_SEC)
    held = {"name": "hold", "image": "busybox", "command": ["sh", "-c", "until [ -e /go ]; do sleep 0.1; done"]}
    live.create(job(role(script="echo hello", initContainers=[held]), keepPods="All"))
    until(lambda: "running" in str(live.pods().get("job-a-0", {}).get("status", {}).get("initContainerStatuses")))
    async with connect(live.sandbox.location) as api:
        wanted = ReadLog("job-a-0", "", "main", RunId(0, 0), False, ())
        job_metadata = Metadata(name="job", namespace=live.name)
        reading = asyncio.create_task(LogKeeper(api, Errands(), {}).read(job_metadata, wanted))
        await asyncio.to_thread(live.kubectl, "exec", "job-a-0", "-c", "hold", "--", "sh", "-c", ">/go")
        assert (await reading).endswith(b" hello\n")
