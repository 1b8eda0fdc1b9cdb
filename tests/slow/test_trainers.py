"""Hugging Face's Trainer, Lightning and JAX, as the docs show them."""

import re

import pytest

from framework_controller.sandbox import tools
from tests.support import programs
from tests.support.status import code, counted, result

JAX_JOB = """
import os, jax
from jax.experimental import multihost_utils
index = int(os.environ["JAX_PROCESS_ID"])
jax.distributed.initialize(num_processes=2, process_id=index, shutdown_timeout_seconds=int(os.environ["PATIENCE"]))
for step in range(9):
    multihost_utils.process_allgather(jax.numpy.array(step))
    print("step", step)
    if (index, step) == (1, 3):
        raise ValueError("bad batch")
"""


def train(space, *arguments):
    tools.pytorch(print)
    space.claim_shared_volume()
    flags = "--no-project", "--name=job", "--image=localhost/sandbox/pytorch", "--workers=2", "--data=shared:/mnt"
    folder = programs.ROOT / "examples" / "pytorch"
    done = space.ctl("submit", "pytorchjob", *flags, f"--code={folder}", "-eOMP_NUM_THREADS=1", *arguments)
    assert done.returncode == 0, done.stderr
    return space.completed()


@pytest.mark.parametrize(
    ("line", "hung_at", "last_step", "suspect"),
    [
        ("torchrun hf_trainer.py --steps 100 --hang-at 70", (60, 70), 100, "on_step_end"),
        ("python lightning_trainer.py --epochs 3 --hang-at 50", (50, 50), 60, "training_step"),
    ],
)
def test_it_trains_through_a_hang_and_shows_its_step_with_no_pattern(recovering, line, hung_at, last_step, suspect):
    status = train(recovering, "--restart-in-place", "--hang-timeout=30s", f"{line} --output /mnt/$FC_FRAMEWORK_UID")
    assert (code(status), counted(status), status["progress"]["step"]) == (0, 1, last_step), status["message"]
    (run,) = status["previousAttempts"]
    outcome = run["completionStatus"]
    assert (outcome["code"], outcome["trigger"]["taskRoleName"]) == (-340, "worker")
    assert run["hang"]["stacks"][0]["frames"].startswith(suspect)
    assert hung_at[0] <= run["progress"]["step"] <= hung_at[1]  # tqdm draws at most ten times a second


def test_lightning_starts_its_own_processes_in_each_pod(recovering):
    status = train(recovering, "--nproc-per-node=2", "python lightning_trainer.py --epochs 1 --output /tmp/out")
    log = recovering.ctl("logs", "job").stdout
    assert (code(status), "Starting with 4 processes" in log, "after step 10" in log) == (0, True, True), log


@pytest.mark.parametrize(
    ("flags", "ending"),
    [
        (["-ePATIENCE=3"], "ValueError: bad batch"),
        (["-ePATIENCE=3", "--hang-timeout=10m"], "ValueError: bad batch"),
        (
            ["-ePATIENCE=300", "--hang-timeout=10s", r"--progress-pattern=^step (\d+)"],
            "worker-1 could not exit after ValueError: bad batch",
        ),
    ],
)
def test_under_jax_the_process_that_raised_is_the_culprit(recovering, flags, ending):
    tools.environment("jax", print)
    given = "--no-project", "--name=job", "--image=localhost/sandbox/jax", "--workers=2", "--dry-run"
    manifest = recovering.ctl("submit", "job", *given, *flags, "--", "python3", "-uc", JAX_JOB).stdout
    assert manifest.count("dns: true") == 1
    recovering.kubectl("create", "-f-", stdin=manifest.replace("dns: true", "presets: [jax]"))
    status = recovering.completed()
    assert (status["message"].endswith(ending), bool(result(status)["trigger"])) == (True, True), status["message"]
    assert re.search(r"(Culprit|Suspect): worker-1", recovering.ctl("why", "job").stdout)
