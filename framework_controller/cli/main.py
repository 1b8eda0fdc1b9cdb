"""The `frameworkctl` program. Commands import what they need when they run, which keeps --help quick."""

import atexit
import gc
import importlib
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import click

from framework_controller.cli.options import cluster_options, refuse_swallowed_flags
from framework_controller.errors import UserError
from framework_controller.jobs.layout import plain

# In the order of a job's life: where each command is, and its line in --help, which thus imports none of them.
_COMMANDS = {
    "submit": ("submit.submit", "Run a folder or a sweep, without YAML."),
    "run": ("run.run", "Apply a manifest, and follow its job to the end."),
    "rerun": ("rerun.rerun", "Run a job again, as it was or with a change."),
    "update": ("update.update", "Give a job new code, without losing its GPUs."),
    "shell": ("shell.shell", "Open a shell on GPUs, with your folder in it."),
    "list": ("listing.list_jobs", "List jobs."),
    "get": ("get.get", "Show a job's tasks, or a sweep's trials."),
    "why": ("why.why", "Tell what failed, whose fault it was, and what it cost."),
    "logs": ("logs.logs", "Print the log of one task or of all."),
    "wait": ("wait.wait", "Wait until a job or a sweep succeeds."),
    "exec": ("entering.execute", "Open a shell in a task, or run a command there."),
    "cp": ("entering.copy", "Copy files to or from a task."),
    "port-forward": ("entering.port_forward", "Reach a task's port, or its TensorBoard."),
    "queue": ("queueing.queue", "Show who runs, who waits, and why."),
    "top": ("queueing.top", "Show the GPUs of each node and job."),
    "usage": ("usage.usage", "Show who has used how many GPU hours."),
    "nodes": ("nodes.nodes", "Show the nodes' health, and why some are avoided."),
    "ui": ("ui.ui", "Open a web page of the jobs, their histories and the GPUs."),
    "start": ("control.start", "Start jobs that are held."),
    "stop": ("control.stop", "End jobs for good, keeping their status."),
    "suspend": ("control.suspend", "Remove jobs' pods until they are resumed."),
    "resume": ("control.resume", "Let suspended jobs go on."),
    "scale": ("scale.scale", "Change a role's number of tasks."),
    "delete": ("delete.delete", "Delete jobs and their pods."),
    "doctor": ("doctor.doctor", "Try the cluster and the install, and say what to mend."),
    "validate": ("validate.validate", "List every problem of a manifest."),
    "convert": ("convert.convert", "Turn other operators' jobs into Frameworks."),
    "sandbox": ("sandbox.sandbox", "Run a throw-away Kubernetes on this machine."),
    "completion": ("completion.completion", "Print a script for shell completion."),
}


class _Commands(Mapping[str, click.Command]):
    """Each is imported when it is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        module, attribute = _COMMANDS[name][0].split(".")
        command: click.Command = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            refuse_swallowed_flags(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from framework_controller.kube.errors import ApiError

        _clean_up_on_signals()
        warnings.filterwarnings("ignore", "Unverified HTTPS")  # only a kubeconfig that asks for it leads to that
        try:
            return super().invoke(ctx)
        except (UserError, ApiError) as error:
            raise click.ClickException(plain(" ".join(str(error).split()))) from error
        except PermissionError as error:
            raise click.ClickException(f"no permission for {error.filename}") from error
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)


def _clean_up_on_signals() -> None:
    """Being ended or hung up on is like Ctrl-C."""

    def hang_up(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # both the terminal and the shell may send one
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # not under nohup
        signal.signal(signal.SIGHUP, hang_up)


@click.group(cls=_Program, commands=_Commands(), context_settings={"help_option_names": ["-h", "--help"]})
@cluster_options
@click.version_option(package_name="framework-controller")
def main() -> None:
    """Submit, watch and debug Frameworks."""


def program(name: str | None = None) -> None:
    # In a short run, looking for garbage among the modules' objects would take a fifth of the time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main(prog_name=name)
