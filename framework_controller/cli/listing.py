"""`frameworkctl list`."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, complete_name, flag, output_option
from framework_controller.jobs import layout


@click.command("list")
@click.argument("sweep", required=False, shell_complete=complete_name)
@click.option("-A", "--all-namespaces", is_flag=True)
@click.option("-l", "--selector", help="A label selector, such as team=vision.")
@output_option
@cluster_options
def list_jobs(sweep: str | None, all_namespaces: bool, selector: str | None, form: str | None) -> None:
    """List Frameworks, or those of one sweep, oldest first."""
    # Most of this command's time goes into imports, so it does without the SDK.
    from framework_controller.access.session import Session, attended, stored_frameworks
    from framework_controller.api import names
    from framework_controller.jobs.job import Job

    if sweep:
        selector = ",".join(filter(None, (selector, f"{names.SWEEP_LABEL}={sweep}")))
    session = Session(flag("namespace"), kubeconfig=flag("kubeconfig"), context=flag("context"))
    jobs = [attended(session, Job(each)) for each in stored_frameworks(session, selector, all_namespaces)]
    jobs.sort(key=lambda job: (str(job.created), job.namespace, job.sweep or job.name, len(job.name), job.name))
    output.mind_absence(jobs)
    if form not in (None, "wide"):
        output.objects(jobs, form, as_list=True)
        return
    if not jobs:
        output.note("No Frameworks found" + ("." if all_namespaces else f" in the namespace {session.namespace}."))
        return
    rows = [
        {"NAMESPACE": job.namespace, "NAME": job.name, "STATUS": job.status}
        | {"TASKS": sum(job.roles.values()), "GPUS": job.gpus, "AGE": layout.duration(job.created)}
        | {"DURATION": layout.length(job.duration_sec), "STEP": "-" if job.step is None else job.step}
        | {"GOODPUT": layout.percent(job.goodput), "ATTEMPT": job.attempt}
        | {"VALUES": " ".join(f"{key}={value}" for key, value in job.values.items()), "MESSAGE": job.message}
        for job in jobs
    ]
    hidden = ("NAMESPACE",) * (not all_namespaces) + ("ATTEMPT", "MESSAGE") * (form != "wide")
    hidden += ("VALUES",) * (not sweep and not (form == "wide" and any(job.sweep for job in jobs)))
    header = [title for title in rows[0] if title not in hidden]
    click.echo("\n".join(layout.table(header, [[row[title] for title in header] for row in rows])))
