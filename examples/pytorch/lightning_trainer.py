"""Lightning on scikit-learn's digits. It saves on SIGUSR1 too, and resumes from --output."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, Subset, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--output", required=True, help="a folder that all workers share")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--hang-at", type=int, help="make the second process hang after this step, in the first run")
flags = parser.parse_args()
last, signals = Path(flags.output, "last.ckpt"), []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))

    def training_step(self, batch, _):
        if (self.global_step, self.global_rank, os.environ.get("FC_RESTART_COUNT")) == (flags.hang_at, 1, "0"):
            time.sleep(3600)
        loss = torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def on_train_batch_end(self, *_):
        if self.trainer.strategy.reduce_boolean_decision(bool(signals), all=False):
            self.trainer.save_checkpoint(last)
            sys.exit()

    def validation_step(self, batch, _):
        accuracy = (self.layers(batch[0]).argmax(1) == batch[1]).float().mean()
        self.log("accuracy", accuracy, prog_bar=True, sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


digits = load_digits()
samples = TensorDataset(torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target))
training, held_out = Subset(samples, range(360, 1640)), Subset(samples, range(360))
trainer = lightning.Trainer(
    num_nodes=int(os.environ.get("PET_NNODES", 1)),
    devices=int(os.environ.get("PET_NPROC_PER_NODE", 1)),
    strategy="ddp",
    max_epochs=flags.epochs,
    callbacks=[ModelCheckpoint(flags.output, save_last=True, enable_version_counter=False)],
    logger=False,
)
loaders = DataLoader(training, batch_size=32, shuffle=True), DataLoader(held_out, batch_size=60)
trainer.fit(Classifier(), *loaders, ckpt_path=last if last.exists() else None)
if trainer.is_global_zero:
    print(f"accuracy {trainer.callback_metrics['accuracy']:.3f} after step {trainer.global_step}")
