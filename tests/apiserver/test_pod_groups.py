"""Gangs that another scheduler places."""

import pytest

from tests.support.build import container, job, role, template, with_gpu
from tests.support.clusters import restart_garbage_collector
from tests.support.legacy import schemaless_crd
from tests.support.status import condition, pod_uids, retries
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("provider", "api_version", "scheduler", "fields"),
    [
        (
            "volcano",
            "scheduling.volcano.sh/v1beta1",
            "volcano",
            {"queue": "team", "minTaskMember": {"a": 2}},
        ),
        (
            "coscheduling",
            "scheduling.x-k8s.io/v1alpha1",
            "scheduler-plugins-scheduler",
            {"scheduleTimeoutSeconds": 300},
        ),
    ],
)
def test_an_outside_provider_gets_a_pod_group_for_each_attempt(served, provider, api_version, scheduler, fields):
    group = api_version.partition("/")[0]
    worker = with_gpu(role(size=2))
    template(worker)["spec"]["initContainers"] = [
        container(role()) | {"name": "i", "resources": {"requests": {"cpu": "1.5"}}}
    ]
    served.create(job(worker, gang={"provider": provider, "queue": "team"}))
    status = served.says(f"the CRD podgroups.{group} is not installed")
    assert (condition(status, "Stalled")[0], served.pods()) == ("True", {})

    served.apply(schemaless_crd(api_version, "PodGroup"))
    served.when(lambda status: all(pod_uids(status)) and condition(status, "Stalled")[0] == "False")

    def groups():
        return served.client.get(f"/apis/{api_version}/namespaces/{served.name}/podgroups")["items"]

    restart_garbage_collector(served.sandbox)
    (first,) = groups()
    assert first["spec"] == {"minMember": 2, "minResources": {"cpu": "3", "nvidia.com/gpu": "2"}, **fields}
    pod = served.pods()["job-a-1"]
    marks = pod["metadata"]["labels"] | pod["metadata"]["annotations"]
    key = "scheduling.k8s.io/group-name" if provider == "volcano" else "scheduling.x-k8s.io/pod-group"
    assert (marks[key], pod["spec"]["schedulerName"]) == (first["metadata"]["name"], scheduler)

    served.client.request("DELETE", f"/apis/{api_version}/namespaces/{served.name}/podgroups/{marks[key]}")
    (second,) = until(groups)
    assert (second["spec"], second["metadata"]["name"], retries(served.status())) == (first["spec"], marks[key], 0)

    served.edit("taskRoles/0/taskNumber", 3)
    until(
        lambda: (
            [(each["spec"]["minMember"], each["spec"]["minResources"]["cpu"]) for each in groups()] == [(3, "4500m")]
        )
    )
    served.stop()
    served.completed()
    until(lambda: groups() == [])
