"""The barrier's settings, all from its environment."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from framework_controller.api import barrier, names
from framework_controller.errors import UserError


@dataclass(frozen=True)
class Settings:
    namespace: str
    name: str
    interval_sec: float
    timeout_sec: float
    own_pod_uid: str | None  # None outside a pod of that Framework
    own_task: tuple[str, int] | None
    feed: Path | None
    began: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.began + self.timeout_sec


def from_environment(environment: Mapping[str, str]) -> Settings:
    name = _name(environment, names.FRAMEWORK_NAME)
    # A pod may be told to wait for another Framework, whose status will never hold it.
    own_config_map = names.config_map_name(name)
    is_own = environment.get(names.CONFIGMAP_NAME, own_config_map) == own_config_map
    role, index = environment.get(names.TASKROLE_NAME), environment.get(names.TASK_INDEX, "")
    feed = environment.get(barrier.FEED_VARIABLE)
    return Settings(
        namespace=_name(environment, names.FRAMEWORK_NAMESPACE),
        name=name,
        interval_sec=_seconds(environment, "BARRIER_CHECK_INTERVAL_SEC", 10),
        timeout_sec=_seconds(environment, "BARRIER_CHECK_TIMEOUT_SEC", 600),
        own_pod_uid=(environment.get(names.POD_UID) or None) if is_own else None,
        own_task=(role, int(index)) if is_own and role and re.fullmatch("[0-9]{1,9}", index) else None,
        feed=Path(feed) if feed else None,
    )


def _name(environment: Mapping[str, str], key: str) -> str:
    value = environment.get(key)
    if not value:
        raise UserError(f"{key} is not set; the controller sets it in every pod of a Framework")
    if not re.fullmatch(names.NAME_PATTERN, value):
        raise UserError(f"{key} is {value!r}, which is not a valid name")
    return value


def _seconds(environment: Mapping[str, str], key: str, default: float) -> float:
    text = environment.get(key) or str(default)
    try:
        if 0 < (seconds := float(text)) < float("inf"):
            return seconds
    except ValueError:
        pass
    raise UserError(f"{key} is {text!r}; it must be a positive number of seconds")
