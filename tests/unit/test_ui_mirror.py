"""The watches behind the web page."""

import asyncio
from types import SimpleNamespace

from framework_controller.ui.mirror import Mirror


async def test_a_probe_that_is_cancelled_just_as_its_answer_comes_ends():
    """A watch that is refused cancels it, and can tell of the refusal only once it has ended."""
    asked = []

    async def request(*_):
        asked.append(True)
        if len(asked) > 1:
            raise AssertionError("it has gone on")
        asyncio.get_running_loop().call_soon(probing.cancel)

    probing = asyncio.create_task(Mirror(SimpleNamespace(request=request), "default").probe(reads_leases=False))
    await asyncio.wait([probing])
    assert probing.cancelled()
