"""`--code`, sweeps, `exec`, `cp` and `port-forward`, for a user who has only the role `edit`."""

import hashlib
import os
import pty
import subprocess
import urllib.request
import zipfile

import pytest

from framework_controller.client import FrameworkError
from framework_controller.sandbox import images
from tests.support import programs
from tests.support.editor import NO_NODE
from tests.support.folders import noise, write
from tests.support.waiting import until

ODD = "-a b'$(c)\né/" + "long" * 40


def test_a_folder_arrives_whole_for_a_user_who_is_not_root_and_its_tasks_can_be_entered(editor, tmp_path):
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


def test_a_large_folder_goes_through_a_claim_and_its_requirements_are_installed(editor, tmp_path):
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
    folder = shared / ".frameworkctl-code" / editor.space.get("persistentvolumeclaims/shared")["metadata"]["uid"][:8]
    assert (editor.stored(), [each.suffix for each in folder.iterdir()]) == ({}, [".gz"])
    until(lambda: len(editor.space.pods()) == 1)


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
