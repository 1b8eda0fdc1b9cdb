"""Saves, holds, updates and shells, with real agents in real pods."""

import subprocess

from framework_controller.sandbox import images
from tests.support import programs
from tests.support.build import container, job, python_role, template
from tests.support.folders import write
from tests.support.status import code, counted, pod_uids, restarts
from tests.support.waiting import until

# It can save only together with its peer, and only once the test lets it.
SAVER = """
    board, asked = pathlib.Path("/mnt", os.environ["FC_FRAMEWORK_UID"]), []
    signal.signal(signal.SIGUSR1, lambda *_: asked.append(1))
    board.mkdir(exist_ok=True)
    stop = len([*board.glob(f"saved-*-{index}")])
    (board / f"runs-{stop}-{index}").touch()
    while not asked: time.sleep(0.02)
    (board / f"asked-{stop}-{index}").touch()
    while not (board / f"asked-{stop}-{1 - index}").exists() or not (board / f"go-{stop}").exists(): time.sleep(0.02)
    (board / f"saved-{stop}-{index}").touch()
"""


def test_both_ranks_save_when_one_is_evicted_and_when_the_controller_dies_in_a_suspension(recovering):
    space, workers = recovering, python_role(code=SAVER, size=2, terminationGracePeriodSeconds=1)
    template(workers)["spec"]["volumes"] = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
    container(workers)["volumeMounts"] = [{"name": "shared", "mountPath": "/mnt"}]
    shared = space.claim_shared_volume()
    board = shared / space.create(job(workers, recovery={"inPlace": True, "saveSignal": "SIGUSR1"}))["metadata"]["uid"]

    def both(event):
        until(lambda: len([*board.glob(f"{event}-*")]) == 2, lambda: space.status()["message"])

    both("runs-0")
    before = pod_uids(space.running())
    space.client.request("POST", space.path("pods/job-a-1/eviction"), {"metadata": {"name": "job-a-1"}})
    both("asked-0")
    (board / "go-0").touch()
    both("runs-1")
    status = space.running()
    assert ([uid in before for uid in pod_uids(status)], counted(status), restarts(status)) == ([True, False], 0, 1)

    space.edit("suspend", True)
    both("asked-1")
    space.controller.kill()
    space.start_controller(agents=True)
    (board / "go-1").touch()
    status = space.says("suspended; set")
    assert (len([*board.glob("saved-1-*")]), status["lastSave"]["result"], space.pods()) == (2, "Ended", {})


def test_a_typo_is_mended_in_the_pods_of_a_held_job_and_a_broken_upload_changes_nothing(recovering, tmp_path):
    space, folder = recovering, write(tmp_path / "mine", {"train.py": "open('mine', 'a'); pritn(1)", "old.py": ""})
    flags = "--no-project", "--name=job", f"--image={images.PYTHON}", "--hold-on-failure=1h", f"--code={folder}"
    assert space.ctl("submit", "job", *flags, "python3 train.py").returncode == 0
    space.says("NameError")
    pods = pod_uids(space.running())  # its agent may be quicker than its kubelet
    assert "job is HeldOnFailure" in space.ctl("why", "job").stdout

    (folder / "old.py").unlink()
    write(folder, {"train.py": "import os; print(sorted(os.listdir()))"})
    before = space.get("frameworks/job")["spec"]
    assert space.ctl("exec", "job", "--", "touch", ".frameworkctl-updates").returncode == 0
    refused = space.ctl("update", "job", f"--code={folder}")
    assert (refused.returncode, "job keeps its old code" in refused.stderr) == (1, True), refused.stderr
    assert space.get("frameworks/job")["spec"] == before

    space.sdk().exec("job", "rm .frameworkctl-updates")
    done = space.ctl("update", "job", f"--code={folder}", "-f")
    assert "['.frameworkctl-updates', 'mine', 'train.py']" in done.stdout, done.stdout + done.stderr
    status = space.completed()
    assert (code(status), pod_uids(status), counted(status)) == (0, pods, 0)
    assert "has ended; `frameworkctl rerun" in space.ctl("update", "job", f"--code={folder}").stderr


def test_a_shell_has_the_folder_and_a_gpu_and_frees_it_also_if_its_client_is_killed(live, free_gpus, tmp_path):
    folder = write(
        tmp_path / "mine", {"note": "hello\n", "frameworkctl.yaml": "image: busybox:stable\nhang-timeout: 1s"}
    )
    done = live.ctl("shell", "--gpus=1", f"--code={folder}", stdin="cat note; exit 7\n")
    assert (done.returncode, done.stdout, live.get("frameworks")["items"], live.pods()) == (7, "hello\n", [], {})

    variables = programs.environment(KUBECONFIG=live.sandbox.layout.kubeconfig)
    command = [
        programs.BIN / "frameworkctl",
        "-n",
        live.name,
        "shell",
        "--name=job",
        "--",
        "echo in; sleep 9999 & wait",
    ]
    with subprocess.Popen(command, cwd=folder, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"in\n"
        client.kill()
    assert (code(live.completed()), live.pods()) == (0, {})
