"""From pods and statuses to the sheets of usage, and from those to what users see."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from click.testing import CliRunner

from framework_controller.api import names
from framework_controller.api.capacity import Identity
from framework_controller.api.core import Pod
from framework_controller.api.status import SecondsSpent
from framework_controller.api.teams import Sharing, Team
from framework_controller.api.usage import DAY, HOUR, Sheet
from framework_controller.cli import usage as command
from framework_controller.controller.usage.books import Account, Books
from framework_controller.controller.usage.meter import Meter
from framework_controller.jobs.usage import GROUPS, Usage, summed
from framework_controller.scheduler.shares import History
from tests.stored import capture
from tests.support.bench import START, Bench, ended, timestamp
from tests.support.build import job
from tests.support.devices import claim_template, claiming, device_class, inventory_of, slice_of, wish
from tests.support.queue import node

MIDNIGHT = (START // DAY + 1) * DAY
SHARING = Sharing({"vision": Team(namespaces=("ns",))})


class Office:
    """One job, whose status says how long it has been running."""

    def __init__(self):
        self.sheets, self.history = {}, History(DAY)
        self.bench = Bench(job()).settle()
        self.bench.metadata["annotations"] = {names.SUBMITTER_ANNOTATION: "ada\nlovelace"}
        self.ran(0).fail_over()

    def fail_over(self):
        nodes = {"n0": node("n0", 8, {"nvidia.com/gpu.product": "H100"})}
        inventory = inventory_of(device_class(), slice_of("dra", "A100", "A100"), claim_template("two", wish(2)))
        books = Books(SHARING, self.history, self.sheets.values(), START - DAY)
        self.meter = Meter(books, lambda *_: self.framework, lambda: nodes, inventory)
        return self

    def ran(self, seconds):
        status = msgspec.structs.replace(
            self.bench.status, seconds_spent=SecondsSpent(running=seconds), activity_since=None
        )
        self.framework = self.bench.framework.with_status(status)
        return self

    def pod(self, uid, now, start, end=None, limits=None, place="n0", **spec):
        metadata = {"name": uid, "uid": uid, "namespace": "ns", "annotations": {names.FRAMEWORK_UID: "framework-uid"}}
        containers = [{"resources": {"limits": {"nvidia.com/gpu": "4"} if limits is None else limits}}]
        status = {"startTime": timestamp(start)} | (
            {"phase": "Failed", "containerStatuses": [ended(1, end)]} if end else {}
        )
        pod = {"metadata": metadata, "spec": {"nodeName": place, "containers": containers, **spec}, "status": status}
        self.meter.see(msgspec.convert(pod, Pod), now)
        return self

    def store(self, now, since=0, by=()):
        self.meter.settle(now)
        for day, totals in self.meter.books.take_unsaved("ns", now) if self.meter.books.unsaved else ():
            self.sheets[day] = Sheet(metadata=Identity(name="", namespace="ns"), totals=totals)
        self.meter.books.close_old_days("ns", now)
        return summed(self.sheets.values(), since, by)


def test_pods_count_by_their_own_times_however_late_they_are_heard_of_and_only_once():
    office = Office().pod("a", START + 9, START).pod("cpu", START + 9, START, limits={"cpu": "1"})
    office.store(START + 150)
    office.pod("a", START + 160, START, START + 100).pod("a", START + 170, START, START + 100)
    office.meter.see_gone("a", START + 180)
    assert office.ran(60).store(START + 200, by=GROUPS) == [
        Usage(team="vision", namespace="ns", submitter="ada lovelace", gpu="H100", gpu_seconds=400, goodput_seconds=240)
    ]


def test_a_pod_that_lost_its_label_for_a_while_is_not_counted_from_its_start_again():
    office = Office().pod("a", START, START)
    office.meter.see_gone("a", START + 50)
    assert office.pod("a", START + 55, START).store(START + 100)[0].gpu_seconds == 400


def test_the_kind_is_the_product_or_else_the_resource():
    office = Office().pod("mig", START, START, limits={"nvidia.com/mig-1g.10gb": "3"})
    office.pod("claim", START, START, limits={}, place="dra", **claiming("two"))
    office.pod("tpu", START, START, limits={"google.com/tpu": "1"}, place="unseen")
    found = [(each.gpu, each.gpu_seconds) for each in office.store(START + 10, by=["gpu"])]
    assert found == [("nvidia.com/mig-1g.10gb", 30), ("NVIDIA A100", 20), ("google.com/tpu", 10)]


def test_work_that_an_elastic_job_lost_is_taken_off_at_the_size_that_it_had_then():
    office = Office().pod("a", START, START).pod("b", START, START)
    office.ran(100).pod("b", START + 100, START, START + 100)
    assert office.ran(110).store(START + 110)[0].goodput_seconds == 8 * 100 + 4 * 10
    (found,) = office.ran(70).store(START + 111)  # the new run's start-up, and 30 s of the last
    assert (found.gpu_seconds, found.goodput_seconds) == (844, 8 * 70)


def test_a_new_leader_counts_the_time_without_one_across_midnight_and_has_the_same_history():
    office = Office().pod("a", MIDNIGHT - HOUR, MIDNIGHT - HOUR).pod("b", MIDNIGHT - HOUR, MIDNIGHT - HOUR)
    office.store(MIDNIGHT - 100)
    before, now = office.history.averages(MIDNIGHT), MIDNIGHT + 2 * HOUR
    assert office.fail_over().history.averages(MIDNIGHT) == pytest.approx(before, rel=0.001)
    office.pod("a", now, MIDNIGHT - HOUR).pod("b", now, MIDNIGHT - HOUR, MIDNIGHT + HOUR)
    assert office.store(now)[0].gpu_seconds == 4 * 5 * HOUR
    assert [office.store(now, since)[0].gpu_seconds // HOUR for since in (MIDNIGHT, now - 1)] == [12, 4]
    assert [each.totals.counted_until.day for each in office.sheets.values()] == [15, 16]


def test_made_up_submitters_take_bounded_space_and_no_time_is_lost():
    books = Books(SHARING, History(DAY), (), 0)
    for number in range(500):
        books.add(Account("ns", "default", f"user{number}", "H100"), START, START + 1, 1)
    ((_, totals),) = books.take_unsaved("ns", START + 1)
    assert (len(totals.rows), totals.rows[-1].submitter, sum(totals.rows[-1].gpu_seconds)) == (101, "(others)", 400)
    assert totals.counted_until == datetime.fromtimestamp(START + 1, UTC)


@pytest.fixture
def shown(monkeypatch):
    rows = [
        Usage(team="a", submitter='=HYPERLINK("x"),\x1b[2J', gpu_seconds=7200, goodput_seconds=1800),
        Usage(team="b", submitter="", gpu_seconds=3600, goodput_seconds=3600),
    ]
    monkeypatch.setattr(command, "connect", lambda: SimpleNamespace(usage=lambda *_, **__: rows))
    return lambda *flags: CliRunner().invoke(command.usage, ["--by", "Team, submitter", *flags]).stdout


def test_it_is_shown_as_a_table_as_json_and_as_csv_in_which_a_name_is_no_formula(shown):
    assert [line.split()[-2:] for line in shown().splitlines()[1:]] == [
        ["2.00", "25%"],
        ["1.00", "100%"],
        ["3.00", "50%"],
    ]
    assert json.loads(shown("-ojson"))[1] == {"team": "b", "submitter": "", "gpuSeconds": 3600, "goodputSeconds": 3600}
    assert [*csv.reader(shown("-oCSV").splitlines())][:2] == [
        ["team", "submitter", "gpuSeconds", "goodputSeconds"],
        ["a", '\'=HYPERLINK("x"),', "7200", "1800"],
    ]


@pytest.mark.parametrize("fixture", sorted(Path(capture.__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def test_the_sheets_of_each_stored_format_open_whole(fixture):
    stored = json.loads(fixture.read_text())
    sheets = stored.get("frameworkusages", [])
    assert bool(sheets) == ("racked" in str(stored["frameworks"]))
    opened = [json.loads(msgspec.json.encode(msgspec.convert(each, Sheet).totals)) for each in sheets]
    assert opened == [each["totals"] for each in sheets]
