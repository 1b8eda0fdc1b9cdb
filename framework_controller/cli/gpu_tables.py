"""The tables of `frameworkctl top`."""

import click

from framework_controller.api.names import some
from framework_controller.cli import output
from framework_controller.cli.survey import Survey
from framework_controller.jobs import layout
from framework_controller.occupancy import Occupancy, User

_NAMED = 3


def show(survey: Survey) -> None:
    jobs, pods, nodes = survey.jobs(), survey.pods(), survey.nodes()
    gpus = Occupancy(jobs, pods, nodes or (), survey.sees_all_pods)
    tables = []
    if gpus.nodes:
        tables.append(_of_nodes(gpus, survey.sees_all_pods, survey.sees_all_frameworks))
    elif nodes is not None:
        output.note("No node has a GPU.")
    if gpus.users():
        tables.append(_of_users({(job.namespace, job.name): job.status for job in jobs}, gpus, survey.sees_all_pods))
    else:
        output.note("No pod that you can see uses a GPU.")
    if tables:
        click.echo("\n\n".join("\n".join(table) for table in tables))


def _of_nodes(gpus: Occupancy, sees_pods: bool, sees_jobs: bool) -> list[str]:
    lines = []
    for node in gpus.nodes:
        name, free = node.name, gpus.idle(node) if node.is_open else 0
        users = some((f"{'/'.join(user)} ({count})" for user, count in gpus.used.by_node[name].most_common()), _NAMED)
        lines.append((name, node.state, [node.size, gpus.used.on(name), gpus.reserved.on(name), free], users))
    lines.append(("all", "", [sum(column) for column in zip(*(line[2] for line in lines), strict=True)], ""))
    rows = [
        (name, state, size, used if sees_pods else f"{used}+", *(rest if sees_pods and sees_jobs else "??"), users)
        for name, state, (size, used, *rest), users in lines
    ]
    return layout.table(("NODE", "STATE", "GPUS", "USED", "RESERVED", "FREE", "USED BY"), rows)


def _of_users(statuses: dict[User, str], gpus: Occupancy, sees_pods: bool) -> list[str]:
    rows = []
    for user in gpus.users():
        own, kept = gpus.used.by_user[user], gpus.reserved.by_user[user]
        reserved = kept.total() if sees_pods else "?"
        rows.append((*user, statuses.get(user, "-"), own.total(), reserved, some(sorted({*own, *kept}), _NAMED)))
    return layout.table(("NAMESPACE", "NAME", "STATUS", "USED", "RESERVED", "NODES"), rows)
