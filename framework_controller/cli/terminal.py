"""Join a command in a pod to this program's terminal, or to its pipes."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from framework_controller.access.remote import Remote, Target
from framework_controller.cli import output
from framework_controller.client import LogLine
from framework_controller.kube.channels import Streams
from framework_controller.kube.wire import LineSplitter

_BLOCK = 1 << 16


def run(pods: Remote, target: Target, command: Sequence[str]) -> int:
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty() and sys.platform != "win32"
    # Not through sys.stdin: a thread that waits in it would block Python's exit.
    streams = Streams(
        stdout=_writer(sys.stdout.buffer),
        stderr=_writer(sys.stderr.buffer),
        stdin=lambda: os.read(0, _BLOCK),
        terminal_size=(lambda: os.get_terminal_size()[:2]) if has_terminal else None,
    )
    with _raw() if has_terminal else contextlib.nullcontext():
        return pods.execute(target, command, streams, is_tethered=True)


def run_on_all(pods: Remote, targets: list[Target], command: Sequence[str]) -> int:
    """Each line gets its task's name. Returns the first exit code that is not 0."""
    printers = [(_Lines(target.name), _Lines(target.name)) for target in targets]
    calls = [(target, Streams(out.write, err.write)) for target, (out, err) in zip(targets, printers, strict=True)]
    results = pods.execute_all(calls, command, is_tethered=True)
    for each in (each for pair in printers for each in pair):
        each.finish()
    for target, result in zip(targets, results, strict=True):
        if result:
            output.warn(f"{target.name} exited with {result}" if isinstance(result, int) else str(result), "error")
    return next((each if isinstance(each, int) else 1 for each in results if each), 0)


class _Lines:
    def __init__(self, task: str) -> None:
        self._printer = output.LogPrinter(with_prefix=True)
        self._task = task
        self._splitter = LineSplitter()
        self._is_open = False

    def write(self, data: bytes) -> None:
        self._is_open = not data.endswith(b"\n")
        for line in self._splitter.feed(data):
            self._printer.show(LogLine(task=self._task, text=line.decode(errors="replace")))

    def finish(self) -> None:
        if self._is_open:
            self.write(b"\n")


def _writer(stream: BinaryIO) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        stream.write(data)
        stream.flush()

    return write


@contextlib.contextmanager
def _raw() -> Iterator[None]:
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
