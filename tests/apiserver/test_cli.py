"""frameworkctl's commands, as a user types them."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest
import yaml

from framework_controller.checks import validation
from tests.support import kubelets, programs
from tests.support.build import container, job, role, unscheduled, with_barrier, with_finalizer
from tests.support.cli import ok, refusal, rows
from tests.support.status import code, pod_uids, tasks


def test_start_suspend_resume_scale_and_stop(served):
    served.create(job(unscheduled("ps"), unscheduled("worker", 2, succeed_at=2), executionType="Create"))
    served.says("held")
    assert "still Held after 0.1 s" in refusal(served, "wait", "job", "--timeout=0.1s")
    ok(served, "start", "job")
    served.launched()
    assert "would run twice" in refusal(served, "rerun", "job")
    ok(served, "suspend", "job")
    assert (ok(served, "wait", "job", "--for=Suspended"), served.pods()) == ("job is Suspended\n", {})
    ok(served, "resume", "job")
    ok(served, "scale", "job", "--replicas=3")
    served.when(lambda status: len(pod_uids(status)) == 4 and all(pod_uids(status)))
    policies = served.get("frameworks/job")["spec"]["taskRoles"][1]["frameworkAttemptCompletionPolicy"]
    assert policies == {"minSucceededTaskCount": 3, "minFailedTaskCount": 1}
    ok(served, "stop", "job")
    assert ok(served, "wait", "job", "--for=Completed") == "job is Stopped\n"
    assert "`frameworkctl rerun job`" in refusal(served, "start", "job")


@pytest.mark.parametrize("is_elastic", [False, True])
def test_scale_warns_of_old_peers_only_where_no_restart_renews_them(served, is_elastic):
    worker = unscheduled() | ({"minTaskNumber": 1} if is_elastic else {})
    served.create(job(worker, discovery={"presets": ["pytorch"]}))
    kubelets.run_all(served)
    done = served.ctl("scale", "job", "--replicas=2")
    assert (done.returncode, "old list of peers" in done.stderr) == (0, not is_elastic)


def test_delete_returns_only_once_the_pods_are_gone(served):
    served.create(job(with_finalizer(unscheduled())))
    served.launched()
    done = served.ctl("delete", "typo", "job", "--no-wait")
    assert (done.returncode, done.stdout, "no Framework typo" in done.stderr) == (1, "job is being deleted\n", True)
    assert "still being deleted" in refusal(served, "delete", "job", "--timeout=1s")
    deleting = served.start("frameworkctl", "delete", "job", "-n", served.name).says("Waiting")
    served.release("job-a-0")
    assert (deleting.exit_code(), served.get("frameworks/job"), served.pods()) == (0, None, {})


def test_10000_tasks_are_summarised_by_role_and_their_status_is_expanded(served):
    served.run(job(role("ps", size=1000), role("worker", size=9000), executionType="Stop"))
    assert served.status()["attemptStatus"]["taskRoleStatuses"] is None
    shown = ok(served, "get", "job")
    assert (rows(shown)["worker"], len(shown.splitlines()) < 20) == (["9000", "0", "0", "0", "0", "0", "9000"], True)
    assert len(tasks(json.loads(ok(served, "get", "job", "-o", "json"))["status"])) == 10_000


def test_output_forms_selectors_and_completion(served):
    served.run(job(executionType="Stop") | {"metadata": {"name": "job", "labels": {"team": served.name}}})
    served.run(job(executionType="Stop", name="other"))
    assert ok(served, "list", "-o", "name").split() == [
        f"framework.frameworkcontroller.microsoft.com/{each}" for each in ("job", "other")
    ]
    assert code(yaml.safe_load(ok(served, "list", "-o", "yaml"))["items"][0]["status"]) == -210
    wide = rows(ok(served, "list", "-A", "-o", "wide", "-l", f"team={served.name}"))
    assert (list(wide), " ".join(wide[served.name]).endswith("asked to stop")) == (["NAMESPACE", served.name], True)

    script = f"source <(frameworkctl completion bash); COMP_WORDS=(frameworkctl get -n {served.name} o); COMP_CWORD=4"
    script += '; _frameworkctl_completion frameworkctl; echo "$COMPREPLY"'
    variables = programs.environment(PATH=f"{programs.BIN}:/usr/bin:/bin", KUBECONFIG=served.sandbox.layout.kubeconfig)
    assert subprocess.check_output(["bash", "-c", script], env=variables, text=True) == "other\n"
    plugin = subprocess.check_output([served.sandbox.kubectl, "framework", "list", "-n", served.name], env=variables)
    assert (b"other" in plugin, b"\x1b" in plugin) == (True, False)


def test_watch_redraws_a_terminal_in_colour_until_the_end(served):
    served.create(job(unscheduled()))
    served.launched()
    ours, theirs = pty.openpty()
    command = [programs.BIN / "frameworkctl", "get", "job", "--watch", "-n", served.name]
    with subprocess.Popen(
        command, env=programs.environment(KUBECONFIG=served.sandbox.layout.kubeconfig), stdout=theirs
    ) as process:
        os.close(theirs)
        shown = os.read(ours, 65536)
        served.stop()
        with contextlib.suppress(OSError):  # the terminal closes with the process
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    first, *_, last = shown.decode().split("\x1b[H")[1:]
    assert (process.returncode, "\x1b[33mPending" in first, "Ended: StopFrameworkRequested" in last) == (0, True, True)


def test_validate_asks_the_cluster_and_run_does_so_first(served):
    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "b", "secret": {"secretName": "keys"}},
    ]
    bad_port = role("b")
    container(bad_port)["ports"] = [{"containerPort": 70000}]
    container(bad_port)["envFrom"] = [{"secretRef": {"name": "coming"}}, {"secretRef": {"name": "x", "optional": True}}]
    roles = (
        role("a", serviceAccountName="nosuch", volumes=volumes),
        bad_port,
        with_barrier(role("c"), account="default"),
    )
    text = yaml.safe_dump_all([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "coming"}}, job(*roles)])
    expected = [
        "[0].task.pod.spec.serviceAccountName names the ServiceAccount nosuch",
        "[0].task.pod.spec.volumes[0].persistentVolumeClaim names the PersistentVolumeClaim data",
        "[0].task.pod.spec.volumes[1].secret names the Secret keys",
        "[1].task.pod.spec.containers[0].ports[0].containerPort is refused: Invalid value: 70000",
        "[2].task.pod.spec.serviceAccountName does not suit the barrier",
    ]
    for command in ("validate", "run"):
        done = served.ctl(command, "-", stdin=text)
        found = [
            re.fullmatch(r"error: standard input:\d+: spec.taskRoles(.*)", line)[1] for line in done.stderr.splitlines()
        ]
        assert (done.returncode, [line[: len(start)] for line, start in zip(found, expected, strict=True)]) == (
            1,
            expected,
        )
    assert (served.get("frameworks/job"), served.get("secrets/coming")) == (None, None)


def test_a_secret_is_read_once_for_all_of_its_keys_and_each_wrong_one_is_named(space, monkeypatch):
    space.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hub"}, "stringData": {"token": "x"}})
    roles, asked, get = (role("a"), role("b")), [], space.client.get
    for each in roles:
        container(each)["env"] = [
            {"name": key, "valueFrom": {"secretKeyRef": {"name": "hub", "key": key}}} for key in ("token", "tokn", "id")
        ]
    monkeypatch.setattr(space.client, "get", lambda path, query=None: asked.append(path) or get(path, query))
    found = validation.problems(job(*roles), [], space.client, space.name)
    assert [each.text for each in found] == 2 * [
        "names the key tokn, which the Secret hub lacks; did you mean token?",
        "names the key id, which the Secret hub lacks; it has token",
    ]
    assert sum(path.endswith("/secrets/hub") for path in asked) == 1


def test_no_such_job_and_no_permission_are_one_line_with_the_remedy(space, tmp_path):
    for command in ("get", "logs", "wait", "stop", "delete", "rerun"):
        assert "there is no Framework nosuch" in refusal(space, command, "nosuch")
    kubeconfig = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
    for token, remedy in (
        (space.kubectl("create", "token", "default").strip(), "ask an admin"),
        ("wrong", "log in again"),
    ):
        kubeconfig["users"][0]["user"]["token"] = token
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        for command in (["list"], ["submit", "job", "--name=a", "--image=x"]):
            assert remedy in refusal(space, *command, "--kubeconfig", tmp_path / "kubeconfig")
    assert "nosuch" in refusal(space, "list", "--context=nosuch")


def test_no_crd_is_one_line(bare):
    for command in (["list"], ["get", "job"], ["submit", "job", "--name=a", "--image=x"]):
        assert "has no Framework CRD: install the controller" in refusal(bare, *command)
