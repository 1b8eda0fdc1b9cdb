"""How long a person waits for the web page, in headless Chromium."""

import asyncio
import contextlib
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path

from playwright.async_api import Page, async_playwright

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Named, Rig, Tracked
from tests.support.browser import CHROMIUM, FLAGS

_JOBS = _TASKS = 1000
_LINES, _CHANGES = 100_000, 5
_LOG = f"seq {_LINES} | sed 's/.*/step &: loss 0.1234, accuracy 0.9876/'"  # under the 10 MB that a node keeps
_WATCH_PAUSES = """
    window.longestPause = 0;
    new PerformanceObserver((tasks) => {
        longestPause = Math.max(longestPause, ...tasks.getEntries().map((each) => each.duration));
    }).observe({type: "longtask"});
"""


async def run() -> Figures:
    async with rig.fresh(nodes=1) as bench:
        await bench.start(OURS)
        await _fill(bench)
        began = time.monotonic()
        async with _serving(bench) as address:
            figures = {"to address s": time.monotonic() - began}
            async with async_playwright() as playwright:
                page = await (await playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)).new_page()
                await page.goto(f"{address}no/such/page")  # a person's browser is running already
                await page.add_init_script(_WATCH_PAUSES)
                for measure in (_list, _tasks, _log):
                    figures |= await measure(bench, page, address)
                return figures


async def _fill(bench: Rig) -> None:
    """Jobs of 4 tasks that are held, one whose tasks run by their patched status, and one with a real log."""
    await bench.api.request("DELETE", FRAMEWORKS)
    jobs, pods = await bench.watch(FRAMEWORKS, Tracked), await bench.watch(PODS, Named)
    held = (rig.framework(f"job{number}", 4, executionType="Create") for number in range(_JOBS - 2))
    await rig.each(held, lambda manifest: bench.post(FRAMEWORKS, manifest))
    talker = {"name": "main", "image": "busybox", "command": ["sh", "-c", f"{_LOG}; sleep inf"]}
    await bench.post(FRAMEWORKS, rig.framework("talker", 1, rig.template(schedulerName="", containers=[talker])))
    wide = rig.framework("wide", _TASKS)
    wide["spec"]["taskRoles"][0]["frameworkAttemptCompletionPolicy"]["minFailedTaskCount"] = -1
    await bench.post(FRAMEWORKS, wide)
    await rig.until(lambda: len(pods.items) == _TASKS + 1)
    await rig.each(range(_TASKS), lambda index: bench.report(f"wide-a-{index}", "Running", index))
    await rig.until(lambda: jobs.items["talker"].state == "AttemptRunning")
    await rig.settled(jobs)


@contextlib.asynccontextmanager
async def _serving(bench: Rig) -> AsyncIterator[str]:
    command = Path(sys.executable).with_name("frameworkctl"), "ui", "--no-browser"
    variables, pipe = {"KUBECONFIG": str(bench.sandbox.layout.kubeconfig)}, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, env=variables, stdout=pipe, stderr=pipe)
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.terminate()
        await process.communicate()


async def _list(bench: Rig, page: Page, address: str) -> Figures:
    """It is usable once it has answered a search."""

    async def open_and_search() -> None:
        await page.goto(address)
        await page.fill("input", "job99")

    figures = {"list s": await _until(page, open_and_search(), "count('tbody tr') == 9")}
    await page.fill("input", "job")
    await _until(page, page.click("th.state-and-why a"), "count('tbody tr') == 50")
    changes = [
        await _until(
            page,
            bench.patch(f"{FRAMEWORKS}/job{number}", {"spec": {"suspend": True}}),
            f"text('#state-suspended b') == {number + 1}",
        )
        for number in range(_CHANGES)
    ]
    return figures | {"list change s": statistics.median(changes)}


async def _tasks(bench: Rig, page: Page, address: str) -> Figures:
    """It is usable once it has answered a click on a task."""

    async def open_and_choose() -> None:
        await page.goto(f"{address}jobs/default/wide")
        await page.click(".squares a[href$='a-999']")

    figures = {"tasks s": await _until(page, open_and_choose(), "text('#log-one') == 'a-999'")}
    changes = [
        await _until(page, bench.report(f"wide-a-{index}", "Failed"), f"count('.squares .is-failed') == {index + 1}")
        for index in range(_CHANGES)
    ]
    return figures | {"task change s": statistics.median(changes)}


async def _log(bench: Rig, page: Page, address: str) -> Figures:
    whole = await _until(page, page.goto(f"{address}jobs/default/talker"), f"text('#log-count') == '{_LINES:,} lines'")
    search = await _until(page, page.fill("input", "step 777"), "text('#log-count').startsWith('111 of')")
    return {"log s": whole, "log search s": search, "log pause ms": await page.evaluate("longestPause")}


async def _until(page: Page, action: Awaitable[object], condition: str) -> float:
    """From the start of the action until the page meets the condition."""
    began = time.monotonic()
    await action
    await page.evaluate(f"""async () => {{
        const count = (selector) => document.querySelectorAll(selector).length;
        const text = (selector) => document.querySelector(selector)?.textContent ?? "";
        for (const deadline = Date.now() + 60000; !({condition}); await new Promise(requestAnimationFrame))
            if (Date.now() > deadline) throw new Error("never true: " + {condition!r});
    }}""")
    return time.monotonic() - began
