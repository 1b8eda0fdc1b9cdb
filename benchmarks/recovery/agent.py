"""What the agent costs a command. It runs here outside a pod, since a runtime's log is slower than either."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.recovery import stage
from benchmarks.rig import Figures, Program, Results
from framework_controller.agent import protocol
from framework_controller.agent.launch import LAUNCH

_BYTES = 1_000_000_000
_PRINT_AGENT = "import sys, framework_controller.controller.agents.program as p; sys.stdout.buffer.write(p.program())"
_LINE = "step 12345: loss 0.6931, accuracy=0.5000, 1234.5 samples a second, and some more words to fill the line"


def measure(program: Program, repeats: int) -> Results:
    with tempfile.TemporaryDirectory() as directory:
        zipped = Path(directory, protocol.PROGRAM_FILE)
        zipped.write_bytes(subprocess.check_output([Path(program.command[0]).with_name("python"), "-Ic", _PRINT_AGENT]))
        settings = {"hangTimeoutSec": 600, "firstStepTimeoutSec": 600, "progressPattern": r"step (\d+)"}
        setup = {"framework": "job", "restartCount": 0, "inPlace": True, "holdsFailures": True, "watchesOutput": True}
        setup |= {"directory": directory, "barrierDirectory": directory, "terminationLog": os.devnull}
        setup |= {"patienceSec": 1, "settings": settings}
        files = Path(directory, "logs")
        log = {"place": "", "folder": str(files), "attempt": 0, "task": "a-0", "retry": 0}
        recording = setup | {"log": log, "metrics": {"loss": r"loss ([\d.]+)", "accuracy": ""}, "isChief": True}
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        agent = ["sh", "-c", LAUNCH.replace(protocol.DIRECTORY, directory), "sh"]

        def run(prefix: list[str], own: dict[str, object]) -> Figures:
            figures = _run(prefix, os.environ | path | {protocol.SETTINGS_VARIABLE: json.dumps(own)})
            if files.exists():
                figures["in the file MB"] = sum(each.stat().st_size for each in files.rglob("*.log")) / 1e6
                shutil.rmtree(files)
            return figures

        subjects = {"bare": ([], setup), "agent": (agent, setup), "with a record": (agent, recording)}
        return stage.in_turns(repeats, {name: partial(run, *each) for name, each in subjects.items()})


def _run(prefix: list[str], variables: dict[str, str]) -> Figures:
    began = time.time()
    started = float(subprocess.check_output([*prefix, "date", "+%s.%N"], env=variables))
    flood = subprocess.Popen(
        [*prefix, "sh", "-c", f"yes '{_LINE}' | head -c {_BYTES}"], env=variables, stdout=subprocess.PIPE
    )
    assert flood.stdout
    flooding, peak, size = time.monotonic(), 0, 0
    # Not until its end, since the agent then waits a while for a controller to take its last report.
    while size < _BYTES and (chunk := flood.stdout.read(min(shutil.COPY_BUFSIZE, _BYTES - size))):
        size += len(chunk)
        if not peak and size > _BYTES * 0.9:
            peak = int(Path(f"/proc/{flood.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    speed = size / 1e6 / (time.monotonic() - flooding)
    assert (flood.stdout.read(), flood.wait(), size) == (b"", 0, _BYTES)
    return {"start s": started - began, "output MB/s": speed, "peak MB": peak * 1024 / 1e6}
