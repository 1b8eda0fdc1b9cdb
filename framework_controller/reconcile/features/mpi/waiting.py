"""What a Framework says while its launcher waits for the workers' sshd, or if it has none."""

from collections.abc import Iterator

from framework_controller import times
from framework_controller.api import mpi
from framework_controller.api.names import some
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile.features.mpi import files
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    spec = inputs.framework.spec
    if not mpi.launcher(inputs.framework.whole_spec):
        yield Blocker("NoLauncher", f"the mpi preset needs a role named {mpi.settings(spec).launcher}, to run mpirun")
    if not (found := _waiting_launcher(inputs, status)):
        return
    pod, since = found
    text, shown_from = "the launcher waits for the sshd of", since + times.SLOW_SSHD_SEC
    if absent := [f"{role}-{index}" for role, index in files.workers_not_running(spec, status)]:
        yield Blocker("WaitingForSshd", f"{text} {some(absent, 5)}", stalls=False, shown_from=shown_from)
        return
    port, starts = mpi.port(spec), (task.attempt_status.run_time for task in status.attempt_status.tasks)
    overdue_at = max([since, *(each.timestamp() for each in starts if each)]) + times.SSHD_OVERDUE_SEC
    text += f" its workers to answer{f' on port {port}' if port else ''}"
    yield Blocker("WaitingForSshd", text, stalls=False, shown_from=shown_from, shown_until=overdue_at)
    log = f"kubectl logs -n {inputs.framework.metadata.namespace} {pod} -c {files.WAIT_CONTAINER}"
    yield Blocker("SshdSilent", f"{text}; `{log}` says why they do not", shown_from=overdue_at)


def _waiting_launcher(inputs: Inputs, status: FrameworkStatus) -> tuple[str, float] | None:
    """Its pod, and since when."""
    for task in files.launcher_tasks(inputs.framework.spec, status):
        if task.state is State.PREPARING and (pod := inputs.children.pod_of(task)):
            for container in pod.status.init_container_statuses:
                started = container.state.running and container.state.running.started_at
                if started and container.name == files.WAIT_CONTAINER:
                    return pod.metadata.name, started.timestamp()
    return None
