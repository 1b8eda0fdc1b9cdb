"""The example's trainer by itself, on loopback."""

import re
import socket

import pytest

from tests.support import programs
from tests.support.datasets import write_cifar

TRAINER = programs.ROOT / "examples" / "tensorflow" / "train.py"


@pytest.fixture
def addresses():
    """Two, which stay bound so that nobody else is given them. A server may still listen there."""
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            each.bind(("127.0.0.1", 0))
        yield [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]


def test_it_reads_cifar_batches_and_resumes_from_its_checkpoint(tmp_path, addresses):
    write_cifar(tmp_path)
    flags = [f"--ps_hosts={addresses[0]}", f"--worker_hosts={addresses[1]}"]
    flags += [f"--data_dir={tmp_path}", f"--train_dir={tmp_path / 'out'}"]

    def train(batches):
        server = programs.Background(tmp_path, "python", TRAINER, "--job_name=ps", *flags, HOME=tmp_path)
        try:
            own = "--job_name=worker", f"--num_batches={batches}"
            return programs.run("python", TRAINER, *own, *flags, HOME=tmp_path).stdout  # Keras writes there
        finally:
            server.kill()

    assert float(re.search(r"accuracy (\S+) on 200 held-out", train(100))[1]) > 0.9
    assert re.findall(r"batch (\d+) of", train(110)) == ["110"]
