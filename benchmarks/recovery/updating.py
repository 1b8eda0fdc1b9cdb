"""From Enter on `frameworkctl update` until the new command runs in both pods, for a folder of 1 MB."""

import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.recovery import stage as stages
from benchmarks.recovery.stage import Job, Stage, until
from benchmarks.rig import Figures, Results
from framework_controller.sandbox import images

_SCRIPT = 'echo "$(date +%s.%N) {version} $FC_TASK_INDEX" >>/mnt/{name}/events; {then}\n'


def measure(repeats: int) -> Results:
    with stages.fresh() as stage, tempfile.TemporaryDirectory() as folder:
        stage.start_controller()
        subjects = {}
        for name, then in (("running", "exec sleep 9999"), ("held", "exit 1")):
            job, code = Job(stage, name), Path(folder, name)
            code.mkdir()
            _write(code, job, 0, then)
            flags = f"--name={name}", f"--image={images.PYTHON}", "--workers=2", "--data=shared:/mnt", "--no-project"
            _ctl(stage, "submit", "job", *flags, f"--code={code}", "--hold-on-failure=1h", "sh run.sh")
            job.time_of("v0")
            subjects[name] = partial(_update, stage, job, code, then)
        return stages.in_turns(repeats, subjects)


def _update(stage: Stage, job: Job, code: Path, then: str) -> Figures:
    until(lambda: "exec" in then or job.status()["message"].startswith("held"))
    time.sleep(2)  # so that no earlier start is still going on
    version, pods = random.randrange(10**9), job.pod_uids()
    _write(code, job, version, then)
    began = time.time()
    _ctl(stage, "update", job.name, f"--code={code}")
    started = job.time_of(f"v{version}", 2 if "exec" in then else 1)  # a task that fails stops its peer
    return {"until it starts (s)": started - began, "same pods": job.pod_uids() == pods}


def _write(code: Path, job: Job, version: int, then: str) -> None:
    (code / "run.sh").write_text(_SCRIPT.format(version=f"v{version}", name=job.name, then=then))
    (code / "ballast").write_bytes(random.Random(version).randbytes(1_000_000))


def _ctl(stage: Stage, *arguments: str) -> None:
    program = Path(sys.executable).with_name("frameworkctl")
    subprocess.run([program, *arguments], env={"KUBECONFIG": stage.sandbox.layout.kubeconfig}, check=True)
