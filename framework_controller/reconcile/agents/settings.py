"""What an agent is told with each order, and what is fixed in its pod for good."""

import hashlib
import re

import msgspec

from framework_controller import times
from framework_controller.api import code, patterns, wrappable
from framework_controller.api.spec import FrameworkSpec, Recovery, TaskSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.agents import pauses

SHELL = "/bin/sh"  # it starts the agent

_USES_A_VARIABLE = re.compile(rb"\$\((?!FC_)[A-Z_]+\)")


def fingerprint(spec: FrameworkSpec, task: TaskSpec, with_code: bool = True) -> str:
    """Of what cannot be renewed in a pod. A retry brings an edit into effect, so one with another value is replaced."""
    template = task.pod if with_code else code.without_snapshot(task.pod)
    fixed = msgspec.json.encode((template, task.main_container or ""), order="sorted")
    if _USES_A_VARIABLE.search(fixed):  # the kubelet has written such as $(WORLD_SIZE) into the command for good
        fixed += msgspec.json.encode([(role.name, role.task_number) for role in spec.task_roles])
    return hashlib.sha256(fixed).hexdigest()[:16]


def live_settings(spec: FrameworkSpec, task: TaskSpec, status: FrameworkStatus) -> Json:
    """They come with every order, so an edit takes effect at once."""
    recovery = spec.recovery or Recovery()
    hang_timeout = pauses.hang_timeout_sec(recovery, status)
    usual_first_step = max(5 * (hang_timeout or 0), times.SHORTEST_FIRST_STEP_SEC)
    if recovery.auto_hang_timeout:
        usual_first_step = max(hang_timeout or 0, times.UNLEARNT_HANG_SEC)
    saving = {"saveSignal": recovery.save_signal, "saveTimeoutSec": wrappable.save_sec(spec)}
    return {
        "hangTimeoutSec": hang_timeout,
        "firstStepTimeoutSec": recovery.first_step_timeout_sec or usual_first_step,
        "progressPattern": None,
        **usable_patterns(recovery),
        "gracePeriodSec": wrappable.grace_sec(recovery, task),
        "paceWindowSec": times.PACE_WINDOW_SEC,
        "notFiniteSec": times.NOT_FINITE_SEC,
        **(saving if recovery.save_signal else {}),
    }


def usable_patterns(recovery: Recovery) -> dict[str, str]:
    return {key: pattern for key, pattern in recovery.patterns.items() if not patterns.problem(pattern)}


def usable_metrics(spec: FrameworkSpec) -> dict[str, str]:
    return {name: own or "" for name, own in (spec.metrics or {}).items() if not patterns.problem_of_metric(name, own)}
