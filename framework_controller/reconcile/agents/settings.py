"""What an agent is told with each order, and what is fixed in its pod for good."""

import hashlib
import re

import msgspec

from framework_controller import times
from framework_controller.api import patterns, wrappable
from framework_controller.api.spec import FrameworkSpec, Recovery, TaskSpec
from framework_controller.pods.template import Json

SHELL = "/bin/sh"  # it starts the agent

_USES_A_VARIABLE = re.compile(rb"\$\((?!FC_)[A-Z_]+\)")


def fingerprint(spec: FrameworkSpec, task: TaskSpec) -> str:
    """Of what cannot be renewed in a pod. A retry brings an edit into effect, so one with another value is replaced."""
    fixed = msgspec.json.encode((task.pod, task.main_container or ""), order="sorted")
    if _USES_A_VARIABLE.search(fixed):  # the kubelet has written such as $(WORLD_SIZE) into the command for good
        fixed += msgspec.json.encode([(role.name, role.task_number) for role in spec.task_roles])
    return hashlib.sha256(fixed).hexdigest()[:16]


def live_settings(spec: FrameworkSpec, task: TaskSpec) -> Json:
    """They come with every order, so an edit takes effect at once."""
    recovery = spec.recovery or Recovery()
    usual_first_step = max(5 * (recovery.hang_timeout_sec or 0), times.SHORTEST_FIRST_STEP_SEC)
    return {
        "hangTimeoutSec": recovery.hang_timeout_sec,
        "firstStepTimeoutSec": recovery.first_step_timeout_sec or usual_first_step,
        "progressPattern": usable_pattern(recovery),
        "gracePeriodSec": wrappable.grace_sec(recovery, task),
    }


def usable_pattern(recovery: Recovery) -> str | None:
    pattern = recovery.progress_pattern
    return pattern if pattern and not patterns.problem(pattern) else None


def usable_metrics(spec: FrameworkSpec) -> dict[str, str]:
    return {name: own or "" for name, own in (spec.metrics or {}).items() if not patterns.problem_of_metric(name, own)}
