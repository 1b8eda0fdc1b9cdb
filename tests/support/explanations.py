"""Wait for a Framework to say why it waits."""

from tests.support.status import condition
from tests.support.waiting import until


def explains(space, reason, *parts, stalled=True):
    status = space.when(lambda status: all(part in status["message"] for part in parts))
    assert condition(status, "Stalled") == (("True", reason) if stalled else ("False", "NotStalled"))
    until(lambda: any(each["reason"] == reason for each in space.events()), space.events)
    return status


def clears(space):
    space.when(lambda status: status["message"] in ("", "Succeeded") and condition(status, "Stalled")[0] == "False")
