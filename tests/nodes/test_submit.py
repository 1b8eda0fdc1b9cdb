"""What `submit` adds to a job, in namespaces with rules of their own."""

import yaml

from framework_controller.sandbox import images
from tests.support import programs
from tests.support.build import SLEEP
from tests.support.cli import ok, rows
from tests.support.editor import Editor
from tests.support.folders import write
from tests.support.git import serve_repository
from tests.support.status import code
from tests.support.waiting import until


def submit(space, name, *arguments):
    return ok(space, "submit", "job", f"--name={name}", "--image=busybox", *arguments)


def test_a_stop_reaches_the_trainer_and_reads_stopping_until_it_has_saved(live):
    shared = live.claim_shared_volume() / live.name
    shared.mkdir()
    save = f"touch /d/{live.name}/saving; until [ -e /tmp/go ]; do sleep 0.1; done"
    trainer = f"import os, signal; signal.signal(15, lambda *_: os.system({save!r})); print(1); signal.pause()"
    flags = (f"--image={images.PYTHON}", "--data=shared:/d", f"--env=CODE={trainer}")
    submit(live, "job", *flags, 'cd /tmp && python3 -c "$CODE"; sleep 600')
    live.running()
    until(lambda: live.log_of("job-worker-0"))
    ok(live, "stop", "job")
    until((shared / "saving").exists)
    assert rows(ok(live, "get", "job"))["job-worker-0"][0] == "Stopping"
    live.let_go("job-worker-0")
    live.completed()
    (pod,) = until(lambda: live.controller.snapshots("OnPodDeletion"))
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143
    assert rows(ok(live, "get", "job"))["job-worker-0"][0] == "Stopped"


def test_under_a_quota_git_and_tensorboard_are_admitted_and_a_broken_tensorboard_is_reported(live):
    live.claim_shared_volume()
    url = serve_repository(live, "sample", {"file": "first"})
    live.kubectl("create", "quota", "q", "--hard=limits.cpu=3,limits.memory=3Gi")
    until(lambda: live.get("resourcequotas/q")["status"].get("used"))
    limits = ("--cpu=100m", "--memory=64Mi")
    clone = ("--sync-mode=git", f"--sync-source={url}", "-e", "GIT_SYNC_BRANCH=other", "-e", "GIT_SYNC_REV=other")
    assert "] other\n" in submit(live, "g", *limits, *clone, "--follow", "cat code/sample/file")

    on_claim = ("--tensorboard", "--data=shared:/d", "--logdir=/d/logs")
    submit(live, "beside", *limits, "--tensorboard", SLEEP)
    submit(live, "apart", *limits, *on_claim, "true")
    submit(live, "greedy", *limits, *on_claim, "--tensorboard-memory=4Gi", "true")
    for name, words in {"beside": "exited with 127", "apart": "keeps crashing", "greedy": "exceeded quota"}.items():
        until(lambda name=name, words=words: words in ok(live, "get", name).partition("Not serving:")[2])


def test_the_output_of_get_can_be_renamed_and_run(live):
    assert " 2.0G " in submit(live, "job", "--tensorboard", "--follow", "echo hello; df -h /dev/shm")
    stored = yaml.safe_load(ok(live, "get", "job", "-o", "yaml"))
    stored["metadata"]["name"] = "again"
    done = live.ctl("run", "-", stdin=yaml.safe_dump(stored))
    assert ("[worker-0] hello" in done.stdout, code(live.status("again"))) == (True, 0), done.stderr
    assert live.get("services/again-tensorboard")


def test_an_editor_submits_where_restricted_is_enforced_with_a_token_that_its_rerun_keeps(live, monkeypatch):
    live.kubectl("label", "namespace", live.name, "pod-security.kubernetes.io/enforce=restricted")
    live.kubectl("create", "secret", "generic", "hub", "--from-literal=token=x")
    editor, folder = Editor(live), live.directory / "code"
    write(folder, {"file": "shipped"})
    flags = "submit", "job", "--name=job", "--image=busybox", "--code", folder, "--restart-in-place", "--gang", "-f"
    wrong = until(
        lambda: "restricted" in (said := editor.ctl(*flags, "--env-from-secret=T=hub:tokn", "id").stderr) and said
    )
    assert ("which the Secret hub lacks; did you mean token?" in wrong, live.get("frameworks/job")) == (True, None)

    script = 'echo "$(id -u) $(cat file) $TOKEN" | tee ~/copy made'
    done = programs.run(
        "frameworkctl", *flags, "--tensorboard", "-e", "TOKEN", script, KUBECONFIG=editor.kubeconfig, TOKEN="hu$$h"
    )
    assert (done.returncode, "] 1000 shipped hu$$h\n" in done.stdout) == (0, True), done.stderr
    assert "hu$" not in str(live.get("frameworks/job")["spec"])
    assert "] 1000 shipped hu$$h\n" in editor.ctl("rerun", "job", "-f").stdout
    (secret,) = (each for name, each in editor.stored().items() if name.startswith("frameworkenv-"))
    assert {each["name"] for each in secret["ownerReferences"]} == {"job", "job-2"}


def test_the_images_entrypoint_runs_in_front_of_the_agent_only_if_it_is_kept(recovering):
    script = 'echo "$SANDBOX_ENTRYPOINT/$FC_RESTART_COUNT"; [ $FC_RESTART_COUNT = 1 ]'
    flags = f"--image={images.WITH_ENTRYPOINT}", "--restart-in-place", "-f"
    assert "] ran/1\n" in submit(recovering, "kept", *flags, "--keep-entrypoint", script)
    assert "] /1\n" in submit(recovering, "plain", *flags, script)
