"""What an attempt without an outcome waits for, apart from its own tasks. Explain says it, and a rule may quote it."""

from collections.abc import Iterator

from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile import admission, elastic, features, notifications
from framework_controller.reconcile.agents import waiting as agents
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.ordering import waiting as ordering
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart import waiting as restart


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    is_restarting = phases.of(status) in phases.RESTARTING
    for feature in features.of(inputs.framework):
        yield from feature.blockers(inputs, status)
    if not is_restarting:
        yield from elastic.blockers(inputs, status)
    yield from restart.blockers(inputs, status)
    yield from agents.blockers(inputs, status)
    yield from ordering.blockers(inputs, status, is_restarting)
    yield from admission.blockers(inputs, status)
    yield from notifications.blockers(inputs)
