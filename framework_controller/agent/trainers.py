"""Which of a run's processes are to get `saveSignal`. A launcher or a data loader would die of it, or end its ranks."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterator

from framework_controller.agent import processes
from framework_controller.agent.processes import Process

_PYTHON_LAUNCHER = re.compile(
    r"(^|[ /])(torchrun|deepspeed|horovodrun|accelerate|accelerate-launch|fabric run|conda run)( |$)"
    r"| -m (torch\.distributed\.(run|launch)|deepspeed\.launcher\.\w+|accelerate\.commands\.launch)( |$)"
)
_OTHER_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_pmi_proxy", "sshd", "ssh")
_LOADER = "pt_data_worker"  # PyTorch gives its workers this name
_LAUNCHERS_WORDS = 4  # what follows are a trainer's own arguments


def that_catch(number: int) -> list[Process]:
    """A process with no handler is never among them. A shell counts only if it is the trainer itself."""
    everyone = processes.descendants()
    children: dict[int, list[Process]] = {each.pid: [] for each in everyone}
    tops: list[Process] = []
    for each in everyone:
        children.get(each.parent, tops).append(each)

    def search(process: Process, is_below_script: bool) -> Iterator[Process]:
        is_python, below = process.is_python, children[process.pid]
        if _is_helper(process, number, is_below_script):
            return
        is_launcher = _launches(process) if is_python else bool(below or process.name.startswith(_OTHER_LAUNCHERS))
        if not (is_launcher or process.is_shell) and process.catches(number):
            yield process
            yield from (each for each in below if _is_another_rank(each, process) and each.catches(number))
            return
        for each in below:
            yield from search(each, is_below_script or (is_python and not is_launcher))

    found = [trainer for each in tops for trainer in search(each, False)]
    is_script_alone = not any(each.is_python or each.name.startswith(_OTHER_LAUNCHERS) for each in everyone)
    return found or [each for each in tops if is_script_alone and each.is_shell and not each.is_deaf_shell(number)]


def _launches(process: Process) -> bool:
    return bool(_PYTHON_LAUNCHER.search(" ".join(process.words[:_LAUNCHERS_WORDS])))


def _is_helper(process: Process, number: int, is_below_script: bool) -> bool:
    """Every data loader catches SIGTERM, and a program in Go, such as a tracker's uploader, catches all signals."""
    is_no_rank = (number == signal.SIGTERM and process.is_fork) if process.is_python else not process.is_shell
    return process.name == _LOADER or (is_below_script and is_no_rank)


def _is_another_rank(process: Process, parent: Process) -> bool:
    """Lightning's first rank starts the others itself."""
    return process.variable("LOCAL_RANK") not in ("", parent.variable("LOCAL_RANK") or "0")
