"""`./dev gpu` itself, so that it works on the day when there is a GPU."""

import subprocess
import sys

from framework_controller.sandbox import tools
from tests.support.programs import ROOT, environment


def test_the_rehearsal_passes_with_no_package_but_pytorch():
    variables = environment(PYTHON=tools.pytorch(print) / "bin/python", OMP_NUM_THREADS=1)
    done = subprocess.run([ROOT / "dev", "gpu", "--cpu"], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["save:", "crash:", "hang:", "out_of_memory:"]


def test_without_a_gpu_it_skips_and_says_so(tmp_path):
    command = [sys.executable, "-S", "-m", "tests.gpu"]
    said = subprocess.check_output(command, cwd=ROOT, env=environment(PATH=tmp_path), text=True)
    assert said == "skipped: nvidia-smi finds no GPU on this machine\n"
