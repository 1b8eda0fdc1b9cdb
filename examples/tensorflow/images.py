"""The examples' data: scikit-learn's digits, or CIFAR-10 from a directory."""

import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

CLASSES = 10


class Images(NamedTuple):
    pixels: np.ndarray  # image, row, column, channel; from 0 to 1
    labels: np.ndarray


def load(data_dir: Path | None) -> tuple[Images, Images]:
    """Those to train on, and those held out."""
    return load_cifar(data_dir) if data_dir else load_digits()


def load_digits() -> tuple[Images, Images]:
    """The UCI hand-written digits, 8 by 8 pixels, with every fifth one held out."""
    from sklearn import datasets

    digits = datasets.load_digits()
    pixels = (digits.images[..., np.newaxis] / 16).astype(np.float32)
    held_out = np.arange(len(pixels)) % 5 == 0
    return Images(pixels[~held_out], digits.target[~held_out]), Images(pixels[held_out], digits.target[held_out])


def load_cifar(directory: Path) -> tuple[Images, Images]:
    def read(pattern: str) -> Images:
        batches = [pickle.loads(path.read_bytes(), encoding="bytes") for path in sorted(directory.glob(pattern))]
        if not batches:
            print(f"{directory} has no {pattern}; --data_dir must be an unpacked cifar-10-batches-py", file=sys.stderr)
            sys.exit(210)  # a permanent failure, which the controller does not retry
        planes = np.concatenate([batch[b"data"] for batch in batches]).reshape(-1, 3, 32, 32)
        pixels = planes.transpose(0, 2, 3, 1).astype(np.float32) / 255
        return Images(pixels, np.concatenate([batch[b"labels"] for batch in batches]))

    return read("data_batch_*"), read("test_batch")
