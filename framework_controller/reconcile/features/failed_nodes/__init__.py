"""`avoidFailedNodes`: a new pod prefers other nodes than those where earlier attempts failed.

A restart in place asks for the same when it replaces the pod of a task that was at fault twice running.
"""

from framework_controller.api.culprit import failed_nodes
from framework_controller.api.spec import FrameworkSpec
from framework_controller.pods.template import Json, part
from framework_controller.reconcile.model.feature import Feature, Member
from framework_controller.reconcile.model.inputs import Inputs


class AvoidFailedNodes(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        of_tasks = any(role.task.retry_policy.avoid_failed_nodes for role in spec.task_roles)
        return of_tasks or bool(spec.retry_policy.avoid_failed_nodes) or spec.recovery is not None

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        nodes = failed_nodes(member.status) if inputs.framework.spec.retry_policy.avoid_failed_nodes else []
        if member.spec.retry_policy.avoid_failed_nodes or inputs.framework.spec.recovery:
            nodes += member.task.failed_nodes or ()
        if not nodes:
            return
        affinity = part(part(pod["spec"], "affinity", dict, "spec."), "nodeAffinity", dict, "spec.affinity.")
        terms = part(affinity, "preferredDuringSchedulingIgnoredDuringExecution", list, "spec.affinity.nodeAffinity.")
        # A requirement on a field takes only one value.
        others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in sorted(set(nodes))]
        terms.append({"weight": 100, "preference": {"matchFields": others}})
