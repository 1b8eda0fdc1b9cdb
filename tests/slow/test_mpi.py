"""The mpi preset, with real mpirun over real ssh."""

import base64
import json

from framework_controller.documents import yaml_reader
from tests.support import mpi, programs
from tests.support.build import UNTIL_GO, container, policy, template
from tests.support.status import code, pod_uids, restarts, tasks
from tests.support.waiting import until

EXAMPLE = programs.ROOT / "examples" / "mpi" / "allreduce.yaml"
PROGRAM = " ".join(mpi.ALLREDUCE[1:])


def example(major):
    (framework,) = yaml_reader.read_file(EXAMPLE)
    for role in framework["spec"]["taskRoles"]:
        container(role)["image"] = mpi.image(major)
        template(role)["spec"]["terminationGracePeriodSeconds"] = 1
    return framework | {"metadata": {"name": "job"}}, *framework["spec"]["taskRoles"]


def test_the_example_sums_with_open_mpi_5_and_its_workers_end_with_the_launcher(live):
    mpi.image(5)
    done = live.ctl("run", EXAMPLE)
    hosts = [f"allreduce-worker-{index}" for index in (0, 0, 1, 1)]
    assert (done.returncode, mpi.sums(done.stdout)) == (0, [(5, 10, hosts)]), done.stdout + done.stderr
    assert [code(task) for task in tasks(live.completed("allreduce"))] == [0, -220, -220]


def test_open_mpi_4_as_a_user_without_an_account_waits_for_its_workers_and_restarts_in_place(recovering):
    space, (framework, launcher, workers) = recovering, example(4)
    framework["spec"] |= {"recovery": {"inPlace": True}, "retryPolicy": policy(1)}
    framework["spec"]["discovery"]["barrier"] = True
    for role in (launcher, workers):
        template(role)["spec"]["securityContext"] = {"runAsUser": 4321, "runAsGroup": 4321, "fsGroup": 4321}
        container(role)["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    greeting = 'a "$b"\n`c`'
    container(workers)["env"] = [{"name": "GREETING", "value": greeting}]
    hold = {"name": "main", "image": "busybox", "command": ["sh", "-c", f"[ $FC_TASK_INDEX = 0 ] || {{ {UNTIL_GO}; }}"]}
    template(workers)["spec"]["initContainers"] = [hold]
    script = (
        f"mpirun {PROGRAM} && mpirun -n 1 printenv GREETING && [ $FC_RESTART_COUNT = 1 ] && echo again && sleep inf"
    )
    container(launcher)["command"] = ["sh", "-c", script]
    space.create(framework)

    pods = pod_uids(space.says("the launcher waits for the sshd of worker-1"))
    space.let_go("job-worker-1")
    space.when(lambda status: restarts(status) or status["state"] == "Completed")
    until(lambda: "again" in space.log_of("job-launcher-0", "mpi"), lambda: space.log_of("job-launcher-0", "mpi"))
    log, status = space.log_of("job-launcher-0", "mpi"), space.status()
    assert mpi.sums(log) == [(4, 10, [f"job-worker-{index}" for index in (0, 0, 1, 1)])] * 2
    assert (log.count(greeting), pod_uids(status), restarts(status)) == (2, pods, 1)


def test_an_images_own_sshd_answers_the_hostfile_follows_a_rescale_and_the_keys_stay_in_their_secret(live):
    framework, launcher, workers = example(4)
    del framework["spec"]["gang"]
    settings = {"sshDirectory": "/tmp/.ssh", "launcherIsWorker": True, "implementation": "MPICH"}
    framework["spec"]["discovery"] = {"presets": ["mpi"], "mpi": settings}
    # With its usual settings, on port 22. Root's home here is /tmp, which StrictModes wants closed to others.
    own = "chmod 755 /tmp; mkdir -p /var/empty; ssh-keygen -qN '' -f /key; exec $(command -v sshd) -De -h /key"
    container(workers)["command"] = ["sh", "-c", own]
    workers["taskNumber"] = 1
    script = "ssh job-worker-0 'echo plain ssh to $(hostname)' && echo $MPI_HOST"
    script += " && until /etc/mpi/discover_hosts.sh >/found && grep -q worker /found; do sleep 0.1; done && cat /found"
    script += (
        f" && mpirun -x PATH {PROGRAM} && until grep job-worker-1 /etc/mpi/hostfile; do sleep 0.1; done && echo renewed"
    )
    container(launcher)["command"] = ["sh", "-c", f"{script} && sleep inf"]
    live.create(framework)

    def log():
        return live.log_of("job-launcher-0", "mpi")

    live.running()
    until(lambda: mpi.sums(log()), log)
    live.edit("taskRoles/1/taskNumber", 2)
    until(lambda: "renewed" in log(), log)
    assert mpi.sums(log()) == [(4, 3, ["job-launcher-0", "job-worker-0"])]
    assert "plain ssh to job-worker-0\njob-launcher-0,job-worker-0.job\njob-launcher-0:1\njob-worker-0.job:1\n" in log()
    assert "job-worker-1.job:1\nrenewed" in log()

    (secret,) = live.get("secrets")["items"]
    elsewhere = json.dumps([live.get(kind) for kind in ("frameworks", "configmaps", "pods", "events")])
    elsewhere += live.controller.log + live.ctl("logs", "job", "--all").stdout
    for encoded in (secret["data"]["user"], secret["data"]["host"]):
        assert encoded not in elsewhere
        assert base64.b64decode(encoded).decode().splitlines()[1] not in elsewhere
    live.delete("frameworks/job")
    until(lambda: not live.get("secrets")["items"])
