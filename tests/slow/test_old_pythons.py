"""The agent under the oldest Python that it supports, and under one that it does not."""

import contextlib

import pytest

from framework_controller.sandbox import tools
from tests.support.agents import Agent


@pytest.mark.parametrize("version", ["3.8", "2.7"])
def test_the_agent_runs_on_python_3_8_and_steps_aside_on_an_older_one(tmp_path, version):
    path = tools._cached(f"python-{version}", (f"python={version}",), (), print) / "bin"
    script = (
        "import os, time; os.write(1, b'step 1 ' + os.environ.get('FC_RESTART_COUNT', 'x').encode()); time.sleep(999)"
    )
    settings = {"progressPattern": r"step (\d)", "hangTimeoutSec": 1}
    with contextlib.closing(Agent(tmp_path, ["python", "-c", script], path=path, settings=settings)) as agent:
        if version == "2.7":
            agent.prints("step 1 x")
            assert b"the image has no Python 3.8" in agent.output("stderr")
            return
        agent.reports(isSilent=True, step=1)
        agent.order("Dump")
        assert agent.reports(phase="Dumped")["stacks"][0]["frames"] == ["<module> (<string>:1)"]
        agent.order("Run", 1)
        agent.prints("step 1 0step 1 1")
