"""These tests never await while they wait, so their event loop is as busy as a controller's in a long pass."""

import asyncio
import contextlib

from framework_controller.kube.lease_thread import threaded_lease
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def leading(space, stuck=lambda: None):
    async with threaded_lease(space.sandbox.location, space.name, "lease", "me", stuck) as lease:
        await lease.acquire()
        keeping = asyncio.create_task(lease.keep())
        await asyncio.sleep(0)  # it starts
        try:
            yield lease, keeping
        finally:
            keeping.cancel()


def stored(space):
    return space.client.get(f"/apis/coordination.k8s.io/v1/namespaces/{space.name}/leases/lease")["spec"]


async def test_a_busy_leader_renews_its_lease_and_can_hand_it_over(space):
    async with leading(space) as (lease, keeping):
        renewals = set()
        until(lambda: renewals.add(stored(space)["renewTime"]) or len(renewals) == 3)
        assert lease.is_held
        keeping.cancel()
        await lease.release(settled=True)
        assert (lease.is_held, stored(space).get("holderIdentity")) == (False, None)


async def test_a_leader_that_is_stuck_lets_its_lease_run_out(space):
    problems = []
    async with leading(space, lambda: "".join(problems)) as (lease, keeping):
        problems.append("the event loop is stuck")
        until(lambda: not lease.is_held)
        await keeping
        assert not lease.is_held
