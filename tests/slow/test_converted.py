"""Other systems' jobs under `frameworkctl run`, with real programs."""

import re

import pytest

from framework_controller.documents import yaml_reader, yaml_writer
from framework_controller.sandbox import tools
from tests.support import mpi, programs
from tests.support.legacy import schemaless_crd

EXAMPLES = programs.ROOT / "examples" / "convert"
RUNTIMES = schemaless_crd("trainer.kubeflow.org/v1alpha1", "TrainingRuntime")


@pytest.fixture
def torch(root):
    tools.pytorch(print)


def assert_two_ranks_trained_together(done):
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    found = re.findall(r"rank (\d) of 2: accuracy (\S+); sum of weights (\S+)", done.stdout)
    assert (sorted(rank for rank, _, _ in found), len({weights for _, _, weights in found})) == (["0", "1"], 1)
    assert float(found[0][1]) > 0.9


def test_an_mpijob_sums_on_two_workers_of_two_slots(live):
    mpi.image(5)
    done = live.ctl("run", EXAMPLES / "mpijob.yaml")
    hosts = [f"from-mpijob-worker-{index}" for index in (0, 0, 1, 1)]
    assert (done.returncode, done.stderr, mpi.sums(done.stdout)) == (0, "", [(5, 10, hosts)]), done.stdout


def test_a_jobset_prepares_and_then_trains_by_its_own_host_names(live, torch):
    done = live.ctl("run", EXAMPLES / "jobset.yaml")
    assert_two_ranks_trained_together(done)
    first, second = (live.get(f"pods/from-jobset-{name}-0-0") for name in ("prepare", "workers"))
    prepared = first["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]
    assert prepared <= second["metadata"]["creationTimestamp"]


def test_a_trainjob_trains_with_the_runtime_that_the_cluster_has(live, torch):
    job, runtime = yaml_reader.read_file(EXAMPLES / "trainjob.yaml")
    runtime["kind"] = job["spec"]["runtimeRef"]["kind"] = "TrainingRuntime"
    text = yaml_writer.dump(job)
    missing = live.ctl("run", "-", stdin=text)
    assert (missing.returncode, f"none of the files, and not in the namespace {live.name}" in missing.stderr) == (
        1,
        True,
    )

    live.apply(RUNTIMES)
    live.kubectl("wait", "--for=condition=Established", f"crd/{RUNTIMES['metadata']['name']}")
    live.apply(runtime)
    assert "image: localhost/sandbox/pytorch" in live.ctl("convert", "-", stdin=text).stdout
    assert "0 errors, 0 warnings" in live.ctl("validate", "-", stdin=text).stdout
    assert_two_ranks_trained_together(live.ctl("run", "-", stdin=text))
