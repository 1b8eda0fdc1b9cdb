"""Where a sandbox cannot run."""

import sys

import pytest

from framework_controller.errors import UserError
from framework_controller.sandbox import preflight


def test_off_linux_it_says_what_to_use_instead(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UserError, match=r"needs Linux, and this is darwin.*kind.*existing cluster"):
        preflight.check(nodes=0)
