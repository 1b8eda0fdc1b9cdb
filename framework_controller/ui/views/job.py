"""One job: its timeline, its failures, its tasks and its log."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from framework_controller.access.session import MOST_LOG_STREAMS
from framework_controller.client import Job, Task
from framework_controller.jobs.failures import Failure, failures
from framework_controller.jobs.job import framework_of
from framework_controller.ui import actions, log_stream
from framework_controller.ui.mirror import Mirror
from framework_controller.ui.views import timeline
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
            self.actions = actions.offered(self.job)
            self._look_back(self.job)
            self._choose_log(self.job)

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
        self.earlier_run = self._failure(self.query.get("run", ""))
        run = {"run": self.earlier_run.key} if self.earlier_run else {}
        self.log_query = urlencode({"uid": job.uid, "task": self.task_name, **run})
        has_no_pod = not any(each.node for each in ([self.task] if self.task else job.tasks))
        self.silence = "Lines appear here once it runs." if has_no_pod and not job.completed else "No line so far."

    def _failure(self, key: str) -> Failure | None:
        return next((each for each in self.failures if each.key == key), None)
