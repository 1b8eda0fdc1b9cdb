"""What frameworkctl does without a cluster."""

import json
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from framework_controller.cli.main import main
from framework_controller.jobs import layout
from framework_controller.submission import shell, tolerations
from framework_controller.submission.literal import literal
from tests.support import programs
from tests.support.build import container, job, role

FAULTY = """\
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata: {name: job}
spec:
  retryPolcy: {}
  executionType: start
  taskRoles:
  - name: worker
    taskNumber: 2
    minFailedTaskCount: 1
    frameworkAttemptCompletionPolicy: {minSucceededTaskCount: 3}
    task:
      pod:
        spec:
          nodeSelecter: {a: b}
          containers:
          - name: main
            command: [sh, -c, ". /mnt/frameworkbarrier/injector.sh; echo $FB_WORKER_ADDRESSES"]
            limits: {nvidia.com/gpu: 1}
            env: [{name: YEAR, value: 1996}]
            volumeMounts: [{name: dta, mountPath: /data}]
          volumes:
          - name: data
"""


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def submitted(*arguments, kind="tfjob"):
    done = invoke("submit", kind, "--name=job", "--image=x", "--dry-run", *arguments)
    assert done.exit_code == 0, done.output
    return yaml.safe_load(done.stdout)["spec"]


def pod(spec, role=0):
    return spec["taskRoles"][role]["task"]["pod"]["spec"]


def test_validate_gives_every_problem_at_once_with_its_line_and_path():
    done = invoke("validate", "--offline", "-", stdin=FAULTY)
    found = [
        line.replace("standard input:", "").replace("spec.taskRoles[0].task.pod.spec", "POD")
        for line in done.stderr.splitlines()
    ]
    expected = [
        "error: 5: spec.retryPolcy is unknown; did you mean retryPolicy?",
        "error: 6: spec.executionType must be one of Create, Start, Stop; did you mean Start?",
        "error: 10: spec.taskRoles[0].minFailedTaskCount is unknown; it belongs under frameworkAttemptCompletionPolicy",
        "warning: 11: spec.taskRoles[0].frameworkAttemptCompletionPolicy.minSucceededTaskCount is 3, and can never be",
        "warning: 15: POD.nodeSelecter is unknown, and will be dropped; did you mean nodeSelector?",
        "error: 17: POD.containers[0] reads the barrier's files, but the pod has no barrier",
        "warning: 17: POD.containers[0] uses FB_WORKER_ADDRESSES, but does not set FB_WORKER_PORT",
        "warning: 19: POD.containers[0].limits is unknown, and will be dropped; it belongs under resources",
        "error: 20: POD.containers[0].env[0].value must be text; put it in quotes",
        "error: 21: POD.containers[0].volumeMounts[0].name names no volume; did you mean data?",
        "warning: 23: POD.volumes[0] has no source, so it becomes an emptyDir",
    ]
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected
    assert (done.exit_code, done.stdout) == (1, "-: 6 errors, 5 warnings\n")


def test_the_examples_have_no_problem():
    files = [path for path in (programs.ROOT / "examples").rglob("*.yaml") if path.name != "nfs-volume.yaml"]
    done = invoke("validate", "--offline", "--strict", *map(str, files))
    assert (done.exit_code, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("kind", "flags", "sizes", "presets"),
    [
        ("tfjob", [], {"chief": 1}, None),
        ("tfjob", ["--workers=2", "--ps=1"], {"worker": 2, "ps": 1}, ["tensorflow"]),
        ("tfjob", ["--chief", "--evaluator"], {"chief": 1, "worker": 1, "evaluator": 1}, ["tensorflow"]),
        ("pytorchjob", ["--workers=3"], {"master": 1, "worker": 2}, ["pytorch"]),
        ("job", ["--workers=3"], {"worker": 3}, None),
    ],
)
def test_submit_makes_these_roles(kind, flags, sizes, presets):
    spec = submitted(*flags, kind=kind)
    assert {role["name"]: role["taskNumber"] for role in spec["taskRoles"]} == sizes
    assert (spec.get("discovery", {}).get("presets"), spec["keepPods"]) == (presets, "All")


def test_submit_puts_each_flag_in_its_place():
    flags = "--workers=2 --ps=1 --gpus=4 --cpu=2 --memory=8Gi --shm=1Gi --selector=a=b"
    spec = submitted(*flags.split(), "--data=d:/x", "--data=d:/y", "--queue=q", "--retry=2")
    limits = [pod(spec, role)["containers"][0]["resources"]["limits"] for role in (0, 1)]
    assert limits == [{"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": 4}, {"cpu": "2", "memory": "8Gi"}]
    assert (spec["gang"], spec["retryPolicy"], pod(spec)["nodeSelector"]) == (
        {"queue": "q"},
        {"maxRetryCount": 2, "retryDisruptions": True},
        {"a": "b"},
    )
    assert spec["taskRoles"][0]["frameworkAttemptCompletionPolicy"] == {"minSucceededTaskCount": 2}
    assert [each["mountPath"] for each in pod(spec)["containers"][0]["volumeMounts"]] == ["/x", "/y", "/dev/shm"]
    assert pod(spec)["volumes"] == [
        {"name": "data-0", "persistentVolumeClaim": {"claimName": "d"}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
    ]


@pytest.mark.parametrize(
    ("flags", "recovery", "retries", "grace"),
    [
        (["--restart-in-place"], {"inPlace": True}, 3, None),
        (["--restart-in-place", "--retry=9", "--grace=0"], {"inPlace": True}, 9, 0),
        (
            ["--hang-timeout=10m", "--progress-pattern=$(a)"],
            {"hangTimeoutSec": 600, "progressPattern": "$(a)"},
            0,
            None,
        ),
        (["--grace=1m30s"], None, 0, 90),
    ],
)
def test_submit_asks_for_recovery(flags, recovery, retries, grace):
    spec = submitted(*flags, "train")
    assert (spec.get("recovery"), spec.get("retryPolicy", {}).get("maxRetryCount", 0)) == (recovery, retries)
    assert pod(spec).get("terminationGracePeriodSeconds") == grace


@pytest.mark.parametrize(
    ("flags", "gang"),
    [
        ("", None),
        ("--gpus=1", {"queue": "default"}),
        ("--gpus=1 --no-gang", None),
        ("--ps-gpus=1", None),
        ("--ps=1 --ps-gpus=1", {"queue": "default"}),
        ("--priority -1 --preemptible", {"queue": "default", "priority": -1, "preemptible": True}),
        ("--priority-class=high --queue=team", {"queue": "team", "priorityClassName": "high"}),
    ],
)
def test_submit_makes_a_gang(flags, gang):
    spec = submitted(*flags.split(), "--time=1h30m", "true")
    assert (spec.get("gang"), spec["activeDeadlineSec"]) == (gang, 5400)


def test_validate_says_where_recovery_would_not_work():
    bare = role("b")
    del container(bare)["command"]
    recovery = {"inPlace": True, "progressPattern": "[[:digit:]]", "hangTimeoutSec": None}
    done = invoke(
        "validate", "--offline", "-", stdin=json.dumps(job(role(restartPolicy="OnFailure"), bare, recovery=recovery))
    )
    for words in ("has [:digit:], which is outside", "allows no retry", "restartPolicy is not Never", "has no command"):
        assert words in done.output
    assert done.exit_code == 1


def in_shell(line):
    return [*map(literal, shell.command(line))]


@pytest.mark.parametrize(
    ("words", "command"),
    [
        (["python a.py | tee log"], in_shell("python a.py | tee log")),
        (["'python a.py --x 1'"], in_shell("python a.py --x 1")),
        (["'a b' 'c d'"], in_shell("'a b' 'c d'")),
        (["python", "a.py", "--gpus", "a; b"], ["python", "a.py", "--gpus", "a; b"]),
        ([], None),
    ],
)
def test_the_command(words, command):
    assert pod(submitted(*words))["containers"][0].get("command") == command


def test_a_url_is_one_argument_of_git_and_never_an_option():
    url = "--upload-pack=x; rm -rf /repo.git"
    (clone,) = pod(submitted("--sync-mode=git", f"--sync-source={url}"))["initContainers"]
    assert clone["command"] == ["git", "clone", "--single-branch", "--", url, "/code/repo"]


def test_git_is_given_the_password_from_a_variable(tmp_path):
    given = {"GIT_SYNC_USERNAME": "me", "GIT_SYNC_PASSWORD": "p%s `x` \\n", "HTTPS_PROXY": "proxy", "OTHER": "1"}
    flags = [f"--env={key}={value}" for key, value in given.items()]
    (clone,) = pod(submitted("--sync-mode=git", "--sync-source=https://host/repo", *flags))["initContainers"]
    variables = {each["name"]: each["value"] for each in clone["env"]}
    assert (given.keys() - variables.keys(), given["GIT_SYNC_PASSWORD"] in " ".join(clone["command"])) == (
        {"OTHER"},
        False,
    )
    ask = [*clone["command"][: clone["command"].index("clone")], "credential", "fill"]
    answer = subprocess.check_output(
        ask, input="url=https://host\n", env=programs.environment(**variables), text=True, cwd=tmp_path
    )
    assert f"username=me\npassword={given['GIT_SYNC_PASSWORD']}\n" in answer


def test_gits_password_can_stay_in_a_secret():
    flags = ["--env-from-secret=GIT_SYNC_PASSWORD=git:token", "--env-from-secret=HF_TOKEN=hub"]
    (clone,) = pod(submitted("--sync-mode=git", "--sync-source=https://host/repo", *flags))["initContainers"]
    assert clone["env"] == [
        {"name": "GIT_SYNC_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "git", "key": "token"}}}
    ]
    assert "credential.helper" in " ".join(clone["command"])


def test_added_containers_have_limits_of_their_own_and_share_the_pull_secret():
    flags = ["--cpu=4", "--memory=16Mi", "--gpus=1", "--image-pull-secret=key", "--sync-mode=git", "--sync-source=x"]
    spec = pod(submitted(*flags, "--tensorboard", "--tensorboard-cpu=1"))
    limits = [each["resources"]["limits"] for each in spec["initContainers"]]
    assert limits == [{"cpu": "4", "memory": "128Mi"}, {"cpu": "1", "memory": "1Gi"}]
    assert spec["imagePullSecrets"] == [{"name": "key"}]
    apart = invoke(
        "submit", "job", "--name=a", "--image=x", "--dry-run", *flags, "--tensorboard", "-d", "d:/training_logs"
    )
    (own_pod,) = yaml.safe_load(apart.stdout)["metadata"]["annotations"].values()
    assert yaml.safe_load(own_pod)["imagePullSecrets"] == [{"name": "key"}]


@pytest.mark.parametrize(("flags", "size"), [([], "2Gi"), (["--shm=0"], None), (["--data=d:/dev/shm"], None)])
def test_shared_memory(flags, size):
    volumes = {each["name"]: each for each in pod(submitted(*flags)).get("volumes", ())}
    assert volumes.get("shm", {}).get("emptyDir", {}).get("sizeLimit") == size


@pytest.mark.parametrize(
    "words",
    [
        "submit tfjob --name=a --image --gpus=1 true",
        "-n team submit job --name=a --image=x --queue --dry-run",
        "--context -n team list",
        "logs job --role --all",
    ],
)
def test_a_flag_never_swallows_the_next(words):
    done = invoke(*words.split())
    assert (done.exit_code, "needs a value" in done.stderr) == (2, True)


def test_a_negative_number_and_the_commands_own_flags_are_no_such_mistake():
    spec = submitted("--retry", "-1", "train", "--name", "--fast")
    assert (spec["retryPolicy"]["maxRetryCount"], pod(spec)["containers"][0]["command"][1:]) == (
        -1,
        ["--name", "--fast"],
    )


def test_it_runs_without_the_modules_that_windows_lacks():
    lacking = "import sys; sys.modules.update(dict.fromkeys(['uvloop', 'fcntl', 'pwd', 'grp', 'termios', 'resource']))"
    script = f"{lacking}; from framework_controller.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "validate", programs.ROOT / "examples/batch.yaml"], env=programs.environment()
    )
    assert done.returncode == 0


def test_an_image_that_is_always_pulled_is_a_warning_in_a_gang():
    always = role()
    container(always)["imagePullPolicy"] = "Always"
    for spec, warns in (({}, False), ({"gang": {}}, True)):
        done = invoke("validate", "--offline", "-", stdin=yaml.safe_dump(job(always, **spec)))
        assert (done.exit_code, "asks the registry again" in done.stderr) == (0, warns)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("all", {"operator": "Exists"}),
        ("ssd_node", {"key": "ssd_node", "operator": "Exists"}),
        ("nvidia.com/gpu:NoSchedule", {"key": "nvidia.com/gpu", "effect": "NoSchedule", "operator": "Exists"}),
        ("a=b", {"key": "a", "value": "b", "operator": "Equal"}),
        ("a=b:NoSchedule,Equal", {"key": "a", "value": "b", "effect": "NoSchedule", "operator": "Equal"}),
        ("a:NoExecute,Exists,30", {"key": "a", "effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 30}),
    ],
)
def test_tolerations(text, expected):
    assert tolerations.parse(text) == expected


@pytest.mark.parametrize(
    "flags",
    [
        *(["--time", "0"], ["--priority", "0", "--no-gang"]),
        *(["--toleration", text] for text in ("", "a=b:Never", "a b", "a=b,Exists", "a,b", "=b", "a,Exists,3")),
        ["--env", "NOVALUE"],
        ["--env", "A=1", "--env", "A=2"],
        ["--data", "claim"],
        ["--memory", "16"],
        ["--memory", "16GB"],
        ["--working-dir", "here"],
        ["--sync-mode", "git"],
        ["--workers", "0"],
        ["--name", "My_Job"],
        ["python a.py", "--gpus=1"],
    ],
    ids=" ".join,
)
def test_a_malformed_flag_is_one_line_that_names_it(flags):
    done = invoke("submit", "tfjob", "--name=job", "--image=x", "--dry-run", *flags)
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, done.stdout, next(each for each in flags if each.startswith("--")) in line) == (1, "", True)


def test_a_log_cannot_move_the_cursor_set_the_title_or_make_a_link():
    assert layout.plain("a\x1b[2J\x1b]0;title\x07\x1b]8;;http://x\x1b\\[bold]b\x9b\r") == "a[bold]b"


@pytest.mark.parametrize("arguments", [["--help"], ["submit", "tfjob", "--help"], ["get", "--help"]])
def test_help_imports_no_client_library(arguments):
    command = [sys.executable, "-X", "importtime", programs.BIN / "kubectl-framework", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert ("Usage: kubectl-framework" in done.stdout, imported & {"kubernetes", "yaml", "msgspec", "urllib3"}) == (
        True,
        set(),
    )


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [({}, "no cluster found: set KUBECONFIG"), ({"KUBE_APISERVER_ADDRESS": "127.0.0.1:1"}, "is the cluster up")],
)
def test_no_cluster_is_one_line(variables, remedy):
    done = programs.run("frameworkctl", "list", **variables)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, remedy in line) == (1, True)


@pytest.mark.parametrize(
    ("kind", "api_version", "code"),
    [
        ("XGBoostJob", "kubeflow.org/v1", 1),
        ("Job", "batch/v1", 1),
        ("Framework", "frameworkcontroller.microsoft.com/v1", 0),
    ],
)
def test_convert_fails_if_it_finds_nothing_to_convert(kind, api_version, code):
    document = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}
    done = CliRunner().invoke(main, ["convert", "-"], yaml.safe_dump(document))
    assert (done.exit_code, f"only {kind}" in done.stderr, bool(done.stdout)) == (code, bool(code), not code)
