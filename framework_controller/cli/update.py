"""`frameworkctl update`."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, name_argument


@click.command()
@name_argument
@click.option("--code", metavar="DIR", required=True, help="Ship this folder as it is now.")
@click.option("-f", "--follow", is_flag=True, help="Show its progress and logs, and exit 0 only if it succeeds.")
@cluster_options
def update(name: str, code: str, follow: bool) -> None:
    """Give a job new code, and restart it. It keeps its GPUs or its place in the queue, and no retry is counted."""
    from framework_controller.access.session import attended
    from framework_controller.cli import launching
    from framework_controller.submission import updating

    client = connect()
    with launching.printer() as listener:
        job = updating.update(client, name, code, listener)
    how = "in its pods" if updating.keeps_pods(job) else "in new pods, since it has no --restart-in-place"
    has_pods = any(task.status == "Running" for task in job.tasks)
    output.say(f"{name} has the new code" + f", and restarts {how}" * has_pods)
    output.mind_absence([attended(client, job)])
    if follow:
        launching.finish(launching.follow(client, name, outlives=True))
