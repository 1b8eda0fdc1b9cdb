"""How long a person waits for `frameworkctl`."""

import asyncio
import random
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import rig, scale
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Named, Results, Rig, Tracked

_FRAMEWORKCTL = str(Path(sys.executable).with_name("frameworkctl"))
_JOBS, _ROUNDS, _SUBMITS = 20, 21, 5


async def run() -> Figures:
    """Each figure is a median of several commands."""
    async with rig.fresh(nodes=2, gpus=2) as bench:
        await bench.start(OURS)
        folder = _project(bench.sandbox.layout.root / "project")
        await bench.api.request("DELETE", FRAMEWORKS)
        submits = [await _submit(bench, folder, number) for number in range(_SUBMITS)]
        jobs = await bench.watch(FRAMEWORKS, Tracked)
        values = ",".join(map(str, range(_JOBS - _SUBMITS)))
        await _timed(bench, folder, _FRAMEWORKCTL, "submit", "job", "--code=.", f"--sweep=N={values}", "true")
        await rig.until(lambda: [each.state for each in jobs.items.values()] == ["Completed"] * _JOBS)
        await rig.settled(await bench.watch(PODS, Named))
        commands = (_FRAMEWORKCTL, "--help"), (_FRAMEWORKCTL, "list"), (str(bench.sandbox.kubectl), "get", "fw")
        rounds = [[await _timed(bench, folder, *command) for command in commands] for _ in range(_ROUNDS)]
    helping, ours, theirs = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
    listing = {"list ms": ours, "kubectl ms": theirs, "list / kubectl": ours / theirs}
    return {"to pods s": statistics.median(submits), "--help ms": helping, **listing}


async def long_list(repeats: int) -> Results:
    """Of 1,000 completed jobs."""
    results: Results = defaultdict(lambda: defaultdict(list))
    async with rig.fresh() as bench:
        await scale.add_completed(bench, 1000)
        subjects = {"kubectl": (str(bench.sandbox.kubectl), "get", "fw"), "ours": (_FRAMEWORKCTL, "list")}
        forms = {"table s": (), "yaml s": ("-o", "yaml"), "json s": ("-o", "json")}
        folder = bench.sandbox.layout.root
        await _timed(bench, folder, *subjects["kubectl"])  # it caches what the server offers
        for subject, command in [*subjects.items()] * repeats:
            rig.add(
                results, subject, {name: await _timed(bench, folder, *command, *form) for name, form in forms.items()}
            )
    return results


def _project(folder: Path) -> Path:
    """1 MB in 100 files, which does not compress."""
    folder.mkdir()
    (folder / "frameworkctl.yaml").write_text("image: busybox\n")
    for number in range(100):
        (folder / f"part{number}").write_bytes(random.Random(number).randbytes(10_000))
    return folder


async def _submit(bench: Rig, folder: Path, number: int) -> float:
    """From the command's start until both pods exist. The folder changes each time, so it must be uploaded."""
    (folder / "edit").write_text(name := f"train{number}")
    pods, jobs = await bench.watch(PODS, Named), await bench.watch(FRAMEWORKS, Tracked)
    flags = "--name", name, "--code", ".", "--workers", "2", "--gpus", "2"
    began = time.monotonic()
    command = asyncio.create_task(_timed(bench, folder, _FRAMEWORKCTL, "submit", "pytorchjob", *flags, "true"))
    await rig.until(lambda: {f"{name}-master-0", f"{name}-worker-0"} <= pods.items.keys(), 60)
    seconds = time.monotonic() - began
    await command
    await rig.until(lambda: jobs.items[name].state == "Completed")
    await rig.settled(pods)
    return seconds


async def _timed(bench: Rig, folder: Path, *command: str) -> float:
    variables = {"KUBECONFIG": str(bench.sandbox.layout.kubeconfig), "HOME": str(bench.sandbox.layout.root)}
    began, pipe = time.monotonic(), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=variables, stdout=pipe, stderr=pipe)
    _, complaint = await process.communicate()
    if process.returncode:
        raise RuntimeError(complaint.decode())
    return time.monotonic() - began
