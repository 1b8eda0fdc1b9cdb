"""Keep a new pod off bad nodes, and let it prefer other nodes than those where earlier attempts failed.

The latter is `avoidFailedNodes`. A restart in place asks for it too, for a task that was at fault twice running.
"""

from collections.abc import Iterable

from framework_controller.api import names
from framework_controller.api.culprit import failed_nodes
from framework_controller.api.spec import FrameworkSpec
from framework_controller.pods import affinity
from framework_controller.pods.template import Json
from framework_controller.reconcile.model import bars
from framework_controller.reconcile.model.feature import Feature, Member
from framework_controller.reconcile.model.inputs import Inputs


class AvoidFailedNodes(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return True

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        spec, faults = inputs.framework.spec, member.status.node_faults
        left = {each.node_name for each in faults.latest} if faults else set[str]()
        barred = bars.required(inputs, member.status) - {member.node}
        disliked = failed_nodes(member.status) if spec.retry_policy.avoid_failed_nodes else []
        if member.spec.retry_policy.avoid_failed_nodes or spec.recovery:
            disliked += member.task.failed_nodes or ()
        if disliked := sorted({*disliked, *(left - barred - {member.node})}):
            affinity.prefer(pod["spec"], _none_of(disliked))
        if pod["spec"].get("nodeName"):
            return
        if named := [*sorted(barred & left), *sorted(barred - left)][: bars.MOST_NAMED]:
            affinity.require(pod["spec"], _none_of(named))
            pod["metadata"]["annotations"][names.BARRED_ANNOTATION] = ",".join(named)
        if closed := sorted(inputs.nodes.closed - barred)[: bars.MOST_NAMED]:
            affinity.prefer(pod["spec"], _none_of(closed))


def _none_of(nodes: Iterable[str]) -> list[Json]:
    """A requirement on a field takes only one value."""
    return [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
