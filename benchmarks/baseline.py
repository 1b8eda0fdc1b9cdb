"""An earlier commit's controller, to compare with."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig import OURS, Program
from framework_controller.sandbox.layout import cache_dir

DEFAULT = "26ea82e"  # the targets are stated as shares of its costs


def program(commit: str) -> Program:
    """It is installed once, with the libraries that it pinned."""
    digest = _git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}").decode().strip()
    environment = cache_dir() / "baselines" / digest
    controller = environment / "bin" / "frameworkcontroller"
    if not controller.exists():
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["tar", "-x"], input=_git("archive", digest), cwd=source, check=True)
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            install = environment / "bin" / "pip", "install", "--quiet", "--constraint", "constraints.txt", "."
            subprocess.run(install, cwd=source, check=True)
    return Program(commit, (str(controller),), OURS.config)


def _git(*arguments: str) -> bytes:
    repository = Path(__file__).parents[1]
    command = "git", "-c", f"safe.directory={repository}", *arguments  # root may not be its owner
    done = subprocess.run(command, cwd=repository, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(
            f"the baseline is not in this clone's history; --baseline '' does without: {done.stderr.decode()}"
        )
    return done.stdout
