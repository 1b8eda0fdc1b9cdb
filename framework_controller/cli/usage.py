"""`frameworkctl usage`."""

from typing import TYPE_CHECKING

import click

from framework_controller.cli.options import cluster_options, connect, seconds

if TYPE_CHECKING:
    from framework_controller.client import Usage

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@click.command()
@click.option("-A", "--all-namespaces", is_flag=True, help="Of every namespace, if you may see them.")
@click.option("--since", metavar="DURATION", default="7d", show_default=True, callback=seconds, help="At most 90d.")
@click.option("--by", metavar="GROUPS", default="team,namespace,submitter,gpu", show_default=True, help="Any of these.")
@click.option("-o", "--output", "form", type=click.Choice(["csv", "json"], case_sensitive=False))
@cluster_options
def usage(all_namespaces: bool, since: float, by: str, form: str | None) -> None:
    """Show who has used how many GPU hours, and how much of that was goodput."""
    from framework_controller.cli import output
    from framework_controller.client import Forbidden

    client, groups = connect(), list(dict.fromkeys(each.strip().lower() for each in by.split(",")))
    try:
        rows = client.usage(since, by=groups, all_namespaces=all_namespaces)
    except Forbidden:
        if not all_namespaces:
            raise
        rows = client.usage(since, by=groups)
        output.note(f"You may not see the usage of all namespaces, so only that of {client.namespace} is shown.")
    if form:
        click.echo(_as_data(rows, groups, form), nl=False)
    elif rows:
        click.echo("\n".join(_as_table(rows, groups)))
    else:
        output.note(f"No job{'' if all_namespaces else f' in {client.namespace}'} has used a GPU in that time.")


def _as_table(rows: "list[Usage]", groups: list[str]) -> list[str]:
    from framework_controller.jobs import layout

    lines = [([getattr(e, group) or "-" for group in groups], e.gpu_seconds, e.goodput_seconds) for e in rows]
    if len(lines) > 1:
        lines.append((["all", *[""] * (len(groups) - 1)], sum(e[1] for e in lines), sum(e[2] for e in lines)))
    cells = [(*names, f"{held / 3600:.2f}", layout.percent(good / held)) for names, held, good in lines]
    return layout.table((*map(str.upper, groups), "GPU HOURS", "GOODPUT"), cells)


def _as_data(rows: "list[Usage]", groups: list[str], form: str) -> str:
    import csv
    import io
    import json

    from framework_controller.jobs.layout import plain

    keys = *groups, "gpuSeconds", "goodputSeconds"
    lines = [([getattr(e, group) for group in groups], (e.gpu_seconds, e.goodput_seconds)) for e in rows]
    if form == "json":
        return (
            json.dumps([dict(zip(keys, (*names, *figures), strict=True)) for names, figures in lines], indent=2) + "\n"
        )
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(keys)
    for names, figures in lines:  # a spreadsheet would run a submitter's name as a formula
        writer.writerow(
            (*("'" * each.lstrip().startswith(_FORMULA_STARTS) + each for each in map(plain, names)), *figures)
        )
    return text.getvalue()
