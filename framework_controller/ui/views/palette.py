"""The colours of those who hold GPUs."""

from collections import Counter
from collections.abc import Sequence

from framework_controller.occupancy import POD_PREFIX, User

_HUES = [str(number) for number in range(10)]  # as in base.css


class Palette:
    """A job gets the colour that is used least, and keeps it while it holds GPUs. Other pods share one."""

    def __init__(self) -> None:
        self._given: dict[User, str] = {}

    def colours(self, users: Sequence[User]) -> dict[User, str]:
        self._given = {user: self._given[user] for user in users if user in self._given}
        taken = Counter(self._given.values())
        for user in users:
            if user not in self._given:
                self._given[user] = "other" if user[1].startswith(POD_PREFIX) else min(_HUES, key=taken.__getitem__)
                taken[self._given[user]] += 1
        return self._given
