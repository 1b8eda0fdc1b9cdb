"""A gang under Kueue: its Workload, and what the admission does to its pods."""

import msgspec
import pytest

from framework_controller.api.capacity import PriorityClass
from framework_controller.reconcile.admission.kueue.upkeep import of_orphans
from tests.support.bench import Bench, counts
from tests.support.build import job, policy, role, template, with_gpu
from tests.support.kueue import FINALIZER, TOLERATION, WORKLOAD, admit, evict, facts, running, waiting


def test_no_pod_is_made_until_the_workload_is_admitted():
    bench = waiting(with_gpu(role(size=2)), role("none", size=0))
    workload = bench.children[WORKLOAD]
    assert (bench.pods, workload["metadata"]["finalizers"]) == ([], [FINALIZER])
    assert workload["metadata"]["labels"]["kueue.x-k8s.io/job-uid"] == "framework-uid"
    assert (workload["spec"]["queueName"], [(each["name"], each["count"]) for each in workload["spec"]["podSets"]]) == (
        "team",
        [("a", 2)],
    )
    assert (
        bench.settle(after=15).status.message
        == "waiting for Kueue in queue team: it has not looked at the Workload yet"
    )
    pending = {"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": "2 more needed"}
    assert bench.show(WORKLOAD, conditions=[pending]).settle().status.message.endswith("team: 2 more needed")


def test_pods_get_the_flavor_the_updates_of_checks_and_kueues_marks():
    update = {"name": "a", "annotations": {"request": "7"}, "nodeSelector": {"zone": "b"}}
    checks = [
        {
            "name": "provision",
            "state": "Ready",
            "podSetUpdates": [update, update | {"name": "other", "labels": {"x": "y"}}],
        }
    ]
    bench = admit(waiting(), {"topologyAssignment": {"levels": ["host"]}}, admissionChecks=checks).settle()
    metadata, spec = bench.children["job-a-0"]["metadata"], bench.pod_spec("a-0")
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"gpu": "h100", "zone": "b"}, [TOLERATION])
    assert (spec["schedulingGates"], metadata["labels"]["kueue.x-k8s.io/podset"]) == (
        [{"name": "kueue.x-k8s.io/topology"}],
        "a",
    )
    assert (metadata["annotations"]["kueue.x-k8s.io/workload"], metadata["annotations"]["request"]) == (WORKLOAD, "7")
    assert ("x" in metadata["labels"], "FC_INTERNAL_GANG_GATE" in bench.variables("a-0")) == (False, True)


@pytest.mark.parametrize(
    ("notes", "asked"),
    [
        ({"required-topology": "rack", "group-name": "7"}, {"required": "rack", "podSetGroupName": "7"}),
        ({"unconstrained-topology": "True"}, {"unconstrained": True}),
        (
            {"slice-required-topology": "rack", "slice-size": "4"},
            {"podSetSliceRequiredTopology": "rack", "podSetSliceSize": 4},
        ),
        (
            {"slice-required-topology-constraints": '[{"topology": "Rack", "size": 2}]'},
            {"podsetSliceRequiredTopologyConstraints": [{"topology": "Rack", "size": 2}]},
        ),
        ({"slice-size": "four"}, {"podSetSliceSize": "four"}),
    ],
)
def test_a_topology_that_the_template_asks_for_reaches_the_workload(notes, asked):
    workers = role()
    template(workers)["metadata"] = {"annotations": {f"kueue.x-k8s.io/podset-{k}": v for k, v in notes.items()}}
    (pod_set,) = waiting(workers).children[WORKLOAD]["spec"]["podSets"]
    assert pod_set["topologyRequest"] == asked | {"podIndexLabel": "FC_TASK_INDEX"}


def test_the_parameters_of_a_provisioning_request_reach_the_workload():
    bench, wanted = waiting(gang={"priorityClassName": "high"}), {"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "60"}
    bench.metadata["annotations"] = wanted | {"other": "x"}
    bench.classes.priority["high"] = msgspec.convert({"metadata": {"name": "high"}, "value": 7}, PriorityClass)
    notes = bench.settle().children[WORKLOAD]["metadata"]["annotations"]
    assert (notes.items() >= wanted.items(), "other" in notes) == (True, False)


def test_a_class_or_flavor_that_is_unknown_is_named_and_awaited():
    bench = waiting(gang={"priorityClassName": "high"})
    assert (bench.stall, "PriorityClass high" in bench.status.message, bench.children) == ("ClassNotFound", True, {})
    bench.classes.priority["high"] = msgspec.convert({"metadata": {"name": "high"}, "value": 7}, PriorityClass)
    assert bench.settle().children[WORKLOAD]["spec"]["priority"] == 7
    bench.classes.flavors.clear()
    assert ("ResourceFlavor h100" in admit(bench).settle().status.message, bench.pods) == (True, [])


@pytest.mark.parametrize(("reason", "requeued"), [("Preempted", "True"), ("PodsReadyTimeout", "False")])
def test_an_eviction_frees_the_quota_only_when_the_pods_have_gone_and_costs_no_retry(reason, requeued):
    bench = running()
    bench.stuck.add("job-a-0")
    assert (evict(bench, reason).settle().outcome.code, facts(bench)["QuotaReserved"]) == (-132, "True")
    bench.remove("job-a-0").settle()
    assert facts(bench) == {"Evicted": "True", "Requeued": requeued} | dict.fromkeys(
        ("QuotaReserved", "Admitted", "PodsReady"), "False"
    )
    assert ("admission" in bench.children[WORKLOAD]["status"], bench.pods, counts(bench.status)) == (False, [], (1, 0))
    assert admit(bench).settle().pods == ["a-0", "a-1"]


def test_a_retry_keeps_the_quota_and_the_end_gives_it_back():
    bench = running(retryPolicy=policy(1))
    uid = bench.children[WORKLOAD]["metadata"]["uid"]
    assert facts(bench)["PodsReady"] == "True"
    bench.exit("a-0", 1).settle()
    assert (bench.children[WORKLOAD]["metadata"]["uid"], facts(bench)["PodsReady"], len(bench.pods)) == (
        uid,
        "False",
        2,
    )
    bench.bind("a-0", "a-1").settle().exit("a-0", 0).exit("a-1", 0).settle()
    assert (facts(bench)["Finished"], bench.children[WORKLOAD]["metadata"]["finalizers"]) == ("True", [])


@pytest.mark.parametrize(
    ("happen", "pods", "workload"),
    [
        (lambda bench: bench.edit(suspend=True), 0, "none"),
        (lambda bench: bench.resize(3), 0, "new"),
        (lambda bench: bench.resize(1), 1, "same"),
        (lambda bench: with_gpu(bench.spec["taskRoles"][0], 8), 0, "new"),
        (lambda bench: bench.remove(WORKLOAD), 0, "new"),
    ],
)
def test_no_pod_runs_beyond_what_is_admitted(happen, pods, workload):
    bench = running()
    uid = bench.children[WORKLOAD]["metadata"]["uid"]
    happen(bench)
    now = bench.settle().children.get(WORKLOAD)
    found = "none" if not now else "same" if now["metadata"]["uid"] == uid else "new"
    assert (len(bench.pods), found, counts(bench.status)[1]) == (pods, workload, 0)


def test_the_workload_of_a_framework_that_has_gone_is_released_after_its_last_pod():
    bench = running().begin_deletion(WORKLOAD).remove("job-a-0")
    assert list(of_orphans(bench.cache, None)) == []
    (release,) = of_orphans(bench.remove("job-a-1").cache, None)
    assert release.patch["metadata"]["finalizers"] == []


def test_kueues_pod_webhook_does_not_queue_an_admitted_pod_again():
    bench = admit(waiting()).settle()
    assert "kueue.x-k8s.io/pod-suspending-parent" in bench.children["job-a-0"]["metadata"]["annotations"]
    gates = [{"name": name} for name in ("kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology", "example.com/own")]
    bench.change("job-a-0", {"spec": {"schedulingGates": gates}}).settle()
    assert bench.pod_spec("a-0")["schedulingGates"] == [{"name": "example.com/own"}]


def test_the_gangs_required_topology_is_asked_of_kueue_for_the_roles_with_gpus():
    workers = with_gpu(role())
    template(workers)["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-preferred-topology": "block"}}
    gang = {"provider": "kueue", "topology": {"required": "rack"}}
    pod_sets = Bench(job(workers, role("b"), gang=gang)).settle().children[WORKLOAD]["spec"]["podSets"]
    assert [each.get("topologyRequest") for each in pod_sets] == [
        {"required": "rack", "podIndexLabel": "FC_TASK_INDEX"},
        None,
    ]
