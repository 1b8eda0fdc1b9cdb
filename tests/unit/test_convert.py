import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from framework_controller.convert import jobs
from framework_controller.documents import manifest
from framework_controller.errors import UserError
from tests.support.converting import Converted, on, pytorchjob, replica, source, tfjob, volcano

FIRST = {"succeededTaskIndexes": [0]}


@pytest.mark.parametrize(
    ("job", "completion"),
    [
        (tfjob({"Ps": replica(), "worker": replica(3)}), {"ps": None, "worker": FIRST}),
        (tfjob({"Worker": replica(3)}, successPolicy="AllWorkers"), {"worker": {"minSucceededTaskCount": 3}}),
        (
            tfjob({"Worker": replica(3), "Chief": replica()}, successPolicy="AllWorkers"),
            {"worker": None, "chief": FIRST},
        ),
        (
            source(
                "TFJob",
                "kubeflow.org/v1alpha1",
                replicaSpecs=[replica(tfReplicaType="MASTER"), replica(2, tfReplicaType="WORKER")],
                terminationPolicy={"chief": {"replicaName": "WORKER", "replicaIndex": 1}},
            ),
            {"master": None, "worker": {"succeededTaskIndexes": [1]}},
        ),
        (pytorchjob({"Master": 1, "Worker": 2}), {"master": FIRST, "worker": None}),
        (pytorchjob({"Worker": 2}), {"worker": None}),
        (
            volcano(replica(1, name="ps"), replica(2, name="my-worker", policies=[on("TaskCompleted", "CompleteJob")])),
            {"ps": None, "my-worker": {"minSucceededTaskCount": 2}},
        ),
        (volcano(replica(6, name="w"), minSuccess=2), {"w": {"minSucceededTaskCount": 2, "minFailedTaskCount": 5}}),
    ],
)
def test_what_makes_the_job_succeed(job, completion):
    converted = Converted(job)
    assert (converted.completion, converted.warned) == (completion, [])


FANCY = {"fancyRetryPolicy": True}
REPLACED = {"retryDisruptions": True}


@pytest.mark.parametrize(
    ("worker", "limit", "task", "warned"),
    [
        (replica(), None, {"restart": "Never", "retryPolicy": REPLACED}, []),
        (replica(pod={"restartPolicy": "OnFailure"}), None, {"restart": "OnFailure", "retryPolicy": REPLACED}, []),
        (
            replica(restartPolicy="OnFailure"),
            0,
            {"restart": "OnFailure", "retryPolicy": REPLACED, "maxContainerRestarts": 0},
            [],
        ),
        (
            replica(restartPolicy="Never", pod={"restartPolicy": "Always"}),
            3,
            {"restart": "Never", "retryPolicy": REPLACED},
            ["template.spec.restartPolicy"],
        ),
        (
            replica(restartPolicy="ExitCode"),
            3,
            {"restart": "Never", "retryPolicy": {"maxRetryCount": 3} | REPLACED},
            ["restartPolicy"],
        ),
        (replica(restartPolicy="ExitCode"), None, {"restart": "Never", "retryPolicy": FANCY}, ["restartPolicy"]),
        (
            replica(restartPolicy="OnFailure", pod={"volumes": [{"name": "d", "emptyDir": {"sizeLimit": "1Mi"}}]}),
            None,
            {"restart": "OnFailure", "retryPolicy": REPLACED},
            ["restartPolicy"],
        ),
    ],
)
def test_restarts_and_their_limit(worker, limit, task, warned):
    converted = Converted(tfjob({"Worker": worker}, runPolicy={"backoffLimit": limit}))
    assert (converted.task("worker"), converted.warned) == (
        task,
        [f"spec.tfReplicaSpecs.Worker.{each}" for each in warned],
    )


@pytest.mark.parametrize("nested", [True, False])
def test_the_run_policy_in_either_place(nested):
    scheduling = {"queue": "team", "priorityClass": "high", "scheduleTimeoutSeconds": 60, "minAvailable": 2}
    policy = {"cleanPodPolicy": "All", "ttlSecondsAfterFinished": 0, "activeDeadlineSeconds": 90, "suspend": True}
    policy |= {"schedulingPolicy": scheduling}
    ports = {"ports": [{"name": "tfjob-port", "containerPort": 7000}]}
    converted = Converted(
        tfjob({"Worker": replica(2, main=ports)}, **({"runPolicy": policy} if nested else policy)), provider="volcano"
    )
    assert converted.warned == []
    assert converted.spec == {
        "discovery": {"presets": ["tensorflow"], "port": 7000},
        "gang": {"provider": "volcano", "queue": "team", "priorityClassName": "high", "placementTimeoutSec": 60},
        "suspend": True,
        "activeDeadlineSec": 90,
        "completedRetainSec": 0,
    }


def test_one_pod_gets_no_tf_config_and_a_sidecar_does_not_hold_it_up():
    worker = replica()
    worker["template"]["spec"]["containers"].append({"name": "proxy", "image": "x"})
    converted = Converted(tfjob({"Worker": worker}) | {"metadata": {"generateName": "job-"}})
    assert (converted.spec, converted.task("worker")["mainContainer"]) == ({"keepPods": "All"}, "tensorflow")
    assert converted.framework["metadata"] == {"generateName": "job-"}


def test_pytorchs_own_variables():
    converted = Converted(pytorchjob({"Master": 1, "Worker": 2}, nprocPerNode="4"))
    assert converted.variables("master") == {"PET_NPROC_PER_NODE": "4", "WORLD_SIZE": "12"}
    assert converted.task("worker")["restart"] == "OnFailure"
    elastic = Converted(pytorchjob({"Worker": 2}, elasticPolicy={"minReplicas": 1, "maxReplicas": 3, "maxRestarts": 9}))
    assert elastic.variables("worker") == {
        "PET_RDZV_ENDPOINT": "job-worker-0:23456",
        "PET_RDZV_BACKEND": "c10d",
        "PET_NNODES": "1:3",
        "PET_MAX_RESTARTS": "9",
        "PET_NPROC_PER_NODE": "auto",
    }


@pytest.mark.parametrize(
    ("spec", "retry", "task", "warned"),
    [
        ({}, None, {"retryPolicy": REPLACED}, []),
        ({"policies": [on("PodFailed", "RestartJob")]}, {"maxRetryCount": 2}, {"retryPolicy": REPLACED}, []),
        ({"policies": [on("*", "RestartJob")], "maxRetry": 1}, {"maxRetryCount": 0}, {"maxContainerRestarts": 3}, []),
        ({"policies": [on("PodEvicted", "RestartJob")]}, REPLACED, {}, ["spec.maxRetry"]),
        (
            {"policies": [on("PodFailed", "AbortJob"), on("PodEvicted", "RestartPod")]},
            None,
            {"retryPolicy": REPLACED},
            [],
        ),
        (
            {"policies": [on("PodFailed", "RestartPod"), on("PodEvicted", "AbortJob")]},
            None,
            {"retryPolicy": {"maxRetryCount": 2}},
            ["spec.tasks[0]"],
        ),
        (
            {"policies": [on("PodFailed", "RestartPod")], "maxRetry": 5},
            None,
            {"retryPolicy": {"maxRetryCount": 4} | REPLACED},
            [],
        ),
        (
            {"policies": [{"exitCode": 3, "action": "RestartJob"}]},
            {"maxRetryCount": 2},
            {"retryPolicy": REPLACED},
            ["spec.policies[0].exitCode"],
        ),
        (
            {"policies": [on("PodPending", "AbortJob") | {"timeout": "5m"}]},
            None,
            {"retryPolicy": REPLACED},
            ["spec.policies[0]", "spec.policies[0].timeout"],
        ),
    ],
)
def test_volcanos_policies(spec, retry, task, warned):
    converted = Converted(volcano(**spec))
    assert (converted.spec.get("retryPolicy"), converted.task("w"), converted.warned) == (
        retry,
        task | {"restart": None},
        warned,
    )


def test_volcanos_gang_plugins_and_volumes():
    volumes = [
        {"mountPath": "/in", "volumeClaimName": "data"},
        {"mountPath": "/out", "volumeClaim": {"accessModes": ["ReadWriteMany"]}},
    ]
    plugins = {"tensorflow": ["--port=5000", "--worker=worker"]}
    converted = Converted(
        volcano(replica(6, name="worker"), queue="team", minAvailable=4, plugins=plugins, volumes=volumes)
    )
    assert converted.spec["gang"] == {"queue": "team"}
    assert converted.spec["discovery"] == {"presets": ["tensorflow", "volcano"], "port": 5000}
    assert converted.completion == {"worker": {"minFailedTaskCount": 3}}
    assert converted.warned == ["spec.plugins", "spec.volumes[1].volumeClaim", "spec.minAvailable"]
    claims = [
        each["persistentVolumeClaim"]["claimName"]
        for each in converted.roles["worker"]["task"]["pod"]["spec"]["volumes"]
    ]
    assert claims == ["data", converted.objects[0].content["metadata"]["name"]]


@pytest.mark.parametrize(
    ("job", "warned"),
    [
        (tfjob({"Worker": replica()}), []),
        (tfjob({"Worker": replica()}, runPolicy={"suspend": True}), ["spec"]),
        (volcano(replica(1, name="worker"), queue="other"), ["metadata.labels"]),
    ],
)
def test_kueues_label_makes_it_the_provider(job, warned):
    converted = Converted(job | {"metadata": {"name": "job", "labels": {"kueue.x-k8s.io/queue-name": "team"}}})
    assert (converted.spec["gang"], "suspend" in converted.spec) == ({"provider": "kueue", "queue": "team"}, False)
    assert converted.warned == warned


def test_whatever_is_left_out_is_named():
    job = tfjob({"Worker": replica(replcas=4)}, enableDynamicWorker=True, runPolicy={"managedBy": "x"})
    assert sorted(Converted(job | {"extra": 1}).warned) == [
        "extra",
        "spec.enableDynamicWorker",
        "spec.runPolicy.managedBy",
        "spec.tfReplicaSpecs.Worker.replcas",
    ]


@pytest.mark.parametrize(
    ("peer", "services"),
    [("job-ps-1:2222", []), ("job-ps-1.team.svc:2222", ["job-ps-1"]), ("job-ps-${i}.team", ["job-ps-0", "job-ps-1"])],
)
def test_a_peer_that_is_named_with_its_domain_gets_a_service(peer, services):
    converted = Converted(tfjob({"PS": replica(2), "Worker": replica(main={"args": [f"--ps_hosts={peer}"]})}))
    assert [each.content["metadata"]["name"] for each in converted.objects if each.kind == "Service"] == services


def test_other_objects_pass_through_and_their_selectors_still_match():
    service = source("Service", "v1", selector={"job-name": "job"})
    converted = Converted(service, source("Job", "batch/v1"), tfjob({"Worker": replica()}))
    assert [each.content for each in converted.objects[:2]] == [service, source("Job", "batch/v1")]
    assert converted.labels("worker")["job-name"] == "job"
    assert "job-name" not in Converted(tfjob({"Worker": replica()})).labels("worker")


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (tfjob({"Worker": replica()}), {"tf-replica-type": "worker", "training.kubeflow.org/job-role": "master"}),
        (pytorchjob({"Worker": 1}), {"pytorch-job-name": "job", "training.kubeflow.org/replica-index": "0"}),
        (volcano(replica(1, name="worker")), {"volcano.sh/task-spec": "worker", "volcano.sh/job-namespace": "ns"}),
    ],
)
def test_the_operators_labels_are_there_for_a_service_that_was_never_seen(job, expected):
    assert Converted(job).labels("worker").items() >= expected.items()


def with_variables(*names):
    return {"env": [{"name": name, "value": "mine"} for name in names]}


def torch(**replicas):
    return source("PyTorchJob", "kubeflow.org/v1", pytorchReplicaSpecs=replicas)


@pytest.mark.parametrize(
    ("job", "kept", "warnings"),
    [
        (torch(Master=replica(1, "pytorch"), Worker=replica(1, "pytorch", main=with_variables("RANK", "A"))), {"A"}, 1),
        (torch(Worker=replica(1, "pytorch", main=with_variables("RANK", "PET_NNODES"))), {"RANK"}, 1),
        (tfjob({"Worker": replica(2, main=with_variables("TF_CONFIG"))}), set(), 1),
        (tfjob({"Worker": replica(1, main=with_variables("TF_CONFIG"))}), {"TF_CONFIG"}, 0),
        (
            volcano(replica(1, name="worker", main=with_variables("VK_TASK_INDEX", "RANK")), plugins={"env": []}),
            {"RANK"},
            1,
        ),
    ],
)
def test_the_operators_variables_win_with_a_warning(job, kept, warnings):
    converted = Converted(job)
    variables = converted.launched().variables("worker-0")
    assert ({name for name, value in variables.items() if value == "mine"}, len(converted.warned)) == (kept, warnings)


@pytest.mark.parametrize(
    ("policy", "bounds", "warned"),
    [
        ({"minReplicas": 4}, "4:4", ["spec.elasticPolicy"]),
        ({"maxReplicas": 1}, "1:1", []),
        ({"maxRestarts": 1}, "2:2", []),
    ],
)
def test_a_missing_elastic_bound_copies_the_other(policy, bounds, warned):
    converted = Converted(pytorchjob({"Worker": 2}, elasticPolicy=policy))
    assert (converted.variables("worker")["PET_NNODES"], converted.warned) == (bounds, warned)


@pytest.mark.parametrize(
    ("sizes", "policy", "workers"),
    [
        ({"Worker": 3}, {"minReplicas": 1, "maxReplicas": 8}, (1, 3)),
        ({"Worker": 3}, {"minReplicas": 3, "maxReplicas": 8}, (None, 3)),
        ({"Master": 1, "Worker": 4}, {"minReplicas": 3, "maxReplicas": 5}, (2, 4)),
    ],
)
def test_an_elastic_job_may_shrink_but_never_has_more_pods_than_its_replicas(sizes, policy, workers):
    converted = Converted(pytorchjob(sizes, elasticPolicy=policy))
    role = converted.roles["worker"]
    assert ((role.get("minTaskNumber"), role["taskNumber"]), converted.warned) == (workers, [])


@pytest.mark.parametrize(
    ("provider", "least", "warned"), [("builtin", 2, []), ("volcano", None, ["spec.elasticPolicy.minReplicas"])]
)
def test_only_the_built_in_gang_resizes(provider, least, warned):
    job = pytorchjob({"Worker": 3}, elasticPolicy={"minReplicas": 2}, schedulingPolicy={"minAvailable": 2})
    converted = Converted(job, provider=provider)
    assert (converted.roles["worker"].get("minTaskNumber"), converted.warned) == (least, warned)


TWO_GPUS = replica(1, "pytorch", main={"resources": {"limits": {"nvidia.com/gpu": 2}}})


@pytest.mark.parametrize(
    ("job", "processes"),
    [
        (torch(Worker=TWO_GPUS), "auto"),
        (torch(Worker=TWO_GPUS) | {"apiVersion": "kubeflow.org/v1beta2"}, "1"),
        (volcano(TWO_GPUS | {"name": "worker"}, plugins={"pytorch": []}), "1"),
    ],
)
def test_torchrun_starts_as_many_processes_as_under_the_operator(job, processes):
    assert Converted(job).launched().variables("worker-0")["PET_NPROC_PER_NODE"] == processes


def test_a_jaxjob_has_the_operators_variables_and_the_presets():
    own = with_variables("PROCESS_ID") | {"ports": [{"name": "jaxjob-port", "containerPort": 7000}]}
    converted = Converted(source("JAXJob", "kubeflow.org/v1", jaxReplicaSpecs={"Worker": replica(2, "jax", main=own)}))
    expected = {"COORDINATOR_ADDRESS": "job-worker-0", "COORDINATOR_PORT": "7000", "NUM_PROCESSES": "2"}
    expected |= {"PROCESS_ID": "1", "JAX_COORDINATOR_ADDRESS": "job-worker-0.job:7000"}
    assert converted.launched().variables("worker-1").items() >= expected.items()
    assert (converted.completion, len(converted.warned)) == ({"worker": None}, 1)


@pytest.mark.parametrize(
    ("scheduler", "provider", "gang", "warnings"),
    [("volcano", "volcano", {"provider": "volcano"}, 0), ("volcano", "builtin", {}, 1), ("mine", "builtin", None, 0)],
)
def test_a_gang_scheduler_in_the_template_makes_a_gang(scheduler, provider, gang, warnings):
    converted = Converted(tfjob({"Worker": replica(2, pod={"schedulerName": scheduler})}), provider=provider)
    assert (converted.spec.get("gang"), len(converted.warned)) == (gang, warnings)


def test_an_evaluator_that_will_be_stopped_is_warned_of():
    converted = Converted(tfjob({"Master": replica(), "Evaluator": replica()}))
    assert converted.completion == {"master": FIRST, "evaluator": None}
    assert converted.warned == ["spec.tfReplicaSpecs.Evaluator"]


def test_a_volcano_task_without_replicas_has_no_pod():
    converted = Converted(volcano(replica(1, name="w"), replica(name="x")))
    assert (converted.roles["x"]["taskNumber"], converted.warned) == (0, ["spec.tasks[1]"])


@pytest.mark.parametrize(("fields", "limit"), [({}, 3), ({"maxRetry": 5}, 5), ({"maxRetry": -1}, None)])
def test_volcanos_on_failure_does_not_crash_for_ever_in_silence(fields, limit):
    converted = Converted(volcano(replica(1, name="w", pod={"restartPolicy": "OnFailure"}, **fields)))
    assert (converted.task("w").get("maxContainerRestarts"), len(converted.warned)) == (limit, 1)


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=3), min_size=1, max_size=2), st.data())
def test_a_volcano_job_never_succeeds_with_fewer_successes_than_it_asks_for(roles, data):
    endings = [(f"r{number}-{index}", good) for number, role in enumerate(roles) for index, good in enumerate(role)]
    key, needed = data.draw(st.tuples(st.sampled_from(["minSuccess", "minAvailable"]), st.integers(1, len(endings))))
    tasks = [replica(len(role), name=f"r{number}") for number, role in enumerate(roles)]
    bench = Converted(volcano(*tasks, **{key: needed})).launched()
    for pod, good in data.draw(st.permutations(endings)):
        if not bench.outcome:
            bench.exit(pod, int(not good)).settle(after=1)
    has_enough = sum(good for _, good in endings) >= needed
    assert bench.outcome.succeeded == has_enough or (len(roles) > 1 and has_enough)


def test_a_quoted_number_where_a_number_belongs_loses_its_quotes():
    worker = replica("2", main={"ports": [{"name": "tfjob-port", "containerPort": "7000"}]})
    worker["template"]["metadata"] = {"labels": {"containerPort": "7000"}}
    converted = Converted(tfjob({"Worker": worker}))
    assert (converted.spec["discovery"]["port"], converted.labels("worker")["containerPort"]) == (7000, "7000")
    assert converted.warned == ["spec.tfReplicaSpecs.Worker.template.spec.containers[0].ports[0].containerPort"]


def test_a_number_where_text_belongs_is_quoted_as_it_was_written(tmp_path):
    job = tfjob({"Worker": replica(main={"env": [{"name": "V", "value": "ONE"}], "args": ["TWO", "THREE"]})})
    (tmp_path / "f").write_text(
        yaml.safe_dump(job).replace("ONE", "3.10").replace("TWO", "010").replace("THREE", "yes")
    )
    (converted,), warnings = jobs.convert(manifest.read(tmp_path / "f"))
    (container,) = converted.content["spec"]["taskRoles"][0]["task"]["pod"]["spec"]["containers"]
    assert (container["env"][0]["value"], container["args"]) == ("3.10", ["010", "yes"])
    assert warnings[0].startswith(
        f"{tmp_path / 'f'}:12: spec.tfReplicaSpecs.Worker.template.spec.containers[0].args[0] "
    )


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (
            source("TFJob", "kubeflow.org/v1alpha2", replicaSpecs=[replica()]),
            "is v1alpha1's list, but the file says v1alpha2; write",
        ),
        (tfjob({"Worker": replica()}, "v1alpha1"), "write `apiVersion: kubeflow.org/v1`"),
        (
            tfjob({"Worker": replica(container="tf")}),
            "no container named tensorflow, only tf; write `name: tensorflow`",
        ),
        (tfjob({"Workers": replica()}), "Workers is no replica type"),
        (tfjob({"PS": replica(), "Ps": replica()}), "a second role named ps"),
        (tfjob({"Chief": replica(), "Master": replica()}), "both a Chief and a Master"),
        (tfjob({"Chief": replica(2)}), "only one chief"),
        (tfjob({"Worker": replica("many")}), "Worker.replicas must be a whole number"),
        (tfjob({}), "has no replicas"),
        (tfjob({"Worker": replica()}, "v2"), "has the version v2"),
        (tfjob({"Worker": replica()}) | {"kind": "TfJob"}, "must read TFJob"),
        (pytorchjob({"Worker": 2}, elasticPolicy={"minReplicas": 3, "maxReplicas": 2}), "above maxReplicas"),
        (volcano(minSuccess=3), "minSuccess is 3, and must be from 1 to 2"),
        (volcano(plugins={"ray": []}), "spec.plugins.ray cannot work"),
        (volcano(plugins={"pytorch": ["--master=boss"]}), "name that task master"),
        (volcano(replica(1, name="a", dependsOn={"name": ["b"]})), "dependsOn.name names 'b', which is no task"),
    ],
)
def test_what_cannot_work_is_an_error_that_says_what_to_write(job, cause):
    with pytest.raises(UserError) as raised:
        Converted(job)
    assert cause in str(raised.value)


def annotated_volcano(annotations):
    job = volcano(*(replica(2, name=name) for name in ("ps", "worker", "chief")))
    return Converted(job | {"metadata": {"name": "job", "annotations": annotations}})


@pytest.mark.parametrize(("annotation", "kind"), [("affinity", "podAffinity"), ("anti-affinity", "podAntiAffinity")])
def test_volcanos_task_topology_becomes_a_wish_about_the_jobs_own_pods(annotation, kind):
    converted = annotated_volcano({f"volcano.sh/task-topology-{annotation}": "ps, worker;ps"})
    bench, wished = converted.launched(), {}
    for role in ("ps", "worker"):
        (wish,) = bench.pod_spec(f"{role}-0")["affinity"][kind]["preferredDuringSchedulingIgnoredDuringExecution"]
        selector = wish["podAffinityTerm"]["labelSelector"]
        assert selector["matchLabels"].items() <= converted.labels(role).items()
        wished[role] = selector["matchExpressions"][0]["values"]
    assert (wished, converted.warned) == ({"ps": ["ps", "worker"], "worker": ["ps"]}, [])
    assert "affinity" not in converted.pod("chief")


@pytest.mark.parametrize(
    ("annotations", "warned"),
    [
        ({"volcano.sh/task-topology-affinity": "ps,wroker"}, ["spec.tasks"]),
        ({"volcano.sh/task-topology-task-order": "ps,worker"}, ["metadata.annotations"]),
        ({"sla-waiting-time": "1h", "example.com/owner": "vision"}, ["metadata.annotations"]),
    ],
)
def test_an_annotation_for_the_old_scheduler_that_does_nothing_now_is_named(annotations, warned):
    converted = annotated_volcano(annotations)
    assert converted.warned == warned
    assert "affinity" not in converted.pod("ps")
