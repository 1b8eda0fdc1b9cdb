"""JobSets and Indexed Jobs."""

import pytest

from framework_controller.convert import jobs
from framework_controller.documents.manifest import Manifest, Origin
from tests.support.converting import Converted, indexed, job_spec, jobset, refusal, replica, replicated, source, tfjob

SET = "jobset.sigs.k8s.io/"
INDEX = "batch.kubernetes.io/job-completion-index"


def host(bench, pod):
    return bench.pod_spec(pod).get("hostname"), bench.pod_spec(pod).get("subdomain")


def test_each_job_is_a_role_whose_pods_have_jobsets_names_labels_and_annotations():
    groups = replicated("first"), replicated("workers", job_spec(2), replicas=2, groupName="train")
    converted = Converted(jobset(*groups, coordinator={"replicatedJob": "workers", "jobIndex": 1}))
    bench = converted.launched()
    assert (list(converted.roles), converted.warned) == (["first-0", "workers-0", "workers-1"], [])
    assert host(bench, "workers-1-1") == ("job-workers-1-1", "job")
    assert bench.variables("workers-0-1")["JOB_COMPLETION_INDEX"] == "1"
    expected = {"jobset-name": "job", "replicatedjob-name": "workers", "replicatedjob-replicas": "2", "job-index": "1"}
    expected |= {"job-global-index": "2", "global-replicas": "3", "job-group-index": "1", "group-replicas": "2"}
    expected |= {"coordinator": "job-workers-1-0.job"}
    metadata = bench.children["job-workers-1-0"]["metadata"]
    for kind in ("labels", "annotations"):
        assert metadata[kind].items() >= ({SET + key: value for key, value in expected.items()} | {INDEX: "0"}).items()
    assert metadata["labels"]["job-name"] == "job-workers-1"


def test_the_downward_api_reads_the_attempt_where_it_read_jobsets_and_a_selector_on_it_is_warned_of():
    reference = {"fieldRef": {"fieldPath": f"metadata.labels['{SET}restart-attempt']"}}
    spread = [{"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule"}]
    spread[0]["matchLabelKeys"] = ["controller-uid"]
    spec = job_spec(main={"env": [{"name": "N", "valueFrom": reference}]}, pod={"topologySpreadConstraints": spread})
    converted = Converted(jobset(replicated("a", spec)))
    read = converted.pod("a-0")["containers"][0]["env"][-1]["valueFrom"]["fieldRef"]["fieldPath"]
    key = read.removeprefix("metadata.annotations['").removesuffix("']")
    assert (key, converted.launched().children["job-a-0-0"]["metadata"]["annotations"][key]) == (
        "FC_FRAMEWORK_ATTEMPT_ID",
        "0",
    )
    assert [each.rpartition(".")[2] for each in converted.warned] == ["matchLabelKeys[0]"]


@pytest.mark.parametrize(
    ("network", "given", "subdomain", "added"),
    [
        ({"subdomain": "mine"}, None, "mine", ["mine"]),
        ({"subdomain": "mine"}, "mine", "mine", []),
        ({}, "job", "job", []),
        ({"publishNotReadyAddresses": False}, None, "job", ["job"]),
        ({"enableDNSHostnames": False}, None, None, []),
    ],
)
def test_another_subdomain_or_a_service_of_ones_own(network, given, subdomain, added):
    services = [source("Service", "v1") | {"metadata": {"name": given}}] if given else []
    converted = Converted(*services, jobset(replicated("a", job_spec(2)), network=network))
    assert (host(converted.launched(), "a-0-1"), "discovery" in converted.spec) == (("job-a-0-1", subdomain), False)
    made = converted.extras[len(services) :]
    assert ([each["metadata"]["name"] for each in made], len(converted.warned)) == (added, len(added))
    for service in made:
        assert converted.labels("a-0").items() >= service["spec"]["selector"].items()
        assert service["spec"]["publishNotReadyAddresses"] == network.get("publishNotReadyAddresses", True)


def test_roles_start_in_jobsets_order():
    first, second = replicated("a", replicas=2), replicated("b", after={"a": "Complete"})
    converted = Converted(jobset(first, second, replicated("c", after={"b": "Ready"})))
    assert converted.order == {"b-0": {"a-0": "Succeeded", "a-1": "Succeeded"}, "c-0": {"b-0": "Ready"}}
    assert (sorted(converted.launched().pods), converted.warned) == (["a-0-0", "a-1-0"], [])
    in_order = jobset(*map(replicated, "abc"), startupPolicy={"startupPolicyOrder": "InOrder"})
    assert Converted(in_order).order == {"b-0": {"a-0": "Ready"}, "c-0": {"b-0": "Ready"}}


def test_a_role_that_now_waits_for_more_is_warned_of():
    later = replicated("c", after={"a": "Complete"}), replicated("d", after={"a": "Complete", "b": "Complete"})
    assert Converted(jobset(replicated("a"), replicated("b"), *later)).warned == ["spec.replicatedJobs[2].dependsOn"]


WHOLE = {"minSucceededTaskCount": 2}


@pytest.mark.parametrize(
    ("operator", "targets", "after", "completion", "warnings"),
    [
        ("All", [], None, (None, None), 0),
        ("All", ["a", "b"], None, (None, None), 0),
        ("All", ["b"], None, (None, WHOLE), 1),
        ("All", ["b"], {"a": "Complete"}, (None, None), 0),
        ("All", ["a"], {"a": "Complete"}, (WHOLE, None), 2),
        ("Any", [], None, (WHOLE, WHOLE), 1),
    ],
)
def test_what_makes_a_jobset_succeed_and_who_is_cut_short(operator, targets, after, completion, warnings):
    both = replicated("a", job_spec(2)), replicated("b", job_spec(2), after=after)
    converted = Converted(jobset(*both, successPolicy={"operator": operator, "targetReplicatedJobs": targets}))
    assert (tuple(converted.completion.values()), converted.warned) == (completion, ["spec.successPolicy"] * warnings)


@pytest.mark.parametrize(
    ("rules", "retries", "warned"),
    [
        ([], 3, []),
        ([{"action": "FailJobSet"}, {"action": "RestartJobSet"}], None, []),
        ([{"action": "RestartJobSetAndIgnoreMaxRestarts"}], -1, []),
        ([{"action": "RestartJobSet", "targetReplicatedJobs": ["a"]}], 3, []),
        ([{"action": "FailJobSet", "onJobFailureReasons": ["PodFailurePolicy"]}], 3, []),  # no Job has that reason
        ([{"action": "FailJobSet", "onJobFailureReasons": ["BackoffLimitExceeded"]}], None, []),
        ([{"action": "FailJobSet", "targetReplicatedJobs": ["a"]}], 3, ["rules[0]"]),
        ([{"action": "FailJobSet", "onJobFailureMessagePatterns": ["exit code 7"]}], 3, ["rules[0]"]),
        ([{"action": "RestartJob"}], 3, ["rules[0].action"]),
    ],
)
def test_a_jobsets_restarts(rules, retries, warned):
    converted = Converted(jobset(*map(replicated, "ab"), failurePolicy={"maxRestarts": 3, "rules": rules}))
    assert converted.spec.get("retryPolicy", {}).get("maxRetryCount") == retries
    assert converted.warned == [f"spec.failurePolicy.{each}" for each in warned]


ON_DISRUPTION = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
ON_EXIT_CODE = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [7]}}
FREE = {"action": "RestartJobSetAndIgnoreMaxRestarts", "onJobFailureReasons": ["PodFailurePolicy"]}
LIMITED = FREE | {"action": "RestartJobSet"}


@pytest.mark.parametrize(
    ("pod_rules", "limit", "rules", "policy", "warned"),
    [
        ([ON_DISRUPTION], 0, [FREE], {"retryDisruptions": True}, []),
        ([ON_DISRUPTION], 2, [FREE], {"maxRetryCount": 2, "retryDisruptions": True}, []),
        ([ON_DISRUPTION], 2, [LIMITED, {"action": "FailJobSet"}], {"retryDisruptions": True}, ["rules[0]"]),
        ([ON_DISRUPTION, ON_EXIT_CODE], 0, [FREE], {"retryDisruptions": True}, ["rules[0]"]),
        ([ON_EXIT_CODE], 0, [FREE], None, ["rules[0]"]),
    ],
)
def test_a_jobset_that_restarts_after_disruptions_still_does(pod_rules, limit, rules, policy, warned):
    spec = job_spec(backoffLimit=0, podFailurePolicy={"rules": pod_rules}, pod={"restartPolicy": "Never"})
    converted = Converted(jobset(replicated("a", spec), failurePolicy={"maxRestarts": limit, "rules": rules}))
    assert converted.spec.get("retryPolicy") == policy
    assert converted.warned == [f"spec.failurePolicy.{each}" for each in warned]


def test_exclusive_placement_keeps_a_job_together_and_others_away():
    job = jobset(replicated("a", replicas=2))
    job["metadata"]["annotations"] = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
    converted = Converted(job)
    own, other = (converted.labels(role)[f"{SET}job-key"] for role in ("a-0", "a-1"))
    (near,), (far,) = (next(iter(each.values())) for each in converted.pod("a-0")["affinity"].values())
    assert near == {"topologyKey": "rack", "labelSelector": {"matchLabels": {f"{SET}job-key": own}}}
    assert (far["labelSelector"]["matchExpressions"][-1]["values"], own != other) == ([own], True)


def test_a_claim_is_made_and_mounted_where_it_is_named():
    mounting = job_spec(main={"volumeMounts": [{"name": "data", "mountPath": "/data"}]})
    policies = [{"templates": [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteMany"]}}]}]
    converted = Converted(jobset(replicated("a", mounting), replicated("b"), volumeClaimPolicies=policies))
    assert converted.pod("a-0")["volumes"] == [{"name": "data", "persistentVolumeClaim": {"claimName": "data-job"}}]
    assert ("volumes" in converted.pod("b-0"), converted.extras[0]["metadata"]["name"]) == (False, "data-job")


def test_an_indexed_jobs_pods_keep_their_host_names_for_its_own_service():
    job = indexed(pod={"subdomain": "peers", "initContainers": [{"name": "i", "image": "x"}]})
    converted = Converted(job)
    bench = converted.launched()
    assert (host(bench, "worker-1"), converted.labels("worker")["job-name"]) == (("job-1", "peers"), "job")
    assert {"name": "JOB_COMPLETION_INDEX", "value": "1"} in bench.pod_spec("worker-1")["initContainers"][0]["env"]


def rules(*each):
    return {"rules": list(each)}


DISRUPTED = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FATAL = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}


@pytest.mark.parametrize(
    ("fields", "task", "warned"),
    [
        ({}, {"retryPolicy": {"maxRetryCount": 6}}, []),
        ({"backoffLimit": 0}, {}, []),
        ({"backoffLimit": 2}, {"retryPolicy": {"maxRetryCount": 2}}, ["backoffLimit"]),
        ({"backoffLimitPerIndex": 2, "maxFailedIndexes": 0}, {"retryPolicy": {"maxRetryCount": 2}}, []),
        ({"backoffLimitPerIndex": 0}, {}, ["backoffLimitPerIndex"]),
        ({"backoffLimit": 0, "parallelism": 1}, {}, ["parallelism"]),
        ({"backoffLimit": 0, "pod": {"restartPolicy": "OnFailure"}}, {"maxContainerRestarts": 0}, []),
        ({"backoffLimit": 0, "podFailurePolicy": rules(DISRUPTED)}, {"retryPolicy": {"retryDisruptions": True}}, []),
        ({"podFailurePolicy": rules(FATAL)}, {"retryPolicy": {"maxRetryCount": 6}}, ["podFailurePolicy.rules[0]"]),
    ],
)
def test_a_jobs_retries(fields, task, warned):
    job = indexed(pod=fields.get("pod"))
    job["spec"] |= {key: value for key, value in fields.items() if key != "pod"}
    converted = Converted(job)
    restart = {"restart": fields.get("pod", {}).get("restartPolicy", "Never")}
    assert (converted.task("worker"), converted.warned) == (task | restart, [f"spec.{each}" for each in warned])


@pytest.mark.parametrize(
    ("rule", "completion"),
    [
        ({"succeededIndexes": "0,2-3"}, {"succeededTaskIndexes": [0, 2, 3]}),
        ({"succeededIndexes": 0}, {"succeededTaskIndexes": [0]}),
        ({"succeededCount": 2}, {"minSucceededTaskCount": 2}),
    ],
)
def test_a_job_that_succeeds_early(rule, completion):
    assert Converted(indexed(5, successPolicy=rules(rule))).completion == {"worker": completion}


def test_an_indexed_job_passes_through_beside_another_job_of_its_file():
    job = tfjob({"Worker": replica()})
    for other in (job, Converted(job).framework):
        assert Converted(indexed(), other).extras == [indexed()]
    objects, _ = jobs.convert([Manifest(indexed(), Origin("one")), Manifest(job, Origin("two"))])
    assert [each.kind for each in objects] == ["Framework", "Framework"]


EARLY = job_spec(2, successPolicy=rules({"succeededCount": 1}))


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (jobset(), "replicatedJobs has no pods"),
        (jobset(replicated("a"), replicated("a")), "a second replicated job named a"),
        (jobset(replicated("a" * 60)), "has over 63 characters"),
        (jobset(replicated("a", after={"b": "Ready"})), "dependsOn[0].name names 'b', which is no replicated job"),
        (jobset(replicated("a", after={"a": "Ready"})), "forms a cycle"),
        (jobset(replicated("a"), replicated("b", after={"a": "Done"})), "write one of Ready, Complete"),
        (
            jobset(replicated("a", replicas=2), replicated("b"), successPolicy={"targetReplicatedJobs": ["a"]}),
            "targetReplicatedJobs cannot work",
        ),
        (jobset(replicated("a", EARLY), replicated("b")), "successPolicy cannot work"),
        (jobset(replicated("a"), failurePolicy={"restartStrategy": "InPlaceRestart"}), "set recovery.inPlace"),
        (jobset(replicated("a"), coordinator={"replicatedJob": "a", "podIndex": 1}), "which a does not have"),
        (indexed(pod={"restartPolicy": "Always"}), "write Never or OnFailure"),
        (indexed(3, successPolicy=rules({"succeededIndexes": "1,0"})), "must be rising indexes below 3"),
    ],
)
def test_what_cannot_work_is_an_error(job, cause):
    assert cause in refusal(job)
