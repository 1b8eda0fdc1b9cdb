"""frameworkctl's commands, as a user types them."""

import contextlib
import json
import os
import pty
import re
import subprocess
import urllib.request

import pytest
import yaml

from framework_controller.api import crd
from framework_controller.client import FrameworkClient
from framework_controller.sandbox import images
from tests.cluster.conftest import install, sandbox_in
from tests.support import programs
from tests.support.build import SLEEP, UNTIL_GO, container, job, policy, role, unscheduled, with_barrier, with_finalizer
from tests.support.git import serve_repository
from tests.support.space import Space, code, pod_uids, retries, tasks
from tests.support.waiting import until


def ok(space, *arguments):
    done = space.ctl(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(space, *arguments):
    done = space.ctl(*arguments)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    return line


def rows(text):
    """A table's rows, by their first cell."""
    return {cells[0]: cells[1:] for line in text.splitlines() if (cells := line.split())}


def test_the_walk_through_with_tainted_nodes(root, tmp_path):
    with sandbox_in(tmp_path / "sandbox", nodes=3) as sandbox, contextlib.closing(Space(sandbox, tmp_path)) as space:
        install(sandbox, crd.definition())
        space.start_controller()
        space.kubectl("taint", "nodes", "node1", "node2", "gpu_node=invalid:NoSchedule")
        space.kubectl("taint", "nodes", "node3", "ssd_node=invalid:NoSchedule")
        url = serve_repository(space, "sample", {"main.py": "import os\nprint('cloned, and run in', os.getcwd())\n"})
        submit = ("submit", "tfjob", f"--image={images.PYTHON}", "--gpus=1", "--sync-mode=git", f"--sync-source={url}")
        command = "python3 code/sample/main.py"

        space.ctl(*submit, "--name=gang", command)
        space.says("does not tolerate: gpu_node=invalid:NoSchedule, ssd_node=invalid:NoSchedule", "gang")
        done = space.ctl(*submit, "--name=plain", "--no-gang", command)
        assert "taints gpu_node=invalid:NoSchedule, ssd_node=invalid:NoSchedule" in done.stderr
        space.says("taint", "plain")
        shown = ok(space, "get", "plain")
        assert (rows(shown)["Status:"], rows(shown)["plain-chief-0"][0]) == (["Pending"], "Pending")
        assert re.search(r"Waiting: chief-0: no node: .*untolerated taint.*gpu_node.*ssd_node", shown, re.S), shown
        assert "there is no log yet" in refusal(space, "logs", "plain")

        ok(space, *submit, "--name=ssd", "--toleration=ssd_node", command)
        ok(space, *submit, "--name=any", "--toleration", "all", f'"{command}"')
        for name in ("ssd", "any"):
            assert ok(space, "wait", name) == f"{name} is Succeeded\n"
            assert ok(space, "logs", name) == "cloned, and run in /root\n"
        status, _, *rest = rows(ok(space, "get", "ssd"))["ssd-chief-0"]
        assert (status, rest) == ("Succeeded", ["yes", "1", "node3", "0"])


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
def test_scale_warns_of_old_peers_only_where_no_restart_renews_them(live, is_elastic):
    worker = role(script=SLEEP) | ({"minTaskNumber": 1} if is_elastic else {})
    live.create(job(worker, discovery={"presets": ["pytorch"]}))
    live.running()
    done = live.ctl("scale", "job", "--replicas=2")
    assert (done.returncode, "old list of peers" in done.stderr) == (0, not is_elastic)


def test_delete_returns_only_once_the_pods_are_gone(served):
    served.create(job(with_finalizer(unscheduled())))
    served.launched()
    assert "there is no Framework typo" in refusal(served, "delete", "job", "typo")
    assert "deletionTimestamp" not in served.get("frameworks/job")["metadata"]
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


def scalars(space, address):
    """What TensorBoard answers to a pod of the cluster."""
    url = f"http://{address}:6006/data/plugin/scalars/scalars?run=.&tag=accuracy"
    done = space.kubectl("exec", "asker", "--", "wget", "-qO-", url, check=False)
    return done.returncode == 0 and json.loads(done.stdout)


def test_tensorboard_serves_a_finished_runs_scalars_and_goes_with_the_framework(live):
    live.claim_shared_volume()
    live.kubectl("run", "asker", "--image=busybox", "--", "sleep", "inf")
    logdir = f"/data/{live.name}"
    flags = (
        f"--image={images.PYTHON}",
        "--data=shared:/data",
        "--tensorboard",
        f"--logdir={logdir}",
        "--working-dir=/workspace",
    )
    train = f"python3 examples/tensorflow/strategies.py mirrored --steps=100 --train_dir={logdir}"
    accuracy = re.search(r"accuracy (\S+)", ok(live, "submit", "tfjob", "--name=job", *flags, "--follow", train))[1]

    service = live.get("services/job-tensorboard")["spec"]
    assert (service["type"], "frameworkctl port-forward job" in ok(live, "get", "job")) == ("ClusterIP", True)
    address = until(lambda: live.get("endpoints/job-tensorboard").get("subsets", [{}])[0].get("addresses"))[0]["ip"]
    ((_, step, value),) = until(lambda: scalars(live, address))
    assert (step, f"{value:.3f}") == (100, accuracy)
    client = FrameworkClient(live.name, kubeconfig=str(live.sandbox.layout.kubeconfig))
    with client.port_forward("job") as port, urllib.request.urlopen(f"http://127.0.0.1:{port}/data/runs") as reply:
        assert json.load(reply) == ["."]
    ok(live, "delete", "job")
    until(lambda: list(live.pods()) == ["asker"] and not live.get("services")["items"])


@pytest.mark.parametrize("exit_code", [0, 5])
def test_as_a_sidecar_tensorboard_holds_up_nothing_even_if_the_image_lacks_it(live, exit_code):
    live.ctl(
        "submit", "job", "--name=job", "--image=busybox", "--tensorboard", f"touch /training_logs/x; exit {exit_code}"
    )
    status = live.completed()
    assert (code(status), retries(status)) == (exit_code, 0)
