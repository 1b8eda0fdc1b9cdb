"""`frameworkctl get`."""

import functools
import math
import queue
import shutil
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, name_argument, output_option

if TYPE_CHECKING:
    from collections.abc import Iterator

    from framework_controller.client import FrameworkClient, Job, Sweep

_Describe = Callable[[Any, bool], list[str]]  # of a job or a sweep, and whether it must be brief
_HOME, _ERASE_LINE, _ERASE_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


@click.command()
@name_argument
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date, until it completes.")
@click.option("--sort", "order", metavar="COLUMN", help="Sort a sweep's trials, the least first.")
@click.option("-r", "--reverse", is_flag=True, help="The greatest first.")
@output_option
@cluster_options
def get(name: str, watch: bool, order: str | None, reverse: bool, form: str | None) -> None:
    """Show a Framework's tasks and why it waits or how it ended, or a sweep's trials and their results."""
    from framework_controller.client import Job
    from framework_controller.submission import lookup

    client = connect()
    found = lookup.either(client, name)
    states: Iterator[Any]
    if order := f"-{order or 'name'}" if reverse else order:
        _require_column(found, order)
    if isinstance(found, Job):
        describe, states = _describer(client, form == "wide"), client.watch(name) if watch else iter([found])
    else:
        describe, states = _sweep_describer(client, order), client.watch_sweep(name) if watch else iter([found])
    if watch and form in (None, "wide") and sys.stdout.isatty():
        _redraw(states, describe)
        return
    for count, state in enumerate(states):
        if count and form != "json":
            click.echo("---")
        if form in (None, "wide"):
            click.echo("\n".join(describe(state, False)))
        elif isinstance(state, Job):
            output.objects([state], form, as_list=False)
        else:
            output.objects(state.jobs, form, as_list=True)


def _require_column(found: "Job | Sweep", order: str) -> None:
    from framework_controller.client import Job

    if isinstance(found, Job):
        raise click.UsageError(f"--sort is for a sweep, and {found.name} is one job")
    try:
        found.sorted_by(order)
    except ValueError as error:
        raise click.UsageError(str(error)) from error


def _describer(client: "FrameworkClient", is_wide: bool) -> _Describe:
    from framework_controller.access.session import any_object, attended
    from framework_controller.checks import taints
    from framework_controller.cli import trouble
    from framework_controller.jobs import description, layout

    with any_object(client) as api:  # for looks that pass over any error
        nodes = functools.cache(lambda: taints.nodes(api))

    def describe(job: "Job", is_brief: bool) -> list[str]:
        most_tasks = 0 if is_brief else math.inf if is_wide else description.MOST_TASKS
        own = description.describe(attended(client, job), most_tasks, trouble.of_taints(job, nodes))
        return layout.paragraphs([own, trouble.of_tensorboard(job, api)])

    return describe


def _sweep_describer(client: "FrameworkClient", order: str | None) -> _Describe:
    from framework_controller.cli import trials

    describe = trials.Describer(client, order)
    return lambda sweep, _: describe(sweep)


def _redraw(jobs: "Iterator[Job | Sweep]", describe: _Describe) -> None:
    """At each change, and each second so that ages move on."""
    news: queue.Queue[Job | Sweep | Exception] = queue.Queue()

    def relay() -> None:
        try:
            for each in jobs:
                news.put(each)
        except Exception as error:
            news.put(error)

    latest: Job | Sweep | Exception = next(jobs)
    threading.Thread(target=relay, daemon=True).start()
    while not isinstance(latest, Exception):
        height = shutil.get_terminal_size().lines - 1
        lines = describe(latest, False)
        if len(lines) > height and not latest.completed:
            lines = describe(latest, True)[:height]
        click.echo(_HOME + "".join(f"{line}{_ERASE_LINE}\n" for line in lines) + _ERASE_BELOW, nl=False)
        if latest.completed:
            return
        try:
            latest = news.get(timeout=1)
        except queue.Empty:
            continue
    raise latest
