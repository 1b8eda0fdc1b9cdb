"""All 10,000 pods of a job fail while no controller runs, so the next one must take in every failure at once."""

import contextlib
import time

from benchmarks import bystander, renewals, rig
from benchmarks.rig import FRAMEWORKS, PODS, Figures, Named, Program, Tracked

_SIZE = 10_000
_MESSAGE_BYTES = 4096  # the most that a kubelet keeps of a termination message
_PATIENCE_SEC = 120


async def run(program: Program) -> Figures:
    """A controller that has stored no verdict after two minutes is given that time."""
    async with rig.fresh() as bench:
        first = await bench.start(program)
        pods, frameworks = await bench.watch(PODS, Named), await bench.watch(FRAMEWORKS, Tracked)
        async with bystander.waits(bench) as in_launch:
            await bench.post(FRAMEWORKS, rig.framework("job", _SIZE))
            await rig.until(lambda: len(pods.items) == _SIZE)
        await first.idle()
        await first.stop()
        await rig.each(range(_SIZE), lambda rank: bench.report(f"job-a-{rank}", "Failed", message=_log_tail(rank)))
        state, times = frameworks.items["job"].state, await renewals.watch(bench)
        times.clear()
        began, second = time.monotonic(), bench.spawn(program)
        await rig.until(lambda: "watching Frameworks" in second.log.read_text())
        async with bystander.waits(bench) as in_collapse:
            with contextlib.suppress(TimeoutError):
                await rig.until(lambda: frameworks.items["job"].state != state, _PATIENCE_SEC)
            verdict_sec = time.monotonic() - began
            renewed = len(times)
            await rig.until(lambda: len(times) > renewed + 5)  # the passes that follow are long too
        return {
            "verdict s": verdict_sec,
            "others wait, launch s": max(in_launch),
            "others wait, collapse s": max(in_collapse),
            "longest Lease gap s": renewals.longest_gap(times),
            "Leases lost": second.log.read_text().count("lost the Lease"),
            "peak MB": second.peak_mb,
        }


def _log_tail(rank: int) -> str:
    """Long lines and no traceback, so that all of it must be searched."""
    metrics = " ".join(f"layer{number}/gradient_norm={rank * number % 997 / 997:.6f}" for number in range(11))
    return "".join(f"rank {rank} step {step} {metrics}\n" for step in range(20))[-_MESSAGE_BYTES:]
