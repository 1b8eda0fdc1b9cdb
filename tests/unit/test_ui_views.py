"""The web page's views, drawn from stored objects with no cluster."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path

import msgspec
import pytest

from framework_controller.api.capacity import Identity, decode_bound_pod
from framework_controller.api.network import RACK
from framework_controller.api.node_record import Kind, NodeRecord
from framework_controller.api.usage import Row, Sheet, Totals
from framework_controller.client import Job
from framework_controller.jobs.failures import failures
from framework_controller.kube.errors import ApiError
from framework_controller.ui.drawing import Drawer
from framework_controller.ui.mirror import Mirror, Reach, Stored
from framework_controller.ui.views import timeline
from framework_controller.ui.views.cluster import ClusterView
from framework_controller.ui.views.job import JobView
from framework_controller.ui.views.jobs import JobsView
from framework_controller.ui.views.palette import Palette
from framework_controller.ui.views.timeline import Stretch, Timeline
from framework_controller.ui.views.usage import UsageView
from tests.support.bench import Bench, timestamp
from tests.support.build import job, role, with_gpu
from tests.support.nodes import ECC, leased, mark, node
from tests.support.recovery import training

FIXTURES = sorted((Path(__file__).parents[1] / "stored").glob("*.json"))
HOSTILE = """"'><hostile onhostile=x>"""
NOON = datetime(2027, 1, 15, 12, tzinfo=UTC)
DRAWER = Drawer("/token/")


class Api:
    host = "https://cluster"


def mirror_of(*documents):
    mirror = Mirror(Api, "team")
    for each in (mirror.frameworks, mirror.pods, mirror.nodes):
        each.reach = Reach.CLUSTER
    for number, document in enumerate(documents):
        metadata = document["metadata"] = {"namespace": "team", "uid": str(number)} | document["metadata"]
        mirror.frameworks.items[metadata["namespace"], metadata["name"]] = Stored(json.dumps(document).encode())
    return mirror


def all_pages(mirror):
    yield DRAWER.page(JobsView(mirror, {}))
    yield DRAWER.page(ClusterView(mirror, {}, Palette()))
    for key, stored in mirror.frameworks.items.items():
        for failure in ("", *(each.key for each in failures(stored.job))):
            yield DRAWER.page(JobView(mirror, {"failure": failure, "run": failure}, *key))


def markup_of(page):
    """The names of its tags and attributes."""
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.update([tag], dict(attributes))
    parser.feed(page)
    return found


def as_job(bench):
    return Job(json.loads(bench.framework.document(bench.status)))


def names(view):
    return [each.job.name for entry in view.entries for each in entry.jobs]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_what_each_release_stored_is_drawn_and_its_texts_stay_text(fixture):
    def with_hostile_texts(fields):
        texts = ("message", "diagnostics", "logTail", "error", "frames", "tasks", "phrase", "podNodeName", "nodeName")
        return fields | {key: HOSTILE for key in texts if isinstance(fields.get(key), str)}

    mirror = mirror_of(*json.loads(fixture.read_text(), object_hook=with_hostile_texts)["frameworks"])
    pages = "".join(all_pages(mirror))
    assert "&lt;hostile" in pages
    assert not markup_of(pages) & {"hostile", "onhostile", "style"}


def test_a_query_stays_text_and_a_senseless_one_is_harmless():
    mirror = mirror_of(job())
    for value in (HOSTILE, "-1", "9" * 5000, "²"):
        for key in ("q", "sort", "page", "state", "namespace", "sweep", "task", "run", "failure", "find", "self"):
            for view in (JobsView(mirror, {key: value}), JobView(mirror, {key: value}, "team", "job")):
                assert not markup_of(DRAWER.page(view)) & {"hostile", "onhostile"}


def test_a_job_that_cannot_be_read_is_listed_with_the_cause_and_harms_no_other():
    odd = with_gpu(role(), "many")
    broken = [job(name="spec") | {"spec": {"taskRoles": 5}}, job(name="status") | {"status": {"state": 5}}]
    pages = list(all_pages(mirror_of(job(name="fine"), job(odd, name="amount"), *broken)))
    assert re.findall(r'href="/token/jobs/team/(\w+)"', pages[0]) == ["amount", "fine", "spec", "status"]
    assert "the controller cannot read" in pages[0]


def test_the_list_is_paged_in_natural_order_and_sorts_a_missing_value_last():
    stepping = training(recovery={"progressPattern": r"(\d+)"}).report("a-0", hasStepped=True, step=7, progressAgeSec=0)
    mirror = mirror_of(*(job(name=f"n{number}") for number in range(119)), as_job(stepping.settle(after=40)).document)
    assert names(JobsView(mirror, {"sort": "name", "page": "2"})) == [f"n{number}" for number in range(49, 99)]
    assert len(names(JobsView(mirror, {"page": "99"}))) == 20
    assert [names(JobsView(mirror, {"sort": order}))[0] for order in ("step", "-step", "-name")] == [
        "job",
        "job",
        "n118",
    ]


def test_no_second_of_a_crash_loop_counts_twice():
    bench = training(recovery={"progressPattern": r"(\d+)"})
    for task in ("a-0", "a-1"):
        bench.crash(task).settle().stop_all().start_all().settle(after=20)
    first, second = failures(as_job(bench.report("a-0", hasStepped=True, step=1, progressAgeSec=0).settle()))
    assert (first.cost, second.cost) == ("20s until the next failure", "20s until it was at work again")
    assert first.lost_until == second.lost_from


@pytest.mark.parametrize(("kept", "expected"), [(9, ["running", "recovering"]), (1, ["unrecorded", "recovering"])])
def test_time_that_the_status_does_not_remember_is_shown_as_such(kept, expected):
    bench = training().crash("a-0").settle()
    bench.status = msgspec.structs.replace(bench.status, timeline=bench.status.timeline[-kept:])
    document = as_job(bench).document
    document["metadata"]["creationTimestamp"] = document["status"]["startTime"]
    stretches = timeline.life(Job(document), datetime.fromtimestamp(bench.now + 5, UTC))
    assert [(each.activity, (each.end - each.start).seconds) for each in stretches] == [
        *zip(expected, (100, 5), strict=True)
    ]


def test_seconds_lost_in_days_stay_visible_and_marks_do_not_cover_each_other():
    lost, end = NOON + timedelta(seconds=5), NOON + timedelta(days=2)
    stretches = [
        Stretch("running", NOON - timedelta(days=2), NOON),
        Stretch("hung", NOON, lost),
        Stretch("running", lost, end),
    ]
    whole = Timeline(stretches, stretches[0].start, end)
    assert [(bar.stretch.activity, bar.left, bar.width) for bar in whole.bars][-1] == ("hung", 50, 0.3)
    (failure,) = failures(as_job(training().crash("a-0").settle()))
    assert [mark.lane for mark in whole.marks([failure] * 3)] == [0, 1, 2]


@pytest.mark.parametrize("seconds", [0, 1, 7, 100, 5000, 90_000, 10**6, 10**8])
def test_an_axis_has_a_few_ticks_with_different_labels(seconds):
    ticks = list(Timeline([], NOON, NOON + timedelta(seconds=seconds)).ticks())
    assert 2 <= len({label for _, label in ticks}) == len(ticks) <= 7


def test_a_holder_keeps_its_colour_and_a_freed_one_is_given_again():
    palette, (one, two, three) = Palette(), [("team", name) for name in "abc"]
    assert palette.colours([one, two, ("team", "pod/x")]) == {one: "0", two: "1", ("team", "pod/x"): "other"}
    assert palette.colours([three, two]) == {two: "1", three: "0"}


def test_gpus_are_called_free_only_on_a_sound_node_whose_pods_are_all_in_sight():
    mirror = mirror_of()
    nodes = [node("a", 8), node("b", 4, unschedulable=True), node("sliced", 1000, conditions={"Ready": "False"})]
    mirror.nodes.items = {("", each.metadata.name): each for each in nodes}
    view = ClusterView(mirror, {}, Palette())
    assert (view.totals()["free"], view.totals()["unavailable"]) == (8, 1004)
    assert DRAWER.parts(view)["nodes"].count("<rect") == 8 + 4 + 1
    mirror.pods.reach = Reach.NAMESPACE
    totals = ClusterView(mirror, {}, Palette()).totals()
    assert (totals["free"], totals["unknown"]) == (0, 8)


@pytest.mark.parametrize("sees_nodes", [True, False])
def test_a_gpu_that_is_reserved_and_still_in_use_is_drawn_once(sees_nodes):
    workers = with_gpu(role("w", size=4))
    bench, spec = Bench(job(workers, gang={})), workers["task"]["pod"]["spec"] | {"nodeName": "a"}
    bench.plan()
    document = json.loads(bench.framework.document(bench.status))
    document["status"]["gang"]["reservedNodes"] = {"w": {"a": 4}}
    mirror = mirror_of(document)
    mirror.pods.items = {"x": decode_bound_pod(json.dumps({"metadata": {"name": "x"}, "spec": spec}).encode())}
    mirror.nodes.items = {("", "a"): node("a", 4)} if sees_nodes else {}
    mirror.nodes.reach = Reach.CLUSTER if sees_nodes else Reach.NOTHING
    totals = ClusterView(mirror, {}, Palette()).totals()
    assert {use: gpus for use, gpus in totals.items() if gpus} == {"used": 1, "reserved": 3}


def test_a_sick_node_and_a_suspected_one_say_why_and_only_the_latters_gpus_are_free():
    mirror = mirror_of()
    mirror.nodes.items = {("", "a"): node("a", 4, conditions={"GpuMemWatch": "True"}), ("", "b"): node("b", 2)}
    mirror.node_record.items = {("", ""): NodeRecord({"b": (mark(Kind.HARDWARE_ERROR, at=time.time()),)})}
    view = ClusterView(mirror, {}, Palette())
    assert (view.totals()["free"], view.totals()["unavailable"]) == (2, 4)
    assert re.search("Unhealthy.*It has the condition GpuMemWatch=True.*Suspected.*had a hardware error", text_of(view))


def test_a_jobs_page_tells_where_a_task_went_and_shows_its_evidence_as_text():
    bench = leased().crash("a-1", f"{ECC} {HOSTILE}").settle().stop_all().place().settle(after=5)
    view = JobView(mirror_of(as_job(bench).document), {"failure": "0.0"}, "ns", "job")
    assert re.search("The node n1 had an ECC error.* Moved a-1 from n1 to n2 Cost", text_of(view))
    assert "<hostile" not in DRAWER.page(view)


def text_of(view):
    return " ".join(re.sub("<[^>]*>", " ", DRAWER.page(view)).split())


def queued(name, position, **stored):
    bench = Bench(job(with_gpu(role(size=4)), name=name, gang={}))
    bench.plan()
    document = as_job(bench).document
    document["metadata"] |= {"namespace": "team", "uid": name}
    document["status"]["gang"] |= {"position": position, **stored}
    return document


def test_one_who_sees_a_namespace_is_not_told_that_the_rest_is_empty():
    mirror = mirror_of(queued("mine", 1, reservedNodes={"a": {"n": 4}}))
    mirror.nodes.items = {("", "n"): node("n", 4)}
    mirror.frameworks.reach = mirror.pods.reach = Reach.NAMESPACE
    assert ClusterView(mirror, {}, Palette()).totals()["reserved"] == 0
    mirror.frameworks.items = {}
    cluster = text_of(ClusterView(mirror, {}, Palette()))
    assert [each for each in ("Nobody does", "Nothing waits", "Free") if each in cluster] == []
    assert "out of your sight" in text_of(JobView(mirror, {}, "others", "job"))
    assert "There is no job job in team" in text_of(JobView(mirror, {}, "team", "job"))


def test_a_withdrawn_permission_is_neither_an_outage_nor_an_empty_list():
    mirror = mirror_of()
    mirror.frameworks.reach, mirror.frameworks.trouble = Reach.NOTHING, ApiError(403, "Forbidden", "not allowed")
    text = text_of(JobsView(mirror, {}))
    assert "The cluster has refused you" in text
    assert [each for each in ("out of reach", "no jobs yet") if each in text] == []


def test_no_total_is_shown_before_the_nodes_and_pods_have_been_read():
    mirror = mirror_of(queued("mine", 1, reservedNodes={"a": {"n": 4}}))
    mirror.nodes.reach = mirror.pods.reach = Reach.UNKNOWN
    assert DRAWER.parts(ClusterView(mirror, {}, Palette()))["summary"].strip() == ""


def test_a_job_without_a_gang_waits_for_the_gpus_that_it_lacks():
    bench = Bench(job(with_gpu(role(size=3), 2))).settle().bind("a-0").run("a-0").find_no_node("a-1", "a-2").settle()
    view = ClusterView(mirror_of(as_job(bench).document), {}, Palette())
    assert [(each.name, gpus) for each, gpus in view.outside_queues()] == [("job", 4)]


def test_a_jobs_page_and_the_cluster_view_agree_on_its_place():
    mirror = mirror_of(queued("one", 20), queued("two", 20))  # places far back are seldom stored again
    listed = {each.name: place for each, place in ClusterView(mirror, {}, Palette()).queues()["default"]}
    assert listed == {name: JobView(mirror, {}, "team", name).place() for name in listed} == {"one": "1", "two": "2"}


@pytest.mark.parametrize(("minutes", "promise"), [(18 * 60 + 54, "19h"), (14.5, "15m"), (3 * 60 + 0.5, "3h1m")])
def test_an_estimated_start_is_rounded_up(minutes, promise):
    start = timestamp(datetime.now(UTC).timestamp() + minutes * 60)
    mirror = mirror_of(queued("job", 1, estimatedStartTime=start))
    for view in (JobView(mirror, {}, "team", "job"), ClusterView(mirror, {}, Palette())):
        assert f"Starts within {promise} " in text_of(view)


def test_a_failure_does_not_cost_the_time_for_which_the_job_was_suspended():
    bench = (
        training(recovery={"progressPattern": r"(\d+)"}).crash("a-0").settle().stop_all().start_all().settle(after=20)
    )
    bench.edit(suspend=True).settle()
    for pod in list(bench.pods):
        bench.remove(f"job-{pod}")
    bench.settle().settle(after=3600).edit(suspend=False).settle().start_all()
    bench.report("a-0", hasStepped=True, step=1, progressAgeSec=0).settle()
    assert failures(as_job(bench))[0].cost == "20s until it was suspended"


def test_the_cluster_view_groups_nodes_by_their_racks():
    mirror = mirror_of()
    for name, rack in (("n0", "r10"), ("n1", ""), ("n2", "r9"), ("n3", "r10")):
        mirror.nodes.items["", name] = node(name, labels={RACK: rack})
    page = DRAWER.page(ClusterView(mirror, {}, Palette()))
    order = re.findall(r'class="domain"[^>]*>(\w+)|id="node-(\w+)', page)
    assert ["".join(each) for each in order] == ["r9", "n2", "r10", "n0", "n3", "Without", "n1"]


def test_the_usage_is_drawn_by_day_and_a_submitter_stays_text():
    mirror = mirror_of()
    for days_ago, who, seconds in ((0, HOSTILE, 7200), (1, HOSTILE, 3600), (1, "ada", 1800), (7, "ada", 9)):
        row = Row(team="t", queue="", submitter=who, gpu="", gpu_seconds=(seconds,), goodput_seconds=(seconds // 2,))
        totals = Totals(counted_until=datetime.now(UTC) - timedelta(days_ago), rows=(row,))
        mirror.usage.items[who, str(days_ago)] = Sheet(metadata=Identity(name=""), totals=totals)
    view = UsageView(mirror, {"by": "submitter", "days": HOSTILE})
    assert [[(e.top, e.height) for e in blocks] for _, blocks in view.columns()][-3:] == [
        [],
        [(50, 50), (25, 25)],
        [(0, 100)],
    ]
    assert [(each.gpu_seconds, each.goodput) for each in view.rows] == [(10800, 0.5), (1800, 0.5)]
    assert markup_of(DRAWER.page(view)).isdisjoint({"hostile", "onhostile"})
