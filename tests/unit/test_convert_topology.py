"""What other systems' jobs wish of the network."""

import pytest

from tests.support.converting import Converted, jobset, pytorchjob, replicated, volcano

REQUIRED = "kueue.x-k8s.io/podset-required-topology"
RACK = {"required": "example.com/rack"}


def annotated(job, **labels):
    for role, label in labels.items():
        job["spec"]["pytorchReplicaSpecs"][role]["template"]["metadata"] = {"annotations": {REQUIRED: label}}
    return job


@pytest.mark.parametrize(
    ("sizes", "labels", "gang", "warnings"),
    [
        ({"Worker": 2}, {"Worker": "example.com/rack"}, {"topology": RACK}, 0),
        ({"Master": 1, "Worker": 2}, {"Worker": "example.com/rack"}, {"topology": RACK}, 1),
        ({"Master": 1, "Worker": 2}, {"Master": "example.com/rack", "Worker": "block"}, {"topology": RACK}, 2),
        ({"Worker": 2}, {"Worker": "no label"}, None, 1),
    ],
)
def test_kueues_required_topology_becomes_the_gangs(sizes, labels, gang, warnings):
    converted = Converted(annotated(pytorchjob(sizes), **labels))
    assert (converted.spec.get("gang"), len(converted.warned)) == (gang, warnings)


def test_it_stays_an_annotation_for_a_job_that_goes_to_kueue():
    job = annotated(pytorchjob({"Worker": 2}), Worker="example.com/rack")
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    assert Converted(job).spec["gang"] == {"provider": "kueue", "queue": "team"}


@pytest.mark.parametrize(
    ("wish", "topology", "is_warned"),
    [
        ({"mode": "soft", "highestTierAllowed": 1}, None, False),
        ({"mode": "Hard", "highestTierAllowed": 1}, None, True),
        ({"highestTierName": "example.com/rack"}, RACK, False),
        ({"highestTierName": "leaf"}, None, True),
    ],
)
def test_volcanos_network_topology_is_kept_or_named(wish, topology, is_warned):
    converted = Converted(volcano(networkTopology=wish))
    assert (converted.spec["gang"].get("topology"), "spec.networkTopology" in converted.warned) == (topology, is_warned)


@pytest.mark.parametrize(("jobs", "gang"), [(1, {"topology": RACK}), (2, None)])
def test_the_exclusive_domain_of_a_jobsets_only_job_is_the_gangs(jobs, gang):
    job = jobset(replicated("a", replicas=jobs))
    job["metadata"]["annotations"] = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "example.com/rack"}
    assert Converted(job).spec.get("gang") == gang
