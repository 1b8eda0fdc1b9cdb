"""The examples, with real TensorFlow in pods."""

import re

import pytest

from framework_controller.documents import yaml_reader, yaml_writer
from tests.support import mlflow, programs
from tests.support.datasets import write_cifar
from tests.support.git import serve_repository
from tests.support.status import code, tasks

EXAMPLES = programs.ROOT / "examples"
TENSORFLOW = EXAMPLES / "tensorflow"


def results(output):
    """Each worker's accuracy, and the digest of its weights."""
    return [
        (float(accuracy), digest) for accuracy, digest in re.findall(r"accuracy (\S+) on .*; weights (\w+)", output)
    ]


def test_tensorflow_trains_on_two_servers_and_three_workers(live):
    live.claim_shared_volume()
    done = live.ctl("run", EXAMPLES / "tensorflow" / "parameter-server.yaml")
    assert done.returncode == 0, done.stdout
    (framework,) = live.get("frameworks")["items"]
    assert [code(task) for task in tasks(framework["status"])] == [-220, -220, 0, 0, 0]
    assert float(re.search(r"accuracy (\S+) on 360 held-out images", done.stdout)[1]) > 0.9

    assert all(re.search(rf"ps {server} holds .*/kernel", done.stdout) for server in (0, 1))
    # Each server writes the variables that it holds to a shard of its own. Step 900 takes all three workers.
    shards = sorted((live.sandbox.layout.shared / framework["metadata"]["name"]).glob("model-900.data-*"))
    assert [shard.suffix for shard in shards] == [".data-00000-of-00002", ".data-00001-of-00002"]
    assert all(shard.stat().st_size > 20_000 for shard in shards)


def test_two_workers_fit_in_20_lines_and_resume_from_their_checkpoint_when_one_is_killed(live):
    manifest = TENSORFLOW / "multi-worker.yaml"
    assert len(manifest.read_text().splitlines()) <= 20
    live.claim_shared_volume()
    command = live.start("frameworkctl", "run", "-n", live.name, manifest).says("[worker-0] step 100:")
    live.delete("pods/multi-worker-worker-1")
    assert command.exit_code() == 0, command.log

    status = live.status("multi-worker")
    assert [each["completionStatus"]["code"] for each in status["previousAttempts"]] == [-101]
    first, second = map(int, re.findall(r"resumed at step (\d+)", command.log))
    assert 100 <= first == second < 800
    (accuracy, digest), other = results(command.log)
    assert (accuracy > 0.9, other) == (True, (accuracy, digest))


@pytest.mark.parametrize(
    ("example", "strategy", "trainers"),
    [
        ("tensorflow/parameter-server-strategy.yaml", "ParameterServerStrategy", 1),
        ("tensorflow/mirrored.yaml", "MirroredStrategy, 2 in step", 1),
        ("convert/tfjob.yaml", "CollectiveAllReduceStrategy, 2 in step", 2),
        ("convert/volcano-job.yaml", "CollectiveAllReduceStrategy, 2 in step", 2),
    ],
)
def test_it_trains(live, example, strategy, trainers):
    done = live.ctl("run", EXAMPLES / example)
    assert (done.returncode, done.stderr, strategy in done.stdout) == (0, "", True), done.stdout
    found = results(done.stdout)
    assert (len(found), len(set(found)), found[0][0] > 0.9) == (trainers, 1, True)


def test_cifar_from_a_claim_with_code_that_an_init_container_clones_and_metrics_in_mlflow(live):
    mlflow.start_server(live)
    shared = live.claim_shared_volume()
    write_cifar(shared / "cifar-10-batches-py")
    files = {f"examples/tensorflow/{path.name}": path.read_text() for path in TENSORFLOW.glob("*.py")}
    settings, framework = yaml_reader.read_file(TENSORFLOW / "cifar10.yaml")
    settings["data"] |= {"REPOSITORY": serve_repository(live, "trainer", files), "STEPS": "100"}
    settings["data"] |= {"MLFLOW_TRACKING_URI": mlflow.address(live), **mlflow.QUIET}
    done = live.ctl("run", "-", stdin=yaml_writer.dump(settings, framework))
    assert (done.returncode, "on 200 held-out" in done.stdout) == (0, True), done.stdout + done.stderr
    assert results(done.stdout)[0][0] > 0.9
    assert (shared / "runs" / live.get("frameworks/cifar10")["metadata"]["uid"] / "ckpt-100.index").exists()

    (run,) = mlflow.runs(live)
    metrics = {each["key"]: (each["step"], each["value"]) for each in run["data"]["metrics"]}
    assert (run["info"]["run_name"], run["info"]["status"], metrics["loss"][0]) == ("cifar10", "FINISHED", 100)
    assert metrics["accuracy"] == (100, pytest.approx(results(done.stdout)[0][0], abs=0.001))
