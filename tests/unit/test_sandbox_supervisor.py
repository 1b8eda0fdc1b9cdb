import subprocess
import sys

import pytest

from framework_controller.sandbox import cluster, supervisor
from framework_controller.sandbox.layout import Layout


@pytest.mark.parametrize(
    ("arguments", "is_ended"),
    [
        ([supervisor.__name__, "ROOT", "3", "4"], True),
        ([supervisor.__name__, "ROOT-2", "3", "4"], False),
        (["--kubeconfig", "ROOT/kubeconfig"], False),
    ],
)
def test_down_spares_a_process_that_has_taken_the_supervisors_id(tmp_path, arguments, is_ended):
    command = [sys.executable, "-c", "print(flush=True); input()"]
    command += [each.replace("ROOT", str(tmp_path)) for each in arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        cluster._terminate_supervisor(str(process.pid), Layout(tmp_path))
        process.communicate(b"\n")
    assert (process.returncode != 0) == is_ended
