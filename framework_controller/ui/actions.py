"""What a job's page can do to it."""

import asyncio
import contextlib
import threading
from collections.abc import Iterable, Set
from dataclasses import dataclass

from aiohttp import web

from framework_controller.access.session import borrowed
from framework_controller.api.names import some
from framework_controller.api.spec import ExecutionType
from framework_controller.client import FrameworkClient, FrameworkError, Job
from framework_controller.jobs.job import framework_of
from framework_controller.submission import deleting
from framework_controller.submission.listener import Listener

# Each with the verb of the API that it needs.
_VERBS = dict.fromkeys(("start", "suspend", "resume", "stop"), "patch") | {"rerun": "create", "delete": "delete"}
_UNSAVED = "Work since its last checkpoint is lost."


@dataclass(frozen=True)
class Action:
    verb: str
    loss: str = ""  # if there is one, the user is asked first

    @property
    def slot(self) -> str:
        """Resume takes the place of Suspend, and so keeps the keyboard's focus."""
        return "suspend" if self.verb == "resume" else self.verb


def offered(job: Job, others: Iterable[Job], refused: Set[str]) -> list[Action]:
    """`others` are the jobs of its namespace, and `refused` the API's verbs that the user lacks."""
    return [each for each in _suitable(job, others) if _VERBS[each.verb] not in refused]


def _suitable(job: Job, others: Iterable[Job]) -> list[Action]:
    if job.status == "Deleting":
        return []
    records = "Its history and its logs are deleted for good."
    if job.completed:
        return [Action("rerun"), Action("delete", records)]
    spec, has_pods = framework_of(job).whole_spec, any(task.node for task in job.tasks)
    ending = f"Its pods are ended. {_UNSAVED} " * has_pods
    waiting = [each for each in others if job.name in framework_of(each).spec.awaited and not each.completed]
    delete = Action("delete", ending + records + _fate_of(waiting, job, is_excused=False))
    if spec.execution_type is ExecutionType.STOP:
        return [delete]
    start = [Action("start")] if job.status == "Held" else []
    pause = Action("resume") if spec.suspend else Action("suspend", ending and f"{ending}You can resume it later.")
    stop = f"{ending}A stopped job cannot be resumed, only run again.{_fate_of(waiting, job, bool(job.sweep))}"
    return [*start, pause, Action("stop", stop), delete]


def _fate_of(waiting: list[Job], job: Job, is_excused: bool) -> str:
    needy = [each.name for each in waiting if job.name in (framework_of(each).spec.after or ())]
    fates = {
        "will fail unless another trial succeeds" if is_excused else "will fail": needy,
        "will go on without it": [each.name for each in waiting if each.name not in needy],
    }
    return "".join(
        f" {some(names, 5)} wait{'s' * (len(names) == 1)} for it, and {fate}." for fate, names in fates.items() if names
    )


async def perform(client: FrameworkClient, request: web.Request) -> web.Response:
    """It answers with the view to go on to, if that is another, or with an error."""
    namespace, name, verb = (request.match_info[key] for key in ("namespace", "name", "verb"))
    if verb not in _VERBS:
        raise web.HTTPNotFound

    def clear_up(job: Job) -> None:
        with contextlib.suppress(FrameworkError), borrowed(client, namespace) as session:
            deleting.finish(session, [job], None, Listener())

    def act() -> dict[str, str]:
        with borrowed(client, namespace) as session:
            if (job := session.get(name)).uid != request.query.get("uid"):
                raise FrameworkError(f"{name} is now another job of the same name; look at it, and try again")
            if verb == "rerun":
                return {"next": f"jobs/{namespace}/{session.rerun(name).name}"}
            if verb == "delete":
                deleting.begin(session, job)
                threading.Thread(target=clear_up, args=[job], daemon=True).start()
                return {"next": ""}
            getattr(session, verb)(name)
            return {}

    try:
        return web.json_response(await asyncio.to_thread(act))
    except FrameworkError as error:
        return web.json_response({"error": f"Could not {verb} {name}: {error}"}, status=409)
