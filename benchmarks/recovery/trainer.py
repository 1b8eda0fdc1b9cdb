"""Real DDP over Gloo, which notes its steps in $BOARD, and fails when a file there says so."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as distributed

board = Path(os.environ["BOARD"])


def note(event: str) -> None:
    with (board / "events").open("a") as events:
        events.write(f"{time.time()} {event} {os.environ['FC_TASK_INDEX']}\n")


def load_batch() -> torch.Tensor:
    order = board / f"fault-{distributed.get_rank()}"
    if order.exists():
        fault = order.read_text()
        order.unlink()
        note("fault")
        if fault == "hang":
            time.sleep(1e6)
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ValueError("a bad batch")
    return torch.randn(32, 64)


def save_and_exit(*_: object) -> None:
    time.sleep(float(os.environ["SAVING_SEC"]))
    sys.exit(0)


if "SAVING_SEC" in os.environ:
    signal.signal(signal.SIGTERM, save_and_exit)
torch.set_num_threads(1)
note("joining")
distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 10))
optimizer = torch.optim.Adam(model.parameters())
for step in range(10**9):
    optimizer.zero_grad()
    model(load_batch()).sum().backward()
    optimizer.step()
    with (board / "runs").open("a") as runs:
        runs.write(os.environ.get("FC_RESTART_COUNT", "0") + "\n")
    if distributed.get_rank() == 0:
        print("step", step, flush=True)
        note("step" if step else "first-step")
    time.sleep(0.05)
