import json

from tests.support.build import BARRIER_DIRECTORY, SLEEP, UNTIL_GO, container, job, policy, role
from tests.support.status import code, retries, tasks
from tests.support.waiting import until


def ips(status):
    return [task["attemptStatus"]["podIP"] for task in tasks(status)]


def output(space, pod):
    return until(lambda: (log := space.log_of(pod)).endswith("done\n") and log.splitlines()[:-1])


def test_the_added_barrier_needs_no_permission_and_serves_a_retried_task_too(live):
    files = f"cd {BARRIER_DIRECTORY}; FB_WORKER_PORT=7; . ./tensorflow.sh; . ./pytorch.sh"
    script = (
        f"{files}; echo $TF_CONFIG; echo $MASTER_ADDR $MASTER_PORT $RANK $WORLD_SIZE; cat hostfile; echo done; {SLEEP}"
    )
    workers = role("worker", script, 2, retry=policy(fancy=True), automountServiceAccountToken=False)
    late = role("ps", SLEEP, schedulingGates=[{"name": "example.com/hold"}])
    live.create(job(workers, late, discovery={"barrier": True}))
    assert live.says("the barrier waits for ps-0")["state"] == "AttemptPreparing"
    live.patch("pods/job-ps-0", {"spec": {"schedulingGates": None}})

    def check():
        first, second, server = ips(live.running())
        config, *rest = output(live, "job-worker-1")
        cluster = {"ps": [f"{server}:2222"], "worker": [f"{first}:7", f"{second}:7"]}
        assert json.loads(config) == {
            "cluster": cluster,
            "task": {"type": "worker", "index": 1},
            "environment": "cloud",
        }
        assert rest == [f"{first} 7 1 2", first, second]

    check()
    live.delete("pods/job-worker-1")
    live.when(lambda status: retries(tasks(status)[1]) == 1)
    check()


def test_the_longest_name_with_a_digit_first_resolves_to_each_attempts_pods_and_its_service_goes_with_it(live):
    name = "1" + "x" * 62
    resolve = "for host in $(cat /etc/volcano/my_role.host); do ping -c1 $host | sed -n '1s/.*(\\(.*\\)).*/\\1/p'; done"
    a_role = role("my-role", f"{resolve}; echo $VC_MY_ROLE_NUM $VK_TASK_INDEX; echo done; {SLEEP}", 2)
    live.create(
        job(a_role, name=name, retryPolicy=policy(fancy=True), discovery={"barrier": True, "presets": ["volcano"]})
    )
    for attempt in (0, 1):
        live.when(lambda status, attempt=attempt: retries(status) == attempt, name)
        status = live.running(name)
        assert (output(live, f"{name}-my-role-1"), status["warnings"]) == ([*ips(status), "2 1"], [])
        live.delete(f"pods/{name}-my-role-0")
    live.delete(f"frameworks/{name}")
    until(lambda: live.get("services")["items"] == [])


def test_master_addr_leads_to_rank_0_at_once_there_and_after_a_retry_never_to_the_last_attempts(live):
    address = "ping -c1 $MASTER_ADDR | sed -n '1s/.*(\\(.*\\)).*/\\1/p' | grep ."
    first_answer = f"until {address}; do [ $RANK = 0 ] && echo missed; sleep 0.2; done 2>/dev/null"
    workers = role("worker", f"{first_answer}; echo done; {SLEEP}", 2)
    live.create(job(workers, retryPolicy=policy(fancy=True), discovery={"presets": ["pytorch"]}))
    for attempt in (0, 1):
        live.when(lambda status, attempt=attempt: retries(status) == attempt)
        master = ips(live.running())[0]
        assert (output(live, "job-worker-0"), output(live, "job-worker-1")) == ([master], [master])
        live.delete("pods/job-worker-0")
    live.stop()
    until(lambda: [each["metadata"]["name"] for each in live.get("services")["items"]] == ["job"])


def test_a_bare_hostname_resolves_also_from_the_host_network(live):
    client = role("client", "ping -c1 job-server-0 && ping -c1 job-server-0.job", succeed_at=1, hostNetwork=True)
    status = live.run(job(client, role("server", SLEEP), discovery={"barrier": True, "dns": True}, gang={}))
    assert code(status) == 0, status["message"]


def test_a_task_that_is_retried_after_a_peer_has_completed_does_not_wait_for_that_peers_name(live):
    second = role("second", f'[ "$FC_TASK_ATTEMPT_ID" = 1 ] || {{ {SLEEP}; }}', retry=policy(1))
    container(second)["env"] = [{"name": "BARRIER_CHECK_TIMEOUT_SEC", "value": "60"}]
    live.create(job(role("first", UNTIL_GO), second, discovery={"barrier": True, "dns": True}))
    live.running()
    live.let_go("job-first-0")
    live.when(lambda status: tasks(status)[0]["state"] == "Completed")
    until(
        lambda: (
            live.kubectl(
                "exec", "job-second-0", "-c", "main", "--", "ping", "-c1", "job-first-0.job", check=False
            ).returncode
        )
    )
    live.delete("pods/job-second-0")
    status = live.completed()
    assert (code(status), retries(tasks(status)[1])) == (0, 1), status["message"]
