"""The client's methods that make jobs, and those for sweeps. Each imports its work, which keeps `list` quick."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from framework_controller.access.errors import NotFound, WaitTimeout, as_sdk_errors, translated
from framework_controller.access.session import Session
from framework_controller.api import names
from framework_controller.jobs.job import Job
from framework_controller.jobs.sweep import Sweep, tally
from framework_controller.kube import following
from framework_controller.submission import lookup
from framework_controller.submission.options import Kind, Pairs, SubmitOptions, Value


class Submitting(Session):
    def submit(self, kind: Kind, command: str | Sequence[str] = (), **options: Unpack[SubmitOptions]) -> Job:
        """As `frameworkctl submit`, with its flags as arguments and its project file.

        A `command` that is one string is run by a shell. Notes and warnings go to the logger `framework_controller`.
        """
        return self._submit(kind, command, options, None)[0]

    def sweep(
        self,
        kind: Kind,
        command: str | Sequence[str],
        values: Mapping[str, Iterable[Value]],
        *,
        max_parallel: int | None = None,
        **options: Unpack[SubmitOptions],
    ) -> Sweep:
        """Submit one job for each combination of `values`, which it gets as variables."""
        jobs = self._submit(kind, command, {**options, "max_parallel": max_parallel}, values)
        return Sweep(jobs[0].sweep or "", jobs)

    def rerun(
        self,
        name: str,
        *,
        new_name: str | None = None,
        env: Pairs | None = None,
        image: str | None = None,
        gpus: int | None = None,
        workers: int | None = None,
        code: str | Path | None = None,
        code_claim: str | None = None,
        after: Sequence[str] | None = None,
    ) -> Job:
        """Submit a copy of a job, with these changes. Without any, the job must have completed."""
        from framework_controller.submission import launch, rerunning
        from framework_controller.submission.listener import Listener

        changes = {"env": env, "image": image, "gpus": gpus, "workers": workers, "code": code}
        options = {"name": new_name, "code_claim": code_claim, "after": after, **changes}
        with as_sdk_errors(), rerunning.prepared(self, name, options, Listener()) as ready:
            return launch.launch(self, ready, Listener())[0]

    def update(self, name: str, code: str | Path) -> Job:
        """Ship that folder to a job that has not ended, and restart it. With `inPlace` it keeps its pods."""
        from framework_controller.submission import updating
        from framework_controller.submission.listener import Listener

        with as_sdk_errors():
            return updating.update(self, name, code, Listener())

    def get_sweep(self, name: str) -> Sweep:
        if not (found := lookup.sweep(self, name)):
            raise NotFound(f"there is no sweep {name} in the namespace {self.namespace}")
        return found

    def watch_sweep(self, name: str, timeout: float | None = None) -> Iterator[Sweep]:
        """The sweep now, and after changes. It ends once every trial is Completed, or after `timeout` seconds."""
        self.get_sweep(name)
        path, selector = names.frameworks_path(self.namespace), {"labelSelector": f"{names.SWEEP_LABEL}={name}"}
        with translated(self.namespace):
            for jobs in following.follow_all(self._api, path, selector, Job, math.inf if timeout is None else timeout):
                if not jobs:
                    raise NotFound(f"the sweep {name} was deleted")
                yield (sweep := Sweep(name, jobs))
                if sweep.completed:
                    return

    def wait_sweep(self, name: str, timeout: float | None = None) -> Sweep:
        """Until every trial is Completed, whether or not it succeeds. Raises WaitTimeout after `timeout` seconds."""
        for sweep in self.watch_sweep(name, timeout):
            if sweep.completed:
                return sweep
        raise WaitTimeout(f"the sweep {name} has not completed after {timeout:g} s: {tally(sweep)}")

    def _submit(
        self,
        kind: str,
        command: str | Sequence[str],
        options: Mapping[str, object],
        values: Mapping[str, Iterable[Value]] | None,
    ) -> list[Job]:
        from framework_controller.submission import launch, submitting
        from framework_controller.submission.listener import Listener

        words = [command] if isinstance(command, str) else map(str, command)
        with as_sdk_errors(), submitting.prepared(self, kind, words, options, Listener(), values) as ready:
            return launch.launch(self, ready, Listener())
