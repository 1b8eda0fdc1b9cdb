"""Devices that are claimed, and accelerators of other names."""

from types import SimpleNamespace

import msgspec
import pytest

from framework_controller.api import resources
from framework_controller.api.resources import GPUS
from framework_controller.controller.leftover_claims import LeftoverClaims
from framework_controller.devices import demands
from framework_controller.devices.objects import CLASS_PREFIX, Device, ResourceSlice
from framework_controller.devices.selectors import Selector
from tests.support.devices import (
    DRIVER,
    IS_A100,
    OF_THE_CLASS,
    allocated,
    claim_template,
    claiming,
    device_class,
    gpu,
    inventory_of,
    slice_of,
    wish,
)
from tests.support.queue import Site, node, role_of

ATTRIBUTES, MEMORY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"
LOOP = f"[1].all(each, {IS_A100})"


class DeviceSite(Site):
    """Its nodes offer no GPU as a resource."""

    def __init__(self, *objects, of_class=None, accelerators=()):
        super().__init__()
        self.inventory = inventory_of(device_class(**of_class or {}), *objects, accelerators=accelerators)
        self.capacity.inventory = self.inventory
        for name in {each["spec"]["nodeName"] for each in objects if each["kind"] == "ResourceSlice"} - {""}:
            plain = node(name, 0)
            self.capacity.index.set(name, plain._replace(allocatable=self.inventory.of_node(name, plain.allocatable)))

    def claims(self, name, pods, template):
        return self.waiting(name, 0, 0, roles=[role_of(pods, inventory=self.inventory, **claiming(template))])

    def with_claimant(self, place, template, *numbers):
        self.with_pod(place, **claiming(template))
        uid, pod = [*self.capacity.pods.items()][-1]
        self.inventory.set_claim(uid, allocated([uid], place, *numbers) if numbers else None)
        self.capacity.set_pod(uid, demands.counted(self.inventory, pod), self.now)
        return self


@pytest.mark.parametrize(
    ("expression", "answers"),
    [
        (OF_THE_CLASS, [True, True]),
        ("device.driver == 'other.example.com' && device.attributes['other.example.com'].kind == 'x'", [False, False]),
        (IS_A100, [True, False]),
        (f"{ATTRIBUTES}.productName.lowerAscii().contains('t4')", [False, True]),
        (f"{ATTRIBUTES}['productName'] in ['NVIDIA T4', 'NVIDIA L4']", [False, True]),
        (f"{MEMORY}.compareTo(quantity('40Gi')) >= 0", [True, False]),
        (f"{MEMORY}.isLessThan(quantity('20000Mi')) && {ATTRIBUTES}.index < 1", [False, True]),
        (f"{MEMORY} == quantity('81920Mi')", [True, False]),
        (f"{ATTRIBUTES}.cudaComputeCapability.isGreaterThan(semver('7.10.0'))", [True, False]),
        ("device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0'", [True, True]),
        (f"has({ATTRIBUTES}.profile) || 'profile' in device.attributes['nosuch.example.com']", [False, False]),
        (f"{ATTRIBUTES}.nosuch == 1", [None, None]),
        (f"{MEMORY}.isLessThan(semver('1.0.0'))", [None, None]),
        (f"cel.bind(own, {ATTRIBUTES}, own.index == 0)", [None, None]),
        (f"{ATTRIBUTES}.?index.orValue(0) == 0", [None, None]),
        (LOOP, [None, None]),
        ("device.driver", [None, None]),
        ("(" * 400 + "false" + ")" * 400, [None, None]),
        ("true && " * 200 + "false", [None, None]),
        ("", [None, None]),
    ],
    ids=lambda each: str(each)[:50],
)
def test_a_selector_is_judged_or_left_open(expression, answers):
    selector = Selector(expression)
    assert [selector.matches(DRIVER, msgspec.convert(gpu(0, each), Device)) for each in ("A100", "T4")] == answers


def test_devices_that_differ_only_in_what_it_does_not_read_are_all_judged_and_the_others_up_to_a_limit():
    devices = [msgspec.convert(gpu(number), Device) for number in range(100)]
    by_product, by_id = Selector(IS_A100), Selector(f"{ATTRIBUTES}.uuid == 'GPU-1'")
    assert {by_product.matches(DRIVER, each) for each in devices} == {True}
    assert [by_id.matches(DRIVER, each) for each in devices] == [False, True, *[False] * 62, *[None] * 36]


def test_gangs_with_claims_count_their_gpus_and_are_not_given_the_same_devices():
    site = DeviceSite(slice_of("n0", *["A100"] * 4), slice_of("n1", *["A100"] * 4), claim_template("two", wish(2)))
    site.claims("first", 2, "two").claims("second", 1, "two").claims("third", 2, "two").decide()
    assert site.started == {"first": {"n0": 2}, "second": {"n1": 1}}
    assert (site.explanation("third").text, site.grant("first").allocation.is_exact) == ("needs 4 GPUs, 2 free", True)


def test_a_selection_counts_the_devices_that_other_pods_really_have():
    templates = claim_template("any", wish(2)), claim_template("a100", wish(2, IS_A100))
    site = DeviceSite(*(slice_of(name, "A100", "A100", "T4", "T4") for name in ("n0", "n1", "n2")), *templates)
    site.with_claimant("n0", "any", 0, 2).with_claimant("n1", "any").with_claimant("n2", "any", 2, 3)
    assert site.claims("job", 1, "a100").claims("next", 1, "a100").decide().started == {"job": {"n2": 1}}
    assert site.explanation("next").text.startswith("needs 2 of gpu.nvidia.com that it selects, 1 free")


def test_a_plain_resource_that_a_class_serves_shares_its_devices_with_claims():
    objects = slice_of("n0", *["A100"] * 4), claim_template("three", wish(3))
    site = DeviceSite(*objects, of_class={"extendedResourceName": "nvidia.com/gpu"})
    site.waiting("plain", 0, 0, roles=[role_of(1, 2, inventory=site.inventory)]).claims("claimant", 1, "three").decide()
    assert (site.started, site.explanation("claimant").text) == ({"plain": {"n0": 1}}, "needs 3 GPUs, 2 free")
    made_by_scheduler = {"annotations": {"resource.kubernetes.io/extended-resource-claim": "true"}}
    site.inventory.set_claim("claim", allocated(["pod"], "n0", 0, 1, **made_by_scheduler))
    taken = demands.of_pod(site.inventory, "ns", "pod", resources.counted({"nvidia.com/gpu": 2}), ())
    assert taken == {GPUS: 2, "nvidia.com/gpu": 2000, CLASS_PREFIX + DRIVER: 2000}


@pytest.mark.parametrize(
    ("template", "devices"),
    [
        (claim_template("other", wish(9)), {}),
        (claim_template("t", wish(1, LOOP.replace("A100", "H100"))), {}),
        (claim_template("t", wish(9, deviceClassName="nosuch")), {}),
        (claim_template("t", wish(9, adminAccess=True)), {}),
        (claim_template("t", wish(2), constraints=[{"matchAttribute": "resource.kubernetes.io/pcieRoot"}]), {}),
        (claim_template("t", request={"firstAvailable": [wish(9), wish(1)]}), {}),
        (claim_template("t", wish(9)), {"allowMultipleAllocations": True}),
        (claim_template("t", wish(1)), {"consumesCounters": [{}]}),
        (claim_template("t", wish(1, tolerations=[{}])), {"taints": [{"key": "sick", "effect": "NoSchedule"}]}),
    ],
)
def test_what_cannot_be_judged_gets_a_try_with_a_free_choice_of_nodes(template, devices):
    site = DeviceSite(slice_of("n0", "A100", "A100", **devices), template).claims("job", 1, "t").decide()
    assert (site.started, site.grant("job").allocation.is_exact) == ({"job": {"n0": 1}}, False)


def test_what_is_judged_and_no_node_has_is_said_and_blocks_nobody():
    site = DeviceSite(
        slice_of("n0", "T4", "T4"),
        claim_template("a100", wish(1, IS_A100)),
        claim_template("all", wish(allocationMode="All")),
    )
    site.claims("job", 1, "a100").claims("whole", 1, "all").decide()
    assert (site.explanation("job").stall, site.gangs["whole"].gpus, [*site.started]) == (
        "GangDoesNotFit",
        2,
        ["whole"],
    )


def test_a_quota_of_devices_holds_a_gang_back():
    site = DeviceSite(slice_of("n0", "T4", "T4"), claim_template("one", wish()))
    site.with_quota({f"{DRIVER}.deviceclass.resource.k8s.io/devices": 1}).claims("job", 2, "one").decide()
    assert site.explanation("job").stall == "QuotaExceeded"


def test_only_a_pools_newest_slices_count_and_a_shared_claim_counts_once():
    old, new = slice_of("n0", "T4", "T4", "T4"), slice_of("n0", "T4", generation=2)
    inventory = inventory_of(device_class(), old, new)
    assert inventory.of_node("n0", {GPUS: 0})[GPUS] == 1
    assert inventory.set_slice(msgspec.convert(new, ResourceSlice), is_gone=True)
    assert inventory.of_node("n0", {GPUS: 0})[GPUS] == 3
    inventory.set_claim("shared", allocated(["first", "second"], "n0", 0, 1))
    assert [inventory.given_to(each, 1)[GPUS] for each in ("first", "second")] == [2, 0]


@pytest.mark.parametrize(
    ("driver", "name", "accelerators", "gpus"),
    [
        ("nic.example.com", "nic.example.com", (), 0),
        ("npu.example.com", "fast", ["npu.example.com"], 2),
        ("x.example.com", "tpu.example.com", (), 2),
    ],
)
def test_a_device_is_a_gpu_by_the_name_of_its_driver_or_class(driver, name, accelerators, gpus):
    objects = device_class(name, f"device.driver == '{driver}'"), slice_of("n0", "X", "X", driver=driver)
    inventory = inventory_of(*objects, claim_template("t", wish(2, deviceClassName=name)), accelerators=accelerators)
    assert (
        demands.further_gpus(inventory, "ns", {"spec": claiming("t")})
        == gpus
        == inventory.of_node("n0", {GPUS: 0})[GPUS]
    )


@pytest.mark.parametrize(
    ("amounts", "of_pod", "of_node"),
    [
        ({"nvidia.com/mig-1g.10gb": 3, "nvidia.com/gpu": 1}, 4, 4),
        ({"google.com/tpu": 4}, 4, 4),
        ({"habana.ai/gaudi": 8, "rdma/hca": 1}, 8, 8),
        ({"aws.amazon.com/neuron": 16, "aws.amazon.com/neuroncore": 32}, 48, 32),
    ],
)
def test_other_accelerators_count_as_gpus(amounts, of_pod, of_node):
    pod = {"spec": {"containers": [{"resources": {"limits": amounts}}]}}
    assert (resources.gpus(pod), resources.counted_node(amounts)[GPUS]) == (of_pod, of_node)


@pytest.mark.parametrize("is_for_a_plain_resource", [False, True])
def test_a_claim_that_outlasts_its_pod_keeps_its_devices_until_it_is_freed(is_for_a_plain_resource):
    site = DeviceSite(slice_of("n0", "A100", "A100"), claim_template("two", wish(2))).claims("next", 1, "two")
    cache = SimpleNamespace(gangs=SimpleNamespace(capacity=site.capacity, room_changed=lambda **_: None))
    leftovers = LeftoverClaims(cache, lambda: site.now)
    notes = {"resource.kubernetes.io/extended-resource-claim": "true"} if is_for_a_plain_resource else {}
    claim = allocated(["pod"], "n0", 0, annotations=notes)
    leftovers.claim_changed(claim, is_gone=False)
    assert site.capacity.used == {}  # its pod is about to be bound
    for learn_of_its_end in (lambda: leftovers.pod_changed("pod"), leftovers.count_all):
        learn_of_its_end()
        assert site.decide().explanation("next").text == "needs 2 GPUs, 1 free"
    leftovers.claim_changed(allocated([], "n0", uid=claim.metadata.uid), is_gone=False)
    assert site.decide().started == {"next": {"n0": 1}}
