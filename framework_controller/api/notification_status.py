"""The part of the status that says what `spec.notify` has told."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from framework_controller.api.record import Record, doc
from framework_controller.api.spec import Occasion


class Delivery(StrEnum):
    PENDING = "Pending"
    SENT = "Sent"
    FAILED = "Failed"


class Notification(Record, frozen=True, kw_only=True):
    occasion: Annotated[Occasion, doc("What it tells of.")]
    number: Annotated[int, doc("It counts this Framework's notifications, from 1.")]
    time: Annotated[datetime, doc("When it became due.")]
    delivery: Annotated[Delivery, doc("Pending, Sent, or Failed once the controller has given up.")] = Delivery.PENDING
    text: Annotated[str, doc("While it is Pending, what it says. If it has Failed, why.")] = ""

    @property
    def is_pending(self) -> bool:
        return self.delivery is Delivery.PENDING


class Notifications(Record, frozen=True, kw_only=True):
    latest: Annotated[tuple[Notification, ...], doc("The last one of each occasion, oldest first.")] = ()
    failed_run: Annotated[str, doc("The last run whose failure has been told or passed over.")] = ""
    failure_time: Annotated[datetime | None, doc("When a failure was last told.")] = None
    untold_failures: Annotated[int, doc("Failures that were passed over since the last was told.")] = 0
    pause_sec: Annotated[int, doc("For this long after a failure is told, further ones are passed over.")] = 0
