"""What can be told of a release without building one."""

import subprocess
import sys

import pytest
import yaml

from tests.support import programs
from tests.support.programs import ROOT
from tests.support.releasing import VERSION


def test_the_chart_and_both_programs_have_the_packages_version():
    chart = yaml.safe_load((ROOT / "deploy/chart/Chart.yaml").read_text())
    said = [programs.run(each, "--version").stdout.split()[-1] for each in ("frameworkctl", "frameworkcontroller")]
    assert [chart["version"], chart["appVersion"], *said] == 4 * [VERSION]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["example.com/team", "--tag=v0"], f"tag it v{VERSION}"),
        (["https://example.com"], "is no registry"),
        (["example.com/team"], "is not empty"),
    ],
)
def test_a_release_is_refused_before_anything_is_built(arguments, cause, tmp_path):
    (tmp_path / "mine").touch()
    command = [sys.executable, ROOT / "deploy/release.py", *arguments, f"--output={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr, [each.name for each in tmp_path.iterdir()]) == (2, True, ["mine"])
