"""How long other users wait behind a large job: small jobs come one after another, and each is timed.

They come from a process of their own, since a benchmark's event loop may be busy with thousands of stand-ins.
"""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import rig
from benchmarks.rig import Named, Rig
from framework_controller.api import names
from framework_controller.kube.connection import connect
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import Layout

_NAMESPACE = "bystander"
_PAUSE_SEC = 0.2


@contextlib.asynccontextmanager
async def waits(bench: Rig) -> AsyncIterator[list[float]]:
    """At the end, the list gains the seconds from each one's submission until its pod existed."""
    await asyncio.to_thread(bench.sandbox.furnish_namespace, _NAMESPACE)
    pipe, seconds = asyncio.subprocess.PIPE, list[float]()
    command = sys.executable, "-m", __name__, bench.sandbox.layout.root
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    try:
        assert process.stdout
        await process.stdout.readline()
        yield seconds
    finally:
        printed, _ = await process.communicate(b"enough\n")
    assert process.returncode == 0
    seconds += map(float, printed.split())


async def _submit_until_told(sandbox: Sandbox) -> None:
    async with contextlib.AsyncExitStack() as stack:
        bench = Rig(sandbox, await stack.enter_async_context(connect(sandbox.location)), stack)
        pods = await bench.watch(f"/api/v1/namespaces/{_NAMESPACE}/pods", Named)
        told = asyncio.create_task(asyncio.to_thread(sys.stdin.readline))
        print("ready", flush=True)
        while not told.done():
            name, began = f"small{uuid.uuid4().hex[:8]}", time.monotonic()
            await bench.post(names.frameworks_path(_NAMESPACE), rig.framework(name, 1))
            await rig.until(lambda name=name: f"{name}-a-0" in pods.items)
            print(time.monotonic() - began, flush=True)
            await asyncio.sleep(_PAUSE_SEC)


if __name__ == "__main__":
    asyncio.run(_submit_until_told(Sandbox(Layout(Path(sys.argv[1])))))
