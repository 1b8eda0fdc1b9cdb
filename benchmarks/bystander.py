"""How long other users wait behind a large job: small jobs come one after another, and each is timed."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator

from benchmarks import rig
from benchmarks.rig import Named, Rig
from framework_controller.api import names

_NAMESPACE = "bystander"
_PAUSE_SEC = 0.2
_numbers = itertools.count()


@contextlib.asynccontextmanager
async def waits(bench: Rig) -> AsyncIterator[list[float]]:
    """The list gains the seconds from each one's submission until its pod exists."""
    await asyncio.to_thread(bench.sandbox.furnish_namespace, _NAMESPACE)
    pods, seconds = await bench.watch(f"/api/v1/namespaces/{_NAMESPACE}/pods", Named), []
    is_over = asyncio.Event()

    async def submit() -> None:
        while not is_over.is_set():
            name, began = f"small{next(_numbers)}", time.monotonic()
            await bench.post(names.frameworks_path(_NAMESPACE), rig.framework(name, 1))
            await rig.until(lambda name=name: f"{name}-a-0" in pods.items)
            seconds.append(time.monotonic() - began)
            await asyncio.sleep(_PAUSE_SEC)

    submitting = asyncio.create_task(submit())
    try:
        yield seconds
        is_over.set()
        await submitting
    finally:
        submitting.cancel()
        pods.close()
