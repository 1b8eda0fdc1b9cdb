"""`after`, `concurrency` and an interrupted upload, under the real controller in virtual time."""

import asyncio

import pytest

from framework_controller.api import names
from framework_controller.reconcile.prerequisites.board import PrerequisiteBoard
from tests.simulation.chance import Chance
from tests.simulation.link import Faults
from tests.simulation.objects import name_of
from tests.simulation.queueing import Queueing
from tests.support import virtual_time
from tests.support.build import job, policy, role
from tests.support.status import code, condition

SEEDS = range(40)


def in_a_calm_cluster(test):
    async def run():
        world = Queueing(Chance(0), nodes=[2, 2])
        await test(world)
        assert world.complaints == []

    return lambda: virtual_time.run(run())


async def random_chains(seed):
    """Jobs that wait for each other and for a turn. Some fail, and some are deleted as soon as they end."""
    chance = Chance(seed)
    rng = chance["chains"]
    faults = Faults(*(rng.choice((0, 0.05)) for _ in range(8)))
    world = Queueing(chance, [2, 2], (1, 10, 30), faults)
    world.kubelets.exit_codes = (0, 0, 0, 0, 1)
    limit, specs, endings, started = rng.randint(1, 3), {}, {}, set()

    def notice(change):
        if change.resource == "frameworks" and (status := change.after.get("status")):
            name = name_of(change.after)
            if status["state"] == "Completed":
                endings[name] = code(status)
            elif status.get("prerequisites", {}).get("areMet"):
                started.add(name)
                world.require(all(endings.get(each) == 0 for each in specs[name]["after"]), f"{name} starts too soon")
                at_once = [each for each in started - endings.keys() if "concurrency" in specs[each]]
                world.require(len(at_once) <= limit, f"{at_once} run at once")
        elif change.resource == "pods" and (name := change.after["metadata"]["labels"]["FC_FRAMEWORK_NAME"]):
            world.require(name in started or not (specs[name]["after"] or "concurrency" in specs[name]), "an early pod")

    world.server.listeners.append(notice)
    for number in rng.sample(range(10), 10):  # so that age and name disagree
        spec = {"after": rng.sample(sorted(specs), min(len(specs), rng.choice((0, 0, 1, 2))))}
        spec |= {"concurrency": {"group": "sweep", "limit": limit}} if rng.random() < 0.8 else {}
        specs[f"job{number}"] = spec | rng.choice(({}, {"gang": {}})) | rng.choice(({}, {"completedRetainSec": 0}))
        world.create(job(role(), name=f"job{number}", retryPolicy=policy(rng.randint(0, 1)), **specs[f"job{number}"]))
        await asyncio.sleep(rng.choice((0, 0, 0.05)))
    for _ in range(3000):
        if len(endings) < len(specs):
            await asyncio.sleep(1)
    for name, spec in specs.items():
        is_doomed = any(endings.get(each) for each in spec["after"])
        world.require(name in endings and (endings[name] == -351) == is_doomed, f"{name} ends with {endings.get(name)}")
    return world.complaints


def test_no_job_starts_too_soon_or_beyond_its_limit_and_all_end():
    assert {seed: found for seed in SEEDS if (found := virtual_time.run(random_chains(seed)))} == {}


def test_that_would_find_a_turn_that_is_given_twice(monkeypatch):
    monkeypatch.setattr(PrerequisiteBoard, "claim", lambda *_: None)
    assert any("run at once" in each for seed in SEEDS for each in virtual_time.run(random_chains(seed)))


@in_a_calm_cluster
async def test_turns_go_by_age_and_a_suspended_job_is_passed_over(world):
    for number in (8, 9, 10, 11):
        world.submit(f"t{number}", 1, {"concurrency": {"group": "lr", "limit": 1}, "suspend": number == 9})
    await asyncio.sleep(10)
    assert world.status("t11")["message"] == "waits for its turn: lr runs at most 1 at once"
    assert await world.finish("t11") == []
    world.edit("t9", suspend=False)
    assert (await world.finish("t9"), list(world.admitted)) == ([], ["t8", "t10", "t11", "t9"])


@in_a_calm_cluster
async def test_a_job_that_does_not_exist_yet_is_named_and_awaited_and_the_wait_is_not_on_the_clock(world):
    world.submit("second", 1, {"after": ["first"], "activeDeadlineSec": 50})
    await asyncio.sleep(100)
    status = world.status("second")
    assert (status["message"], condition(status, "Stalled")[0]) == (
        "waits for first, which this namespace does not have",
        "True",
    )
    world.submit("first", 1)
    await asyncio.sleep(10)
    assert world.status("second")["message"] == "waits for first to succeed"
    assert await world.finish("second") == []


@pytest.mark.parametrize(
    ("deed", "fate"),
    [
        (lambda world: world.edit("first", executionType="Stop"), "was stopped"),
        (lambda world: world.server.delete("frameworks", "first", "user"), "was deleted before it was seen to succeed"),
        (lambda world: setattr(world.kubelets, "exit_codes", (1,)), "failed: ContainerUnrecognizedFailed (1) in a-0"),
    ],
)
def test_it_fails_with_the_reason_and_is_not_retried(deed, fate):
    @in_a_calm_cluster
    async def story(world):
        world.submit("first", 1)
        world.submit("second", 1, {"after": ["first"], "retryPolicy": policy(-2)})
        await asyncio.sleep(10)
        deed(world)
        await asyncio.sleep(60)
        status = world.status("second")
        assert (status["state"], code(status)) == ("Completed", -351)
        assert f"It was to run after first, which {fate}" in status["message"]

    story()


@in_a_calm_cluster
async def test_jobs_that_wait_for_each_other_fail(world):
    for name, other in ("ab", "bc", "ca", "dd"):
        world.submit(name, 1, {"after": [other]})
    await asyncio.sleep(5)
    assert [code(world.status(name)) for name in "abcd"] == [-351] * 4
    assert world.status("d")["message"].endswith("It can never start: it waits for d")


@in_a_calm_cluster
async def test_a_job_whose_upload_was_cut_off_says_so_and_is_deleted(world):
    for name in ("cut", "started"):
        held = job(role(), name=name, executionType="Create")
        held["metadata"]["annotations"] = {names.UPLOAD_ANNOTATION: "300"}
        world.create(held)
    await asyncio.sleep(290)
    assert world.status("cut")["message"].startswith("it is still being submitted, and is deleted unless")
    world.edit("started", executionType="Start")
    await asyncio.sleep(60)
    assert list(world.server.objects["frameworks"]) == ["started"]


def trial(world, name, **spec):
    manifest = job(role(), name=name, **spec)
    manifest["metadata"]["labels"] = {names.SWEEP_LABEL: "lr"}
    world.create(manifest)


@pytest.mark.parametrize(("stopped", "ending"), [(["lr-1"], 0), (["lr-1", "lr-2"], -351)])
def test_a_stopped_trial_holds_nothing_up_as_long_as_another_succeeds(stopped, ending):
    @in_a_calm_cluster
    async def story(world):
        for name in ("lr-1", "lr-2"):
            trial(world, name, executionType="Create", completedRetainSec=0)
        world.submit("next", 1, {"after": ["lr-1", "lr-2"]})
        for name in ("lr-1", "lr-2"):
            await asyncio.sleep(20)
            assert world.status("next")["message"].startswith("waits for")
            world.edit(name, executionType="Stop" if name in stopped else "Start")
        await asyncio.sleep(300)
        assert (code(world.status("next")), list(world.server.objects["frameworks"])) == (ending, ["next"])

    story()


@in_a_calm_cluster
async def test_after_any_waits_for_the_end_whatever_it_is(world):
    earlier = ["stopped", "deleted", "failed"]
    for name in earlier:
        world.create(job(role(), name=name, executionType="Create", activeDeadlineSec=1))
    world.submit("next", 1, {"afterAny": earlier})
    await asyncio.sleep(10)
    world.edit("stopped", executionType="Stop")
    world.server.delete("frameworks", "deleted", "user")
    await asyncio.sleep(10)
    assert world.status("next")["message"] == "waits for failed to end"
    world.edit("failed", executionType="Start")
    assert (await world.finish("next"), code(world.status("failed")), code(world.status("next"))) == ([], -240, 0)
