"""The PyTorch and JAX examples, as they are."""

import re

from framework_controller.documents import yaml_reader
from framework_controller.sandbox import images
from tests.support import programs


def run_example(space, name):
    path = programs.ROOT / "examples" / name
    images.fetch_environments(yaml_reader.read_file(path), print)
    done = space.ctl("run", path)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_a_bare_torchrun_on_two_pods_of_two_processes_trains_in_a_world_of_four(live):
    output = run_example(live, "pytorch/ddp.yaml")
    # Two processes share a pod's output, so their lines may run together.
    found = re.findall(r"rank (\d) of (\d): accuracy (\S+); sum of weights (-?\d+\.\d+)", output)
    assert sorted((rank, size) for rank, size, *_ in found) == [(str(rank), "4") for rank in range(4)], output
    ((accuracy, _),) = {(float(accuracy), weights) for *_, accuracy, weights in found}
    assert accuracy > 0.9


def test_two_jax_processes_gather_each_others_numbers(live):
    output = run_example(live, "jax/allgather.yaml")
    for index in (0, 1):
        assert f"[worker-{index}] process {index} of 2 gathered [10, 11]" in output
