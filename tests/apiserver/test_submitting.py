"""`--code`, sweeps and `--after`, for a user who has only the role `edit`."""

import json
import signal

import pytest

from framework_controller.client import AlreadyExists, FrameworkError, NotFound
from framework_controller.submission import secrets
from framework_controller.submission.listener import Listener
from tests.support.editor import NO_NODE
from tests.support.folders import noise
from tests.support.kubelets import finish
from tests.support.status import code
from tests.support.waiting import PATIENCE_SEC, until


def test_a_full_namespace_drops_the_code_of_finished_jobs_and_else_refuses(editor, tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "MOST_BYTES_IN_NAMESPACE", 25_000)

    def submit(name, seed):
        return editor.submit("job", "true", name=name, code=noise(tmp_path / name, 10_000, seed), **NO_NODE)

    for name, seed in (("a", 1), ("b", 2), ("same", 1)):
        submit(name, seed)
    for name in ("a", "b"):
        with pytest.raises(FrameworkError, match="the code of unfinished jobs leaves no room"):
            submit("c", 3)
        editor.stop(name)
        editor.wait(name)
    submit("c", 3)
    owners = [sorted(owner["name"] for owner in each["ownerReferences"]) for each in editor.stored().values()]
    assert sorted(owners) == [["a", "same"], ["c"]]
    with pytest.raises(NotFound, match="no longer stored"):
        editor.rerun("b")
    assert [each.name for each in editor.list()] == ["a", "b", "c", "same"]


def test_an_interrupted_submit_leaves_nothing(editor, tmp_path, monkeypatch):
    def interrupt(_listener, doing, _done, _total):
        if doing == "Uploading":
            assert (len(editor.stored()), len(editor.list()), editor.space.pods()) == (1, 2, {})
            raise KeyboardInterrupt

    monkeypatch.setattr(Listener, "progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        editor.sweep("job", "true", {"A": [1, 2]}, code=noise(tmp_path / "mine", 1_500_000), **NO_NODE)
    assert editor.list() == []
    until(lambda: not editor.stored())


@pytest.mark.parametrize(("number", "state"), [(signal.SIGHUP, "Start"), (signal.SIGINT, "Create")])
def test_a_submit_that_is_hung_up_on_or_interrupted_leaves_no_trial(editor, number, state):
    space, flags = editor.space, ["--name=s", "--image=busybox", "--selector=no=node", "--max-parallel=1"]
    start = {"resourceVersion": space.get("frameworks")["metadata"]["resourceVersion"]}
    values = f"--sweep=A={','.join(map(str, range(100)))}"
    submit = space.start("frameworkctl", "submit", "job", *flags, values, "true", KUBECONFIG=editor.kubeconfig)
    events = map(json.loads, space.client.watch(space.path("frameworks"), start, PATIENCE_SEC))
    next(each for each in events if each["object"]["spec"]["executionType"] == state)
    submit.process.send_signal(number)
    assert submit.exit_code() == 130
    assert [each for each in space.get("frameworks")["items"] if "deletionTimestamp" not in each["metadata"]] == []


def test_a_sweep_takes_turns_and_is_handled_as_one_and_a_job_after_it_fails_with_the_reason(editor):
    space = editor.space
    sweep = editor.sweep(
        "job", "true", {"A": range(4)}, name="s", max_parallel=2, gang=True, image="busybox", selector=["no=node"]
    )
    with pytest.raises(AlreadyExists, match="the sweep s already exists"):
        editor.submit("job", name="s", **NO_NODE)
    assert [each.values for each in sweep.trials] == [{"A": str(number)} for number in range(4)]
    assert editor.ctl("submit", "job", "--name=last", "--image=busybox", "--after=s", "true").returncode == 0
    until(lambda: [each.status for each in editor.get_sweep("s").trials] == ["Queued"] * 2 + ["Waiting"] * 2)
    assert {each.job.name for each in editor.queue()} == {"s-1", "s-2", "s-3", "s-4"}
    assert "such as s-1" in editor.ctl("logs", "s").stderr
    assert editor.ctl("list", "s").stdout.count("A=") == 4
    assert editor.ctl("stop", "s").stdout.count("is stopping") == 4
    done = editor.ctl("wait", "s")
    assert (done.returncode, "every trial of s was stopped" in done.stderr) == (1, True)
    assert (code(space.completed("last")), "which was stopped" in editor.why("last")) == (-351, True)
    with pytest.raises(FrameworkError, match="it would wait for s-1, which has ended as Stopped"):
        editor.rerun("last")
    editor.ctl("delete", "s")
    assert [each.name for each in editor.list()] == ["last"]


def test_a_job_starts_once_the_one_before_has_succeeded_and_the_order_cannot_be_edited(editor):
    space = editor.space
    editor.submit("job", "true", name="first", **NO_NODE)
    editor.submit("job", "true", name="second", after=["first"], **NO_NODE)
    space.says("waits for first to succeed", "second")
    edit = space.kubectl("patch", "fw/second", "--type=merge", '--patch={"spec": {"after": null}}', check=False)
    assert ("cannot be edited" in edit.stderr, list(until(space.pods))) == (True, ["first-worker-0"])
    finish(space, space.pods()["first-worker-0"])
    space.launched("second")
