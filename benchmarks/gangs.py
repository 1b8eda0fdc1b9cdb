"""20 mixed gangs, submitted together to 8 pretend GPUs, with real pods and the real scheduler."""

import contextlib
import random
import time

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, Figures, Json, Program, Tracked

GPUS = 8
SIZES = [1] * 6 + [2] * 6 + [3] * 2 + [4] * 4 + [6, 8]
GIVE_UP_SEC = 900


def workload() -> list[tuple[int, int]]:
    """Each gang's size, and the seconds that its tasks work, in the order of submission."""
    rng = random.Random(0)
    return [(size, rng.randint(30, 60)) for size in rng.sample(SIZES, len(SIZES))]


async def ideal() -> Figures:
    """The same order, with pods that start and end in no time."""
    free_at = [0] * GPUS
    start = 0
    for size, seconds in workload():
        free_at.sort()
        start = max(start, free_at[size - 1])
        free_at[:size] = [start + seconds] * size
    work = sum(size * seconds for size, seconds in workload())
    return {
        "finished": len(SIZES),
        "total s": max(free_at),
        "utilisation %": 100 * work / GPUS / max(free_at),
        "longest wait s": start,
    }


async def run(with_gang: bool) -> Figures:
    """Without `gang`, a barrier that times out gives its GPUs back. Its waits are cut to a tenth of the stock ones."""
    delays = {
        f"framework{end}RetryDelaySecForTransientConflictFailed": seconds for end, seconds in (("Min", 6), ("Max", 90))
    }
    gangs = {f"job{number:02}": gang for number, gang in enumerate(workload())}
    started: dict[str, float] = {}

    def notice(each: Tracked) -> None:
        if each.state == "AttemptRunning":
            started.setdefault(each.metadata.name, time.monotonic())

    async with rig.fresh(nodes=2, gpus=GPUS // 2) as bench:
        await bench.start(Program("ours", OURS.command, OURS.config | delays))
        frameworks = await bench.watch(FRAMEWORKS, Tracked, notice)
        began = time.monotonic()
        for name, (size, seconds) in gangs.items():
            options = {"gang": {}} if with_gang else {"discovery": {"barrier": True}}
            await bench.post(
                FRAMEWORKS, rig.framework(name, size, _pod(seconds), retryPolicy={"fancyRetryPolicy": True}, **options)
            )

        def finished() -> list[str]:
            return [
                name
                for name in gangs
                if name in frameworks.items
                and (status := frameworks.items[name].status)
                and status.message == "Succeeded"
            ]

        with contextlib.suppress(TimeoutError):
            await rig.until(lambda: len(finished()) == len(gangs), GIVE_UP_SEC)
        ended = time.monotonic()
        work = sum(gangs[name][0] * gangs[name][1] for name in finished())
        return {
            "finished": len(finished()),
            "total s": ended - began,
            "utilisation %": 100 * work / GPUS / (ended - began),
            "longest wait s": max(started.get(name, ended) for name in gangs) - began,
        }


def _pod(seconds: int) -> Json:
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sleep", str(seconds)],
        "env": [{"name": "BARRIER_CHECK_TIMEOUT_SEC", "value": "60"}],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
    }
    return rig.template(schedulerName="default-scheduler", containers=[container], terminationGracePeriodSeconds=1)
