"""The barrier, an init container that waits for every task's address: added by `discovery.barrier`, or hand-written."""

from collections.abc import Iterator

from framework_controller.api import barrier
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.barrier import added, waiting
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, HoldPods, Member, Requirement
from framework_controller.reconcile.model.inputs import Inputs


class Barrier(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        if _is_added(spec):
            return True
        return any(barrier.hand_written(role.task.pod) for role in spec.task_roles)

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        if _is_added(inputs.framework.spec):
            added.add(pod["spec"], inputs.settings, member.status.attempt_status)

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterator[ConfigMapEntry]:
        if stored and _is_added(inputs.framework.spec):
            yield added.feed(inputs.framework, stored)

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[Requirement]:
        yield from waiting.reviews(inputs, status)
        if _lacks_image(inputs):
            yield HoldPods()

    def blockers(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
        if _lacks_image(inputs):
            yield Blocker("NoBarrierImage", "discovery.barrier needs barrierImage in the controller's config")
        yield from waiting.blockers(inputs, status)


def _lacks_image(inputs: Inputs) -> bool:
    return _is_added(inputs.framework.spec) and not inputs.settings.barrier_image


def _is_added(spec: FrameworkSpec) -> bool:
    return spec.discovery is not None and spec.discovery.barrier
