"""What the cluster's scheduler minds beside resources, and so ours must. tests/nodes has some of it on the real one."""

import random

import msgspec
import pytest

from framework_controller.api.capacity import LimitRange, PersistentVolume
from framework_controller.scheduler.gang import GangState
from tests.support.queue import Site

HOST, ZONE = "kubernetes.io/hostname", "zone"
PREEMPTIBLE = {"is_preemptible": True}


def apart(key=HOST, labels=None, **term):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels or {"app": "x"}}} | term
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def port(number=80, **more):
    return {"ports": [{"containerPort": 1, "hostPort": number, **more}]}


def zones():
    return Site().with_node("n0", 4, {ZONE: "a"}).with_node("n1", 4, {ZONE: "a"}).with_node("n2", 4, {ZONE: "b"})


def with_volume(site, claim, node, phase="Bound"):
    there = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}]}
    spec = {"claimRef": {"namespace": "ns", "name": claim}, "nodeAffinity": {"required": there}}
    volume = msgspec.convert({"metadata": {"name": "v"}, "spec": spec, "status": {"phase": phase}}, PersistentVolume)
    site.capacity.volumes.update(filter(None, [volume.binding]))
    return site


def claims(*names):
    return {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": name}} for name in names]}


@pytest.mark.parametrize(
    ("theirs", "ours", "fits"),
    [
        (port(), port(), False),
        (port(), port(81), True),
        (port(), port(protocol="UDP"), True),
        (port(protocol="TCP"), port(hostIP="10.0.0.1"), False),
        (port(hostIP="10.0.0.1"), port(hostIP="0.0.0.0"), False),
        (port(hostIP="10.0.0.1"), port(hostIP="10.0.0.2"), True),
        (port(), {"ports": [{"containerPort": 80}]}, True),
        (port(), {"ports": [{"containerPort": 80}], "hostNetwork": True}, False),
        (port(), {"initContainers": [port()]}, True),
        (port(), {"initContainers": [port() | {"restartPolicy": "Always"}]}, False),
    ],
)
def test_host_ports(theirs, ours, fits):
    assert bool(Site(4).with_pod("n0", **theirs).submitted("g", 1, 1, **ours).decide().started) is fits


@pytest.mark.parametrize(
    ("theirs", "ours", "nodes"),
    [
        ({"metadata": {"labels": {"app": "x"}}}, apart(), {"n1", "n2"}),
        ({"metadata": {"labels": {"app": "x"}}}, apart(ZONE), {"n2"}),
        ({"metadata": {"labels": {"app": "x"}}}, apart("no-such-label"), None),
        ({"metadata": {"labels": {"app": "y"}}}, apart(), None),
        ({"metadata": {"labels": {"app": "x"}}}, apart(labelSelector=None), None),
        ({"metadata": {"labels": {"app": "x"}, "namespace": "other"}}, apart(), None),
        ({"metadata": {"labels": {"app": "x"}, "namespace": "other"}}, apart(namespaces=["other"]), {"n1", "n2"}),
        ({"metadata": {"labels": {"app": "x"}, "namespace": "other"}}, apart(namespaceSelector={}), {"n1", "n2"}),
        (
            {"metadata": {"labels": {"app": "x", "run": "1"}}},
            apart(
                matchLabelKeys=["run"],
            )
            | {"labels": {"run": "2"}},
            None,
        ),
        (apart(ZONE), {"labels": {"app": "x"}}, {"n2"}),
        (apart(ZONE, {"FC_FRAMEWORK_NAME": "g"}), {}, {"n2"}),
        (apart(ZONE) | {"metadata": {"namespace": "other"}}, {"labels": {"app": "x"}}, None),
    ],
)
def test_anti_affinity_holds_both_ways(theirs, ours, nodes):
    """None means that all three will do."""
    for pods in (1, 2, 3):
        started = zones().with_pod("n0", **theirs).submitted("g", pods, 4, **ours).decide().started
        allowed = nodes or {"n0", "n1", "n2"}
        assert (bool(started), started.get("g", {}).keys() <= allowed) == (pods <= len(allowed), True)


@pytest.mark.parametrize(
    ("spec", "most"),
    [
        (port(), 3),
        (apart(HOST, {"FC_FRAMEWORK_NAME": "{{FC_FRAMEWORK_NAME}}"}), 3),
        (apart(ZONE, {"FC_TASKROLE_NAME": "a"}), 2),
    ],
)
def test_pods_that_exclude_each_other_are_spread_or_said_not_to_fit(spec, most):
    assert list(zones().submitted("g", most, 1, **spec).decide().started["g"].values()) == [1] * most
    assert zones().submitted("g", most + 1, 1, **spec).decide().explanation("g").stall == "GangDoesNotFit"


@pytest.mark.parametrize(
    ("first", "second"), [(port(), port()), (apart(), {"labels": {"app": "x"}}), ({"labels": {"app": "x"}}, apart())]
)
def test_gangs_that_have_no_pods_yet_keep_apart_too(first, second):
    site = Site(4, 4).submitted("a", 1, 1, **first).submitted("b", 1, 1, **second).decide()
    assert site.started == {"a": {"n0": 1}, "b": {"n1": 1}}
    site = Site(4).running("r", 2, n0=1).submitted("head", 1, 4, **first).submitted("b", 1, 0, **second).decide()
    assert (site.started, [*site.reservations]) == ({}, ["head"])


@pytest.mark.parametrize(
    ("arrange", "spec"),
    [
        (lambda site: with_volume(site, "disk", "n0"), claims("disk")),
        (lambda site: with_volume(site, "g-a", "n0"), claims("other", "{{FC_FRAMEWORK_NAME}}-{{FC_TASKROLE_NAME}}")),
        (lambda site: site.with_pod("n1", age=999, **port()), port()),
        (lambda site: site.with_pod("n1", age=999, metadata={"labels": {"app": "x"}}), apart()),
        (lambda site: site.with_pod("n1", age=999, **apart()), {"labels": {"app": "x"}}),
        (lambda site: site.with_pod("", 1, phase="Pending", status={"nominatedNodeName": "n1"}), {}),
    ],
)
def test_only_the_gang_on_the_node_that_it_can_use_is_preempted(arrange, spec):
    def victims(site, spec):
        site.running("blocker", 4, fields=PREEMPTIBLE, n0=1).running("bystander", 4, fields=PREEMPTIBLE, n1=1)
        return site.submitted("g", 1, 4, **spec).decide().victims

    assert (victims(Site(4, 4), spec), victims(arrange(Site(4, 4)), spec)) == (["bystander"], ["blocker"])


def test_a_gang_is_preempted_for_its_port_alone():
    site = Site(4).with_pod("n0", 1, owner="r", **port()).running("r", 1, bound=False, fields=PREEMPTIBLE, n0=1)
    assert site.submitted("g", 1, 1, **port()).decide().victims == ["r"]


def test_a_volume_that_is_not_bound_or_not_for_every_task_keeps_no_pod_anywhere():
    site = with_volume(with_volume(Site(1, 1), "old", "n0", "Released"), "data-0", "n0")
    assert site.submitted("g", 2, 1, **claims("old", "data-{{FC_TASK_INDEX}}")).decide().started


@pytest.mark.parametrize(("requests", "fitting"), [({}, 1), ({"cpu": 5}, 3)])
def test_a_limit_range_gives_its_defaults_to_containers_that_name_none(requests, fitting):
    limits = [{"type": "Container", "default": {"cpu": "20"}, "defaultRequest": {"cpu": "9"}}]
    site = Site(4).with_quota({"limits.cpu": "60"})
    given = {"metadata": {"name": "l", "namespace": "ns"}, "spec": {"limits": limits}}
    site.capacity.limit_ranges["ns"] = {"l": msgspec.convert(given, LimitRange)}
    for name in "abcd":
        site.submitted(name, 1, 1, requests=requests)
    assert len(site.decide().started) == fitting
    assert not requests or "limits.cpu" in site.explanation("d").text


@pytest.mark.parametrize("created", [0, 1, 2])
def test_a_pending_pod_counts_against_a_quota_once(created):
    site = Site(8).with_quota({"pods": "3"}, {"pods": str(created)})
    site.running("placing", 1, state=GangState.PLACING, bound=False, n0=2)
    assert all(site.capacity.set_pending(f"pod{number}", ("ns/placing", "a")) for number in range(created))
    assert [*site.waiting("a", 1, 1).waiting("b", 1, 1).decide().started] == ["a"]


def test_thousands_of_terms_and_ports_are_not_all_counted():
    site = zones()
    for job in range(40):
        terms = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {f"{job}": f"{n}"}}} for n in range(200)]
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        site.submitted(f"g{job}", 1, 4, affinity=affinity, ports=[{"hostPort": n + 1} for n in range(200)])
    assert [*site.decide().started] == ["g0", "g1", "g2"]
    assert (len(site.capacity.of_gangs.holders), len(site.gangs["g0"].roles[0].shape.conflicts)) == (256, 8 + 32)


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_left_of_pods_and_terms_that_have_gone(seed):
    rng, site = random.Random(seed), zones()
    for number in range(30):
        labels, spec = {"app": rng.choice("xy")}, rng.choice(({}, port(), apart(), apart(ZONE, {"app": "y"})))
        if rng.random() < 0.3:
            site.gangs.clear()
            site.submitted(f"g{number}", 1, 1, labels, **spec).decide(rounds=1)
        else:
            site.with_pod(rng.choice(("", "n0", "n2")), owner="o", metadata={"labels": labels}, **spec)
    capacity = site.capacity
    for uid in list(capacity.pods):
        capacity.set_pod(uid, None, site.now)
    assert [capacity.used, capacity.holdings, capacity.pending, capacity.of_pods.holders] == [{}] * 4
