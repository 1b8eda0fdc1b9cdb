"""No GPU is kept for a job that waits out a long backoff, whichever way it retries."""

import pytest

from framework_controller.api.grant import Grant
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.frameworks import gang_of
from tests.support import kueue
from tests.support.bench import counts
from tests.support.build import job, policy, role, with_gpu
from tests.support.gangs import allocated, queued, with_token
from tests.support.kueue import WORKLOAD
from tests.support.recovery import ENDPOINT, Recovering, created

SHORT_DELAYS = [0, 0, 1, 2, 4, 8, 16]
WAYS = {
    "attempt": lambda: {"roles": [with_gpu(role())], "retryPolicy": policy(9)},
    "in place": lambda: {"roles": [with_gpu(role())], "retryPolicy": policy(9), "recovery": {"inPlace": True}},
    "task": lambda: {"roles": [with_gpu(role(retry=policy(9)))]},
}


def crash_looping(way, provider):
    spec = WAYS[way]()
    bench = Recovering(job(*spec.pop("roles"), gang={"provider": provider, "placementTimeoutSec": 60}, **spec))
    bench.endpoint, bench.classes = ENDPOINT, kueue.waiting().classes
    return with_token(bench, allocated({"a": {"node0": 1}}) if provider == "builtin" else Grant())


def fail(bench):
    """Its next run is let in, and fails at once."""
    if WORKLOAD in bench.settle().children and "status" not in bench.children[WORKLOAD]:
        kueue.admit(bench).settle()
    bench.bind("a-0").settle().run("a-0")
    return bench.crash("a-0").settle().stop_all() if "recovery" in bench.spec else bench.exit("a-0", 1).settle()


def reserved_gpus(bench):
    if bench.spec["gang"]["provider"] == "kueue":
        return int(WORKLOAD in bench.children)
    gang = gang_of(bench.framework, bench.status, Capacity(), frozenset())
    return gang.gpus if gang else 0


@pytest.mark.parametrize("provider", ["builtin", "kueue"])
@pytest.mark.parametrize("way", WAYS)
def test_gpus_are_kept_through_short_delays_only_and_the_retries_still_run_out(way, provider):
    bench = crash_looping(way, provider)
    for delay in SHORT_DELAYS:
        assert reserved_gpus(fail(bench)) == 1
        bench.wait(delay)
    for delay in (32, 64):
        assert (reserved_gpus(fail(bench)), bench.pods) == (0, [])
        assert (reserved_gpus(bench.settle(after=delay - 1)), bench.pods) == (0, [])
        assert reserved_gpus(bench.settle(after=1)) == 1
    fail(bench)
    retried = bench.tasks()[0] if way == "task" else bench.status
    assert (bench.status.state, bench.outcome.code, counts(retried)[1]) == ("Completed", 1, 9)


def test_a_job_that_is_no_gang_gives_up_its_pods_too():
    bench = created(with_gpu(role(size=2)), retryPolicy=policy(-1))
    for run, delay in enumerate(SHORT_DELAYS):
        assert bench.start_all().crash(f"a-{run % 2}").settle().stop_all().settle(after=delay).pods == ["a-0", "a-1"]
    bench.start_all().crash("a-1").settle()
    assert (bench.pods, bench.status.retry_policy_status.retry_delay_sec) == ([], 32)


def test_the_free_run_in_new_pods_is_not_lost_to_a_long_backoff():
    bench = created(retryPolicy=policy(-1))
    for run, delay in enumerate(SHORT_DELAYS):
        bench.start_all().crash(f"a-{run % 2}").settle().stop_all().settle(after=delay)
    restart = bench.start_all().crash("a-1", "FileExistsError: lock").settle().attempt.restart
    assert (restart.counted, restart.delay_sec) == (False, 30)


def with_one_task_backing_off(bench):
    for delay in [0, *SHORT_DELAYS]:
        bench.settle(after=delay).bind(*bench.pods).settle().run(*bench.pods).exit("a-1", 1).settle()
    return bench


def test_only_the_gpu_of_the_task_that_backs_off_is_given_up():
    bench = with_token(queued(with_gpu(role(size=2, retry=policy(-1))), gang={"provider": "builtin"}), allocated())
    assert (reserved_gpus(with_one_task_backing_off(bench)), bench.pods) == (1, ["a-0"])
    assert (reserved_gpus(bench.settle(after=32)), bench.pods, bench.outcome) == (2, ["a-0", "a-1"], None)


def test_kueues_quota_is_kept_while_a_peer_runs_and_no_pod_is_made_without_it():
    bench = with_one_task_backing_off(kueue.admit(kueue.waiting(with_gpu(role(size=2, retry=policy(-1))))))
    assert WORKLOAD in bench.children
    assert WORKLOAD not in bench.exit("a-0", 0).settle().children
    assert (bench.settle(after=32).pods, bench.outcome) == ([], None)
    assert bench.status.message == "waiting for Kueue in queue team"
    assert (kueue.admit(bench).settle().pods, counts(bench.status)) == (["a-1"], (0, 0))
