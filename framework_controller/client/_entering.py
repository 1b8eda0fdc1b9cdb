"""The client's methods that reach into running tasks. Each imports its work, which keeps `list` quick."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from framework_controller.access.errors import FrameworkError
from framework_controller.access.session import Session
from framework_controller.submission import lookup
from framework_controller.submission.listener import Listener

if TYPE_CHECKING:
    from framework_controller.access.remote import Target

_BLOCK = 1 << 16


@dataclass(frozen=True, kw_only=True)
class ExecResult:
    """What a command did in one task."""

    task: str
    exit_code: int
    stdout: str
    stderr: str


class Entering(Session):
    """`role` and `index` choose a task, by default the chief, and `container` defaults to its main one."""

    def exec(
        self,
        name: str,
        command: str | Sequence[str],
        role: str | None = None,
        index: int | None = None,
        *,
        container: str | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
    ) -> ExecResult:
        """Run a command in a running task. One string is run by a shell. An exit code above 0 raises nothing."""
        return self._exec(self._targets(name, role, index, False, container), command, stdin, timeout)[0]

    def exec_all(
        self,
        name: str,
        command: str | Sequence[str],
        role: str | None = None,
        *,
        container: str | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
    ) -> list[ExecResult]:
        """The same, at once in every task that runs, or in every one of a role."""
        return self._exec(self._targets(name, role, None, True, container), command, stdin, timeout)

    def upload(
        self,
        name: str,
        source: str | Path,
        destination: str,
        role: str | None = None,
        index: int | None = None,
        *,
        container: str | None = None,
    ) -> None:
        """Copy a file or folder into a task, as `cp -r` would, or onto a claim of a job that does not run."""
        from framework_controller.access import copying
        from framework_controller.submission import targets

        job = lookup.one_job(self, name)
        with targets.for_copying(self, job, destination, (role, index, False, container), Listener()) as found:
            copying.upload(found.pods, found.targets[0], Path(source), found.path)

    def download(
        self,
        name: str,
        source: str,
        destination: str | Path,
        role: str | None = None,
        index: int | None = None,
        *,
        container: str | None = None,
    ) -> None:
        """The other way. Symbolic links are left out, with a warning."""
        from framework_controller.access import copying
        from framework_controller.submission import targets

        job = lookup.one_job(self, name)
        with targets.for_copying(self, job, source, (role, index, False, container), Listener()) as found:
            copying.download(found.pods, found.targets[0], found.path, Path(destination), Listener().warn)

    @contextlib.contextmanager
    def port_forward(
        self,
        name: str,
        port: int | None = None,
        role: str | None = None,
        index: int | None = None,
        *,
        local_port: int = 0,
    ) -> Iterator[int]:
        """Gives a port of 127.0.0.1, by default a free one, that leads to the task's port or the job's TensorBoard."""
        from framework_controller.access import remote
        from framework_controller.submission import forwarding

        job = lookup.one_job(self, name)
        with remote.opened(self) as pods:
            yield forwarding.listen(self, pods, job, (local_port, port), (role, index), Listener())

    def _targets(
        self, name: str, role: str | None, index: int | None, all_tasks: bool, container: str | None
    ) -> "list[Target]":
        from framework_controller.submission import targets

        return targets.choose(lookup.one_job(self, name), role, index, all_tasks, container)

    def _exec(
        self, targets: "list[Target]", command: str | Sequence[str], stdin: str | bytes | None, timeout: float | None
    ) -> list[ExecResult]:
        from framework_controller.access import remote
        from framework_controller.kube.channels import Streams
        from framework_controller.submission.targets import words_of

        def streams(out: bytearray, err: bytearray) -> Streams:
            given = io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin or b"")
            return Streams(out.extend, err.extend, None if stdin is None else lambda: given.read(_BLOCK))

        said = [(bytearray(), bytearray()) for _ in targets]
        with remote.opened(self) as pods:
            calls = [(target, streams(*each)) for target, each in zip(targets, said, strict=True)]
            codes = pods.execute_all(calls, words_of(command), timeout, is_tethered=True)
        results = []
        for target, code, outputs in zip(targets, codes, said, strict=True):
            if isinstance(code, FrameworkError):
                raise code
            stdout, stderr = (each.decode(errors="replace") for each in outputs)
            results.append(ExecResult(task=target.name, exit_code=code, stdout=stdout, stderr=stderr))
        return results
