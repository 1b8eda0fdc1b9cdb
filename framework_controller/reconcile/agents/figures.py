"""`status.metrics` and `status.stepHistory`. An agent reports all of its run so far, which replaces what was stored."""

import math
from collections.abc import Sequence
from typing import cast

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.agent.protocol import STEPS
from framework_controller.agent.series import thinned
from framework_controller.api.status import Figure, FrameworkStatus, NotFinite, Point
from framework_controller.reconcile.agents.settings import usable_metrics
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.agents import Heard
from framework_controller.reconcile.model.inputs import Inputs

POINTS_KEPT = 100

_JITTER_SEC = 1  # two reports do not give quite the same time for one point


def renewed(inputs: Inputs, status: FrameworkStatus, tasks: Sequence[Watched]) -> FrameworkStatus:
    chief = "{}-{}".format(*inputs.framework.spec.chief or ("", ""))
    tasks = sorted((each for each in tasks if each.current or each.name == chief), key=lambda each: each.name != chief)
    metrics, in_log = dict(status.metrics or {}), are_in_log(inputs, status)
    for name in usable_metrics(inputs.framework.spec):
        old = metrics.get(name)
        # It is the chief's if that prints it. Another task's takes no turns with a third's.
        may_speak = (chief, old.task) if old and _is_of_this_run(status, old) else None
        for each in tasks:
            if each.current and name in each.current.report.figures and (not may_speak or each.name in may_speak):
                metrics[name] = _figure(status, old, each.name, each.current, name)
                break
        if (last := in_log.get(name)) is not None and tasks and tasks[0].name == chief:
            metrics[name] = _ending_with(status, metrics.get(name), tasks[0], last)
        if old and not _is_news(old.history, metrics[name].history) and metrics[name].last == old.last:
            metrics[name] = replace(old, min=metrics[name].min, max=metrics[name].max)
    steps = status.step_history or ()
    if counter := next((e.current for e in tasks if e.current and STEPS in e.current.report.figures), None):
        fresh = tuple(each._replace(value=None) for each in _history(status, steps, counter, STEPS))
        steps = fresh if _is_news(steps, fresh) and (not steps or fresh[-1].seconds >= steps[-1].seconds) else steps
    return replace(status, metrics=metrics or UNSET, step_history=steps or UNSET)


def are_in_log(inputs: Inputs, status: FrameworkStatus) -> dict[str, float]:
    """The last values in the log of a chief that has ended. Its last report is lost if no controller was at work."""
    spec, attempt = inputs.framework.spec, status.attempt_status
    task = attempt.task(*spec.chief) if spec.metrics and spec.chief else None
    cached = inputs.children.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid) if task else None
    return log.figures if cached and (log := cached.log_of(attempt.restart_count)) else {}


def _figure(status: FrameworkStatus, old: Figure | None, task: str, heard: Heard, name: str) -> Figure:
    told = heard.report.figures[name]
    history = _history(status, old.history if old else (), heard, name)
    return _within(Figure(last=told.last, task=task, history=history), old, told.min, told.max)


def _history(status: FrameworkStatus, stored: Sequence[Point], heard: Heard, name: str) -> tuple[Point, ...]:
    now, told = heard.at - status.start_time.timestamp(), heard.report.figures[name].points
    fresh = [Point(round(max(now - age, 0), 1), step, value) for age, step, value in told]
    fresh.sort(key=lambda each: each.seconds)
    first = fresh[0]
    earlier = [
        each
        for each in stored
        if each.seconds < first.seconds - (_JITTER_SEC if len(fresh) > 1 or each.step == first.step else 0)
    ]
    return tuple(thinned([*earlier, *fresh], POINTS_KEPT))


def _ending_with(status: FrameworkStatus, old: Figure | None, chief: Watched, value: float) -> Figure:
    finite = value if math.isfinite(value) else None
    last = cast(NotFinite, str(value)) if finite is None else finite
    if old and old.last == last:
        return old
    history = old.history if old else ()
    ended = (chief.task.attempt_status.finish_time or chief.task.transition_time) - status.start_time
    point = Point(max(ended.total_seconds(), history[-1].seconds if history else 0), None, finite)
    figure = Figure(last=last, task=chief.name, history=tuple(thinned([*history, point], POINTS_KEPT)))
    return _within(figure, old, finite)


def _within(figure: Figure, old: Figure | None, *values: float | None) -> Figure:
    """With the least and the greatest of those values and of the old ones."""
    known = [each for each in (*values, *((old.min, old.max) if old else ())) if each is not None and each is not UNSET]
    return replace(figure, min=min(known), max=max(known)) if known else figure


def _is_news(stored: Sequence[Point], fresh: Sequence[Point]) -> bool:
    return not stored or stored[-1].step != fresh[-1].step or fresh[-1].seconds > stored[-1].seconds + _JITTER_SEC


def _is_of_this_run(status: FrameworkStatus, figure: Figure) -> bool:
    began = (status.attempt_status.run_start - status.start_time).total_seconds()
    return bool(figure.history) and figure.history[-1].seconds >= began
