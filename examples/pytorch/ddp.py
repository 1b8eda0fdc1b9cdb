"""Train on scikit-learn's digits with DistributedDataParallel over gloo. Start it with a bare `torchrun`."""

import torch
import torch.distributed as distributed
from sklearn import datasets

distributed.init_process_group("gloo")
rank, size = distributed.get_rank(), distributed.get_world_size()

digits = datasets.load_digits()
pixels, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
held_out = torch.arange(len(labels)) % 5 == 0
own_pixels, own_labels = pixels[~held_out][rank::size], labels[~held_out][rank::size]

layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
model = torch.nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(200):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(own_pixels), own_labels).backward()
    optimizer.step()

accuracy = (layers(pixels[held_out]).argmax(1) == labels[held_out]).float().mean()
total = sum(weights.detach().sum() for weights in layers.parameters())
print(f"rank {rank} of {size}: accuracy {accuracy:.3f}; sum of weights {total:.6f}")
distributed.destroy_process_group()
