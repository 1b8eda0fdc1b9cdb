"""Which tasks may leave a bad node. The scheduler and reconcile both ask."""

from framework_controller.api.spec import FrameworkSpec


def may_move(spec: FrameworkSpec, role_name: str) -> bool:
    """Whether it would be run again, and elsewhere."""
    task = next((role.task for role in spec.task_roles if role.name == role_name), None)
    if task is None or (isinstance(pod := task.pod.get("spec"), dict) and pod.get("nodeName")):
        return False
    return spec.retry_policy.leaves_bad_nodes or task.retry_policy.leaves_bad_nodes
