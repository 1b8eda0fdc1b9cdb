import ast

import pytest

from framework_controller import times
from tests.support.hurried import SHORT
from tests.support.programs import ROOT

REAL = {name: value for name, value in vars(times).items() if name.isupper()}


@pytest.mark.parametrize("table", [REAL, REAL | SHORT], ids=["real", "shortened"])
def test_a_leader_can_miss_a_renewal_and_stops_writing_before_a_standby_starts(table):
    assert table["LEASE_RENEW_SEC"] + table["LEASE_REQUEST_SEC"] < table["LEASE_WRITING_SEC"]
    assert table["LEASE_WRITING_SEC"] < table["LEASE_DURATION_SEC"]


def test_a_new_leader_outwaits_any_request_of_the_last():
    assert times.PREDECESSOR_SEC >= times.REQUEST_TIMEOUT_SEC


def test_every_backoff_grows_until_it_is_told():
    assert min(times.LONGEST_REQUEST_BACKOFF_SEC, times.LONGEST_DELETION_BACKOFF_SEC) >= times.LASTING_BACKOFF_SEC


def test_what_the_tests_shorten_is_in_the_table_and_is_shorter():
    assert [name for name, seconds in SHORT.items() if not seconds < REAL[name]] == []


def read_at_import(node):
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "times":
        yield node.attr
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    for child in [node.args] if is_function else ast.iter_child_nodes(node):
        yield from read_at_import(child)


def test_no_module_has_copied_a_time_before_it_is_shortened():
    sources = (path.read_text() for path in (ROOT / "framework_controller").rglob("*.py"))
    copied = {name for source in sources if "times." in source for name in read_at_import(ast.parse(source))}
    assert copied & set(SHORT) == set()
