"""Train on scikit-learn's digits with DistributedDataParallel over gloo. Start it with a bare `torchrun`.

With --checkpoint it saves every 50 steps and on SIGUSR1, and resumes from there.
"""

import argparse
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as distributed
from sklearn import datasets

STEPS_PER_CHECKPOINT = 50

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--checkpoint", type=Path, help="a file on a volume that all pods share")
flags = parser.parse_args()

distributed.init_process_group("gloo")
rank, size = distributed.get_rank(), distributed.get_world_size()

digits = datasets.load_digits()
pixels, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
held_out = torch.arange(len(labels)) % 5 == 0
own_pixels, own_labels = pixels[~held_out][rank::size], labels[~held_out][rank::size]

layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
optimizer = torch.optim.Adam(layers.parameters(), 0.01)
done = 0
if flags.checkpoint and flags.checkpoint.exists():
    saved = torch.load(flags.checkpoint)
    layers.load_state_dict(saved["layers"])
    optimizer.load_state_dict(saved["optimizer"])
    done = saved["step"]
    print(f"resumed at step {done}")

signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
model = torch.nn.parallel.DistributedDataParallel(layers)
for step in range(done + 1, flags.steps + 1):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(own_pixels), own_labels)
    loss.backward()
    optimizer.step()
    is_asked = torch.tensor(len(signals))
    distributed.all_reduce(is_asked)  # so that all ranks stop at the same step
    if rank == 0 and (is_asked or step % STEPS_PER_CHECKPOINT == 0):
        if flags.checkpoint:
            draft = flags.checkpoint.with_suffix(".draft")  # a kill in mid-write must leave the last one whole
            torch.save({"layers": layers.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, draft)
            draft.replace(flags.checkpoint)
        print(f"step {step}: loss {loss:.3f}")
    if is_asked:
        distributed.destroy_process_group()
        sys.exit()

accuracy = (layers(pixels[held_out]).argmax(1) == labels[held_out]).float().mean()
total = sum(weights.detach().sum() for weights in layers.parameters())
print(f"rank {rank} of {size}: accuracy {accuracy:.3f}; sum of weights {total:.6f}")
distributed.destroy_process_group()
