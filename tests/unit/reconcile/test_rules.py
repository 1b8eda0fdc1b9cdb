"""Each rule of the judge by itself, and then their order."""

import dataclasses
from itertools import combinations

import pytest
from msgspec.structs import replace

from framework_controller.agent.protocol import NO_RESULT
from framework_controller.api.grant import Allocation, Grant
from framework_controller.reconcile.judge import RULES
from framework_controller.reconcile.model.peers import Peers
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import (
    BeginSave,
    BeginStage,
    EndAttempt,
    Postpone,
    Requeue,
    Resize,
    RestartInPlace,
)
from tests.support import kueue
from tests.support.bench import START, Bench
from tests.support.build import job, policy, role, with_gpu
from tests.support.errors import api_error
from tests.support.gangs import (
    ALONE,
    HEAD,
    TIMEOUT,
    TRYING,
    admitted,
    allocated,
    half_placed,
    placing,
    queued,
    with_token,
)
from tests.support.lineup import after, become_ready, elastic, finish, offer, ordered, start
from tests.support.nodes import leased
from tests.support.recovery import SAVES, dumping, held, replacing, saving, stopping, training, updated

DENIED = api_error(403, "Forbidden", "denied by policy")
VOLCANO = {"provider": "volcano"}
PREEMPTED = Grant(allocation=Allocation(is_preempted=True))
BARRED = allocated(off_limits=frozenset({"node1"}))
WANTED = allocated(others_wait=True)
SHOWING = allocated({"a": {"node0": 1}}, fits=False, awaits_nodes=True, others_wait=True)
ELSEWHERE = Grant(has_token=True, is_head=True, has_senior_elsewhere=True, others_hold=True)

# The terms on which a gang queues again. BRIEF stands for any backoff of 2 to 5 s.
BRIEF = 2
AT_ONCE = Requeue()
BRIEFLY = Requeue(backoff_sec=BRIEF)
COUNTED = Requeue(has_failed=True, backoff_sec=BRIEF)
UNPINNED = Requeue(has_failed=True, keeps_reservation=True)
AFTER_A_TRY = Requeue(has_failed=True, backoff_sec=40)
REFUSED = Requeue(has_failed=True, backoff_sec=40, refused_by=("node0",))
NOT_ASKING = Requeue(stall_sec=TIMEOUT)
STALLED = Requeue(backoff_sec=BRIEF, stall_sec=4 * TIMEOUT)


def started(*roles, **spec):
    return Bench(job(*roles, **spec)).settle()


def awaited(state, **options):
    return start(ordered(role("a", size=2, fail_at=-1, **options), after(role("b"), a=state)))


def with_service(service):
    """The next stage needs it, and is waiting for its turn."""
    roles = role("a"), service, after(role("c"), a="Succeeded", b="Ready")
    return finish(with_token(start(ordered(*roles, gang={"placementTimeoutSec": TIMEOUT})), Grant()), "a-0")


def restarted_blind(bench):
    bench.forget()
    return bench


def never_shown():
    """The server has accepted the ConfigMap, and the watch says nothing."""
    bench = Bench(job(), object_local_cache_creation_timeout_sec=100)
    bench.show = lambda name: None
    return bench.settle()


def refusing(bench, name):
    bench.refusals["create", name] = DENIED
    return bench


def evicted(bench, pod):
    return bench.show(f"job-{pod}", phase="Failed", reason="Evicted")


def with_refused_member(**spec):
    """Its policy would tolerate the failure."""
    bench = with_token(queued(role("a"), role("b", fail_at=-1), **spec))
    refusing(bench, "job-b-0")
    while not bench.expectations.refusals:
        for action in bench.plan().actions:
            bench.perform(action)
    return bench


def with_token_only():
    bench = with_token(queued())
    bench.plan()
    return bench


def being_deleted(bench):
    bench.metadata["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    return bench


def with_gang_status(bench, **fields):
    bench.status = replace(bench.status, gang=replace(bench.status.gang, **fields))
    return bench


def unpinned(bench, rounds_lost=1):
    return with_gang_status(bench, pinned=False, rounds_lost=rounds_lost)


def with_promised_node(bench):
    (cached,) = bench.cache.pods.named("job-a-1")
    cached.node_promised_at = bench.now + 30
    return bench


def with_retried_member(**spec):
    return admitted(role(size=2, retry=policy(1)), **spec).run("a-0", "a-1").exit("a-1", 1).settle()


def following(other):
    bench = Bench(job(after=["other"]))
    return with_peers(bench, Peers({"other": other.framework}))


def with_peers(bench, peers):
    bench.peers = peers
    return bench


def told_to_shrink(bench):
    return offer(bench, 2, gives_way=True)


def in_place(code):
    return "restart in place", code


def recheck(seconds):
    return Recheck(START + seconds)


# For each rule: a situation, how to get there, and the answer. A number is the code with which the attempt ends.
CASES = {
    "the ConfigMap is lost": [
        ("it is there", started, None),
        ("it is not made yet", lambda: started(executionType="Create"), None),
        ("it is being deleted", lambda: started().begin_deletion("job-attempt"), -100),
        ("it has gone", lambda: started().remove("job-attempt"), -100),
        ("a new controller has not seen it yet", lambda: restarted_blind(started()), None),
        ("the watch is late", lambda: never_shown().wait(99), recheck(100)),
        ("the watch never shows it", lambda: never_shown().wait(100), -110),
    ],
    "the spec is invalid": [
        ("it is valid", started, None),
        ("a size is text", lambda: started().resize("many"), -200),
    ],
    "a hold ends": [
        ("a retry is left", stopping, None),
        ("it has time left", held, recheck(1000)),
        ("its time is over", lambda: held().wait(900), 1),
        ("it is updated just then", lambda: updated(held().wait(900)), recheck(1000)),
        ("it is stopped", lambda: held().edit(executionType="Stop"), 1),
        ("it is suspended", lambda: held().edit(suspend=True), 1),
        ("its deadline comes", lambda: held().edit(activeDeadlineSec=50), 1),
    ],
    "Stop": [
        ("Start", started, None),
        ("Create", lambda: started().edit(executionType="Create"), None),
        ("Stop", lambda: started().edit(executionType="Stop"), -210),
    ],
    "a Framework of `after` can no longer succeed": [
        ("it does not exist yet", lambda: started(after=["other"]), None),
        ("it runs", lambda: following(started()), None),
        ("it has failed", lambda: following(started().exit("a-0", 1).settle()), -351),
        ("it was stopped", lambda: following(started(executionType="Stop")), -351),
        ("it was deleted", lambda: with_peers(following(started()).settle(), Peers()), -351),
        (
            "it succeeded first",
            lambda: with_peers(following(started().exit("a-0", 0).settle()).settle(), Peers()),
            None,
        ),
        ("it waits for this one", lambda: with_peers(started(after=["other"]), Peers(cycle=("other", "job"))), -351),
    ],
    "the ConfigMap is unconfirmed": [
        ("it is in the cache", started, None),
        ("it is stored and not in the cache", lambda: restarted_blind(started()), Postpone),
    ],
    "a node has fallen silent": [
        ("every agent is heard", leased, None),
        ("its lease is withheld", lambda: leased().testify("a-1").settle(after=4), Postpone),
        ("no proof has come", lambda: leased().testify("a-1").settle(after=4).settle(after=16), None),
    ],
    "a save is under way": [
        ("all are at it", saving, Postpone),
        ("one has exited", lambda: saving().report("a-0", phase="Stopped", save="Ended"), Postpone),
        ("all have", lambda: saving().report("a-0", "a-1", save="Ended"), None),
        ("the one that prints has saved", lambda: saving().report("a-0", save="Saved"), None),
        (
            "another has printed before",
            lambda: saving().report("a-0", save="Saved").report("a-1", save="Asked", checkpoint={"ageSec": 9}),
            Postpone,
        ),
        ("none has a handler", lambda: saving().report("a-0", "a-1", save="NoHandler"), None),
        ("its agents are too old to know the order", lambda: saving().report("a-0", "a-1").wait(15), None),
        ("the time is up", lambda: saving().wait(101), None),
    ],
    "a gang loses a pod before admission": [
        ("nothing is lost", placing, None),
        ("evicted", lambda: evicted(placing(), "a-1"), (-130, BRIEFLY)),
        ("deleted", lambda: placing().remove("job-a-1"), (-130, BRIEFLY)),
        ("a failure that is not transient", lambda: placing().exit("a-1", 1), None),
        ("after admission", lambda: evicted(admitted(), "a-1"), None),
        ("under an outside scheduler", lambda: evicted(placing(gang=VOLCANO), "a-1"), None),
        ("no gang", lambda: evicted(started(), "a-0"), None),
    ],
    "a gang can never be whole": [
        ("every member is alive", placing, None),
        ("a pod is refused", with_refused_member, -310),
        ("a pod is refused under an outside scheduler", lambda: with_refused_member(gang=VOLCANO), -310),
        ("the member will be retried", lambda: placing(role(size=2, retry=policy(1))).exit("a-1", 1), None),
        ("it ran under an outside scheduler", lambda: placing(gang=VOLCANO).bind("a-1").exit("a-1", 1), None),
        ("after admission", lambda: admitted().exit("a-1", 1), None),
    ],
    "an agent ends between two runs": [
        ("the command has failed", lambda: training().exit("a-0", 143), None),
        ("it has given up", lambda: replacing().exit("a-0", 143, message=NO_RESULT), in_place(-135)),
        ("the run is still being stopped", lambda: stopping().exit("a-1", 143, message=NO_RESULT), None),
    ],
    "completion": [
        ("tasks still run", lambda: started(role(size=2)).exit("a-0", 0), None),
        ("all have succeeded", lambda: started(role(size=2)).exit("a-0", 0).exit("a-1", 0), 0),
        ("one has failed", lambda: started(role(size=2)).exit("a-1", 7), 7),
        ("it will be retried", lambda: started(role(retry=policy(1))).exit("a-0", 7), None),
        ("its agent holds its pod", lambda: training().crash("a-0"), in_place(1)),
        ("no retry is left", lambda: training(retryPolicy=policy(0)).crash("a-0"), 1),
        ("the run has had its verdict", lambda: stopping().exit("a-1", 1), None),
        ("too few have failed", lambda: started(role(size=3, fail_at=2)).exit("a-0", 7), None),
        ("enough have succeeded", lambda: started(role(size=2, succeed_at=1)).exit("a-1", 0), 0),
        ("every failure is tolerated", lambda: started(role(fail_at=-1)).exit("a-0", 7), 0),
    ],
    "a dependency can no longer be met": [
        ("nothing has failed", lambda: awaited("Succeeded").exit("a-0", 0), None),
        ("a task has failed", lambda: awaited("Succeeded").exit("a-0", 1), -350),
        ("it will be retried", lambda: awaited("Succeeded", retry=policy(1)).exit("a-0", 1), None),
        ("one success would do", lambda: awaited("Succeeded", succeed_at=1).exit("a-0", 1), None),
        ("it will never be Ready", lambda: awaited("Ready", succeed_at=1).exit("a-0", 1), -350),
        ("it has been Ready", lambda: become_ready(awaited("Ready"), "a-0", "a-1").exit("a-0", 1), None),
    ],
    "deadline": [
        ("there is none", lambda: started().wait(10**6), None),
        ("one second is left", lambda: started(activeDeadlineSec=50).wait(49), recheck(50)),
        ("it has passed", lambda: started(activeDeadlineSec=50).wait(50), -240),
        ("the job is suspended", lambda: started(activeDeadlineSec=50, suspend=True).wait(50), None),
    ],
    "suspension": [
        ("it is not asked for", started, None),
        ("the attempt has begun", lambda: started().edit(suspend=True), -131),
        ("the attempt has made nothing", lambda: started(suspend=True), None),
    ],
    "a gang is preempted": [
        ("it runs on", admitted, None),
        ("it runs", lambda: with_token(admitted(), PREEMPTED), -132),
        ("it places", lambda: with_token(placing(), PREEMPTED), -132),
        ("it has nothing to give", lambda: with_token(queued().settle(), PREEMPTED), None),
        ("it waits for Kueue", kueue.waiting, None),
        ("Kueue has admitted it", kueue.running, None),
        ("Kueue evicts it", lambda: kueue.evict(kueue.running()), -132),
        ("its Workload is being deleted", lambda: kueue.running().begin_deletion(kueue.WORKLOAD), -132),
        ("so is the Framework", lambda: being_deleted(kueue.running().begin_deletion(kueue.WORKLOAD)), None),
        ("a new controller has not seen its Workload", lambda: restarted_blind(kueue.running()), None),
        ("it has grown", lambda: kueue.running().resize(3), -130),
        ("it has shrunk", lambda: kueue.running().resize(1), None),
    ],
    "a hang": [
        ("a task is at work", lambda: training().fall_silent("a-0"), None),
        ("the stacks are awaited", lambda: dumping().dump("a-0").wait(5), recheck(112)),
        ("all stacks have come", lambda: dumping().dump("a-0").dump("a-1"), in_place(-340)),
        ("no retry is left", lambda: dumping(retryPolicy=policy(0)).dump("a-0").dump("a-1"), -340),
        ("one stack does not come", lambda: dumping().dump("a-0").wait(12), in_place(-340)),
    ],
    "an elastic role changes its size": [
        ("the offer is its size", elastic, None),
        ("there is more room", lambda: offer(elastic(), 3), ({"a": 3}, in_place(-134))),
        ("it has no agents", lambda: offer(elastic(a_role=role(restartPolicy="OnFailure")), 3), ({"a": 3}, -134)),
        ("there is less", lambda: offer(elastic(3), 2), ({"a": 2}, in_place(-134))),
        ("a task has succeeded", lambda: offer(elastic(3), 2).exit("a-0", 0), None),
        ("it is to give way, and a task's success is news", lambda: told_to_shrink(elastic(3).exit("a-0", 0)), None),
        ("that success is stored", lambda: told_to_shrink(elastic(3).exit("a-0", 0).settle()), -132),
        ("it has shrunk already", lambda: told_to_shrink(elastic(2).exit("a-0", 0).settle()), None),
        ("it may not become so small", lambda: offer(elastic(2), 1, gives_way=True), -132),
        ("it is stopping anyway", lambda: offer(elastic(3).begin_deletion("job-a-0").settle(), 2), None),
        ("a new pod has no node yet", lambda: offer(elastic(), 3).settle().stop_all(), recheck(130)),
        ("it has found none", lambda: offer(elastic(), 3).settle().stop_all().wait(30), ({"a": 2}, in_place(-134))),
        ("it is scaled while placing", lambda: placing(role(size=3) | {"minTaskNumber": 1}).resize(2), -130),
    ],
    "a save is over": [
        ("it has not begun", training, None),
        ("it was resumed meanwhile, and has given up its room", lambda: saving().edit(suspend=False), -131),
        (
            "its deadline was extended",
            lambda: training(recovery=SAVES, activeDeadlineSec=100).edit(activeDeadlineSec=999),
            in_place(-138),
        ),
    ],
    "an update": [
        ("there is none", training, None),
        ("its pods can stay", lambda: updated(training()), in_place(-138)),
        ("they cannot", lambda: updated(training(recovery={"inPlace": False})), -138),
        ("it can save", lambda: updated(training(recovery=SAVES)), ("saves", -138)),
        ("it has no pods yet", lambda: updated(queued()), None),
    ],
    "a run goes badly": [
        ("it is not asked to fail", lambda: training().report("a-0", lostLoss="loss"), None),
        (
            "it is",
            lambda: training(recovery={"failOn": ["LossNotFinite"]}).report("a-0", lostLoss="loss"),
            in_place(-341),
        ),
        (
            "a nan is not worth saving",
            lambda: training(recovery=SAVES | {"failOn": ["LossNotFinite"]}).report("a-0", lostLoss="loss"),
            in_place(-341),
        ),
        (
            "a slow run is",
            lambda: training(recovery=SAVES | {"failOn": ["Slowdown"]}).report(
                "a-0", slowdown={"stepSec": 2, "usualSec": 1}
            ),
            ("saves", -342),
        ),
    ],
    "a restart in place takes too long": [
        ("none is under way", lambda: training().wait(999), None),
        ("a task has time left to stop", lambda: stopping().wait(299), recheck(400)),
        ("a task has not stopped", lambda: stopping().wait(300), 1),
        ("all have stopped", lambda: stopping().report("a-0", "a-1", phase="Stopped").wait(300), None),
        ("the next attempt is held", lambda: stopping().edit(executionType="Create"), 1),
        ("a gang's new pod has time left", lambda: replacing(gang={}).wait(299), recheck(400)),
        ("a gang's new pod finds no node", lambda: replacing(gang={}).wait(300), -130),
        ("it has found one", lambda: replacing(gang={}).bind("a-1").wait(999), None),
        ("peers wait for it without a gang", lambda: replacing(discovery={"dns": True}).wait(300), -130),
        ("nobody waits for it", lambda: replacing().wait(999), None),
    ],
    "start timeout": [
        ("there is none", lambda: started().wait(10**6), None),
        ("one second is left", lambda: started(startTimeoutSec=30).wait(29), recheck(30)),
        ("one task is late", lambda: started(role(size=2), startTimeoutSec=30).run("a-0").wait(30), -320),
        ("all have started", lambda: started(startTimeoutSec=30).run("a-0").wait(30), None),
        ("the gang is not admitted", lambda: placing(startTimeoutSec=30).wait(30), None),
    ],
    "a gang no longer wants its turn": [
        ("it still does", placing, None),
        ("scaled to 0", lambda: placing().resize(0), -130),
        ("deleted", lambda: being_deleted(placing()), -130),
        ("held before it made anything", lambda: with_token_only().edit(executionType="Create"), -130),
        ("suspended before it made anything", lambda: with_token_only().edit(suspend=True), -130),
        ("held when its pods exist", lambda: placing().edit(executionType="Create"), None),
        ("scaled to 0 after admission", lambda: admitted().resize(0), None),
    ],
    "a gang's try fails": [
        ("it lands where it should", lambda: placing(with_gpu(role()), grant=BARRED).bind("a-0"), None),
        (
            "it lands on a reserved node",
            lambda: placing(with_gpu(role()), grant=BARRED).bind("a-0", node="node1"),
            (-130, AFTER_A_TRY),
        ),
        ("its pod asks for nothing", lambda: placing(role(), grant=BARRED).bind("a-0", node="node1"), None),
        ("every pod has a node", lambda: placing().bind("a-0", "a-1").wait(999), None),
        ("the head holds", lambda: half_placed().wait(TIMEOUT - 1), recheck(TIMEOUT)),
        ("the head's time is over", lambda: half_placed().wait(TIMEOUT), (-130, COUNTED)),
        (
            "two lost rounds make it four times as long",
            lambda: with_gang_status(half_placed(), rounds_lost=2).wait(TIMEOUT),
            recheck(4 * TIMEOUT),
        ),
        ("a pod has just been placed", lambda: placing().wait(TIMEOUT).bind("a-0"), recheck(TIMEOUT + 15)),
        ("nobody will make room", lambda: half_placed(grant=ALONE).wait(TIMEOUT), (-130, STALLED)),
        ("a short try is refused", lambda: half_placed(grant=TRYING).wait(3), (-130, AT_ONCE)),
        ("a short try has no answer yet", lambda: placing(grant=TRYING).wait(14), recheck(15)),
        ("a short try gets no answer", lambda: placing(grant=TRYING).wait(15), (-130, AT_ONCE)),
        (
            "a senior of another queue holds the rest",
            lambda: half_placed(grant=ELSEWHERE).wait(15),
            (-130, BRIEFLY),
        ),
        ("it can create nothing", lambda: refusing(with_token(queued(), HEAD), "job-attempt").settle().wait(999), None),
        ("a pinned pod is refused", lambda: half_placed(grant=WANTED).wait(3), (-130, UNPINNED)),
        ("a free one is refused", lambda: unpinned(half_placed(grant=WANTED)).wait(10), (-130, REFUSED)),
        ("each try is twice as long", lambda: unpinned(half_placed(grant=WANTED), 3).wait(10), recheck(40)),
        ("it has no answer", lambda: placing(grant=WANTED).wait(30), recheck(60)),
        ("nobody else wants the room", lambda: unpinned(half_placed(grant=allocated())).wait(10), recheck(TIMEOUT)),
        ("its room has gone", lambda: with_token(half_placed(), allocated(fits=False)).wait(3), (-130, AT_ONCE)),
        ("no node is promised", lambda: half_placed(grant=SHOWING).wait(TIMEOUT), (-130, NOT_ASKING)),
        ("a node is promised", lambda: with_promised_node(half_placed(grant=SHOWING)).wait(TIMEOUT), recheck(930)),
        (
            "it alone waits for one",
            lambda: half_placed(grant=allocated(fits=False, awaits_nodes=True)).wait(9999),
            None,
        ),
        (
            "Kueue has admitted more than fits",
            lambda: kueue.admit(kueue.waiting()).settle().bind("a-0").settle().wait(TIMEOUT),
            (-130, BRIEFLY),
        ),
        ("an outside scheduler keeps the queue", lambda: half_placed(gang=VOLCANO).wait(999), None),
    ],
    "a gang's retried task finds no node": [
        ("no task is retried", lambda: admitted().wait(999), None),
        ("it has time left", lambda: with_retried_member().wait(TIMEOUT - 1), recheck(TIMEOUT)),
        ("its time is over", lambda: with_retried_member().wait(TIMEOUT), -130),
        ("it has found one", lambda: with_retried_member().bind("a-1").wait(999), None),
        ("a scale-up added it", lambda: admitted().wait(5).resize(3).settle().wait(999), None),
        ("under an outside scheduler", lambda: with_retried_member(gang=VOLCANO).wait(999), None),
    ],
    "a gang waits while it holds GPUs": [
        ("the role that runs on has none", lambda: with_service(role("b")).wait(999), None),
        ("it has time left", lambda: with_service(with_gpu(role("b"))), recheck(TIMEOUT)),
        ("its time is over", lambda: with_service(with_gpu(role("b"))).wait(TIMEOUT), -130),
    ],
    "an elastic role changes its size without a restart": [
        ("the offer is its size", elastic, None),
        ("it is stopping anyway", lambda: offer(elastic(3).begin_deletion("job-a-0").settle(), 2), ({"a": 2}, None)),
    ],
    "the next stage is due": [
        ("there is none", lambda: started().exit("a-0", 0), None),
        ("this one is at work", lambda: start(ordered()), None),
        ("a pod is still there", lambda: start(ordered()).exit("a-0", 0), None),
        ("the last pod has gone", lambda: start(ordered()).exit("a-0", 0).remove("job-a-0"), BeginStage(1, {"b"})),
    ],
}


def in_short(answer):
    match answer:
        case Postpone():
            return Postpone
        case EndAttempt(outcome, requeue=None):
            return outcome.code
        case EndAttempt(outcome, requeue=terms):
            return outcome.code, dataclasses.replace(terms, backoff_sec=BRIEF) if 2 <= terms.backoff_sec <= 5 else terms
        case RestartInPlace():
            return in_place(answer.outcome.code)
        case BeginSave(save):
            return "saves", save.completion_status.code
        case Resize(sizes, then=then):
            return sizes, in_short(then)
    return answer


@pytest.mark.parametrize(
    ("rule", "arrange", "expected"),
    [
        pytest.param(rule, arrange, expected, id=f"{rule}: {situation}")
        for rule, cases in CASES.items()
        for situation, arrange, expected in cases
    ],
)
def test_a_rule(rule, arrange, expected):
    assert in_short(arrange().ask(rule)) == expected


def test_every_rule_has_its_table_in_the_order_of_precedence():
    assert [rule.name for rule in RULES] == list(CASES)


# In order of precedence: what happens, and the code that it gives.
EVENTS = {
    "ConfigMap deleted": (lambda bench: bench.begin_deletion("job-attempt"), -100),
    "Stop": (lambda bench: bench.edit(executionType="Stop"), -210),
    "completion": (lambda bench: bench.exit("a-0", 0), 0),
    "deadline": (lambda bench: bench.edit(activeDeadlineSec=5), -240),
    "suspension": (lambda bench: bench.edit(suspend=True), -131),
    "start timeout": (lambda bench: bench.edit(startTimeoutSec=5), -320),
}


@pytest.mark.parametrize(("winner", "loser"), list(combinations(EVENTS, 2)))
def test_of_two_things_that_happen_at_once_the_earlier_rule_gives_the_outcome(winner, loser):
    bench = started(role(size=2, succeed_at=1), activeDeadlineSec=1000).wait(10)
    for name in (loser, winner):
        EVENTS[name][0](bench)
    bench.plan()
    assert bench.outcome.code == EVENTS[winner][1]


def test_a_new_controller_gives_no_verdict_on_the_tasks_before_it_has_seen_the_config_map():
    bench = restarted_blind(started()).exit("a-0", 1)
    bench.plan()
    assert bench.outcome is None
    assert bench.settle().outcome.code == 1


def test_the_deadline_counts_retry_delays_but_not_suspension_and_cuts_a_delay_short():
    bench = Bench(job(activeDeadlineSec=100, retryPolicy=policy(fancy=True))).settle().settle(after=60)
    bench.spec["suspend"] = True
    bench.settle().settle(after=10_000)
    bench.spec["suspend"] = False
    bench.settle().exit("a-0", 201).settle().settle(after=39)
    assert (bench.outcome.code, bench.wake_at) == (201, bench.now + 1)
    assert (bench.settle(after=1).outcome.code, bench.status.state) == (-240, "Completed")


def test_the_start_timeout_spares_a_task_that_ran_unseen_and_one_added_later():
    bench = Bench(job(role(size=2, retry=policy(1)), startTimeoutSec=30)).settle().run("a-0")
    bench.exit("a-1", 1).settle().settle(after=5)
    bench.spec["taskRoles"][0]["taskNumber"] = 3
    assert bench.settle().settle(after=1000).outcome is None
