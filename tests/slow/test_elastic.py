"""An elastic role, with real PyTorch."""

import contextlib
import re

from tests.support.build import SLEEP, container, job, role, with_gpu
from tests.support.status import code, counted, nodes, pod_uids, restarts, retries, tasks
from tests.support.torch import ddp_example
from tests.support.waiting import until


def test_ddp_goes_from_2_to_3_to_2_pods_and_finishes_from_its_checkpoints(gpus):
    space = gpus
    space.start_controller(agents=True)
    space.claim_shared_volume()
    for name, count in (("first", 2), ("second", 1)):
        space.create(job(with_gpu(role(script=SLEEP), count), name=name, gang={}))
        space.running(name)
    framework = ddp_example("elastic.yaml")
    (workers,) = framework["spec"]["taskRoles"]
    # Only a run that begins after the test has made this file comes to an end.
    script = 'test -e "/mnt/$FC_FRAMEWORK_UID.end" && steps=300; exec "$@" --steps=${steps:-1000000000}'
    container(workers)["command"][:0] = ["sh", "-c", script, "sh"]

    def log():
        return space.log_of("job-worker-0", "pytorch")

    def trains_with(size):
        def has_stepped():
            status = space.status()
            run = log().rpartition("starting after restart")[2] if len(tasks(status)) == size else ""
            return status["activity"] == "running" and "restart" not in status["attemptStatus"] and "\nstep " in run

        space.when(lambda status: status["readyTasks"] == f"{size}/{size}")
        until(has_stepped, log)
        return space.status()

    uid = space.create(framework)["metadata"]["uid"]
    space.says("needs 2 GPUs, 1 free")
    space.stop("second")
    before = trains_with(2)
    assert before["message"] == "worker: runs with 2 of 3 tasks, and grows when there is room"

    space.stop("first")
    grown = trains_with(3)
    assert (pod_uids(grown)[:2], restarts(grown), len(set(nodes(grown)))) == (pod_uids(before), 1, 2)

    (space.sandbox.layout.shared / f"{uid}.end").touch()
    with cordoned(space, nodes(grown)[2]):
        space.delete("pods/job-worker-2")
        status = space.completed()
    assert (code(status), retries(status), counted(status), pod_uids(status)) == (0, 0, 0, pod_uids(before))
    first, second = map(int, re.findall(r"resumed at step (\d+)", log()))
    assert 50 <= first < second
    assert float(re.search(r"rank 0 of 2: accuracy (\S+);", log())[1]) > 0.9


@contextlib.contextmanager
def cordoned(space, node):
    space.kubectl("cordon", node)
    try:
        yield
    finally:
        space.kubectl("uncordon", node)
