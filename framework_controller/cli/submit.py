"""`frameworkctl submit`. Its flags are Arena's, where they do the same thing."""

from collections.abc import Callable
from typing import Any

import click

from framework_controller.cli.options import cluster_options, connect, flag, seconds
from framework_controller.cli.run import validate_option

_COUNT = click.IntRange(0, 10_000)
_Option = Callable[[Callable[..., None]], Callable[..., None]]

OF_A_POD: list[_Option] = [  # `shell` has these too
    click.option("--name", help="[default: the script's, and five random letters]"),
    click.option("--image", help="Needed, here or in the project file."),
    click.option("--code", metavar="DIR", help="Ship this folder, less what git ignores, and run COMMAND inside it."),
    click.option("--code-claim", metavar="CLAIM", help="Upload the folder to this volume, for one above 8 MB packed."),
    click.option(
        "--code-image", metavar="IMAGE", default="busybox:stable-musl", show_default=True, help="A static busybox."
    ),
    click.option("--pip", metavar="FILE", help="Install these requirements before COMMAND."),
    click.option(
        "--gpus", type=_COUNT, default=0, metavar="N", help="For each task but a parameter server or launcher."
    ),
    click.option("--cpu", metavar="QUANTITY", help="For each task, such as 4 or 500m."),
    click.option("--memory", metavar="QUANTITY", help="For each task, such as 16Gi."),
    click.option(
        "--shm",
        "--share-memory",
        metavar="QUANTITY",
        default="2Gi",
        show_default=True,
        help="The size of /dev/shm; 0 for the runtime's own.",
    ),
    click.option("--image-pull-secret", multiple=True, metavar="NAME", help="For all images. May be repeated."),
    click.option(
        "-e",
        "--env",
        multiple=True,
        metavar="KEY[=VALUE]",
        help="KEY alone passes on this shell's, in a Secret. May be repeated, as may the next seven.",
    ),
    click.option("--env-from-secret", multiple=True, metavar="[KEY=]SECRET", help="Also KEY=SECRET:ITS_KEY."),
    click.option("--label", multiple=True, metavar="KEY=VALUE", help="For the Framework and its pods."),
    click.option("-a", "--annotation", multiple=True, metavar="KEY=VALUE", help="For its pods."),
    click.option("--resource", "--device", multiple=True, metavar="NAME=N", help="For each task, such as rdma/hca=1."),
    click.option("--selector", multiple=True, metavar="KEY=VALUE", help="A label that nodes must have."),
    click.option(
        "--toleration",
        multiple=True,
        metavar="TAINT",
        help="all, KEY, KEY=VALUE, KEY:EFFECT or KEY=VALUE:EFFECT[,OPERATOR].",
    ),
    click.option("-d", "--data", multiple=True, metavar="CLAIM:/PATH", help="Mount a persistent volume claim."),
    click.option("--working-dir", metavar="PATH", help="[default: /code with --code, /tmp with --user, else /root]"),
    click.option("--service-account", metavar="NAME", help="For its pods, as cloud storage may need."),
    click.option("--user", metavar="UID[:GID]", help="Run without privileges.  [default: 1000 where that is enforced]"),
    click.option("--keep-entrypoint", is_flag=True, help="Hand COMMAND to the image's ENTRYPOINT, as NVIDIA's need."),
    click.option("--pod-template", metavar="FILE", help="Lay this over every pod, for all that has no flag."),
    click.option(
        "--gang/--no-gang", default=None, help="Wait in the queue until all tasks have a node.  [default: with GPUs]"
    ),
    click.option("--queue", metavar="NAME", help="The gang's queue. It implies --gang, as do the next three."),
    click.option("--priority", type=click.IntRange(-(2**31 - 1), 2**31 - 1), metavar="N", help="Higher goes first."),
    click.option("--priority-class", metavar="NAME", help="A PriorityClass. It may preempt gangs of a lower one."),
    click.option("--preemptible", is_flag=True, help="Use GPUs that others leave idle, and give way to them."),
    click.option(
        "--time", metavar="DURATION", callback=seconds, help="End it after running this long. It may then start sooner."
    ),
    click.option("--project", metavar="FILE", help="Defaults for these flags.  [default: frameworkctl.yaml]"),
    click.option("--no-project", is_flag=True, help="Read no such file."),
]
_COMMON: list[_Option] = [
    *OF_A_POD,
    click.option("--sync-mode", type=click.Choice(["git"]), help="Clone --sync-source into WORKING_DIR/code/REPO."),
    click.option("--sync-source", metavar="URL"),
    click.option("--sync-branch", metavar="NAME", help="A branch or tag.  [default: the repository's]"),
    click.option("--sync-image", metavar="IMAGE", default="alpine/git", show_default=True),
    click.option("--tensorboard", is_flag=True, help="Serve --logdir inside the cluster."),
    click.option("--tensorboard-image", metavar="IMAGE", help="[default: --image]"),
    click.option("--tensorboard-cpu", metavar="QUANTITY", help="[default: 500m, if --cpu is given]"),
    click.option("--tensorboard-memory", metavar="QUANTITY", help="[default: 1Gi, if --memory is given]"),
    click.option("--logdir", default="/training_logs", metavar="PATH", show_default=True),
    click.option("--logs", metavar="CLAIM", help="Keep every task's whole output on this volume."),
    click.option("--metric", multiple=True, metavar="NAME[=RE2]", help="A figure in the output. May be repeated."),
    click.option("--notify", metavar="NAME[:WHEN,...]", help="Tell this destination of its start, failures and end."),
    click.option("--sweep", multiple=True, metavar="KEY=V1,V2", help="A job for each combination. May be repeated."),
    click.option("--max-parallel", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Of the sweep's jobs."),
    click.option("--best", metavar="min:NAME|max:NAME", help="The sweep's best trial.  [default: by a metric's name]"),
    click.option("--after", multiple=True, metavar="NAME", help="Wait for this job or sweep to succeed."),
    click.option("--after-any", multiple=True, metavar="NAME", help="Wait for it to end, whatever its outcome."),
    click.option("--spare-nodes", type=click.IntRange(0, 10_000), metavar="N", help="Keep room for when a node fails."),
    click.option(
        "--retry",
        type=click.IntRange(-1, 2**31 - 1),
        metavar="N",
        help="Run a failed job again this often; -1 for ever. A drain or a node's fault then costs no retry.  "
        "[default: 0, or 3 with --restart-in-place]",
    ),
    click.option("--restart-in-place", is_flag=True, help="For a retry, keep the pods and restart the command."),
    click.option(
        "--hang-timeout", metavar="DURATION|auto[:LEAST]", help="Fail after this long without progress; auto learns it."
    ),
    click.option(
        "--progress-pattern", metavar="RE2", help="A line that shows progress; a group is the step.  [default: any]"
    ),
    click.option("--save-signal", metavar="SIGNAL", help="Ask the trainers for a checkpoint before a planned stop."),
    click.option("--checkpoint-pattern", metavar="RE2", help="A line that says it has saved; a group is the step."),
    click.option(
        "--save-timeout", metavar="DURATION", callback=seconds, help="The longest wait for it.  [default: 5m]"
    ),
    click.option("--within", metavar="LABEL", help="Run in one domain of this label of nodes, such as one rack."),
    click.option("--requeue", metavar="DURATION", callback=seconds, help="Run in slices so long, while others wait."),
    click.option(
        "--hold-on-failure",
        metavar="DURATION",
        callback=seconds,
        help="Keep a failed job's pods, for `exec` and `update`.",
    ),
    click.option("--fail-on", multiple=True, metavar="nan|slowdown", help="Fail on it, and do not only warn."),
    click.option("--node-check", metavar="COMMAND", help="Run this first in each task. One that fails it moves."),
    click.option(
        "--grace",
        metavar="DURATION",
        callback=seconds,
        help="From SIGTERM to SIGKILL.  [default: 30s]",
    ),
    click.option("--dry-run", is_flag=True, help="Print the Framework, and create nothing."),
    click.option("-f", "--follow", is_flag=True, help="Show progress and logs; exit 0 only if it succeeds."),
    validate_option,
    cluster_options,
    click.argument("command", nargs=-1, type=click.UNPROCESSED),
]


@click.group()
def submit() -> None:
    """Run a job without writing YAML.

    COMMAND comes last. As one argument it is run by `sh -c`; as several, directly.
    """


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that were typed, so that the project file can fill in the rest."""
    from framework_controller.submission import passing

    source, usual = click.get_current_context().get_parameter_source, click.core.ParameterSource.DEFAULT
    options = {key: value for key, value in flags.items() if source(key) is not usual}
    if options.pop("no_project", False):
        options["project"] = False
    return passing.from_flags(options)


def _print(frameworks: list[dict[str, Any]]) -> None:
    from framework_controller.documents import yaml_writer

    where = {"namespace": namespace} if (namespace := flag("namespace")) else {}
    documents = (yaml_writer.dump(each | {"metadata": each["metadata"] | where}) for each in frameworks)
    click.echo("---\n".join(documents), nl=False)


def _add(kind: str, summary: str, workers: str, *own: _Option) -> None:
    def callback(command: tuple[str, ...], sweep: tuple[str, ...], dry_run: bool, follow: bool, **flags: Any) -> None:
        from framework_controller.cli import launching
        from framework_controller.submission import submitting, sweeps

        options = given_options(flags)
        client, values = None if dry_run else connect(), sweeps.from_flags(sweep) if sweep else None
        with (
            launching.printer() as listener,
            submitting.prepared(client, kind, command, options, listener, values) as submission,
        ):
            if client:
                launching.create(client, submission, listener, follow)
            else:
                _print(submission.frameworks)

    command: Callable[..., None] = callback
    count = click.option("--workers", type=_COUNT, default=1, metavar="N", help=f"{workers}  [default: 1]")
    for option in reversed([*_COMMON[:2], count, *own, *_COMMON[2:]]):
        command = option(command)
    submit.command(kind, help=summary, context_settings={"allow_interspersed_args": False})(command)


_add(
    "tfjob",
    "TensorFlow: each task gets TF_CONFIG.",
    "One worker alone becomes the chief.",
    click.option("--ps", type=_COUNT, default=0, metavar="N", help="Parameter servers."),
    click.option("--ps-gpus", type=_COUNT, default=0, metavar="N", help="For each parameter server."),
    click.option("--chief", is_flag=True, help="Add a chief, whose end is the job's."),
    click.option("--evaluator", is_flag=True, help="Add an evaluator."),
)
_add(
    "pytorchjob",
    "PyTorch: ready for torchrun and torch.distributed.",
    "Pods in all, the master included.",
    click.option("--nproc-per-node", metavar="N", help="For torchrun."),
)
_add(
    "mpijob",
    "MPI: a launcher runs COMMAND, such as mpirun, and the workers run sshd.",
    "Pods beside the launcher.",
    click.option(
        "--slots", type=click.IntRange(1, 4096), metavar="N", help="Ranks on each worker.  [default: its GPUs, or 1]"
    ),
    click.option("--launcher-is-worker", is_flag=True, help="Run ranks in the launcher too, which then gets the GPUs."),
    click.option("--launcher-cpu", metavar="QUANTITY", help="[default: at most 1, if --cpu is given]"),
    click.option("--launcher-memory", metavar="QUANTITY", help="[default: at most 2Gi, if --memory is given]"),
    click.option(
        "--ssh-directory", metavar="PATH", default="/root/.ssh", show_default=True, help="For a plain ssh's keys."
    ),
)
_add("job", "Any command, as one or more identical tasks.", "Each gets its FC_TASK_INDEX.")
