import json

from tests.support.build import container, job, role, template, unscheduled
from tests.support.status import condition, pod_uids, retries
from tests.support.waiting import until


def test_the_added_barrier_suits_a_restricted_namespace_with_a_quota(space):
    space.start_controller(barrierImage="example.com/barrier")  # the sandbox's own needs a host path
    space.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")
    space.kubectl("create", "quota", "all", "--hard=limits.cpu=1,limits.memory=1Gi")
    careful = role(schedulerName="nobody")
    container(careful)["resources"] = {"limits": {"cpu": 1, "memory": "1Gi"}}
    container(careful)["securityContext"] = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    space.create(job(careful, discovery={"barrier": True}))
    assert (space.launched()["warnings"], space.pods()["job-a-0"]["status"]["qosClass"]) == ([], "Guaranteed")


def test_without_an_image_for_the_barrier_it_says_so_and_waits(space):
    space.start_controller(barrierImage="")
    space.create(job(discovery={"barrier": True}))
    assert (condition(space.says("needs barrierImage"), "Stalled"), space.pods()) == (("True", "NoBarrierImage"), {})


def test_presets_are_on_the_pod_and_leave_the_users_variables_alone(served):
    roles = [
        role(name, size=size, schedulerName="nobody") for name, size in (("worker", 2), ("board", 1), ("master", 1))
    ]
    container(roles[0])["env"] = [{"name": "MASTER_PORT", "value": "1"}]
    template(roles[0])["spec"]["initContainers"] = [container(role()) | {"name": "first"}]
    served.create(job(*roles, discovery={"presets": ["pytorch", "jax", "tensorflow"]}))
    assert served.launched()["warnings"] == []

    def variables(pod):
        listed = served.pods()[pod]["spec"]["containers"][0]["env"]
        return {each["name"]: each["value"] for each in listed if not each["name"].startswith("FC_")}

    found = variables("job-worker-1")
    assert json.loads(found.pop("TF_CONFIG"))["cluster"] == {
        "master": ["job-master-0.job:2222"],
        "worker": ["job-worker-0.job:2222", "job-worker-1.job:2222"],
    }
    assert found == {
        **dict.fromkeys(["MASTER_ADDR", "PET_MASTER_ADDR"], "job-master-0.job"),
        **dict.fromkeys(["RANK", "NODE_RANK", "PET_NODE_RANK", "JAX_PROCESS_ID"], "2"),
        **dict.fromkeys(["WORLD_SIZE", "PET_NNODES", "JAX_NUM_PROCESSES"], "3"),
        **dict.fromkeys(["MASTER_PORT", "PET_MASTER_PORT"], "1"),
        "LOCAL_RANK": "0",
        "PET_NPROC_PER_NODE": "1",
        "PYTHONUNBUFFERED": "1",
        "JAX_COORDINATOR_ADDRESS": "job-master-0.job:6666",
    }
    assert variables("job-board-0") == {}


def test_a_service_that_is_deleted_edited_or_unlabelled_is_restored_within_the_attempt(served):
    served.create(job(unscheduled(), discovery={"dns": True}))
    pods, first = pod_uids(served.launched()), served.get("services/job")

    def is_restored():
        service = served.get("services/job")
        return service and (service["spec"], service["metadata"].get("labels")) == (
            first["spec"],
            first["metadata"]["labels"],
        )

    served.patch("services/job", {"spec": {"selector": {"FC_FRAMEWORK_NAME": "other"}}})
    until(is_restored)
    served.patch("services/job", {"metadata": {"labels": None}})
    until(is_restored)
    served.delete("services/job")
    until(is_restored)
    assert served.get("services/job")["metadata"]["uid"] != first["metadata"]["uid"]
    assert (pod_uids(served.status()), retries(served.status())) == (pods, 0)
