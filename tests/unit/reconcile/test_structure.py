"""Boundaries inside reconcile that import-linter cannot see, since they are about attributes."""

import ast
from pathlib import Path

import pytest

from framework_controller import reconcile
from framework_controller.reconcile.features import FEATURES
from framework_controller.reconcile.model.feature import Feature

ROOT = Path(reconcile.__file__).parent


def readers(attributes):
    return {
        path.relative_to(ROOT).as_posix()
        for path in ROOT.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in attributes
    }


@pytest.mark.parametrize(
    ("attributes", "places"),
    [
        ({"restart", "is_stopping"}, ("restart/", "model/verdict.py")),
        ({"provider", "has_builtin_gang"}, ("admission/providers.py", "admission/pod_groups.py")),
        ({"has_gate", "rounds_lost", "rest_until", "stalled_until"}, ("admission/",)),
    ],
)
def test_only_its_own_package_reads_it(attributes, places):
    found = readers(attributes)
    assert found
    assert [each for each in found if not each.startswith(places)] == []


def test_each_hook_of_a_feature_has_several_users():
    hooks = [name for name in vars(Feature) if not name.startswith("_")]
    assert hooks
    assert [hook for hook in hooks if sum(hook in vars(type(each)) for each in FEATURES) < 2] == []
