"""Fit a line by gradient descent, one step a second. With --rehearse, a worker crashes and later one hangs."""

import argparse
import os
import random
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--rehearse", action="store_true")
flags = parser.parse_args()
rate = float(os.environ.get("LR", "0.01"))
rank, run = int(os.environ["FC_TASK_INDEX"]), int(os.environ.get("FC_RESTART_COUNT", "0"))
checkpoint = Path("/tmp/checkpoint")  # which outlasts a restart in place


def load_batch(step: int) -> list[tuple[float, float]]:
    if flags.rehearse and (run, rank) == (0, 2) and step >= 15:
        raise OSError("the shard train-00002 is damaged")
    if flags.rehearse and (run, rank) == (1, 1) and step >= 35:
        time.sleep(3600)
    return [(x := random.gauss(0, 1), 3 * x + random.gauss(0, 0.1)) for _ in range(32)]


def wait_for_peers(step: int) -> None:
    """Where real workers would exchange their gradients, and so wait for one that is stuck."""
    time.sleep(3600 if flags.rehearse and run == 1 and step >= 35 else 1)


done, slope = map(float, checkpoint.read_text().split()) if checkpoint.exists() else (0, 0)
for step in range(int(done) + 1, flags.steps + 1):
    errors = [(x, slope * x - y) for x, y in load_batch(step)]
    loss = sum(error * error for _, error in errors) / len(errors)
    if loss > 1e9:
        raise FloatingPointError(f"the loss has diverged, at a learning rate of {rate}")
    wait_for_peers(step)
    slope -= rate * 2 * sum(x * error for x, error in errors) / len(errors)
    print(f"step {step}: loss {loss:.4f}", flush=True)
    if step % 5 == 0:
        checkpoint.write_text(f"{step} {slope}")
