"""Read the dumps of PyTorch's flight recorder, which every rank writes when one of NCCL's collectives times out."""

from __future__ import annotations

import contextlib
import glob
import os
import time
from pathlib import Path
from typing import Any

from framework_controller.agent.protocol import MOST_COLLECTIVES

_LOOK_SEC = 5
_MOST_RANKS = 16  # more dumps than that are of other pods too, in a folder that they share
_LARGEST_BYTES = 64_000_000
_LONGEST_NAME = 64


class Recorder:
    def __init__(self, environment: dict[str, str]) -> None:
        cache = environment.get("XDG_CACHE_HOME") or f"{environment.get('HOME', '/tmp')}/.cache"
        own = environment.get("TORCH_FR_DUMP_TEMP_FILE") or environment.get("TORCH_NCCL_DEBUG_INFO_TEMP_FILE")
        usual = f"{cache}/torch/comm_lib_trace_rank_", "/tmp/nccl_trace_rank_"
        self._prefixes = (own,) if own else usual  # from PyTorch 2.9, and before. The rank follows
        self._seen = self._dumps()  # of an earlier run
        self._by_rank: dict[int, list[dict[str, Any]]] = {}
        self._next_look = 0.0

    @property
    def collectives(self) -> list[dict[str, Any]]:
        """The last that each rank has entered, in each of its groups."""
        return [each for rank in sorted(self._by_rank) for each in self._by_rank[rank]][:MOST_COLLECTIVES]

    def look(self, at_once: bool = False) -> None:
        if time.monotonic() < self._next_look and not at_once:
            return
        self._next_look, before, self._seen = time.monotonic() + _LOOK_SEC, self._seen, self._dumps()
        fresh = self._seen - before
        for path, rank, _, size in fresh if len(fresh) <= _MOST_RANKS else ():
            with contextlib.suppress(Exception):  # it may be half written, and is then read again
                if size <= _LARGEST_BYTES:
                    self._by_rank[rank] = _last_collectives(path, rank)

    def _dumps(self) -> set[tuple[str, int, int, int]]:
        found = set()
        for prefix in self._prefixes:
            for path in glob.glob(f"{glob.escape(prefix)}[0-9]*"):  # noqa: PTH207 (the prefix is no folder)
                with contextlib.suppress(OSError, ValueError):
                    stat = os.stat(path)  # noqa: PTH116
                    found.add((path, int(path[len(prefix) :]), stat.st_mtime_ns, stat.st_size))
        return found


def _last_collectives(path: str, rank: int) -> list[dict[str, Any]]:
    import pickle  # few pods ever need it

    class PlainData(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            raise pickle.UnpicklingError("a dump holds no objects")

    with Path(path).open("rb") as file:
        entries = PlainData(file).load()["entries"]
    last = {str(each["process_group"][0]): each for each in entries if not each.get("is_p2p")}
    return [
        {
            "rank": rank,
            "group": group[:_LONGEST_NAME],
            "number": int(each["collective_seq_id"]),
            "name": str(each["profiling_name"])[:_LONGEST_NAME],
        }
        for group, each in last.items()
    ]
