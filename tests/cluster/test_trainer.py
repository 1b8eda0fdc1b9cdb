"""The example's trainer by itself, on loopback."""

import pickle
import re
import socket

import numpy as np

from tests.support import programs

TRAINER = programs.ROOT / "examples" / "tensorflow" / "train.py"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def write_in_cifar_format(path, size, rng):
    """Noise, with one bright row whose place and colour plane give the class."""
    labels = rng.integers(10, size=size)
    planes = rng.integers(100, size=(size, 3, 32, 32), dtype=np.uint8)
    planes[np.arange(size), labels % 3, labels * 3] = 255
    path.write_bytes(pickle.dumps({b"data": planes.reshape(size, -1), b"labels": labels.tolist()}))


def test_it_reads_cifar_batches_and_resumes_from_its_checkpoint(tmp_path):
    rng = np.random.default_rng(0)
    write_in_cifar_format(tmp_path / "data_batch_1", 500, rng)
    write_in_cifar_format(tmp_path / "test_batch", 200, rng)
    flags = [f"--ps_hosts={free_address()}", f"--worker_hosts={free_address()}"]
    flags += [f"--data_dir={tmp_path}", f"--train_dir={tmp_path / 'out'}"]

    def train(batches):
        server = programs.Background(tmp_path, "python", TRAINER, "--job_name=ps", *flags)
        try:
            return programs.run("python", TRAINER, "--job_name=worker", f"--num_batches={batches}", *flags).stdout
        finally:
            server.kill()

    assert float(re.search(r"accuracy (\S+) on 200 held-out", train(100))[1]) > 0.9
    assert re.findall(r"batch (\d+) of", train(110)) == ["110"]
