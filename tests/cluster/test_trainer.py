"""The example's trainer by itself, on loopback."""

import re
import socket

from tests.support import programs
from tests.support.datasets import write_cifar

TRAINER = programs.ROOT / "examples" / "tensorflow" / "train.py"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def test_it_reads_cifar_batches_and_resumes_from_its_checkpoint(tmp_path):
    write_cifar(tmp_path)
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
