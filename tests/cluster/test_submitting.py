"""`--code`, sweeps, `--after`, `exec`, `cp` and `port-forward`, for a user who has only the role `edit`."""

import hashlib
import os
import pty
import random
import signal
import subprocess
import urllib.request
import zipfile

import pytest

from framework_controller.client import AlreadyExists, FrameworkClient, FrameworkError, NotFound
from framework_controller.sandbox import images
from framework_controller.submission import secrets
from framework_controller.submission.listener import Listener
from tests.support import programs
from tests.support.editor import kubeconfig_of_editor
from tests.support.folders import write
from tests.support.kubelets import finish
from tests.support.space import code
from tests.support.waiting import PATIENCE_SEC, until

ODD = "-a b'$(c)\né/" + "long" * 40
NO_NODE = {"image": "busybox", "selector": {"no": "node"}}


class Editor(FrameworkClient):
    def __init__(self, space):
        self.space, self.kubeconfig = space, kubeconfig_of_editor(space)
        super().__init__(kubeconfig=str(self.kubeconfig))

    def ctl(self, *arguments, stdin=None):
        return programs.run(
            "frameworkctl", *arguments, stdin=stdin, cwd=self.space.directory, KUBECONFIG=self.kubeconfig
        )

    def stored(self):
        return {each["metadata"]["name"]: each["metadata"] for each in self.space.get("secrets")["items"]}


@pytest.fixture
def editor(served):
    return Editor(served)


def noise(folder, size, seed=0):
    return write(folder, {"noise": random.Random(seed).randbytes(size)})


def test_a_folder_arrives_whole_for_a_user_who_is_not_root_and_its_tasks_can_be_entered(root, editor, tmp_path):
    folder = write(noise(tmp_path / "mine", 1_500_000), {ODD: "odd", "bin/serve": "exec python3 -m http.server 8000"})
    (folder / "bin/serve").chmod(0o750)
    (folder / "noise").chmod(0o600)
    (folder / "link").symlink_to("bin/serve")
    # The barrier's image has a user of its own, if this environment is open to it.
    editor.submit("job", "bin/serve", name="job", image=images.BARRIER, code=folder, workers=2, grace=1)
    editor.wait("job", "Ready")
    look = 'stat -c %a bin/serve noise; readlink link; cat ./-a*/long*; touch bin/new; echo "$PWD"; sha256sum <noise'
    digest = hashlib.sha256((folder / "noise").read_bytes()).hexdigest()
    assert [each.stdout for each in editor.exec_all("job", look)] == [
        f"750\n600\nbin/serve\nodd/code\n{digest}  -\n"
    ] * 2

    done = editor.ctl("exec", "job", "-i1", "--", "sh", "-c", "cat; echo $FC_POD_NAME >&2; exit 7", stdin="in")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "job-worker-1\n")
    done = editor.ctl("exec", "job", "--all", "--", "printf x; exit $FC_TASK_INDEX")
    assert (done.returncode, sorted(done.stdout.splitlines())) == (1, ["[worker-0] x", "[worker-1] x"])
    assert "has no program nothing" in editor.ctl("exec", "job", "--", "nothing").stderr
    assert "container other is not valid" in editor.ctl("exec", "job", "-c", "other", "--", "true").stderr
    assert in_a_terminal(editor, b"stty size; exit 3\n", b"33 99") == 3

    editor.upload("job", folder, "/tmp/copy", index=1)
    done = editor.ctl("cp", "job:/tmp/copy", "back", "-i1")
    assert "link is left out" in done.stderr
    assert [(tmp_path / "back" / each).read_bytes() for each in ("noise", ODD)] == [
        (folder / "noise").read_bytes(),
        b"odd",
    ]
    assert "No such file" in editor.ctl("cp", "job:nothing", ".").stderr

    with editor.port_forward("job", 8000) as port:
        until(lambda: editor.exec("job", "grep -q :1F40 /proc/net/tcp /proc/net/tcp6").exit_code == 0)
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/noise") as reply:
            assert hashlib.sha256(reply.read()).hexdigest() == digest

    (folder / "noise").unlink()  # which a rerun does not see
    editor.rerun("job", env={"A": 1}, workers=1)
    assert [len(each["ownerReferences"]) for each in editor.stored().values()] == [2, 2]
    editor.delete("job")
    editor.wait("job-2", "Ready")
    assert editor.exec("job-2", "echo $A; sha256sum <noise").stdout == f"1\n{digest}  -\n"
    editor.delete("job-2")
    until(lambda: not editor.stored())


def in_a_terminal(editor, typed, awaited):
    """Returns the exit code of a shell in the chief, once it has shown that."""
    own, its = pty.openpty()
    subprocess.run(["stty", "rows", "33", "columns", "99"], stdin=its, check=True)
    variables = programs.environment(KUBECONFIG=editor.kubeconfig)
    with subprocess.Popen(
        [programs.BIN / "frameworkctl", "exec", "job"], stdin=its, stdout=its, env=variables
    ) as shell:
        os.close(its)
        os.write(own, b"until [ \"$(stty size)\" != '0 0' ]; do sleep 0.1; done; " + typed)
        shown = b""
        while awaited not in shown:
            shown += os.read(own, 4096)
        exit_code = shell.wait(240)
    os.close(own)
    return exit_code


def test_a_large_folder_goes_through_a_claim_and_its_requirements_are_installed(root, editor, tmp_path):
    shared, folder = editor.space.claim_shared_volume(), noise(tmp_path / "mine", 9_000_000)
    with zipfile.ZipFile(folder / "mine-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mine.py", "print('installed')")
        wheel.writestr("mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
        wheel.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("mine-1.dist-info/RECORD", "")
    write(tmp_path, {"requirements.txt": "--no-index\r\n./mine-1-py3-none-any.whl\r\n"})
    # The sandbox's Python is read-only.
    flags = f"--image={images.PYTHON}", "-e", "PIP_TARGET=/code", "--code=mine", "--pip=requirements.txt", "-f"
    refused = editor.ctl("submit", "job", *flags, "true")
    assert (refused.returncode, "noise (9 MB)" in refused.stderr, editor.list()) == (1, True, [])
    done = editor.ctl("submit", "job", *flags, "--code-claim=shared", "python3 -m mine; wc -c <noise")
    assert (done.returncode, "[worker-0] installed\n[worker-0] 9000000\n" in done.stdout) == (0, True), done
    assert (editor.stored(), [each.suffix for each in (shared / ".frameworkctl-code").iterdir()]) == ({}, [".gz"])
    until(lambda: len(editor.space.pods()) == 1)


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
    events = space.client.watch(space.path("frameworks"), start, PATIENCE_SEC)
    next(each for each in events if each["object"]["spec"]["executionType"] == state)
    submit.process.send_signal(number)
    assert submit.exit_code() == 130
    assert [each for each in space.get("frameworks")["items"] if "deletionTimestamp" not in each["metadata"]] == []


def test_a_sweep_that_lacks_a_trial_is_no_success_and_nothing_can_wait_for_it(editor):
    editor.sweep("job", "true", {"A": range(3)}, name="s", image="busybox")
    assert editor.wait_sweep("s").succeeded
    editor.delete("s-3")
    until(lambda: len(editor.list()) == 2)
    done = editor.ctl("wait", "s")
    assert (done.returncode, done.stdout.strip()) == (1, "s has completed: 2 Succeeded, 1 Missing")
    assert "the sweep s is not whole: it lacks s-3" in done.stderr
    assert not editor.get_sweep("s").succeeded
    with pytest.raises(FrameworkError, match="is not whole"):
        editor.submit("job", "true", after=["s"], **NO_NODE)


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
    assert (done.returncode, "4 of 4 trials did not succeed: s-1, s-2" in done.stderr) == (1, True)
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
