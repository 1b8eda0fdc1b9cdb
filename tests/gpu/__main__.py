"""`./dev gpu`: the real agent around a CUDA trainer with NCCL, through a save and three faults.

It needs no cluster and no package but PyTorch, so it runs in a training image. Nothing else may use the GPUs meanwhile.
`--cpu` rehearses the same with Gloo, and then counts the trainers' own memory.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from framework_controller.agent import processes
from tests.support.agents import Agent

SETTINGS = {
    "progressPattern": r"^step (\d+)",
    "checkpointPattern": r"saved step (\d+)",
    "saveSignal": "SIGUSR1",
    "saveTimeoutSec": 120,
    "hangTimeoutSec": 3,
    "firstStepTimeoutSec": 1,
    "gracePeriodSec": 1,
}


class Gpus:
    name, ballast_mib = "cuda", 1024

    def __init__(self, count):
        self.ranks = count

    def used_mib(self):
        question = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        return sum(map(int, subprocess.check_output(question).split()))


class Cpu:
    name, ballast_mib, ranks = "cpu", 64, 1

    def used_mib(self):
        pages = 0
        for process in processes.descendants():
            if "trainer.py" in process.words and "-I" not in process.words:  # the agent names its command too
                with contextlib.suppress(OSError):
                    pages += int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") >> 20


class AgentWithOpenssl(Agent):
    def write_certificate(self, path):
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=controller -keyout /dev/stdout -out /dev/stdout"
        path.write_bytes(subprocess.run(command.split(), capture_output=True, check=True).stdout)
        return "".join(path.read_text().partition("-----BEGIN CERTIFICATE")[1:])


def save(agent, count):
    agent.order("Save", count)
    step = agent.reports(save="Saved")["checkpoint"]["step"]
    assert f"saved step {step}\n".encode() in agent.output()
    agent.order("Stop", count)
    agent.reports(phase="Stopped", isLive=False)
    return f"it saved step {step} when it was asked"


def crash(agent, count):
    error = error_after(agent, "crash")
    assert error == "RuntimeError: a planted crash", error
    saved = re.search(rb"saved step (\d+)", agent.output())[1].decode()
    agent.prints(f"resumed from {saved}\n")
    return f"it resumed from step {saved}, and its error was found: {error}"


def hang(agent, count):
    (agent.directory / "fault").write_text("hang")
    agent.prints("hanging")
    agent.reports(isSilent=True)
    agent.order("Dump", count)
    frames = [frame for each in agent.reports(phase="Dumped", isLive=False)["stacks"] for frame in each["frames"]]
    found = [each for each in frames if each.startswith("hang (")]
    assert found, frames
    return f"it was found silent, in {found[0]}"


def out_of_memory(agent, count):
    error = error_after(agent, "run_out_of_memory")
    assert "memory" in error, error
    return f"its error was found: {error[:80]}"


def error_after(agent, fault):
    (agent.directory / "fault").write_text(fault)
    report = agent.reports(phase="Failed", isLive=False)
    assert "hardwareError" not in report["failure"], "the node was blamed for a fault of the job"
    return report["error"].splitlines()[-1]


def check(device, directory):
    shutil.copy(Path(__file__).with_name("trainer.py"), directory)
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={device.ranks}"]
    command = [*launcher, "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["trainer.py", device.name, str(device.ballast_mib << 20)]
    at_rest = device.used_mib()
    with contextlib.closing(AgentWithOpenssl(directory, command, settings=SETTINGS)) as agent:
        try:
            for count, trial in enumerate((save, crash, hang, out_of_memory)):
                (directory / "fault").unlink(missing_ok=True)
                agent.order("Run", count)
                report = agent.reports(restartCount=count, hasStepped=True)
                held = device.used_mib() - at_rest
                assert held >= 2 * device.ballast_mib * device.ranks, f"only {held} MiB show as used: {report}"
                result = trial(agent, count)
                left = device.used_mib() - at_rest  # at once, since the controller would now order the next run
                assert left < device.ballast_mib / 8, f"{left} MiB are still used after: {result}"
                print(f"ok  {trial.__name__}: {result}. Of {held} MiB, {max(left, 0)} were left.")
        except BaseException:
            print((agent.output()[-2000:] + agent.output("stderr")[-6000:]).decode(errors="replace"), file=sys.stderr)
            raise


def count_gpus():
    question = [sys.executable, "-c", "import torch; print(torch.cuda.device_count())"]
    answer = subprocess.run(question, capture_output=True, text=True)
    if answer.returncode or not int(answer.stdout):
        sys.exit(
            f"{sys.executable} has no PyTorch that sees a GPU; name one that has, as in PYTHON=python3.12 ./dev gpu"
        )
    return int(answer.stdout)


def main(arguments):
    if arguments not in ([], ["--cpu"]):
        sys.exit("usage: ./dev gpu [--cpu]")
    if not arguments and not subprocess.getoutput("nvidia-smi --list-gpus").startswith("GPU"):
        print("skipped: nvidia-smi finds no GPU on this machine")
        return
    os.environ.update(NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    processes.adopt_orphans()
    with tempfile.TemporaryDirectory() as directory:
        check(Cpu() if arguments else Gpus(count_gpus()), Path(directory))


main(sys.argv[1:])
