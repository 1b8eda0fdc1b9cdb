"""What a job's page can do to it."""

import asyncio
from dataclasses import dataclass

from aiohttp import web

from framework_controller.access.session import borrowed
from framework_controller.api.spec import ExecutionType
from framework_controller.client import FrameworkClient, FrameworkError, Job
from framework_controller.jobs.job import framework_of

_VERBS = ("start", "suspend", "resume", "stop", "rerun", "delete")
_UNSAVED = "Work since its last checkpoint is lost."


@dataclass(frozen=True)
class Action:
    verb: str
    loss: str = ""  # if there is one, the user is asked first

    @property
    def slot(self) -> str:
        """Resume takes the place of Suspend, and so keeps the keyboard's focus."""
        return "suspend" if self.verb == "resume" else self.verb


def offered(job: Job) -> list[Action]:
    if job.status == "Deleting":
        return []
    records = "Its history and its logs are deleted for good."
    if job.completed:
        return [Action("rerun"), Action("delete", records)]
    spec, has_pods = framework_of(job).whole_spec, any(task.node for task in job.tasks)
    ending = f"Its pods are ended. {_UNSAVED} " * has_pods
    delete = Action("delete", ending + records)
    if spec.execution_type is ExecutionType.STOP:
        return [delete]
    start = [Action("start")] if job.status == "Held" else []
    pause = Action("resume") if spec.suspend else Action("suspend", ending and f"{ending}You can resume it later.")
    return [*start, pause, Action("stop", f"{ending}A stopped job cannot be resumed, only run again."), delete]


async def perform(client: FrameworkClient, request: web.Request) -> web.Response:
    """It answers with the view to go on to, if that is another, or with an error."""
    namespace, name, verb = (request.match_info[key] for key in ("namespace", "name", "verb"))
    if verb not in _VERBS:
        raise web.HTTPNotFound

    def act() -> dict[str, str]:
        with borrowed(client, namespace) as session:
            if session.get(name).uid != request.query.get("uid"):
                raise FrameworkError(f"{name} is now another job of the same name; look at it, and try again")
            if verb == "rerun":
                return {"next": f"jobs/{namespace}/{session.rerun(name).name}"}
            if verb == "delete":
                session.delete(name, wait=False)
                return {"next": ""}
            getattr(session, verb)(name)
            return {}

    try:
        return web.json_response(await asyncio.to_thread(act))
    except FrameworkError as error:
        return web.json_response({"error": f"Could not {verb} {name}: {error}"}, status=409)
