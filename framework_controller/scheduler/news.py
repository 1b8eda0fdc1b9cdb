"""What the waiting gangs have been told. Each change of words costs a write, so news is gathered for a moment."""

import math
from collections.abc import Hashable, Mapping, Set
from typing import Generic, TypeVar

from framework_controller import times
from framework_controller.api.grant import Explanation
from framework_controller.api.positions import stretch

Key = TypeVar("Key", bound=Hashable)


class News(Generic[Key]):
    def __init__(self) -> None:
        self.told: dict[Key, Explanation] = {}
        self.due_at = math.inf
        self._kept_back: dict[Key, Explanation] = {}

    def renew(self, explanations: Mapping[Key, Explanation], writing: Set[Key], now: float) -> set[Key]:
        """Those that are `writing` their status anyway hear at once. Returns who has begun or ceased to wait."""
        before = self.told
        self.told = {key: new if key in writing else before.get(key, new) for key, new in explanations.items()}
        self._kept_back = {key: new for key, new in explanations.items() if _differs(self.told[key], new)}
        self.due_at = min(self.due_at, now + times.QUEUE_NEWS_SEC) if self._kept_back else math.inf
        return before.keys() ^ self.told.keys()

    def tell(self, now: float) -> list[Key]:
        """Returns those who have heard something new."""
        if now < self.due_at:
            return []
        news = {key: new for key, new in self._kept_back.items() if key in self.told}
        self.told, self._kept_back, self.due_at = self.told | news, {}, math.inf
        return list(news)


def _differs(old: Explanation, new: Explanation) -> bool:
    is_same_place = stretch(old.position) == stretch(new.position)
    return not (is_same_place and old.text == new.text and old.starts_at == new.starts_at and old.stall == new.stall)
