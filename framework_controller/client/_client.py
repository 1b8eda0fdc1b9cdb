"""The SDK's client."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from framework_controller.access.errors import (
    Forbidden,
    FrameworkError,
    NotFound,
    WaitTimeout,
    no_such_framework,
    translated,
)
from framework_controller.access.session import attended, stored_frameworks, stored_usage
from framework_controller.api import codes, names
from framework_controller.api.culprit import culprit
from framework_controller.api.runs import RunId
from framework_controller.api.usage import DAY, DAYS_KEPT
from framework_controller.client._entering import Entering
from framework_controller.client._kept_logs import recorded
from framework_controller.client._log_lines import LogLine
from framework_controller.client._logs import LogReader, Wish
from framework_controller.client._submitting import Submitting
from framework_controller.jobs import layout, queue, story
from framework_controller.jobs.job import Job
from framework_controller.jobs.queue import QueueEntry
from framework_controller.jobs.usage import GROUPS, Usage, summed
from framework_controller.kube import following
from framework_controller.kube.blocking import Json
from framework_controller.submission import deleting
from framework_controller.submission.listener import Listener

WAIT_TARGETS = ("Completed", "Succeeded", "Failed", "Running", "Ready", "Admitted", "Suspended", "Stalled")

# Inside the class, `list` is a method.
_Jobs = list[Job]
_Entries = list[QueueEntry]
_Usages = list[Usage]


class FrameworkClient(Submitting, Entering):
    """Frameworks in one namespace. Every method blocks, may be called from any thread, and raises FrameworkError.

    The cluster is found as kubectl finds it, or is the one whose pod this runs in.
    `namespace` defaults to the context's.
    """

    def create(self, manifest: Mapping[str, Any]) -> Job:
        """Create a Framework in this client's namespace. Unknown fields outside the pod template are refused."""
        body = {"apiVersion": names.API_VERSION, "kind": names.KIND, **manifest}
        with translated(self.namespace, (manifest.get("metadata") or {}).get("name")):
            reply = self._api.request(
                "POST", names.frameworks_path(self.namespace), body, {"fieldValidation": "Strict"}
            )
        return Job(json.loads(reply))

    def get(self, name: str) -> Job:
        with translated(self.namespace, name):
            return attended(self, Job(self._api.get(self._path(name))))

    def list(self, selector: str | None = None, *, all_namespaces: bool = False) -> _Jobs:
        """`selector` is a label selector, such as `team=vision`."""
        return [attended(self, Job(each)) for each in stored_frameworks(self, selector, all_namespaces)]

    def watch(self, name: str, timeout: float | None = None) -> Iterator[Job]:
        """The Framework now, and after each change. It ends once that is Completed, or after `timeout` seconds.

        Changes in quick succession may come as one. Raises NotFound if the Framework is deleted.
        """
        uid = self.get(name).uid
        with translated(self.namespace, name):
            for document in self._follow(name, timeout):
                if document is None or document["metadata"]["uid"] != uid:
                    raise NotFound(f"the Framework {name} was deleted")
                yield (job := attended(self, Job(document)))
                ended_by_deletion = job.status == "Deleting" and job.code == codes.CONFIG_MAP_DELETED.number
                if job.completed and not ended_by_deletion:
                    return

    def wait(self, name: str, until: str = "Completed", timeout: float | None = None) -> Job:
        """Wait until it is Completed or Running, or has one of the conditions.

        Raises WaitTimeout after `timeout` seconds, and FrameworkError if it completes without getting there.
        """
        if until not in WAIT_TARGETS:
            raise FrameworkError(f"cannot wait for {until!r}; choose one of {', '.join(WAIT_TARGETS)}")
        for job in self.watch(name, timeout):
            facts = {"Completed": job.completed, "Succeeded": job.succeeded, "Running": job.status == "Running"}
            if (job.conditions | facts | {"Failed": job.completed and not job.succeeded}).get(until):
                return job
        if job.completed:
            raise FrameworkError(f"{name} has completed, and is not {until}: {job.message}")
        raise WaitTimeout(f"{name} is still {job.status} after {timeout:g} s: {job.message}".removesuffix(": "))

    def logs(
        self,
        name: str,
        role: str | None = None,
        index: int | None = None,
        *,
        all_tasks: bool = False,
        container: str | None = None,
        follow: bool = False,
        tail: int | None = None,
        previous: int = 0,
        run: str | None = None,
        retry: int | None = None,
    ) -> Iterator[LogLine]:
        """The log of the chief, of a role, of one task of a role, or of all tasks.

        `container` defaults to the main one, and `*` is all. `follow` goes on across retries until the Framework is
        Completed, with at most 200 containers at once. `tail` limits each log to its last lines so far.
        `previous` is how many runs to go back, and `run` is one of `Job.runs`. The default task is then that run's
        culprit, if it has one. `retry` is one of a task's own attempts, from 0.
        """
        job = self.get(name)
        chosen = _chosen_run(job, previous, run)
        if follow and (chosen or retry is not None):
            raise FrameworkError("only the latest log can be followed")
        if chosen and role is None and index is None and not all_tasks and (blamed := _culprit_of(job, chosen)):
            role, index = blamed
        earlier = chosen and str(chosen) != job.runs[-1]
        if role is None and not all_tasks and job.chief:
            role, index = job.chief[0], job.chief[1] if index is None else index
        if role is not None and role not in job.roles and not earlier:
            raise _no_such_role(job, role)
        if role is not None and index is not None and not earlier and not 0 <= index < job.roles[role]:
            raise NotFound(f"the role {role} of {name} has {job.roles[role]} tasks, so there is no index {index}")
        reader = LogReader(self, job, Wish(role, index, container, tail, retry))
        with translated(self.namespace):
            yield from reader.follow(self.watch(name)) if follow and not job.completed else reader.read(chosen)

    def why(self, name: str) -> str:
        """What went wrong, whose fault it was, what was done and what it cost, as `frameworkctl why` tells it."""
        return layout.unstyled(story.tell(self.get(name)))

    def queue(self, name: str | None = None) -> _Entries:
        """The gangs that run and wait, in order: those of all namespaces if the user may see them."""
        try:
            return queue.entries(self.list(all_namespaces=True), name, sees_all=True)
        except Forbidden:
            return queue.entries(self.list(), name, sees_all=False)

    def usage(self, since: float = 7 * DAY, *, by: Sequence[str] = GROUPS, all_namespaces: bool = False) -> _Usages:
        """The GPU time of the last `since` seconds, from the start of that hour, and the largest first.

        `by` is any of team, namespace, submitter and gpu. Jobs that run are up to 30 s behind.
        """
        if unknown := [each for each in by if each not in GROUPS]:
            raise FrameworkError(f"cannot group by {unknown[0][:40]!r}; choose among {', '.join(GROUPS)}")
        if not 0 < since <= DAYS_KEPT * DAY:
            raise FrameworkError(f"usage is kept for {DAYS_KEPT} days, so the time must be above 0 and at most that")
        return summed(stored_usage(self, start := time.time() - since, all_namespaces), start, by)

    def start(self, name: str) -> Job:
        """Release a Framework that `executionType: Create` holds."""
        return self._edit(self._unfinished(name), {"executionType": "Start"})

    def stop(self, name: str) -> Job:
        """End it for good. It returns at once, and does nothing to one that has completed."""
        job = self.get(name)
        return job if job.completed else self._edit(job, {"executionType": "Stop"})

    def suspend(self, name: str) -> Job:
        """Remove its pods until `resume`. It costs no retry."""
        return self._edit(self._unfinished(name), {"suspend": True})

    def resume(self, name: str) -> Job:
        return self._edit(self._unfinished(name), {"suspend": False})

    def scale(self, name: str, role: str, tasks: int) -> Job:
        """Set a role's number of tasks. A completion threshold that meant "all of them" still does."""
        job = self._unfinished(name)
        if role not in job.roles:
            raise _no_such_role(job, role)
        position, before = [*job.roles].index(role), job.roles[role]
        policy = job.document["spec"]["taskRoles"][position].get("frameworkAttemptCompletionPolicy") or {}
        prefix = f"taskRoles/{position}"
        changes: dict[str, object] = {f"{prefix}/taskNumber": tasks}
        if policy.get("minSucceededTaskCount") == before:
            changes[f"{prefix}/frameworkAttemptCompletionPolicy/minSucceededTaskCount"] = tasks
        if policy.get("minFailedTaskCount") == before > 1:  # 1 means any
            changes[f"{prefix}/frameworkAttemptCompletionPolicy/minFailedTaskCount"] = max(tasks, 1)
        return self._edit(job, changes)

    def delete(self, name: str, *, wait: bool = True, timeout: float | None = None) -> None:
        """Delete it in the foreground: it is gone only once its pods are.

        With `wait`, its logs on a claim are then removed too, and its snapshot there unless another job uses that.
        """
        job = self.get(name)
        deleting.begin(self, job)
        if wait:
            deleting.finish(self, [job], timeout, Listener())

    def _follow(self, name: str, timeout: float | None) -> Iterator[Json | None]:
        selector = {"fieldSelector": f"metadata.name={name}"}
        return following.follow(
            self._api, names.frameworks_path(self.namespace), selector, math.inf if timeout is None else timeout
        )

    def _unfinished(self, name: str) -> Job:
        job = self.get(name)
        if job.completed or job.document["spec"].get("executionType") == "Stop":
            fate = "completed" if job.completed else "been stopped"
            raise FrameworkError(f"{name} has {fate}; `frameworkctl rerun {name}` runs it again")
        return job

    def _edit(self, job: Job, changes: dict[str, object]) -> Job:
        """Unless someone else has edited it since it was read. Its status may change meanwhile."""
        tests = [
            {"op": "test", "path": f"/metadata/{key}", "value": job.document["metadata"][key]}
            for key in ("uid", "generation")
        ]
        edits = [{"op": "add", "path": f"/spec/{path}", "value": value} for path, value in changes.items()]
        headers = {"Content-Type": "application/json-patch+json"}
        with translated(self.namespace, job.name):
            reply = self._api.request("PATCH", self._path(job.name), tests + edits, headers=headers)
        return attended(self, Job(json.loads(reply)))

    def _path(self, name: str) -> str:
        if not re.fullmatch(names.NAME_PATTERN, name):
            raise no_such_framework(self.namespace, repr(name))
        return names.framework_path(self.namespace, name)


def _chosen_run(job: Job, back: int, named: str | None) -> RunId | None:
    *earlier, current = job.runs
    if back and named:
        raise FrameworkError("name a run, or go back some, but not both")
    if back and not 0 < back <= len(earlier):
        raise NotFound(f"{job.name} has {len(earlier) or 'no'} earlier runs in its status, so it cannot go back {back}")
    if not (text := earlier[-back] if back else named):
        return None
    if not (run := RunId.parse(str(text))) or run > RunId(job.attempt, job.restarts):
        raise NotFound(f"{job.name} has no run {str(text)[:40]}; it has {', '.join((*earlier, current))}")
    return run


def _culprit_of(job: Job, run: RunId) -> tuple[str, int] | None:
    record = recorded(job, run)
    blamed = record and record.completion_status and culprit(record.completion_status, record.failed_tasks)
    return (blamed.task_role_name, blamed.task_index) if blamed else None


def _no_such_role(job: Job, role: str) -> NotFound:
    return NotFound(f"{job.name} has no role {role}; it has {', '.join(job.roles) or 'none'}")
