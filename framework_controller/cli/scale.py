"""`frameworkctl scale`."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, name_argument
from framework_controller.errors import UserError
from framework_controller.jobs.job import framework_of


@click.command()
@name_argument
@click.option("--role", help="[default: the only one, or else worker]")
@click.option("--replicas", type=click.IntRange(min=0), required=True, help="The role's new number of tasks.")
@cluster_options
def scale(name: str, role: str | None, replicas: int) -> None:
    """Change a role's number of tasks.

    A completion threshold that meant "all of them" is kept in step.
    """
    client = connect()
    roles = client.get(name).roles
    if role is None and len(roles) != 1 and "worker" not in roles:
        raise UserError(f"{name} has the roles {', '.join(roles)}; choose one with --role")
    role = role or ("worker" if "worker" in roles else next(iter(roles)))
    job = client.scale(name, role, replicas)
    output.say(f"{name}: {role} goes from {roles[role]} to {replicas} tasks")
    output.mind_absence([job])
    spec = framework_of(job).whole_spec
    if any(each.name == role and each.min_task_number for each in spec.task_roles):
        return  # an elastic role regroups by itself
    lists_peers = spec.discovery and (spec.discovery.presets or spec.discovery.barrier)
    if lists_peers and any(task.status == "Running" for task in job.tasks):
        until = " until the next restart" * bool(spec.recovery and spec.recovery.in_place)
        output.warn(f"running pods keep their old list of peers{until}; suspend and resume to renew it")
