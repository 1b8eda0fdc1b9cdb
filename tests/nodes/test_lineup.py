"""Ordered roles, with real kubelets and the real scheduler."""

from tests.support.build import SLEEP, UNTIL_GO, container, job, role, template, with_gpu
from tests.support.lineup import after
from tests.support.status import code, retries, tasks

FROM_THE_BARRIER = '. /mnt/frameworkbarrier/injector.sh >/dev/null 2>&1; echo "$RANK $WORLD_SIZE [$FB_PREPARE_IPS]"'


def on_the_claim(a_role):
    template(a_role)["spec"]["volumes"] = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
    container(a_role)["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
    return a_role


def test_prepare_train_and_evaluate_run_in_order_and_hold_no_gpu_before_their_turn(gpus):
    space, log = gpus, gpus.claim_shared_volume() / gpus.name
    note = f">> /shared/{space.name}"
    server = role("server", f"{UNTIL_GO}; echo serving {note}; touch /tmp/ready; {SLEEP}")
    container(server)["readinessProbe"] = {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}
    trainers = with_gpu(role("worker", f"({FROM_THE_BARRIER}) {note}", size=2, succeed_at=2), 2)
    roles = (
        role("prepare", f"{UNTIL_GO}; echo prepared {note}"),
        after(server, prepare="Succeeded"),
        after(trainers, server="Ready"),
        after(with_gpu(role("evaluate", f"echo evaluated {note}")), worker="Succeeded"),
    )
    space.start_controller()
    space.create(job(*map(on_the_claim, roles), gang={}, discovery={"barrier": True, "presets": ["pytorch"]}))
    space.when(lambda status: tasks(status)[0]["state"] == "AttemptRunning")
    space.says("server, worker: waits for prepare to succeed")
    assert list(space.pods()) == ["job-prepare-0"]
    space.let_go("job-prepare-0")
    space.when(lambda status: tasks(status)[1]["state"] == "AttemptRunning")
    space.says("worker: waits for server-0 to be Ready")
    space.let_go("job-server-0")

    status = space.completed()
    assert (code(status), retries(status), [code(task) for task in tasks(status)]) == (0, 0, [0, -220, 0, 0, 0])
    first, second, *ranks, last = log.read_text().splitlines()
    assert (first, second, sorted(ranks), last) == ("prepared", "serving", ["0 2 []", "1 2 []"], "evaluated")
