"""What the server would accept, though it cannot be what was meant."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from framework_controller.api import barrier, patterns, wrappable
from framework_controller.api.spec import MAX_TASKS, FrameworkSpec, Recovery, TaskRole
from framework_controller.checks import lineup
from framework_controller.checks.problem import Problem, suggestion
from framework_controller.checks.templates import all_containers, maps, pod_spec
from framework_controller.documents.yaml_reader import FieldPath

_POLICY = "frameworkAttemptCompletionPolicy"
_ADDRESSES, _PORT = (re.compile(f"(FB_[A-Z0-9_]{{1,63}})_{suffix}") for suffix in ("ADDRESSES", "PORT"))
_BARRIER_SCRIPT = re.compile(rf"injector\.sh|{barrier.DIRECTORY}/")


def check(spec: FrameworkSpec, roles: list[tuple[FieldPath, TaskRole]], complete: bool) -> Iterator[Problem]:
    """`roles` are those that are well-formed, and `complete` is whether that is all of them."""
    counts = Counter(role.name for _, role in roles)
    total = sum(role.task_number for _, role in roles)
    if total > MAX_TASKS:
        yield Problem(("spec", "taskRoles"), f"has {total} tasks in all, and the limit is {MAX_TASKS}")
    if complete and total == 0:
        yield Problem(("spec", "taskRoles"), "has no tasks, so the Framework will only wait", is_error=False)
    if spec.gang and not spec.has_builtin_gang:
        text = f"is for the built-in queue, and means nothing to {spec.gang.provider}"
        for key, value in (("preemptible", spec.gang.preemptible), ("requeueAfterSec", spec.gang.requeue_after_sec)):
            yield from [Problem(("spec", "gang", key), text, is_error=False)] if value else ()
    if spec.gang and spec.gang.spare_nodes and (spec.gang.preemptible or not spec.has_builtin_gang):
        text = "has no effect: only the built-in queue keeps spares, and for no preemptible gang"
        yield Problem(("spec", "gang", "spareNodes"), text, is_error=False)
    if spec.recovery or spec.log_claim or spec.metrics:
        yield from _recovery(spec, spec.recovery or Recovery(), roles)
    for name, pattern in (spec.metrics or {}).items():
        if problem := patterns.problem_of_metric(name, pattern):
            yield Problem(("spec", "metrics", name), problem)
    yield from lineup.check(spec, roles)
    stems = {"FB_" + name.upper().replace("-", "_") for name in counts}
    for path, role in roles:
        if counts.pop(role.name, 1) > 1:
            yield Problem((*path, "name"), f"is {role.name}, and so is another role's")
        yield from _thresholds(role, path)
        yield from _pod(role, (*path, "task"))
        if spec.has_gate:
            yield from _pulls_at_the_gate(role, (*path, "task", "pod", "spec"))
        yield from _barrier_use(spec, role, stems, (*path, "task", "pod", "spec"))


def _recovery(spec: FrameworkSpec, recovery: Recovery, roles: list[tuple[FieldPath, TaskRole]]) -> Iterator[Problem]:
    for key, pattern in recovery.patterns.items():
        if problem := patterns.problem(pattern):
            yield Problem(("spec", "recovery", key), problem)
    if recovery.in_place and not (spec.retry_policy.may_retry or recovery.hold_on_failure_sec):
        yield Problem(
            ("spec", "recovery", "inPlace"),
            "is only for a node's faults, since spec.retryPolicy allows no retry",
            is_error=False,
        )
    for path, role in roles:
        if limit := wrappable.limit(spec, role.task):
            yield Problem(path, limit, is_error=False)


def _thresholds(role: TaskRole, path: FieldPath) -> Iterator[Problem]:
    policy, size = role.framework_attempt_completion_policy, role.task_number
    if policy.min_succeeded_task_count > size > 0:
        text = f"is {policy.min_succeeded_task_count}, and can never be reached: taskNumber is {size}"
        yield Problem((*path, _POLICY, "minSucceededTaskCount"), text, is_error=False)
    if policy.min_failed_task_count > size > 0:
        text = f"is {policy.min_failed_task_count}, and can never be reached: taskNumber is {size}"
        yield Problem((*path, _POLICY, "minFailedTaskCount"), text, is_error=False)
    if any(index >= size for index in policy.succeeded_task_indexes or ()):
        yield Problem((*path, _POLICY, "succeededTaskIndexes"), f"must all be below taskNumber, {size}")


def _pod(role: TaskRole, path: FieldPath) -> Iterator[Problem]:
    spec, spec_path = pod_spec(role), (*path, "pod", "spec")
    present = [str(container.get("name")) for _, container in maps(spec, "containers")]
    if not spec.get("containers"):
        yield Problem((*spec_path, "containers"), "is missing")
    if (main := role.task.main_container) and main not in present:
        yield Problem((*path, "mainContainer"), f"names no container{suggestion(main, present)}")
    volumes = maps(spec, "volumes")
    for position, volume in volumes:
        if all(value is None for key, value in volume.items() if key != "name"):
            text = "has no source, so it becomes an emptyDir, which is lost with the pod"
            yield Problem((*spec_path, "volumes", position), text, is_error=False)
    declared = dict.fromkeys(str(volume.get("name")) for _, volume in volumes)
    for where, container in all_containers(spec):
        for position, mount in maps(container, "volumeMounts"):
            if (name := str(mount.get("name"))) not in declared:
                yield Problem(
                    (*spec_path, *where, "volumeMounts", position, "name"),
                    f"names no volume{suggestion(name, declared)}",
                )


def _pulls_at_the_gate(role: TaskRole, path: FieldPath) -> Iterator[Problem]:
    """If there are init containers, only the first of them gets as far as the gate."""
    for where, container in all_containers(pod_spec(role)):
        if container.get("imagePullPolicy") == "Always":
            text = "is Always, so a pod that waits for its gang asks the registry again every 10 to 20 s"
            yield Problem((*path, *where, "imagePullPolicy"), text, is_error=False)
        if where[0] == "initContainers":
            return


def _barrier_use(spec: FrameworkSpec, role: TaskRole, stems: set[str], path: FieldPath) -> Iterator[Problem]:
    added = spec.discovery is not None and spec.discovery.barrier
    has_barrier = added or barrier.hand_written(role.task.pod)
    for position, container in maps(pod_spec(role), "containers"):
        text, where = json.dumps([container.get("command"), container.get("args")]), (*path, "containers", position)
        if not _BARRIER_SCRIPT.search(text):
            continue
        mounts = [mount.get("mountPath") for _, mount in maps(container, "volumeMounts")]
        if not has_barrier:
            remedy = "set spec.discovery.barrier to true"
            yield Problem(
                where,
                f"reads the barrier's files, but the pod has no barrier; {remedy}",
                is_error=not pod_spec(role).get("initContainers"),
            )
        elif not added and barrier.DIRECTORY in text and barrier.DIRECTORY not in mounts:
            yield Problem(where, f"reads {barrier.DIRECTORY}, but mounts nothing there")
        ports = set(_PORT.findall(json.dumps([text, container.get("env")])))
        for stem in sorted(stems.intersection(_ADDRESSES.findall(text)) - ports):
            if not container.get("envFrom"):
                yield Problem(
                    where,
                    f"uses {stem}_ADDRESSES, but does not set {stem}_PORT before it sources injector.sh",
                    is_error=False,
                )
