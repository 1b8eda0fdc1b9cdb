"""Which pod templates can have an agent. The controller and `validate` share these rules."""

from typing import Any

from msgspec import UNSET

from framework_controller.api.spec import USUAL_SAVE_TIMEOUT_SEC, FrameworkSpec, Recovery, TaskSpec

USUAL_GRACE_SEC = 30  # Kubernetes' own
_LONGEST_GRACE_SEC = 2**31  # so that its end is still a date


def main_container(task: TaskSpec, pod_spec: object) -> dict[str, Any]:
    """The one that `mainContainer` names, or else the first. Empty if the template is malformed."""
    containers = pod_spec.get("containers") if isinstance(pod_spec, dict) else None
    for each in containers if isinstance(containers, list) else ():
        if isinstance(each, dict) and (not task.main_container or each.get("name") == task.main_container):
            return each
    return {}


def has_command(container: dict[str, Any]) -> bool:
    """An image's own entrypoint is unknown to the controller, so nothing can be put in front of it."""
    return isinstance(command := container.get("command"), list) and bool(command)


def is_never_restarted(pod_spec: dict[str, Any]) -> bool:
    """Otherwise the kubelet restarts a failed command, without regard to its peers."""
    return pod_spec.get("restartPolicy") in (None, "", "Never")


def holds_failures(task: TaskSpec) -> bool:
    """Whether its pods get an agent that outlives the command."""
    return has_command(main_container(task, task.pod.get("spec"))) and is_never_restarted(task.pod["spec"])


def grace_sec(recovery: Recovery, task: TaskSpec) -> int:
    """From SIGTERM to SIGKILL, in a restart in place."""
    return deletion_grace_sec(task) if recovery.grace_period_sec is UNSET else recovery.grace_period_sec


def save_sec(spec: FrameworkSpec) -> int:
    """The longest that a stop waits for a checkpoint. 0 for a job that is not asked for one."""
    if not (spec.recovery and spec.recovery.save_signal):
        return 0
    return spec.recovery.save_timeout_sec or USUAL_SAVE_TIMEOUT_SEC


def deletion_grace_sec(task: TaskSpec) -> int:
    pod_spec = task.pod.get("spec")
    own = pod_spec.get("terminationGracePeriodSeconds") if isinstance(pod_spec, dict) else None
    return min(max(own, 0), _LONGEST_GRACE_SEC) if isinstance(own, int) else USUAL_GRACE_SEC


def loss(spec: FrameworkSpec, pods: str) -> str:
    """What a task lacks if it has no agent."""
    unkept = " and ".join(["its whole log"] * bool(spec.log_claim) + ["its figures"] * bool(spec.metrics))
    if unkept and (spec.recovery or Recovery()) == Recovery():
        return f"{unkept} may be lost"
    return f"hangs go unnoticed and a retry replaces {pods}" + f", and {unkept} may be lost" * bool(unkept)


def without_agent(spec: FrameworkSpec) -> str:
    return f"has no agent, so {loss(spec, 'its pods')}"


def limit(spec: FrameworkSpec, task: TaskSpec) -> str | None:
    """Continues "the role ..."."""
    if not has_command(main_container(task, task.pod.get("spec"))):
        return f"{without_agent(spec)}: its main container has no command"
    if spec.recovery and spec.recovery.in_place and not is_never_restarted(task.pod["spec"]):
        return "is not restarted in place: its restartPolicy is not Never"
    return None
