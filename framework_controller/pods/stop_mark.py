"""Tell a pod that has finished from one that was evicted for its storage limit, and exited 0 on SIGTERM.

Kubernetes calls both Succeeded. Its only word of the eviction is an Event, which may be late or lost. But a kubelet
runs a container's preStop hook only when it stops that container, so the hook can leave a mark.
"""

from framework_controller.pods.template import Json, objects, part

MARK = "frameworkcontroller: the kubelet stopped this container"

_SHELLS = ("sh", "bash")


def add(spec: Json) -> None:
    if not _has_storage_limit(spec):
        return
    for container in objects(spec, "containers", "spec."):
        lifecycle = part(container, "lifecycle", dict, "spec.containers[].")
        own = part(lifecycle, "preStop", dict, "spec.containers[].lifecycle.")
        then = own["exec"].get("command") if isinstance(own.get("exec"), dict) else None
        # A hook of the user's must not come to depend on a shell that the image may lack.
        has_shell = isinstance(then, list) and bool(then) and str(then[0]).rpartition("/")[2] in _SHELLS
        if not own or has_shell:
            path = container.get("terminationMessagePath") or "/dev/termination-log"
            shell = then[0] if then else "/bin/sh"
            own["exec"] = {"command": [shell, "-c", f'echo "{MARK}" >>"$0"; exec "$@"', path, *(then or ())]}


def _has_storage_limit(spec: Json) -> bool:
    """A volume in memory cannot pass its limit, since it is made just that large."""
    folders = (volume.get("emptyDir") for volume in (objects(spec, "volumes", "spec.") if spec.get("volumes") else ()))
    resources = (container.get("resources") for container in objects(spec, "containers", "spec."))
    limits = (each.get("limits") for each in resources if isinstance(each, dict))
    return any(isinstance(each, dict) and "ephemeral-storage" in each for each in limits) or any(
        isinstance(each, dict) and each.get("sizeLimit") and not each.get("medium") for each in folders
    )
