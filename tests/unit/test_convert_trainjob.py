"""TrainJobs and their runtimes."""

import pytest
import yaml
from click.testing import CliRunner

from framework_controller.cli.main import main
from tests.support.converting import Converted, job_spec, refusal, replicated, runtime, trainjob

TORCH = runtime({"numNodes": 1, "torch": {}})
FIRST = "job-node-0-0.job"


def gpus(count):
    return {"limits": {"nvidia.com/gpu": count}}


def node(**main):
    return replicated("node", job_spec(container="node", main=main), "trainer")


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("torch", {"PET_NNODES": "3", "PET_NODE_RANK": "2", "PET_MASTER_ADDR": FIRST, "PET_MASTER_PORT": "29500"}),
        ("jax", {"JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2", "JAX_COORDINATOR_ADDRESS": f"{FIRST}:29500"}),
        ("xgboost", {"DMLC_NUM_WORKER": "6", "DMLC_TASK_ID": "2", "DMLC_TRACKER_URI": FIRST}),
    ],
)
def test_each_library_gets_trainers_variables_and_the_runtime_is_used_up(library, expected):
    converted = Converted(trainjob(trainer={"numNodes": 3, "resourcesPerNode": gpus(2)}), runtime({library: {}}))
    variables = converted.launched().variables("node-0-2")
    assert (variables.items() >= expected.items(), "WORLD_SIZE" in variables) == (True, False), variables
    assert (converted.extras, converted.warned) == ([], [])


@pytest.mark.parametrize(
    ("trainer", "processes"),
    [
        ({}, "1"),
        ({"resourcesPerNode": {"requests": {"cpu": "2500m"}, "limits": {"cpu": 8}}}, "3"),
        ({"resourcesPerNode": gpus(8)}, "auto"),
        ({"resourcesPerNode": gpus(8), "numProcPerNode": 4}, "4"),
        ({"resourcesPerNode": gpus(8), "numProcPerNode": "cpu"}, "1"),
    ],
)
def test_torchruns_processes(trainer, processes):
    assert Converted(trainjob(trainer=trainer), TORCH).variables("node-0")["PET_NPROC_PER_NODE"] == processes


def test_the_trainers_values_are_laid_over_the_runtimes():
    variables = [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "B", "value": "b"}]
    base = runtime({"numNodes": 2}, node(command=["old"], args=["x"], env=variables, resources={"limits": {"cpu": 1}}))
    trainer = {"image": "new", "args": [], "env": [{"name": "A", "value": "a"}], "resourcesPerNode": gpus(1)}
    converted = Converted(trainjob(trainer=trainer, suspend=True, activeDeadlineSeconds=9), base)
    (container,) = converted.pod("node-0")["containers"]
    assert container | {"env": container["env"][1:]} == {
        "name": "node",
        "image": "new",
        "command": ["old"],
        "args": [],
        "env": [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}],
        "resources": {"limits": {"cpu": 1, "nvidia.com/gpu": 1}},
    }
    assert converted.roles["node-0"]["taskNumber"] == 2
    assert (converted.spec["suspend"], converted.spec["activeDeadlineSec"]) == (True, 9)


PATCH = {
    "nodeSelector": {"pool": "a"},
    "volumes": [{"name": "data", "emptyDir": {}}],
    "containers": [{"name": "node", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
}
TARGET = {"targetJobs": [{"name": "node"}]}
PATCHED_JOBS = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": PATCH}}}}]}


@pytest.mark.parametrize(
    "spec",
    [
        {"podSpecOverrides": [TARGET | PATCH]},
        {"podTemplateOverrides": [TARGET | {"spec": PATCH}]},
        {"runtimePatches": [{"manager": "me", "trainingRuntimeSpec": {"template": {"spec": PATCHED_JOBS}}}]},
    ],
    ids=lambda spec: next(iter(spec)),
)
def test_every_releases_form_of_a_patch(spec):
    converted = Converted(trainjob(**spec), TORCH)
    pod = converted.pod("node-0")
    assert (pod["nodeSelector"], pod["volumes"], converted.warned) == (PATCH["nodeSelector"], PATCH["volumes"], [])
    assert [(each["image"], each["volumeMounts"][0]["mountPath"]) for each in pod["containers"]] == [("x", "/data")]


FETCH = replicated("fetch", job_spec(container="dataset-initializer"), "dataset-initializer")


def test_an_initializer_gets_its_address_and_its_secret_and_runs_first():
    base = runtime({"torch": {}}, FETCH, node() | {"dependsOn": [{"name": "fetch", "status": "Complete"}]})
    converted = Converted(trainjob(initializer={"dataset": {"storageUri": "s3://d", "secretRef": {"name": "s"}}}), base)
    assert converted.variables("fetch-0")["STORAGE_URI"] == "s3://d"
    assert converted.pod("fetch-0")["containers"][0]["envFrom"] == [{"secretRef": {"name": "s"}}]
    assert converted.order == {"node-0": {"fetch-0": "Succeeded"}}


def mpi_runtime(*others, after=None, **mpi):
    launcher = replicated("launcher", job_spec(container="node"), "trainer", after)
    success = {"successPolicy": {"operator": "All", "targetReplicatedJobs": ["launcher"]}}
    return runtime({"mpi": mpi}, *others, replicated("node", job_spec(container="node")), launcher, set_spec=success)


@pytest.mark.parametrize(("is_node", "nodes"), [(True, 2), (False, 3)])
def test_an_mpi_runtime_gets_the_preset(is_node, nodes):
    job = trainjob(trainer={"numNodes": 3, "resourcesPerNode": gpus(4), "command": ["mpirun"]})
    converted = Converted(job, mpi_runtime(runLauncherAsNode=is_node, sshAuthMountPath="/home/me/.ssh"))
    settings = {"launcher": "launcher-0", "sshDirectory": "/home/me/.ssh"} | (
        {"launcherIsWorker": True} if is_node else {}
    )
    assert converted.spec["discovery"] == {"presets": ["mpi"], "processesPerTask": 4, "mpi": settings}
    assert [role["taskNumber"] for role in converted.roles.values()] == [nodes, 1]
    assert ("resources" in converted.pod("node-0")["containers"][0], converted.warned) == (is_node, [])


def test_mpis_hosts_start_in_their_launchers_stage():
    converted = Converted(trainjob(), mpi_runtime(FETCH, after={"fetch": "Complete"}))
    assert converted.order == {"node-0": {"fetch-0": "Succeeded"}, "launcher-0": {"fetch-0": "Succeeded"}}


@pytest.mark.parametrize(
    ("policy", "spec", "gang"),
    [
        ({"coscheduling": {"scheduleTimeoutSeconds": 60}}, {}, {"placementTimeoutSec": 60}),
        ({"volcano": {}}, {"annotations": {"scheduling.volcano.sh/queue-name": "team"}}, {"queue": "team"}),
        ({}, {"labels": {"kueue.x-k8s.io/queue-name": "team"}}, {"provider": "kueue", "queue": "team"}),
        ({}, {}, None),
    ],
)
def test_the_gang(policy, spec, gang):
    assert Converted(trainjob(**spec), runtime({"torch": {}}, podGroupPolicy=policy)).spec.get("gang") == gang


@pytest.mark.parametrize(
    ("job", "base", "cause"),
    [
        (trainjob(runtimeRef={"name": "other"}), TORCH, "ClusterTrainingRuntime other, which is in none of the files"),
        (trainjob(), runtime({}, kind="TrainingRuntime"), "check the kind and the namespace"),
        (trainjob(runtimeRef={"name": "../x"}), TORCH, "runtimeRef.name must be the name of a runtime"),
        (trainjob(trainer={"image": "x"}), runtime({}, replicated("node")), "spec.trainer needs a runtime whose Job"),
        (trainjob(initializer={"model": {"storageUri": "x"}}), TORCH, "spec.initializer.model needs a runtime"),
        (trainjob(trainer={"env": [{"name": "PET_NNODES"}]}), TORCH, "trainer.env[0] sets PET_NNODES"),
        (trainjob(trainer={"command": ["tune", "run"]}), TORCH, "trainer.command cannot work"),
        (trainjob(trainer={"numProcPerNode": "many"}), TORCH, "write a number, auto, cpu or gpu"),
        (trainjob(), runtime({"flux": {}}), "mlPolicy.flux cannot work"),
        (trainjob(), mpi_runtime(FETCH), "cannot work with fetch-0 in this order"),
        (trainjob(podSpecOverrides=[TARGET | {"containers": [{"name": "x"}]}]), TORCH, "none of the containers"),
    ],
)
def test_what_cannot_work_is_an_error(job, base, cause):
    assert cause in refusal(job, base)


@pytest.mark.parametrize("command", [["convert"], ["validate", "--offline"]], ids=lambda each: each[0])
def test_the_runtime_may_be_in_another_file_which_its_warnings_name(command, tmp_path):
    (tmp_path / "job").write_text(yaml.safe_dump(trainjob()))
    (tmp_path / "runtime").write_text(yaml.safe_dump(runtime({"torch": {"elasticPolicy": {"minNodes": 1}}})))
    done = CliRunner().invoke(main, [*command, str(tmp_path / "job"), str(tmp_path / "runtime")])
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, f"{tmp_path / 'runtime'}:8: spec.mlPolicy.torch.elasticPolicy has no" in line) == (0, True)


@pytest.mark.parametrize(
    ("policy", "names", "presets", "warned"),
    [
        ({"mpi": {}}, ("launcher", "worker"), None, ["spec.mlPolicy"]),
        ({"torch": {}}, ("node",), None, ["spec.mlPolicy"]),
        ({"mpi": {}}, ("launcher", "node"), ["mpi"], []),
    ],
)
def test_a_trainjob_that_overrides_nothing_needs_no_job_marked_as_the_trainer(policy, names, presets, warned):
    jobs = [replicated(name, job_spec(main={"command": ["mpirun"]})) for name in names]
    converted = Converted(trainjob(), runtime(policy, *jobs))
    assert list(converted.roles) == [f"{name}-0" for name in names]
    assert (converted.spec["discovery"].get("presets"), converted.warned) == (presets, warned)
