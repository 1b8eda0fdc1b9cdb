import pickle

import numpy as np


def write_cifar(directory):
    """Generated images in CIFAR-10's format: 500 to train on, and 200 held out."""
    directory.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    _write_batch(directory / "data_batch_1", 500, rng)
    _write_batch(directory / "test_batch", 200, rng)


def _write_batch(path, size, rng):
    """Noise, with one bright row whose place and colour plane give the class."""
    labels = rng.integers(10, size=size)
    planes = rng.integers(100, size=(size, 3, 32, 32), dtype=np.uint8)
    planes[np.arange(size), labels % 3, labels * 3] = 255
    path.write_bytes(pickle.dumps({b"data": planes.reshape(size, -1), b"labels": labels.tolist()}))
