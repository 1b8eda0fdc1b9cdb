import pytest

from framework_controller.api.status import State
from framework_controller.reconcile.model.actions import Create, Delete, DeleteFramework, LookUp, Patch
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.plan import Change
from framework_controller.reconcile.provide import SMALLEST_BATCH
from tests.support.bench import START, Bench, ended
from tests.support.build import job, policy, role, template
from tests.support.errors import api_error


def first_pod_creation(bench):
    bench.perform(*bench.plan().actions)
    return bench.plan().actions[0]


def reply_only(bench, create):
    """The server made the child and said so, and the watch is silent."""
    bench.children[create.name] = create.manifest
    create.manifest["metadata"]["uid"] = "replied"
    bench.known(create.name).created(bench.decoded(create.name))


def test_a_task_passes_through_every_state():
    bench = Bench(job(role(retry=policy(fancy=True))))
    seen = []

    def note():
        bench.plan()
        seen.append(bench.tasks()[0].state)

    create = first_pod_creation(bench)
    note()
    reply_only(bench, create)
    note()
    bench.show("job-a-0")
    note()
    bench.show("job-a-0", phase="Running")
    note()
    bench.exit("a-0", 200)
    note()
    bench.cache.pods.find("job-a-0", "replied").deletion_asked = True
    note()
    bench.begin_deletion("job-a-0")
    note()
    bench.metadata["deletionTimestamp"] = "2027-01-01T00:00:00Z"  # which holds the retry back
    bench.remove("job-a-0")
    note()
    bench.spec["executionType"] = "Stop"
    note()
    assert seen == list(State)


def test_addresses_go_from_null_to_empty_to_a_value_and_stay():
    bench = Bench(job())

    def addresses():
        attempt = bench.tasks()[0].attempt_status
        return attempt.pod_ip, attempt.pod_host_ip, attempt.pod_node_name

    bench.plan()
    assert addresses() == (None, None, None)
    bench.settle()
    assert addresses() == ("", "", "")
    bench.children["job-a-0"]["spec"]["nodeName"] = "n"
    bench.show("job-a-0", podIP="1.1.1.1", hostIP="2.2.2.2").settle().show("job-a-0", podIP="").settle()
    assert addresses() == ("1.1.1.1", "2.2.2.2", "n")


def test_run_time_is_the_first_ever_outside_and_the_attempts_own_inside():
    bench = Bench(job(retryPolicy=policy(1))).settle().run("a-0")
    bench.exit("a-0", 1).settle(after=100)
    assert bench.status.attempt_status.run_time is None
    bench.run("a-0")
    assert (bench.status.run_time.timestamp(), bench.status.attempt_status.run_time.timestamp()) == (START, START + 100)


def test_run_time_stays_null_for_a_job_too_quick_to_be_seen():
    bench = Bench(job()).settle().exit("a-0", 0).settle()
    assert (bench.status.state, bench.status.run_time, bench.tasks()[0].run_time) == (State.COMPLETED, None, None)


def test_a_framework_stays_running_while_its_only_task_restarts():
    bench = Bench(job(role(retry=policy(1)))).settle().run("a-0").exit("a-0", 1).settle()
    assert (bench.status.state, bench.tasks()[0].state) == (State.RUNNING, State.PREPARING)


def test_phase_unknown_changes_nothing():
    bench = Bench(job()).settle().run("a-0")
    before = bench.status
    assert bench.show("job-a-0", phase="Unknown").settle(after=1000).status == before


def test_an_outcome_is_stored_before_its_pod_is_deleted():
    plan = Bench(job()).settle().exit("a-0", 0).plan()
    assert (plan.change, [type(action) for action in plan.actions]) == (Change.URGENT, [Delete])


def test_only_the_last_address_is_written_at_once():
    bench = Bench(job(role(size=2))).settle()
    assert bench.show("job-a-0", podIP="1.1.1.1").plan().change is Change.ROUTINE
    assert bench.show("job-a-1", podIP="1.1.1.2").plan().change is Change.URGENT


@pytest.mark.parametrize(("size", "batch"), [(100, SMALLEST_BATCH), (200, 101), (1200, 500)])
def test_one_pod_of_each_role_is_tried_first_and_the_rest_follow_in_batches(size, batch):
    bench = Bench(job(role("a", size=size), role("b", size=2)))
    first_pod_creation(bench)
    probes = bench.plan().actions
    assert [action.name for action in probes] == ["job-a-0", "job-b-0"]
    bench.perform(probes[0])
    assert len(bench.plan().actions) == batch


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        (422, "spec.containers[0].image: Required value", -200),
        (413, "Request entity too large", -200),
        (400, 'Pod in version "v1" cannot be handled as a Pod: json: cannot unmarshal number', -200),
        (400, "admission webhook denied the request", -310),
        (403, "violates PodSecurity", -310),
        (403, "exceeded quota: pods", None),
        (400, "the object provided is unrecognized", None),
        (409, "already exists", None),
        (429, "too many requests", None),
        (500, "etcd is away", None),
        (None, "connection reset", None),
    ],
)
def test_refusals(status, message, code):
    bench = Bench(job())
    bench.fail(first_pod_creation(bench), api_error(status, "", message))
    bench.settle()
    assert bench.codes() == [code]
    if code:
        assert message in bench.outcome.diagnostics
    else:
        assert (bench.pods, bench.wake_at > bench.now) == ([], True)
        assert bench.settle(after=1).pods == ["a-0"]


def test_a_taken_name_holds_back_that_task_alone():
    bench = Bench(job(role(size=2)))
    bench.fail(first_pod_creation(bench), api_error(409, "AlreadyExists", "already exists"))
    assert bench.settle().pods == ["a-1"]


def test_a_template_of_the_wrong_shape_fails_with_its_path():
    broken = role()
    template(broken)["spec"]["containers"][0]["env"] = {"A": "b"}
    outcome = Bench(job(broken)).settle().outcome
    assert (outcome.code, "task.pod.spec.containers[0].env must be a list" in outcome.diagnostics) == (-200, True)


def test_a_child_that_the_watch_never_shows_times_out():
    for_pod = Bench(job(), object_local_cache_creation_timeout_sec=40)
    reply_only(for_pod, first_pod_creation(for_pod))
    assert for_pod.settle().settle(after=39).outcome is None
    assert (for_pod.settle(after=1).outcome.code, for_pod.children) == (-111, {})

    for_map = Bench(job(), object_local_cache_creation_timeout_sec=40)
    reply_only(for_map, *for_map.plan().actions)
    assert for_map.settle().status.state is State.CREATION_REQUESTED
    assert (for_map.settle(after=40).outcome.code, for_map.children) == (-110, {})


def test_a_pod_whose_creation_was_not_recorded_is_adopted():
    bench = Bench(job())
    bench.perform(first_pod_creation(bench))
    plan = bench.plan()
    assert (plan.actions, bench.tasks()[0].attempt_status.pod_uid) == ((), bench.children["job-a-0"]["metadata"]["uid"])


@pytest.mark.parametrize("key", ["FC_TASK_UID", "FC_TASK_ATTEMPT_ID"])
def test_a_pod_of_another_task_or_attempt_is_replaced_not_adopted(key):
    bench = Bench(job())
    create = first_pod_creation(bench)
    create.manifest["metadata"]["annotations"][key] = "9"
    bench.perform(create)
    assert [type(action) for action in bench.settle().actions] == [Delete, Create]


def test_somebody_elses_pod_of_the_same_name_is_left_alone():
    bench = Bench(job())
    create = first_pod_creation(bench)
    create.manifest["metadata"]["ownerReferences"] = []
    bench.perform(create)
    assert (bench.settle().actions, bench.tasks()[0].attempt_status.pod_uid) == ([], None)


def test_an_unanswered_create_is_settled_before_the_job_completes():
    bench = Bench(job())
    first_pod_creation(bench)
    bench.expectations.unanswered["job-a-0"] = bench.now + 30
    bench.spec["executionType"] = "Stop"
    assert bench.settle().status.state is State.DELETION_PENDING
    assert bench.wait(29).plan().actions == ()
    assert bench.wait(1).plan().actions == (LookUp(Kind.POD, "job-a-0", None),)
    assert bench.settle().status.state is State.COMPLETED


def test_the_server_is_asked_before_a_missing_child_counts_as_deleted():
    bench = Bench(job()).settle().run("a-0")
    uid = bench.tasks()[0].attempt_status.pod_uid
    bench.forget()
    bench.show("job-attempt")
    assert (bench.plan().actions, bench.outcome) == ((LookUp(Kind.POD, "job-a-0", uid),), None)
    bench.cache.pods.looked_up("job-a-0", uid, None)
    assert bench.plan().status.attempt_status.completion_status.code == -101


def test_a_stripped_label_is_restored():
    bench = Bench(job()).settle().run("a-0")
    uid = bench.tasks()[0].attempt_status.pod_uid
    bench.cache.pods.left_watch(bench.decoded("job-a-0"))
    bench.children["job-a-0"]["metadata"]["labels"] = {}
    bench.cache.pods.looked_up("job-a-0", uid, bench.decoded("job-a-0"))
    restore = Patch(Kind.POD, "job-a-0", uid, "label", {"metadata": {"labels": {"FC_FRAMEWORK_NAME": "job"}}})
    assert (bench.plan().actions, bench.tasks()[0].state) == ((restore,), State.RUNNING)


@pytest.mark.parametrize(
    ("ended_at", "grace", "disrupted", "code"),
    [
        *((-1, 30, False, 0), (0, 30, False, -101), (1, 30, False, -101)),
        *((-5, 0, False, 0), (-4, 0, False, -101), (0, 0, False, -101), (-5, 0, True, -101)),
    ],
)
def test_a_pod_first_seen_while_being_deleted(ended_at, grace, disrupted, code):
    bench = Bench(job()).settle()
    conditions = [{"type": "DisruptionTarget", "status": "True"}] * disrupted
    containers = [ended(0, START + ended_at)]
    bench.children["job-a-0"]["status"] = {
        "phase": "Succeeded",
        "containerStatuses": containers,
        "conditions": conditions,
    }
    bench.begin_deletion("job-a-0", grace).remove("job-a-0").settle()
    assert bench.outcome.code == code


def test_a_pod_that_exits_0_on_sigterm_was_still_deleted_though_the_controller_looks_late():
    bench = Bench(job()).settle().run("a-0").begin_deletion("job-a-0").exit("a-0", 0)
    bench.children["job-a-0"]["metadata"]["deletionGracePeriodSeconds"] = 0  # as the kubelet's last step does
    assert bench.show("job-a-0").remove("job-a-0").settle().outcome.code == -101


def test_pods_that_go_with_their_config_map_are_not_blamed():
    bench = Bench(job()).settle().begin_deletion("job-attempt").begin_deletion("job-a-0").settle()
    assert (bench.outcome.code, bench.codes()) == (-100, [-220])


@pytest.mark.parametrize(("timeout", "forced"), [(None, False), (45, True), (2**62, False)])
def test_forced_deletion_counts_from_when_the_deletion_began(timeout, forced):
    bench = Bench(job(role(force_after=timeout))).settle().begin_deletion("job-a-0", grace=600).settle(after=44)
    assert bench.pods == ["a-0"]
    assert (bench.settle(after=1).pods == []) is forced


def test_a_completed_framework_is_deleted_after_its_retention():
    bench = Bench(job(), framework_completed_retain_sec=100).settle().exit("a-0", 0).settle()
    assert (bench.wake_at, bench.plan().actions) == (START + 100, ())
    bench.now += 100
    assert bench.plan().actions == (DeleteFramework(),)


@pytest.mark.parametrize(
    "mark",
    [
        {"labels": {"kustomize.toolkit.fluxcd.io/name": "jobs"}},
        {"annotations": {"argocd.argoproj.io/tracking-id": "x"}},
    ],
)
def test_a_framework_that_would_be_applied_again_is_deleted_only_if_it_asks(mark):
    bench = Bench(job(), framework_completed_retain_sec=100).settle().exit("a-0", 0).settle()
    bench.metadata |= mark
    assert bench.wait(100).plan().actions == ()
    assert bench.edit(completedRetainSec=100).plan().actions == (DeleteFramework(),)


@pytest.mark.parametrize(("code", "ready"), [(0, ("True", "Succeeded")), (1, ("False", "TasksNotReady"))])
def test_a_framework_that_succeeded_is_ready(code, ready):
    conditions = Bench(job()).settle().exit("a-0", code).settle().status.conditions
    assert [(each.status, each.reason) for each in conditions if each.type == "Ready"] == [ready]


@pytest.mark.parametrize(
    ("roles", "named"),
    [
        ([role("a"), role("a", size=3)], "spec.taskRoles: 2 roles are named 'a'"),
        ([role(size="three")], "spec.taskRoles[0].taskNumber: Expected `int`"),
        ([role("A b")], "spec.taskRoles[0].name"),
        ([{"name": "a"}], "spec.taskRoles[0]: Object missing required field `task`"),
        ([role(name, size=10_000) for name in "abcde"], "spec.taskRoles: 50000 tasks in all"),
    ],
)
def test_a_malformed_stored_spec_fails_with_the_field_named(roles, named):
    bench = Bench(job(*roles, retryPolicy=policy(-2))).settle()
    assert (bench.status.state, bench.outcome.code, bench.actions) == (State.COMPLETED, -200, [])
    assert named in bench.outcome.diagnostics


def test_pods_lead_back_to_a_config_map_that_was_neither_recorded_nor_seen():
    bench = Bench(job())
    bench.plan()
    unrecorded = bench.status
    uid = bench.settle().status.attempt_status.config_map_uid
    bench.status = unrecorded
    bench.forget()
    bench.show("job-a-0")
    assert bench.plan().actions == (LookUp(Kind.CONFIG_MAP, "job-attempt", uid),)
    assert bench.tasks()[0].attempt_status.pod_uid == bench.children["job-a-0"]["metadata"]["uid"]
