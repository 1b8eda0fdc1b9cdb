import subprocess

from tests.support.build import BARRIER_DIRECTORY, SLEEP, job, role, unscheduled, with_barrier
from tests.support.programs import environment
from tests.support.status import code, result, tasks
from tests.support.waiting import until


def termination_message(status):
    ended = [result(task)["pod"] for task in tasks(status) if "pod" in result(task)]
    return ended[0]["containers"][0]["message"]


def test_it_holds_every_pod_until_the_last_has_an_address_without_polling(live):
    script = f"FB_MY_PS_PORT=1 FB_LATE_PORT=2 . {BARRIER_DIRECTORY}/injector.sh; ls -lnA {BARRIER_DIRECTORY}; {SLEEP}"
    slow_poll = {"BARRIER_CHECK_INTERVAL_SEC": "3000", "BARRIER_CHECK_TIMEOUT_SEC": "3000"}
    early = with_barrier(role("my-ps", script, size=2), **slow_poll)
    live.create(job(early, with_barrier(role("late", script, schedulingGates=[{"name": "example.com/hold"}]))))
    live.when(lambda status: status["addressedTasks"] == "2/3")
    until(lambda: "have no address" in live.log_of("job-my-ps-0", "barrier"))
    assert live.status()["state"] == "AttemptPreparing"

    live.patch("pods/job-late-0", {"spec": {"schedulingGates": None}})
    ips = [task["attemptStatus"]["podIP"] for task in tasks(live.running())]
    log = until(lambda: "tensorflow.sh" in (log := live.log_of("job-my-ps-1")) and log)
    assert f"FB_MY_PS_ADDRESSES={ips[0]}:1,{ips[1]}:1\n" in log
    assert f"FB_LATE_IPS={ips[2]}\n" in log
    files = [(line.split()[0], line.split()[-1]) for line in log.splitlines() if line.startswith("-")]
    plain, scripts = ("framework.json", "hostfile"), ("injector.sh", "pytorch.sh", "tensorflow.sh")
    assert files == [("-rw-r--r--", name) for name in plain] + [("-rwxr-xr-x", name) for name in scripts]


def test_a_timeout_names_the_tasks_without_an_address(live):
    status = live.run(job(with_barrier(role("a"), BARRIER_CHECK_TIMEOUT_SEC="12"), unscheduled("b", size=2)))
    assert code(status) == 201
    assert termination_message(status) == "timed out after 12 s: 2 of 3 tasks have no address: b-0, b-1"


def test_a_missing_permission_is_named_with_a_command_that_grants_it(live):
    status = live.run(job(with_barrier(role(), account="default", BARRIER_CHECK_TIMEOUT_SEC="1")))
    cause, _, command = termination_message(status).partition(" To grant it: ")
    assert (code(status), f"{live.name}:default may not get Frameworks" in cause) == (1, True)

    path = f"{live.sandbox.kubectl.parent}:/usr/bin:/bin"
    variables = environment(PATH=path, KUBECONFIG=live.sandbox.layout.kubeconfig, HOME=live.directory)
    subprocess.run(["sh", "-c", command], env=variables, check=True)
    assert code(live.run(job(with_barrier(role(), account="default"), name="again"))) == 0


def test_it_does_not_hold_up_the_deletion_of_its_pod(live):
    live.create(job(with_barrier(role("a", terminationGracePeriodSeconds=3600)), unscheduled("b")))
    until(lambda: live.has_started("job-a-0", "barrier"))
    until(lambda: "waiting" in live.log_of("job-a-0", "barrier"))
    live.stop()
    assert code(live.completed()) == -210
