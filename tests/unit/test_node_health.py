"""What the cluster's signals and the nodes' record say of a node."""

import msgspec
import pytest

from framework_controller.api import node_record, signals
from framework_controller.api.node_record import Kind, NodeRecord
from tests.support.bench import START
from tests.support.nodes import mark, node

AUTOPILOT = "autopilot.ibm.com/gpuhealth"
ERROR, HOUR = Kind.HARDWARE_ERROR, 3600


@pytest.mark.parametrize(
    ("fields", "configured", "action"),
    [
        ({"conditions": {"GpuMemWatch": "True"}}, [], "Move"),
        ({"conditions": {"GpuMemWatch": "False", "KernelReady": "Unknown"}}, [], None),
        ({"conditions": {"AcceleratedHardwareReady": "False"}}, [], "Move"),
        ({"labels": {AUTOPILOT: "WARN"}}, [], "Avoid"),
        ({"labels": {AUTOPILOT: "PASS"}}, [], None),
        ({"labels": {AUTOPILOT: "WARN"}, "taints": [{"key": "aws-node-termination-handler/spot-itn"}]}, [], "Evict"),
        ({"conditions": {"FanOk": "False"}}, [{"condition": "FanOk", "value": False}], "Move"),
        ({"conditions": {"FanOk": "False"}}, [{"condition": "FanOk", "value": "false", "action": "Evict"}], "Evict"),
        ({"labels": {"bad": "true"}}, [{"label": "bad", "value": True}], "Move"),
        ({"labels": {"bad": ""}}, [{"label": "bad"}], "Move"),
        ({"conditions": {"KernelReady": "False"}}, [{"condition": "KernelReady", "action": "Ignore"}], None),
        ({"labels": {AUTOPILOT: "EVICT"}}, [{"label": AUTOPILOT, "value": "WARN", "action": "Ignore"}], "Move"),
    ],
)
def test_signals(fields, configured, action):
    known = signals.with_known(msgspec.convert(configured, list[signals.Signal]))
    alarm = signals.alarm_of(node("n", **fields), known)
    assert (alarm and alarm.action) == action


def standings(marks, nodes=20, after=0):
    found = NodeRecord(marks).findings({f"n{each}" for each in range(nodes)}, START + after)
    return {name: each.standing for name, each in found.items() if each.standing != "Sound"}


def failures(count):
    return tuple(mark(Kind.FAILURE, job=f"job{each}") for each in range(count))


@pytest.mark.parametrize(
    ("marks", "after", "standing"),
    [
        ([mark(kind, job=job) for kind in (ERROR, Kind.LOST, Kind.FAILED_CHECK) for job in "abc"], 0, "Suspected"),
        ([mark(ERROR), mark(Kind.LOST, "other")], 0, "Avoided"),
        ([mark(ERROR), mark(Kind.SIGNAL)], 0, "Avoided"),
        ([mark(ERROR), mark(ERROR, "other")], 6 * HOUR, "Suspected"),
        ([mark(ERROR), mark(ERROR, "other")], 24 * HOUR, None),
        (failures(2), 0, None),
        (failures(3), 0, "Suspected"),
    ],
)
def test_one_namespace_closes_no_node_and_marks_fade(marks, after, standing):
    assert standings({"n0": tuple(marks)}, after=after).get("n0") == standing


def test_jobs_that_fail_everywhere_make_no_node_suspect():
    assert standings({f"n{each}": failures(3) for each in range(20)}) == {}


@pytest.mark.parametrize(("nodes", "expected"), [(9, ["Suspected"]), (10, ["Avoided"]), (39, ["Avoided"] * 3)])
def test_at_most_a_tenth_of_the_nodes_is_set_aside(nodes, expected):
    marks = {f"n{each}": (mark(ERROR), mark(ERROR, "other")) for each in range(nodes)}
    assert list(standings(marks, nodes).values()) == expected


def test_a_flood_from_one_namespace_pushes_out_no_other_mark():
    flood = [mark(kind, "noisy", f"job{each}", START + each) for each in range(99) for kind in Kind]
    kept = node_record.thinned([mark(ERROR), *flood])
    assert (mark(ERROR) in kept, len(kept)) == (True, 16)


def test_a_spoilt_entry_harms_no_other_and_a_clearing_leaves_later_marks():
    marks = msgspec.json.encode([mark(ERROR), mark(Kind.LOST, at=START + 9)]).decode()
    record = NodeRecord.of({"n0": marks, "n1": "[{", "cleared_n0": msgspec.json.encode(mark(ERROR).time).decode()})
    assert ([each.kind for each in record.marks_of("n0", START)], list(record.marks)) == ([Kind.LOST], ["n0"])
