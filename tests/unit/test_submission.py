"""The project file, sweeps and the other options of `submit` and `rerun`, without a cluster."""

import re

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from framework_controller.api import names
from framework_controller.cli.main import main
from framework_controller.client import Job, SubmitOptions, Sweep
from framework_controller.errors import UserError
from framework_controller.submission import request, resizing, shipping, submitting
from framework_controller.submission.listener import Listener
from tests.support.bench import Bench
from tests.support.build import container, job, role, template
from tests.support.folders import write

PROJECT = """\
image: mine
gpus: 2
cpu: 0.5
data: [sets:/data, home:/home]
env: {VERSION: 1.10, FAST: no}
queue: team
restart-in-place: yes
time: 2h
ps: 1
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def invoke(*arguments, kind="job"):
    return CliRunner().invoke(main, ["submit", kind, "--dry-run", *arguments], catch_exceptions=False)


def submitted(*arguments, kind="job"):
    done = invoke(*arguments, kind=kind)
    assert done.exit_code == 0, done.output
    return list(yaml.safe_load_all(done.stdout))


def first_role(framework):
    return framework["spec"]["taskRoles"][0]


def variables(framework):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container(first_role(framework))["env"]}


def test_flags_the_request_and_the_sdk_have_the_same_options_and_defaults():
    fields = {each.name: each.default for each in msgspec.structs.fields(request.Request)}
    options = fields.keys() - {"kind", "command"}
    assert options - {"max_parallel"} == SubmitOptions.__annotations__.keys() - {"project", "validate"}
    for kind, command in main.commands["submit"].commands.items():
        flags = {each.name: each.default for each in command.params}
        assert options & flags.keys() == {each for each in options if request.suits(each, kind)}
        assert all(fields[name] == flags[name] for name in options if isinstance(flags.get(name), str))


def test_the_sdks_values_give_what_the_flags_do():
    options = {"name": "a", "image": "x", "env": {"N": 1}, "data": "d:/d", "time": 90.0, "cpu": 2, "gang": None}
    with submitting.prepared(None, "job", ["true"], options, Listener()) as ready:
        assert ready.frameworks == submitted(
            *["--name=a", "--image=x", "-e", "N=1", "-d", "d:/d", "--time=1m30s", "--cpu=2", "true"]
        )


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"---\n---\n{text}---\n".encode(),
        lambda text: text.replace("image", "Image").replace("restart-in-place", "restart_in_place").encode(),
        lambda text: text.replace("gpus: 2", '--gpus: "2"').replace("ps: 1", "memory:").encode(),
    ],
)
def test_a_project_file_gives_what_its_flags_do(folder, save):
    flags = "--image=mine --gpus=2 --cpu=0.5 -d sets:/data -d home:/home -e VERSION=1.10 -e FAST=no --queue=team"
    expected = submitted("--name=a", *flags.split(), "--restart-in-place", "--time=2h", "true")
    write(folder, {"frameworkctl.yaml": save(PROJECT)})
    assert submitted("--name=a", "true") == expected


def test_the_flags_for_bad_nodes_make_a_gang_with_a_spare_and_a_check_that_a_shell_runs():
    (framework,) = submitted("--image=i", "--spare-nodes=2", "--node-check=test -e $DATA", "true")
    assert framework["spec"]["gang"]["spareNodes"] == 2
    assert framework["spec"]["recovery"] == {"nodeCheck": {"command": ["/bin/sh", "-c", "test -e $DATA"]}}
    assert "--spare-nodes is for a gang" in invoke("--image=i", "--spare-nodes=1", "--no-gang", "true").stderr


def test_the_flags_for_saves_holds_and_slices_are_read_in_any_letter_case():
    flags = "--save-signal=usr1", "--save-timeout=2m", "--checkpoint-pattern=saved", "--hold-on-failure=15m"
    (framework,) = submitted(
        "--image=x", *flags, "--requeue=4h", "--hang-timeout=Auto:90s", "--fail-on=NaN,slowdown", "true"
    )
    assert framework["spec"]["gang"]["requeueAfterSec"] == 14400
    assert framework["spec"]["recovery"] == {
        "saveSignal": "SIGUSR1",
        "saveTimeoutSec": 120,
        "checkpointPattern": "saved",
        "holdOnFailureSec": 900,
        "autoHangTimeout": True,
        "hangTimeoutSec": 90,
        "failOn": ["LossNotFinite", "Slowdown"],
    }


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--save-signal=KILL", "must be one of SIGUSR1"),
        ("--save-timeout=1m", "needs --save-signal"),
        ("--checkpoint-pattern=(", "is not RE2"),
        ("--requeue=0", "must be above 0"),
        ("--hang-timeout=auto:soon", "soon"),
        ("--hang-timeout=soon", "soon"),
        ("--fail-on=rain", "must be nan or slowdown"),
    ],
)
def test_a_bad_flag_for_those_is_named(flag, cause):
    done = invoke("--image=x", flag, "true")
    assert (done.exit_code, flag.partition("=")[0] in done.output, cause in done.output) == (1, True, True), done.output


def test_flags_win_over_the_project_file_and_add_to_its_lists(folder):
    write(folder, {"frameworkctl.yaml": PROJECT})
    (framework,) = submitted("--gpus=0", "--no-gang", "-e", "FAST=yes", "-d", "other:/data/", "true")
    claims = [each.get("persistentVolumeClaim") for each in template(first_role(framework))["spec"]["volumes"][:2]]
    assert claims == [{"claimName": "home"}, {"claimName": "other"}]
    assert ("gang" in framework["spec"], variables(framework)) == (False, {"VERSION": "1.10", "FAST": "yes"})
    assert "name an image with --image" in invoke("--no-project").stderr


def test_the_project_file_is_found_up_to_the_repositorys_root_and_its_paths_start_there(folder, monkeypatch):
    write(folder, {"frameworkctl.yaml": "image: strangers", "repo/.git/HEAD": "", "repo/src/deep/a.py": ""})
    monkeypatch.chdir(folder / "repo/src/deep")
    assert invoke().exit_code == 1
    write(folder, {"repo/frameworkctl.yaml": "image: ours\ncode: src"})
    assert f"1 file from {folder}/repo/src," in invoke().stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("image: x\ngpu: 1", "yaml:2: gpu is no option of submit; did you mean gpus?"),
        ("workers: many", "yaml:1: workers is 'many', and must be a whole number"),
        ("gpus: -1", "gpus is '-1', and must be at least 0"),
        ("time: soon", "time 'soon' is not a duration"),
        ("env: {A: [1]}", "env A must be text or a number"),
        ("tensorboard: maybe", "must be true or false"),
        ("name: x", "differs from job to job"),
        ("Image: x\nimage: y", "is given twice"),
        ("- image: x", "must be one map"),
    ],
)
def test_a_fault_in_the_project_file_is_named_with_its_line(folder, content, cause):
    write(folder, {"frameworkctl.yaml": content})
    assert cause in invoke().stderr


@pytest.mark.parametrize(("command", "stem"), [("torchrun src/Train_GPT.py --x", "train-gpt"), ("nvidia-smi", "job")])
def test_a_name_is_made_up(command, stem):
    one, other = (submitted("--image=x", command)[0]["metadata"]["name"] for _ in range(2))
    assert (bool(re.fullmatch(f"{stem}-[a-z0-9]{{5}}", one)), one != other) == (True, True)


def test_labels_and_variables_from_secrets():
    labels = {"team": "vision", "kueue.x-k8s.io/priority-class": "high"}
    secrets = [f"--env-from-secret={each}" for each in ("all", "TOKEN=hub", "KEY=cloud:api.key")]
    (framework,) = submitted("--image=x", *(f"--label={k}={v}" for k, v in labels.items()), *secrets)
    assert (framework["metadata"]["labels"], template(first_role(framework))["metadata"]["labels"]) == (
        labels,
        {"team": "vision"},
    )
    assert container(first_role(framework))["envFrom"] == [{"secretRef": {"name": "all"}}]
    assert variables(framework) == {
        "TOKEN": {"secretKeyRef": {"name": "hub", "key": "TOKEN"}},
        "KEY": {"secretKeyRef": {"name": "cloud", "key": "api.key"}},
    }


def test_a_sweep_has_a_job_for_each_combination_and_one_snapshot(folder):
    write(folder, {"a.py": ""})
    flags = "--name=lr", "--image=x", "--code=.", "--max-parallel=2"
    trials = submitted(*flags, "--sweep=LR=0.10, $(X)", '--sweep=SIZES="8,8",4', "true")
    assert [(each["metadata"]["name"], *variables(each).values()) for each in trials] == [
        ("lr-1", "0.10", "8,8"),
        ("lr-2", "0.10", "4"),
        ("lr-3", "$$(X)", "8,8"),
        ("lr-4", "$$(X)", "4"),
    ]
    assert {(shipping.source_of(each).digest, each["spec"]["concurrency"]["limit"]) for each in trials} == {
        (shipping.source_of(trials[0]).digest, 2)
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sweep=LR", "must be KEY=V1,V2"),
        ("--sweep=LR=1,", "no empty value"),
        ('--sweep=LR="1', "stray quote"),
        ("--sweep=A='1,2','3,4'", "needs double quotes"),
        ("--sweep=A=[1,2", "leaves a bracket open"),
        ("--sweep=learning-rate=1", "cannot be a variable's name"),
        ("--sweep=A=1 --sweep=A=2", "names A twice"),
        ("--sweep=A=1 -e A=2", "both set A"),
        (" ".join(f"--sweep=A{number}=1,2" for number in range(99)), "more than 256 combinations"),
        ("--max-parallel=2", "is for a sweep"),
        ("--code-claim=c", "needs --code"),
        ("--code=. --sync-mode=git --sync-source=u", "choose one"),
        ("--code=. -d c:/code", "/code is taken"),
        ("--pip=r.txt", "needs a command"),
        ("--pip=none.txt true", "cannot read none.txt"),
        ("--env-from-secret=A=", "must be SECRET"),
        ("--label=a=b/c", "must be at most 63 letters"),
    ],
)
def test_a_bad_option_is_named(folder, flags, cause):
    write(folder, {"r.txt": ""})
    done = invoke("--image=x", *flags.split())
    assert (done.exit_code, cause in done.stderr) == (1, True), done.stderr


def test_requirements_are_read_in_the_snapshot_or_else_travel_as_text(folder):
    write(folder, {"src/-r.txt": "a", "other.txt": "\ufeffb>=$(1)\r\n"})
    for file, argument in (("src/-r.txt", "./-r.txt"), ("other.txt", "b>=$$(1)\r\n")):
        (framework,) = submitted("--image=x", "--code=src", f"--pip={file}", "python", "a.py")
        assert container(first_role(framework))["command"][4:] == [argument, "python", "a.py"]


def test_mpi_workers_install_the_requirements_before_their_sshd_starts(folder):
    write(folder, {"r.txt": "a"})
    (framework,) = submitted("--image=x", "--pip=r.txt", "mpirun a", kind="mpijob")
    workers = framework["spec"]["taskRoles"][1]
    assert (container(workers)["command"][-1], framework["spec"]["discovery"]["port"]) == ("/etc/mpi/sshd", 2222)


@pytest.mark.parametrize("kind", ["tfjob", "pytorchjob", "mpijob", "job"])
@pytest.mark.parametrize(("before", "after"), [((1, 0), (3, 2)), ((2, 4), (4, 1))])
def test_a_reruns_workers_and_gpus_mean_what_they_do_for_submit(kind, before, after):
    old, new = (
        submitted("--name=a", "--image=x", "--cpu=1", f"--workers={workers}", f"--gpus={gpus}", "a", kind=kind)[0]
        for workers, gpus in (before, after)
    )
    resizing.set_workers(old, after[0])
    resizing.set_gpus(old, after[1])
    assert old == new


def test_workers_need_a_role_that_is_plainly_meant():
    with pytest.raises(UserError, match="needs a role named worker, and the job has a, b"):
        resizing.set_workers(job(role("a"), role("b")), 2)


def finished(name, exit_codes, **notes):
    bench = Bench(job(role(size=len(exit_codes), fail_at=len(exit_codes)))).settle()
    for index, code in enumerate(exit_codes):
        bench.exit(f"a-{index}", code)
    framework = bench.settle().framework
    document = msgspec.json.decode(framework.document(framework.status))
    document["metadata"] |= {"name": name, "labels": {names.SWEEP_LABEL: "s"}, "annotations": notes}
    return Job(document)


def test_a_success_with_failed_tasks_says_so():
    done = finished("job", [0, 1, 0])
    assert (done.succeeded, done.failed_tasks) == (True, ["a-1"])
    assert "Ended: Succeeded, although 1 of 3 tasks failed: a-1" in str(done)


def test_a_rerun_stands_in_for_its_trial_and_values_stay_text_in_a_notebook():
    hostile = {names.VALUES_ANNOTATION: '{"A": "<script>\\u001b[2J"}'}
    jobs = [finished("s-10", [0], **hostile), finished("s-9", [1])]
    assert ([each.name for each in Sweep("s", jobs).failed], repr(Sweep("s", jobs))) == (
        ["s-9"],
        "<Sweep s: 1 Failed, 1 Succeeded>",
    )
    sweep = Sweep("s", [*jobs, finished("s-9-2", [0], **{names.TRIAL_ANNOTATION: "s-9"})])
    assert ([each.name for each in sweep.trials], sweep.succeeded) == (["s-9-2", "s-10"], True)
    for shown in (sweep, jobs[0]):
        assert ("&lt;script&gt;" in shown._repr_html_(), "<script" in shown._repr_html_()) == (True, False)
        assert ("<script>" in str(shown), "\x1b" in str(shown)) == (True, False)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[64,64],[128,128]", ["[64,64]", "[128,128]"]),
        ('(0.9, 0.99), {"a": [1,2], "b": "x"}', ["(0.9, 0.99)", '{"a": [1,2], "b": "x"}']),
        ('["a","b"],[]', ['["a","b"]', "[]"]),
        ('"[1", "say ""a,b""",5",it\'s', ["[1", 'say "a,b"', '5"', "it's"]),
    ],
)
def test_a_sweeps_value_may_be_a_list(folder, text, values):
    assert [variables(each)["A"] for each in submitted("--image=x", f"--sweep=A={text}", "true")] == values


TEMPLATE = """\
metadata: {annotations: {sidecar.istio.io/inject: "false"}}
spec:
  hostIPC: true
  securityContext: {runAsUser: 7}
  tolerations: [{key: rdma, operator: Exists}]
  containers:
  - {name: proxy, image: proxy}
  - securityContext: {capabilities: {add: [IPC_LOCK]}}
    envFrom: [{configMapRef: {name: more}}]
"""


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: f"---\n---\n{text}".replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_pod_template_adds_to_the_flags_and_each_of_those_may_stand_in_the_project_file(folder, save):
    (folder / "pod.yaml").write_bytes(save(TEMPLATE))
    flags = "--service-account=sa", "--annotation=a=b", "--resource=rdma/hca=1", "--user=5:6", "--keep-entrypoint"
    common = "--name=a", "--image=x", "--toleration=spot", "--env-from-secret=token", "--code=."
    (made,) = submitted(*common, *flags, "--pod-template=pod.yaml", "true", kind="pytorchjob")
    task = first_role(made)["task"]
    spec, (main, proxy) = task["pod"]["spec"], task["pod"]["spec"]["containers"]
    assert (task["mainContainer"], spec["hostIPC"], spec["serviceAccountName"]) == ("pytorch", True, "sa")
    assert task["pod"]["metadata"]["annotations"].keys() == {
        "a",
        "sidecar.istio.io/inject",
        names.ENTRYPOINT_ANNOTATION,
    }
    assert ([each["key"] for each in spec["tolerations"]], len(main["envFrom"])) == (["spot", "rdma"], 2)
    assert (main["resources"], main["image"]) == ({"limits": {"rdma/hca": "1"}}, "x")
    assert (spec["securityContext"]["runAsUser"], spec["securityContext"]["runAsGroup"]) == (7, 6)
    assert main["securityContext"]["capabilities"] == {"add": ["IPC_LOCK"], "drop": ["ALL"]}
    assert all(each["securityContext"]["capabilities"]["drop"] == ["ALL"] for each in (proxy, *spec["initContainers"]))

    defaults = "service-account: sa\nannotation: {a: b}\nresource: {rdma/hca: 1}\nuser: '5:6'\nkeep-entrypoint: yes\n"
    write(folder, {".frameworkignore": "sub\n.frameworkignore", "sub/p.yaml": defaults + "pod-template: ../pod.yaml"})
    assert submitted(*common, "--project=sub/p.yaml", "true", kind="pytorchjob") == [made]


def test_another_accelerator_makes_a_gang_and_a_launcher_gets_no_device():
    (made,) = submitted("--image=x", "--resource=google.com/tpu=4", "true", kind="mpijob")
    assert "gang" in made["spec"]
    assert ["resources" in container(each) for each in made["spec"]["taskRoles"]] == [False, True]


@pytest.mark.parametrize(
    ("flag", "text", "words"),
    [
        ("--pod-template=p.yaml", "spec:\n  hostIPC: 3", "p.yaml:2: spec.hostIPC must be true or false"),
        ("--pod-template=p.yaml", "hostIPC: true", "must be one pod template"),
        ("--pod-template=p.yaml", "spec: {containers: {a: b}}", "spec.containers must be a list"),
        ("--user=root", "", "in numbers"),
        ("--user=0", "", "not root"),
        ("--resource=cpu=1", "", "a flag of its own, --cpu"),
        ("--resource=rdma/hca=many", "", "an amount above 0"),
        ("--env=NOT_EXPORTED", "", "no such variable"),
    ],
)
def test_a_mistake_in_a_flag_for_real_clusters_is_named(folder, flag, text, words):
    (folder / "p.yaml").write_text(text)
    done = invoke("--image=x", flag, "true")
    assert (done.exit_code, words in done.output) == (1, True), done.output


def test_only_a_typed_flag_passes_on_the_shells_value_and_never_as_text(folder, monkeypatch):
    monkeypatch.setenv("TOKEN", "hush")
    write(folder, {"frameworkctl.yaml": "image: x\nenv: {TOKEN: usual}"})
    (made,) = submitted("-e", "TOKEN", "true")
    assert (variables(made)["TOKEN"]["secretKeyRef"]["key"], "hush" in str(made)) == ("TOKEN", False)
    with pytest.raises(UserError, match="must be KEY=VALUE"):
        submitting.prepared(None, "job", ["true"], {"env": ["TOKEN"]}, Listener()).__enter__()
    write(folder, {"frameworkctl.yaml": "image: x\nenv: [TOKEN]"})
    assert "must be KEY=VALUE" in invoke("true").output
