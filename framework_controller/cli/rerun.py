"""`frameworkctl rerun`."""

from typing import Any

import click

from framework_controller.cli.options import cluster_options, complete_name, connect


@click.command()
@click.argument("old_name", metavar="NAME", shell_complete=complete_name)
@click.option("--name", help="[default: NAME-2, NAME-3 and so on]")
@click.option("-e", "--env", multiple=True, metavar="KEY[=VALUE]", help="Set or change a variable. May be repeated.")
@click.option("--image")
@click.option("--gpus", type=click.IntRange(0, 10_000), metavar="N", help="For each task that trains.")
@click.option("--workers", type=click.IntRange(1, 10_000), metavar="N")
@click.option("--code", metavar="DIR", help="Ship this folder as it is now.  [default: the same snapshot]")
@click.option("--code-claim", metavar="CLAIM", help="Upload --code to this volume.  [default: as before]")
@click.option("--after", multiple=True, metavar="NAME", help="Wait for this job, and not for those of before.")
@click.option("-f", "--follow", is_flag=True, help="Show its progress and logs, and exit 0 only if it succeeds.")
@cluster_options
def rerun(old_name: str, follow: bool, **options: Any) -> None:
    """Run a Framework again under a new name, as it was or with a change."""
    from framework_controller.cli import launching
    from framework_controller.submission import passing, rerunning

    client, options = connect(), passing.from_flags(options)
    with launching.printer() as listener, rerunning.prepared(client, old_name, options, listener) as submission:
        launching.create(client, submission, listener, follow)
