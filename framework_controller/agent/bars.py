"""Read the progress bars of tqdm and Rich, and the step from those that Trainer and Lightning draw."""

from __future__ import annotations

import re
from typing import NamedTuple

from framework_controller.agent.lastwords import RANK

NESTED = "\0"  # stands for the escape with which tqdm leaves a bar that lies below another

_LONGEST_BAR = 400
_COUNT = re.compile(r" ([\d.]+[a-zA-Z]?)/([\d.?-]+[a-zA-Z]?) +(?:\[\d+:\d\d|\d+:\d\d:\d\d)")
_LABEL = re.compile(r"(.*?)[ :]*(?:\d+%|[|━╸╺]|$)")
_CLOCKS_AND_GLYPHS = re.compile(r"[\d:-]+:[\d-]{2}|[\d.?]+ ?(?:\w+/s|s/\w+)|[^!-~]+")
_TRAINING = re.compile(r"$|train(ing)?( steps?)?$|steps?$", re.IGNORECASE)
_EPOCH = re.compile(r"Epoch (\d{1,9})")
# The bars of Transformers, Datasets, the Hub's client and Lightning that are no training.
_CHORE = re.compile(
    r"(Loading (weights|checkpoint shards)|Writing model shards|Downloading|Fetching|Map|Filter|Generating"
    r"|Resolving data files|Sanity Checking)\b"
)
_LIGHTNING_BEGINS, _TRAINER_LOGS, _TRAINER_ENDS = "GPU available: ", "'learning_rate':", "'train_runtime':"


class Bar(NamedTuple):
    label: str
    done: int | None  # None if it is no plain count, such as 1.5M
    total: int | None
    is_nested: bool

    @property
    def is_chore(self) -> bool:
        return bool(_CHORE.match(self.label))


def parse(line: str) -> Bar | None:
    if "/" not in line or not (count := _COUNT.search(line, 0, _LONGEST_BAR)):
        return None
    prefix = RANK.match(line)
    label = _LABEL.match(line[prefix.end() if prefix else 0 : count.start()])
    done, total = (int(each) if each.isdecimal() and len(each) < 10 else None for each in count.groups())
    return Bar(label[1].strip() if label else "", done, total, NESTED in line)


def without_time(line: str) -> str:
    """What is left is the same when a bar is drawn again and has not moved."""
    return _CLOCKS_AND_GLYPHS.sub("", line[:_LONGEST_BAR])


class Steps:
    """Lightning counts batches within each epoch. Trainer's bar has no label, and neither has its evaluation's."""

    def __init__(self) -> None:
        self.step: int | None = None
        self.has_stepped = False
        self.is_in_doubt = False  # the only bar so far has ended, and may have been that of some preparation
        self.total: int | None = None
        self._is_lightning = self._is_trainer_over = False

    def read(self, line: str, bar: Bar | None) -> None:
        if bar and bar.done and not bar.is_nested:
            if self._is_lightning and (epoch := _EPOCH.match(bar.label)):
                self._read_epoch(int(epoch[1]), bar.done, bar.total)
            elif _TRAINING.match(bar.label) and not (self._is_trainer_over and bar.total != self.total):
                self.step, self.has_stepped, self.total = bar.done, True, bar.total
                self.is_in_doubt = bar.done == bar.total and not self._is_trainer_over
        if _LIGHTNING_BEGINS in line:
            self._is_lightning = True
        elif _TRAINER_ENDS in line:
            self._is_trainer_over, self.is_in_doubt = True, False
        elif _TRAINER_LOGS in line:
            self._is_trainer_over = False

    def forget_preparation(self) -> None:
        """For when the job has gone on to work without a bar."""
        if self.is_in_doubt:
            self.step, self.is_in_doubt = None, False

    def _read_epoch(self, epoch: int, done: int, total: int | None) -> None:
        # Under max_steps, the last epoch's bar is shorter than the others.
        self.total = max(total or 0, self.total or 0) or None
        self.step = epoch * (self.total or 0) + done if self.total or not epoch else None
        self.has_stepped, self.is_in_doubt = True, False
