"""DDP with a ballast of memory. It does what the file `fault` says after a few steps, and saves on SIGUSR1."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
from torch import distributed

HAS_GPU, BALLAST_BYTES, RANK = sys.argv[1] == "cuda", int(sys.argv[2]), int(os.environ["RANK"])
DEVICE = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if HAS_GPU else torch.device("cpu")
CHECKPOINT, FAULT = Path("checkpoint.pt"), Path("fault")


def take_ballast():
    return torch.ones(BALLAST_BYTES, dtype=torch.uint8, device=DEVICE)


def leave_a_stray():
    """As an evaluation in the background: it has memory, ignores SIGTERM, and is in no group that torchrun ends."""
    ready, tell = os.pipe()
    if not os.fork():
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _ballast = take_ballast()
        os.write(tell, b".")
        time.sleep(3600)
    os.close(tell)
    assert os.read(ready, 1)


def crash():
    raise RuntimeError("a planted crash")


def hang():
    print("hanging")
    if HAS_GPU:
        torch.cuda._sleep(2**60)  # a kernel that spins, as a collective does when its peer is gone
        torch.cuda.synchronize()
    time.sleep(3600)


def run_out_of_memory():
    hoard = []
    while True:
        hoard.append(torch.empty(2**30 if HAS_GPU else 2**60, dtype=torch.uint8, device=DEVICE))


def main():
    leave_a_stray()  # before CUDA starts, which does not survive a fork
    if HAS_GPU:
        torch.cuda.set_device(DEVICE)
    distributed.init_process_group("nccl" if HAS_GPU else "gloo")
    asked, _ballast, step = [], take_ballast(), 0
    signal.signal(signal.SIGUSR1, lambda *_: asked.append(True))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).to(DEVICE))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    if CHECKPOINT.exists():
        step, weights = torch.load(CHECKPOINT, map_location=DEVICE)
        model.load_state_dict(weights)
        print(f"resumed from {step}")
    while True:
        optimizer.zero_grad()
        model(torch.randn(64, 256, device=DEVICE)).square().mean().backward()
        optimizer.step()
        print(f"step {(step := step + 1)}")
        distributed.all_reduce(wishes := torch.tensor(len(asked), device=DEVICE))
        if wishes.item():
            if RANK == 0:
                torch.save((step, model.state_dict()), CHECKPOINT)
                print(f"saved step {step}")
            time.sleep(3600)
        if RANK == 0 and FAULT.exists():
            globals()[FAULT.read_text()]()
        time.sleep(0.1)


main()
