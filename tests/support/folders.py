"""Folders for `--code`."""

import random


def write(folder, files):
    """`files` has each file's text or bytes by its path. Returns the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def noise(folder, size, seed=0):
    return write(folder, {"noise": random.Random(seed).randbytes(size)})
