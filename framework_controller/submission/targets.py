"""Which containers `exec`, `cp` and `port-forward` reach."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from framework_controller.access import remote
from framework_controller.access.errors import FrameworkError, NotFound
from framework_controller.access.remote import Target
from framework_controller.access.session import Session
from framework_controller.api import wrappable
from framework_controller.jobs.job import Job, framework_of
from framework_controller.submission import claims
from framework_controller.submission.listener import Listener


def words_of(command: Sequence[str]) -> list[str]:
    """A whole line is for a shell."""
    words = [command] if isinstance(command, str) else list(command)
    if not words:
        raise FrameworkError("the command is empty")
    return ["sh", "-c", words[0]] if len(words) == 1 and not re.fullmatch(r"[\w./+-]+", words[0]) else words


def choose(job: Job, role: str | None, index: int | None, all_tasks: bool, container: str | None) -> list[Target]:
    """The chief, one task of a role, or with `all_tasks` every one that runs, of that role if one is named."""
    if role is not None and role not in job.roles:
        raise NotFound(f"{job.name} has no role {role}; it has {', '.join(job.roles) or 'none'}")
    if all_tasks and index is not None:
        raise FrameworkError("give --all or --index, not both")
    if not all_tasks and role is None and job.chief:
        role, index = job.chief[0], job.chief[1] if index is None else index
    if role and not all_tasks and not 0 <= (index := index or 0) < job.roles[role]:
        raise NotFound(f"the role {role} of {job.name} has {job.roles[role]} tasks, so there is no index {index}")
    chosen = [task for task in job.tasks if role in (None, task.role) and index in (None, task.index)]
    if not (running := [task for task in chosen if task.status == "Running"]):
        if job.status == "Running" and len(chosen) == 1:
            raise FrameworkError(
                f"{chosen[0].name} of {job.name} is {chosen[0].status}, and only one that runs is open"
            )
        why = "" if job.completed else f"; `frameworkctl wait {job.name} --for Ready` waits for it"
        message = f": {job.message}" * bool(job.message and not job.completed)
        raise FrameworkError(f"{job.name} is {job.status}, so that container does not run{message}{why}")
    tasks = {each.name: each.task for each in framework_of(job).whole_spec.task_roles}
    mains = {name: wrappable.main_container(task, task.pod.get("spec")).get("name", "") for name, task in tasks.items()}
    return [Target(task.name, task.pod_name, container or mains.get(task.role, "")) for task in running]


class Reached(NamedTuple):
    pods: remote.Remote
    targets: list[Target]
    path: str


@contextlib.contextmanager
def for_copying(
    session: Session, job: Job, path: str, choice: tuple[str | None, int | None, bool, str | None], listener: Listener
) -> Iterator[Reached]:
    """`choice` is as for `choose`. Of a job that has ended or is suspended, a pod of our own reaches the claims."""
    if (job.completed or job.status == "Suspended") and choice[0] in (None, *job.roles) and job.roles:
        with claims.holding(session, job, choice[0], path, listener) as (visit, whole):
            yield Reached(visit.pods, [visit.target], whole)
    else:
        chosen = choose(job, *choice)
        with remote.opened(session) as pods:
            yield Reached(pods, chosen, path)
