"""One job: its timeline, its failures, its tasks and its log."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from framework_controller.access.session import MOST_LOG_STREAMS
from framework_controller.api import wrappable
from framework_controller.api.runs import RunId, earlier_runs
from framework_controller.client import Job, Task
from framework_controller.jobs import description
from framework_controller.jobs.failures import Failure, failures
from framework_controller.jobs.job import framework_of
from framework_controller.ui import log_stream
from framework_controller.ui.actions import Action, offered
from framework_controller.ui.mirror import Mirror
from framework_controller.ui.views import timeline
from framework_controller.ui.views.charts import Chart, of_job
from framework_controller.ui.views.timeline import Timeline
from framework_controller.ui.views.view import View, place_of

MOST_CARDS = 24  # in a larger role, each task is a small square
MOST_UNUSUAL = 8


@dataclass(frozen=True)
class Role:
    name: str
    tasks: list[Task]

    @property
    def is_large(self) -> bool:
        return len(self.tasks) > MOST_CARDS

    @property
    def counts(self) -> list[tuple[str, int]]:
        return Counter(task.status for task in self.tasks).most_common()

    @property
    def unusual(self) -> list[Task]:
        """The first few that one would otherwise have to hunt for among the squares."""
        usual = self.counts[0][0]
        odd = [task for task in self.tasks if task.status != usual or task.retries]
        return sorted(odd, key=lambda task: task.status not in ("Failed", "Unknown", "Retrying"))[:MOST_UNUSUAL]


class JobView(View):
    folder = "job"
    parts = ("heading", "history", "tasks", "source")
    most_lines, most_streams = log_stream.MOST_LINES, MOST_LOG_STREAMS

    def __init__(self, mirror: Mirror, query: Mapping[str, str], namespace: str, name: str) -> None:
        super().__init__(mirror, query)
        self.namespace, self.name = namespace, name
        stored = mirror.frameworks.items.get((namespace, name))
        self.exists, self.title = stored is not None, name
        if stored:
            self.job, self.gpus, self.title = stored.job, stored.gpus, f"{name}: {stored.job.status}"
            self.origin = description.origin(self.job)
            self._look_back(self.job)
            self._choose_log(self.job)

    async def prepare(self) -> None:
        if not self.mirror.lost:
            await self.mirror.permissions.look(self.mirror.api, self.namespace, self.name)

    @property
    def actions(self) -> list[Action]:
        others = (each.job for key, each in self.mirror.frameworks.items.items() if key[0] == self.namespace)
        return offered(self.job, others, self.mirror.permissions.refused(self.namespace, self.name))

    def charts(self) -> list[tuple[Chart, str]]:
        return list(of_job(self.job, self.timeline)) if self.timeline else []

    def link_to_log(self, failure: Failure) -> str:
        task = failure.blamed.name if failure.blamed else log_stream.ALL_TASKS
        retry = None if failure.run or not failure.blamed else str(failure.blamed.task_attempt_id or 0)
        run = failure.log_run if failure.runs_back or retry else None
        return self.link(task=task, run=run, retry=retry, container=None)

    @property
    def progress_time(self) -> datetime | None:
        status = framework_of(self.job).status
        return status.progress.time if status and status.progress else None

    def place(self) -> str:
        """As the cluster view counts it."""
        return next((place_of(each) for each in self.queue_entries() if each.job.uid == self.job.uid), "")

    def roles(self) -> list[Role]:
        by_role = defaultdict(list)
        for task in self.job.tasks:
            by_role[task.role].append(task)
        return [Role(name, tasks) for name, tasks in by_role.items()]

    def _look_back(self, job: Job) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        self.failures, stretches = failures(job), timeline.life(job, now)
        last_words = self.failures[-1].key if self.failures and job.status == "Failed" else ""
        self.opened = self._failure(self.query.get("failure", last_words))
        self.timeline = Timeline(stretches, stretches[0].start, stretches[-1].end) if stretches else None
        self.close_up = self.opened and Timeline.around(self.opened, stretches)
        self.has_gap = any(each.activity == timeline.UNRECORDED for each in stretches)

    def _choose_log(self, job: Job) -> None:
        blamed = self.failures[-1].blamed if self.failures and job.status == "Failed" else None
        self.default_task = blamed.name if blamed else "{}-{}".format(*job.chief) if job.chief else log_stream.ALL_TASKS
        self.task_name = self.query.get("task") or self.default_task
        self.task = next((each for each in job.tasks if each.name == self.task_name), None)
        status = framework_of(job).status
        self.runs = {str(run): phrase for run, phrase in earlier_runs(status).items()} if status else {}
        self.run = str(RunId.parse(self.query.get("run", "")) or "")
        self.retry = retry if (retry := self.query.get("retry", "")[:9]).isdecimal() else ""
        self.containers = _other_containers(job, self.task_name)
        self.container = container if (container := self.query.get("container", "")) in self.containers else ""
        choice = {"run": self.run, "retry": self.retry, "container": self.container}
        self.log_query = urlencode({"uid": job.uid, "task": self.task_name} | {k: v for k, v in choice.items() if v})
        has_no_pod = not any(each.node for each in ([self.task] if self.task else job.tasks))
        self.silence = "Lines appear here once it runs." if has_no_pod and not job.completed else "No line so far."

    def _failure(self, key: str) -> Failure | None:
        return next((each for each in self.failures if each.key == key), None)


def _other_containers(job: Job, task: str) -> list[str]:
    """All but the main one, as the template of the task's role names them."""
    found: dict[str, None] = {}
    for role in framework_of(job).whole_spec.task_roles:
        if task in (log_stream.ALL_TASKS, f"{role.name}-{task.rpartition('-')[2]}"):
            pod = spec if isinstance(spec := role.task.pod.get("spec"), dict) else {}
            lists = (pod.get("initContainers"), pod.get("containers"))
            every = [each for given in lists if isinstance(given, list) for each in given if isinstance(each, dict)]
            main = wrappable.main_container(role.task, pod)
            found |= dict.fromkeys(str(each.get("name")) for each in every if each is not main)
    return list(found)
