"""`spec.recovery`: each pod gets an agent, which runs its command. What agents report is the core's, in `agents`."""

from collections.abc import Iterable

from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.agent import wrapping
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, Member
from framework_controller.reconcile.model.inputs import Inputs


class Agent(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return spec.recovery is not None

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterable[ConfigMapEntry]:
        return wrapping.entries(inputs.endpoint) if inputs.endpoint else ()

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        wrapping.add_agent(inputs, member, pod)
