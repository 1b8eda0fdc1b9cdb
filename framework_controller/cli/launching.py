"""What `run`, `submit` and `rerun` share: create Frameworks, and follow them to their end."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

import click

from framework_controller.access.session import attended
from framework_controller.cli import output, trials
from framework_controller.client import FrameworkClient, FrameworkError, Job
from framework_controller.submission import launch, tensorboard
from framework_controller.submission.checking import Invalid
from framework_controller.submission.listener import Listener, size_in_words
from framework_controller.submission.submitting import Submission

_CONTROLLER_PATIENCE_SEC = 15
_SLOW_SEC = 1
_PROGRESS_EVERY_SEC = {True: 0.2, False: 5}  # on a terminal, and in a file


class Printer(Listener):
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._doing, self._next_at, self._is_line_open = "", 0.0, False

    def note(self, text: str) -> None:
        self.end_line()
        output.note(text)

    def warn(self, text: str) -> None:
        self.end_line()
        output.warn(text)

    def progress(self, doing: str, done: int, total: int) -> None:
        now = time.monotonic()
        if doing != self._doing:
            self._doing, self._next_at = doing, now + _SLOW_SEC
        if now >= self._next_at:
            self._next_at, self._is_line_open = now + _PROGRESS_EVERY_SEC[self._is_terminal], self._is_terminal
            line = f"{doing}: {size_in_words(done)} of {size_in_words(total)}"
            click.echo(f"\r{line}\x1b[K" if self._is_terminal else line, err=True, nl=not self._is_terminal)

    def end_line(self) -> None:
        if self._is_line_open:
            click.echo("\r\x1b[K", err=True, nl=False)
        self._is_line_open = False


@contextlib.contextmanager
def printer() -> Iterator[Printer]:
    listener = Printer()
    try:
        yield listener
    except Invalid as error:
        for problem in error.problems:
            output.warn(problem, "error")
        raise SystemExit(1) from error
    finally:
        listener.end_line()


def create(client: FrameworkClient, submission: Submission, listener: Printer, follows: bool) -> None:
    name, frameworks = submission.name, submission.frameworks
    is_sweep = frameworks[0]["metadata"]["name"] != name
    frameworks = [launch.lingering(each) if follows and not is_sweep else each for each in frameworks]
    jobs = launch.launch(client, dataclasses.replace(submission, frameworks=frameworks), listener)
    listener.end_line()
    output.say(f"Submitted the sweep {name}, of {len(jobs)} trials" if is_sweep else f"Submitted {name}")
    output.mind_absence([attended(client, jobs[0])])
    mention_tensorboard(jobs[0])
    if follows and is_sweep:
        trials.follow(client, name)
    elif follows:
        finish(follow(client, name, outlives=True))
    else:
        output.note(f"Next: frameworkctl get {name} -n {client.namespace}, or {'wait' if is_sweep else 'logs -f'}")


def mention_tensorboard(job: Job) -> None:
    if command := tensorboard.how_to_open(job.document):
        output.note(f"TensorBoard: {command}")


def follow(client: FrameworkClient, name: str, outlives: bool) -> Job:
    """`outlives` is whether the Framework runs on after Ctrl-C."""

    def print_logs() -> None:
        screen = output.LogPrinter(with_prefix=True)
        try:
            for line in client.logs(name, all_tasks=True, container="*", follow=True):
                screen.show(line)
        except FrameworkError as error:
            if "was deleted" not in str(error):
                output.warn(f"cannot show the pods' logs: {error}")

    printer = threading.Thread(target=print_logs, daemon=True)
    printer.start()
    # A timer, since the watch below blocks for as long as nothing changes.
    hint = threading.Timer(_CONTROLLER_PATIENCE_SEC, output.warn, [f"{name} has no status: is the controller running?"])
    hint.daemon = True
    hint.start()
    last_said = None
    try:
        for job in client.watch(name):
            if job.document.get("status"):
                hint.cancel()
                if (progress := _progress(job)) != last_said and progress:
                    output.say(f"{name}: {progress}")
                    last_said = progress
    except KeyboardInterrupt:
        if outlives:
            output.note(f"The Framework runs on; `frameworkctl stop {name} -n {client.namespace}` ends it.")
        raise
    printer.join()
    return job


def finish(job: Job) -> NoReturn:
    if job.succeeded:
        output.say(f"Framework {job.name} {job.message}", "yellow" if job.failed_tasks else "green")
    else:
        output.say(f"Framework {job.name} {job.status}: {job.message}", "red")
    raise SystemExit(0 if job.succeeded else 1)


def _progress(job: Job) -> str | None:
    generation = job.document["metadata"]["generation"]
    is_outdated = (job.document["status"].get("observedGeneration") or generation) < generation
    if is_outdated or job.completed or (job.code == 0 and job.status == "Ending"):
        return None
    return f"attempt {job.attempt} is {job.status}" + (f": {job.message}" if job.message else "")
