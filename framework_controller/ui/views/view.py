"""What all views have in common."""

from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import urlencode

from framework_controller.jobs import description, queue
from framework_controller.jobs.queue import QueueEntry
from framework_controller.ui.mirror import Mirror, Reach

# The statuses of jobs and tasks, in the groups that they are coloured, filtered and sorted by.
GROUPS = {
    "running": ("Running",),
    "recovering": ("Saving", "Restarting", "HeldOnFailure", "Retrying", "Unknown"),
    "waiting": ("Pending", "Queued", "Waiting", "Held"),
    "suspended": ("Suspended",),
    "failed": ("Failed",),
    "succeeded": ("Succeeded",),
    "stopped": ("Ending", "Stopping", "Stopped", "Deleting"),
}
_GROUP_OF = {status: group for group, statuses in GROUPS.items() for status in statuses}


def group_of(status: str) -> str:
    return _GROUP_OF[status]


def naturally(name: str) -> tuple[str, int, str]:
    """A key to sort by, with which node10 follows node9."""
    return name.rstrip("0123456789"), len(name), name


def place_of(entry: QueueEntry) -> str:
    return f"{'~' * (not entry.is_exact)}{entry.position or ''}"


class View:
    """A page at one moment. Its folder of templates has `page.html`, and a file for each part that changes."""

    folder: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ()
    title = ""
    exists = True

    def __init__(self, mirror: Mirror, query: Mapping[str, str]) -> None:
        self.mirror = mirror
        self.query = query

    async def prepare(self) -> None:
        """Called when the page is asked for, before it is drawn."""

    @property
    def sees_all_jobs(self) -> bool:
        return self.mirror.frameworks.reach is Reach.CLUSTER

    def sees(self, namespace: str) -> bool:
        is_own = self.mirror.frameworks.reach is Reach.NAMESPACE and namespace == self.mirror.namespace
        return self.sees_all_jobs or is_own

    @property
    def absence(self) -> str:
        away = self.mirror.controllers.absent_since
        unattended = (each.job for (namespace, _), each in self.mirror.frameworks.items.items() if away(namespace))
        return description.absence(unattended)

    def queue_entries(self) -> list[QueueEntry]:
        """Of the gangs that wait."""
        jobs = (each.job for each in self.mirror.frameworks.items.values())
        return queue.entries([job for job in jobs if job.status == "Queued"], None, self.sees_all_jobs)

    @property
    def limits(self) -> list[str]:
        """A sentence for each thing that the user may not see."""
        if self.mirror.frameworks.reach is not Reach.NAMESPACE:
            return []
        return [f"You may not list the jobs of all namespaces, so only those of {self.mirror.namespace} are shown."]

    def link(self, **changes: object) -> str:
        """This view's address with another query. A key whose value is empty is left out."""
        return "?" + urlencode({key: value for key, value in {**self.query, **changes}.items() if value})


class UnknownView(View):
    folder = "unknown"
    title = "No such page"
    exists = False

    def __init__(self, mirror: Mirror, query: Mapping[str, str], rest: str) -> None:
        super().__init__(mirror, query)
