"""Stage 4. Compare the children that the status calls for with those that exist. The difference is the actions.

It does not change the status. A request that backs off is held back until its time, and becomes a blocker. One that
does not fit into the batch is asked for by the next reconcile, which follows at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, State
from framework_controller.reconcile import admission, features, notifications
from framework_controller.reconcile.blockers import requests as request_blockers
from framework_controller.reconcile.model import logs
from framework_controller.reconcile.model.actions import Action, ChildRequest
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import HoldPods, WantedCompanion
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import ConfigMapIs, config_map_is, stray_pods
from framework_controller.reconcile.model.timing import Recheck, earliest
from framework_controller.reconcile.provide import companions, config_map, pods, removal, tracking

# A batch is the actions of one reconcile. A short one lets a failure or Stop be noticed soon, but each reconcile walks
# every task that is on its way, so a larger Framework gets longer ones.
SMALLEST_BATCH = 64
_LARGEST_BATCH = 500
_BATCH_BYTES = 50_000_000  # it holds a copy of the template for each pod


@dataclass(frozen=True)
class Provision:
    actions: tuple[Action, ...]
    blockers: tuple[Blocker, ...]
    wake_at: float | None


def provide(inputs: Inputs, status: FrameworkStatus) -> Provision:
    framework = inputs.framework
    largest = min(_LARGEST_BATCH, _BATCH_BYTES // len(framework.spec_json))
    batch_size = max(min(framework.spec.task_total // 2, largest), SMALLEST_BATCH)
    backoffs = inputs.expectations.backoffs
    actions: list[Action] = []
    blockers: list[Blocker] = []
    rechecks: list[float] = []
    for need in _needs(inputs, status):
        if isinstance(need, Recheck):
            rechecks.append(need.at)
        elif isinstance(need, Blocker):
            blockers.append(need)
        elif backoffs and isinstance(need, ChildRequest) and (backoff := backoffs.get(need.key)):
            blockers += request_blockers.of_request(need, backoff)
            if inputs.now < backoff.until:
                rechecks.append(backoff.until)
            else:
                actions.append(need)
        else:
            actions.append(need)
        if len(actions) == batch_size:
            break
    return Provision(tuple(actions), tuple(blockers), earliest(rechecks))


def _needs(inputs: Inputs, status: FrameworkStatus) -> Iterator[Action | Blocker | Recheck]:
    """The most pressing first. They are worked out one by one, so no pod is built that the batch has no room for."""
    attempt = status.attempt_status
    yield from notifications.requests(inputs, status)
    yield from removal.of_stray_config_maps(inputs, status)
    yield from admission.upkeep(inputs, status)
    yield from removal.of_abandoned_framework(inputs)
    if status.state is State.COMPLETED:
        yield from removal.of_framework(inputs, status)
    if status.state in CHILDLESS_STATES:
        return
    yield from tracking.of_recorded_children(inputs, attempt)
    if attempt.save:  # every pod stays, and none is added
        if config_map_is(inputs, status) is ConfigMapIs.PRESENT:  # it tells the agents where a new leader is
            yield from config_map.updates(inputs, attempt, features.of(inputs.framework))
        return
    strays = stray_pods(inputs, attempt)
    yield from (of_logs := logs.requests(inputs, status))
    if of_logs and attempt.run_outcome:  # until all is read, it is not known whose log is to be kept
        return
    yield from removal.of_pods(inputs, status, strays, spared={each.uid for each in of_logs})
    if attempt.completion_status:
        # The ConfigMap goes last: its pods would go with it, but the garbage collector is slow.
        if not strays and all(task.state is State.COMPLETED for task in attempt.tasks):
            due = logs.awaited_until(inputs, attempt)
            yield from [Recheck(due)] if inputs.now < due else removal.of_config_map(inputs, attempt)
    elif (found := config_map_is(inputs, status)) is ConfigMapIs.NOT_CREATED and not strays:
        yield from config_map.creation(inputs, status)
    elif found is ConfigMapIs.PRESENT:
        yield from _of_live_attempt(inputs, status)


def _of_live_attempt(inputs: Inputs, status: FrameworkStatus) -> Iterator[Action | Blocker | Recheck]:
    active = features.of(inputs.framework)
    yield from config_map.updates(inputs, status.attempt_status, active)
    wanted, held = [], set()
    of_features = (each for feature in active for each in feature.requirements(inputs, status))
    for requirement in chain(of_features, admission.requirements(inputs, status)):
        if isinstance(requirement, WantedCompanion):
            wanted.append(requirement)
        elif isinstance(requirement, HoldPods):
            held.add(requirement.role)
        else:
            yield requirement
    if inputs.framework.metadata.deleting or status.attempt_status.run_outcome:
        return
    for companion in wanted:
        yield from companions.repairs(inputs, companion)
    if None not in held and all(companions.is_ready(inputs, each) for each in wanted):
        roles = [role for role in status.attempt_status.roles if role.name not in held]
        yield from pods.creations(inputs, status, roles, active)
