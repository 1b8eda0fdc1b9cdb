from tests.support.build import UNTIL_GO, job, role


def test_a_jobs_life(live):
    client = live.sdk()
    workers = role("worker", f"echo one; echo two $FC_TASK_INDEX; {UNTIL_GO}", succeed_at=1)
    created = client.create({"metadata": {"generateName": "job-"}, "spec": job(workers, keepPods="All")["spec"]})
    name = created.name
    assert (client.wait(name, "Ready").status, [each.uid for each in client.list()]) == ("Running", [created.uid])
    assert client.scale(name, "worker", 2).roles == {"worker": 2}

    following = client.logs(name, "worker", 1, follow=True)
    assert [next(following).text for _ in range(2)] == ["one", "two 1"]
    live.let_go(f"{name}-worker-0", f"{name}-worker-1")
    *_, last = client.watch(name)
    assert (last.succeeded, last.code, list(following), last.chief) == (True, 0, [], ("worker", 0))
    assert [(task.name, task.status) for task in last.tasks] == [("worker-0", "Succeeded"), ("worker-1", "Succeeded")]
    assert [(line.task, line.text) for line in client.logs(name, all_tasks=True, tail=1)] == [
        ("worker-0", "two 0"),
        ("worker-1", "two 1"),
    ]
    assert client.stop(name).succeeded
    client.delete(name)
    assert (client.list(), live.pods()) == ([], {})
