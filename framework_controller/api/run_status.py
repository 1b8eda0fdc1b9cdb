"""The parts of a status that say how a run's work goes, and what of it is kept."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import UNSET, UnsetType

from framework_controller.api.record import Record, doc
from framework_controller.api.spec import Trouble


class Progress(Record, frozen=True, kw_only=True):
    step: Annotated[int | None, doc("The latest step, by a progress bar or the group of progressPattern.")] = None
    time: Annotated[datetime, doc("When a task last showed progress.")]
    checkpoint_step: Annotated[int | UnsetType, doc("The step of the latest line of checkpointPattern.")] = UNSET
    checkpoint_time: Annotated[datetime | UnsetType, doc("When that line came.")] = UNSET


class Onset(Record, frozen=True, kw_only=True):
    run: Annotated[str, doc("The run's attempt and restart count, as in 0.1.")]
    bar_length: Annotated[int | UnsetType, doc("The total of its progress bar. Another total is another loop.")] = UNSET


class Setback(Record, frozen=True, kw_only=True):
    run: Annotated[str, doc("The run whose work was lost, as in 0.1.")]
    time: Annotated[datetime, doc("When the job was at work again.")]
    from_step: Annotated[int | None, doc("The last step that it had shown.")] = None
    to_step: Annotated[int | None, doc("The step that it went on from.")] = None
    seconds: Annotated[int, doc("How much moved to secondsSpent.redone.")]


class SaveResult(StrEnum):
    SAVED = "Saved"
    ENDED = "Ended"
    NO_HANDLER = "NoHandler"
    UNFINISHED = "Unfinished"


class LastSave(Record, frozen=True, kw_only=True):
    time: Annotated[datetime, doc("When the job was asked.")]
    seconds: Annotated[int, doc("How long it was waited for.")]
    result: Annotated[
        SaveResult,
        doc("Saved, by checkpointPattern. Ended: its trainers exited. NoHandler for the signal. Or Unfinished."),
    ]


class Degradation(Record, frozen=True, kw_only=True):
    reason: Annotated[Trouble, doc("LossNotFinite or Slowdown.")]
    task: Annotated[str, doc("The task that shows it.")]
    text: Annotated[str, doc("What was seen.")]
