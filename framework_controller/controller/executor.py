"""One pass over one Framework: reconcile, store the status, and only then act.

The controller handles each watch event at once, and does not pause to gather several. Pauses of 12 ms saved only 15% of
its CPU in a launch, and delay every reaction. Agents' answers to an order are gathered, in `agents/answers.py`.
"""

import asyncio
import random

import msgspec
import structlog
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.core import Metadata
from framework_controller.api.framework import Framework, lean_metadata
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.controller.actions import Actor, Means
from framework_controller.controller.agents.exchange import Exchange
from framework_controller.controller.cache import THE_QUEUE, Cache, Entry, Key
from framework_controller.controller.config import Config
from framework_controller.controller.reporter import Reporter
from framework_controller.kube.connection import METADATA_ONLY
from framework_controller.kube.errors import ApiError
from framework_controller.kube.wire import decode_any_depth
from framework_controller.reconcile import admission, budget
from framework_controller.reconcile.model import endings
from framework_controller.reconcile.model.actions import DeleteFramework, LookUp
from framework_controller.reconcile.model.children import Kind, Unwatched
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.plan import Change, Plan
from framework_controller.reconcile.model.timing import earliest
from framework_controller.reconcile.pipeline import reconcile
from framework_controller.reconcile.provide import SMALLEST_BATCH

# After a reconcile that had nothing to do, a large job lets news gather for this many times as long as that took.
# It never pauses for longer than the time since its last requests, since its next step may wait for their effects.
_PAUSE_FACTOR, _LONGEST_PAUSE_SEC = 19, 1.0
_ENDINGS_AT_A_TIME = 50

log = structlog.get_logger()


class _Reply(msgspec.Struct):
    metadata: msgspec.Raw


_decode_reply = msgspec.json.Decoder(_Reply).decode


class Executor:
    def __init__(
        self,
        means: Means,
        cache: Cache,
        agents: Exchange,
        reporter: Reporter,
        config: Config,
        rng: random.Random,
    ) -> None:
        self._means, self._api, self._clock = means, means.api, means.clock
        self._cache = cache
        self._agents = agents
        self._reporter = reporter
        self._settings = config.settings()
        self._decode = config.framework_decoder()
        self._compress = config.large_framework_compression
        self._rng = rng
        self.predecessor_done_at = 0.0  # until then, a create by an earlier leader may still take effect

    async def process(self, key: Key) -> float | None:
        """Returns the seconds until the next pass is due."""
        gangs = self._cache.gangs
        if key == THE_QUEUE:
            return self._seconds_until(gangs.refresh())
        entry = self._cache.entries[key]
        await self._read_endings(entry)
        exists = await self._freshen(key, entry)
        framework, now = entry.framework, self._clock()
        self._cache.note(key, framework if exists else None)
        grant = gangs.grant(key)
        if not exists:
            return None
        unwatched = entry.children.unwatched()  # what this reconcile will have taken in
        if framework is None:
            return await self._clean_up_after(key, entry, unwatched)
        if framework.status_problem:
            log.error("leaving a Framework alone", framework=str(key), cause=f"invalid {framework.status_problem}")
            return None
        if not entry.visited and framework.status and now < self.predecessor_done_at:
            entry.expectations.took_over(framework.status, self.predecessor_done_at)
        entry.visited = True
        self._agents.send_new_orders(key)

        seed = self._rng.getrandbits(128)
        known = entry.children, entry.expectations, self._cache.nodes
        around = self._agents.endpoint, gangs.capacity.classes, self._cache.prerequisites.peers(key, framework)
        inputs = Inputs(
            framework, *known, grant, self._settings, now, seed, *around, entry.steady, gangs.capacity.inventory
        )
        plan = reconcile(inputs)
        entry.steady = plan.steady
        took = self._clock() - now
        write_at = _write_time(entry, framework.status, plan)
        writes = write_at is not None and write_at <= now
        if writes:
            gangs.claim(key, framework, plan.status)
            self._cache.prerequisites.claim(key, plan.status)
            await self._store(key, entry, framework, plan)
        if writes or write_at is None:
            entry.expectations.status_stored(framework.metadata.uid, plan.status, unwatched)

        actions = plan.allowed_actions(is_stored=writes)
        await Actor(self._means, entry, framework.metadata).perform_all(actions)
        if actions and actions != (DeleteFramework(),):
            entry.acted_at = self._clock()
            return 0
        if framework.spec.task_total > SMALLEST_BATCH and plan.status.state is not State.COMPLETED:
            pause = min(_PAUSE_FACTOR * took, _LONGEST_PAUSE_SEC, now - entry.acted_at)
            await asyncio.sleep(took if writes else pause)  # other jobs get a turn between two long passes
        return 0 if writes else self._seconds_until(earliest((plan.wake_at, write_at)))

    def _seconds_until(self, due: float | None) -> float | None:
        return None if due is None else min(max(due - self._clock(), 0), times.LONGEST_SLEEP_SEC)

    async def _clean_up_after(self, key: Key, entry: Entry, unwatched: Unwatched) -> float | None:
        """For a Framework that has gone. The garbage collector does the rest."""
        self._reporter.gone(key)
        for children, cached in unwatched:
            children.forget(cached)
        if releases := list(admission.after_deletion(entry.children)):
            await Actor(self._means, entry, Metadata(name=key.name, namespace=key.namespace)).perform_all(releases)
            return times.LONGEST_REQUEST_BACKOFF_SEC
        if not any(entry.children):
            del self._cache.entries[key]
        return None

    async def _read_endings(self, entry: Entry) -> None:
        status = entry.framework and entry.framework.status
        if status and not status.attempt_status.completion_status:
            for number, cached in enumerate(endings.unread(entry.children.pods), 1):
                cached.ending = endings.of(cached, self._settings.classifier)
                if number % _ENDINGS_AT_A_TIME == 0:
                    await asyncio.sleep(0)

    async def _freshen(self, key: Key, entry: Entry) -> bool:
        """Ask the server for what the cache may have wrong. Returns False if the Framework has gone meanwhile."""
        if entry.must_reread and (known := entry.framework):
            try:
                reply = await self._api.request("GET", names.framework_path(*key))
            except ApiError as error:
                if error.is_missing_object:
                    return False
                raise
            if entry.framework is known:
                entry.framework = decode_any_depth(self._decode, reply)
            elif entry.framework:
                entry.offer(decode_any_depth(self._decode, reply))
        entry.must_reread = False

        # The two watches are not in step, and a pod that goes with its ConfigMap is -100, not -101.
        while entry.must_check_config_map:
            entry.must_check_config_map = False
            framework = entry.framework
            attempt = framework.status.attempt_status if framework and framework.status else None
            if framework and attempt and attempt.config_map_uid and not attempt.completion_status:
                look_up = LookUp(Kind.CONFIG_MAP, attempt.config_map_name, attempt.config_map_uid)
                try:
                    await Actor(self._means, entry, framework.metadata).look_up(look_up)
                except ApiError:
                    entry.must_check_config_map = True
                    raise
        return True

    async def _store(self, key: Key, entry: Entry, framework: Framework, plan: Plan) -> None:
        began = self._clock()
        status, encoded = budget.fit(framework, plan.status, self._compress, entry.packer)
        known = framework.metadata
        # A PUT, since a merge patch drops nulls. The server takes nothing but the status from it.
        body = {
            "apiVersion": names.API_VERSION,
            "kind": names.KIND,
            "metadata": {"name": known.name, "uid": known.uid, "resourceVersion": known.resource_version},
            "status": msgspec.Raw(encoded),
        }
        path = f"{names.framework_path(*key)}/status"
        try:
            reply = await self._api.request("PUT", path, msgspec.json.encode(body), headers=METADATA_ONLY)
        except ApiError as error:
            entry.must_reread = True  # a failed write may have succeeded
            if error.is_rejection:
                self._cache.gangs.pass_over(key)
            raise
        metadata_json = lean_metadata(decode_any_depth(_decode_reply, reply).metadata)
        metadata = msgspec.json.decode(metadata_json, type=Metadata)
        if entry.framework:
            entry.offer(replace(framework, metadata=metadata, metadata_json=metadata_json).with_status(status))
        # A large status takes long to write, so it is written less often.
        entry.next_write_at = self._clock() + max(times.WRITE_INTERVAL_SEC, 3 * (self._clock() - began))
        self._cache.note(key, entry.framework)
        self._agents.send_new_orders(key)
        self._reporter.stored(framework, status, plan.notices)
        self._reporter.explain(framework, [each for each in plan.blockers if each.reason not in entry.told])
        entry.told = frozenset(each.reason for each in plan.blockers)


def _write_time(entry: Entry, stored: FrameworkStatus | None, plan: Plan) -> float | None:
    if plan.change is Change.URGENT or stored is None:
        return 0
    if plan.status == stored:
        return None
    attempt = stored.attempt_status
    is_winding_down = attempt.completion_status and sum(len(e.task_statuses) for e in attempt.roles) > SMALLEST_BATCH
    if (len(plan.actions) >= SMALLEST_BATCH or is_winding_down) and plan.change is Change.ROUTINE:
        return entry.next_write_at + times.BUSY_WRITE_DELAY_SEC
    only_words = replace(plan.status, message=stored.message, conditions=stored.conditions) == stored
    return entry.next_write_at + (times.MESSAGE_WRITE_DELAY_SEC if only_words else 0)
