"""The tutorial's commands, as they stand there. Its first block, which installs, is what `./dev test` has done."""

import os
import re
import subprocess

from tests.support import programs


def test_the_tutorial_does_what_it_says(root, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (programs.ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    variables = {"PATH": f"{programs.BIN}:{os.environ['PATH']}", "FRAMEWORK_SANDBOX_DIR": tmp_path / "sandbox"}
    variables["TMPDIR"] = tmp_path
    try:
        done = subprocess.run(
            ["bash", "-ec", "".join(blocks)],
            cwd=programs.ROOT,
            env=programs.environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
    finally:
        programs.run("frameworkctl", "sandbox", "down", **variables)
    said = done.stdout
    assert done.returncode == 0, said
    expected = [
        r"Code: 2 files from .* packed",
        r"\[master-0\] loss \S+ on 4 processes",
        r"Culprit: worker-0 on node.(\n.*\|.*)*OSError: cannot read batch 50",
        r"restarted in place",
        r"(lr-[1-5] .* Succeeded .* loss \S+ on 1 processes\n){5}lr-6 +1.4 +0 +Failed .*ValueError: the loss diverged",
        r"lr has completed: 6 Succeeded",
        r"all +4 +4 ",
        r"\[worker-1\] big-worker-1",
        r"report is Succeeded\nreported\n",
    ]
    assert [each for each in expected if not re.search(each, said)] == [], said
