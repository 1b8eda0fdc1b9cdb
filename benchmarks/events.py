"""What one pod's event costs the controller in a large job, with the status write that follows."""

import asyncio
from collections import defaultdict

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, PODS, Mirror, Named, Process, Program, Results, Rig, Tracked

SIZES = (3000, 10_000)
_EVENTS = 5  # in one run


async def measure(programs: list[Program], size: int, repeats: int) -> Results:
    """The controllers take turns at one job. Nearly all its pods run, and each event is the start of one more."""
    results: Results = defaultdict(lambda: defaultdict(list))
    running = size - _EVENTS * repeats * len(programs)
    async with rig.fresh() as bench:
        process = await bench.start(programs[-1])
        pods, frameworks = await bench.watch(PODS, Named), await bench.watch(FRAMEWORKS, Tracked)
        await bench.post(FRAMEWORKS, rig.framework("job", size))
        await rig.until(lambda: len(pods.items) == size)
        await rig.each(range(running), lambda index: bench.report(f"job-a-{index}", "Running", index))
        await _shown(frameworks, running)
        for program in programs * repeats:
            await process.stop()
            process = await bench.start(program)
            cpu_ms = await _start_some(bench, process, frameworks, running)
            running += _EVENTS
            rig.add(results, program.label, {"CPU ms": cpu_ms, "peak MB": process.peak_mb})
    return results


async def _start_some(bench: Rig, process: Process, frameworks: Mirror[Tracked], running: int) -> float:
    await process.idle()
    cpu = process.cpu_sec
    for index in range(running, running + _EVENTS):
        await bench.report(f"job-a-{index}", "Running", index)
        await _shown(frameworks, index + 1)
        await asyncio.sleep(0.3)  # for the watch to bring the controller its own write
    await process.idle()
    return 1000 * (process.cpu_sec - cpu) / _EVENTS


async def _shown(frameworks: Mirror[Tracked], count: int) -> None:
    await rig.until(lambda: str(frameworks.items["job"].status.addressed_tasks).startswith(f"{count}/"))
