"""The real agent swaps a job's code between two runs."""

import pytest

from framework_controller.agent.protocol import NO_RESULT, UPDATES_FOLDER
from framework_controller.submission.listener import Listener
from framework_controller.submission.snapshot import packed

MAIN = """
import os, lib
print(lib.WORD, sorted(set(os.listdir("code")) - {"__pycache__"}))
open("code/checkpoint", "w")
exit(1)
"""


@pytest.fixture
def started(agent, tmp_path):
    for folder, files in (("code", {"lib.py": "WORD = 'old'", "gone": ""}), ("new", {"lib.py": "WORD = 'new'"})):
        (tmp_path / folder).mkdir()
        for name, text in (files | {"main.py": MAIN}).items():
            (tmp_path / folder / name).write_text(text)
    running = agent("python", "code/main.py", code={"folder": str(tmp_path / "code"), "digest": "old"})
    running.reports(phase="Failed")
    with packed(str(tmp_path / "new"), True, Listener()) as snapshot:
        (tmp_path / "code" / UPDATES_FOLDER).mkdir()
        (archive := tmp_path / "code" / UPDATES_FOLDER / snapshot.digest).write_bytes(
            snapshot.read_at(0, snapshot.size)
        )
    return running, archive


def test_what_was_shipped_is_replaced_and_what_the_job_wrote_stays(started):
    running, archive = started
    running.order("Run", 1, code=archive.name)
    assert f"new ['{UPDATES_FOLDER}', 'checkpoint', 'lib.py', 'main.py']" in running.prints("new")


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_without_the_whole_archive_the_pod_ends_at_no_cost_so_that_a_new_one_brings_the_code(started, tmp_path, harm):
    running, archive = started
    harm(archive)
    running.order("Run", 1, code=archive.name)
    assert (running.exit_code(), (tmp_path / "termination-log").read_text().endswith(NO_RESULT)) == (143, True)
