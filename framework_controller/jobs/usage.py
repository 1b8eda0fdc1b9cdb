"""GPU time, summed from the sheets that the controller keeps."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from framework_controller.api.usage import HOUR, Sheet

GROUPS = ("team", "namespace", "submitter", "gpu")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The GPU time of one group of jobs. What it is not grouped by is None."""

    team: str | None = None
    namespace: str | None = None
    submitter: str | None = None
    """As the jobs' clients have said. Empty for those that did not."""
    gpu: str | None = None
    """The kind: its product's name, or else that of the resource."""
    gpu_seconds: int
    goodput_seconds: int
    """The part that went into work which was kept. For jobs that show no steps it is an upper bound."""

    @property
    def goodput(self) -> float:
        return self.goodput_seconds / self.gpu_seconds


def summed(sheets: Iterable[Sheet], since: float, by: Sequence[str] = GROUPS) -> list[Usage]:
    """The largest first. The hour in which `since` lies counts whole."""
    held, good = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for sheet in sheets:
        skipped = max(int(since - sheet.day * 24 * HOUR) // HOUR, 0)
        for row in sheet.totals.rows:
            own = {"team": row.team, "namespace": sheet.metadata.namespace, "submitter": row.submitter, "gpu": row.gpu}
            key = tuple(own[each] for each in by)
            held[key] += sum(row.gpu_seconds[skipped:])
            good[key] += sum(row.goodput_seconds[skipped:])
    return [
        Usage(**dict(zip(by, key, strict=True)), gpu_seconds=seconds, goodput_seconds=min(max(good[key], 0), seconds))
        for key, seconds in sorted(held.items(), key=lambda pair: (-pair[1], pair[0]))
        if seconds > 0
    ]
