"""The `frameworkctl` program. Commands import what they need when they run, which keeps --help quick."""

import signal
import sys
from typing import Any

import click

from framework_controller.cli.run import run
from framework_controller.cli.sandbox import sandbox
from framework_controller.errors import UserError
from framework_controller.kube.errors import ApiError


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clean-ups run
        try:
            return super().invoke(ctx)
        except (UserError, ApiError) as error:
            raise click.ClickException(" ".join(str(error).split())) from error
        except PermissionError as error:
            raise click.ClickException(f"no permission for {error.filename}") from error
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)


@click.group(cls=_Program, commands=[run, sandbox], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="framework-controller")
def main() -> None:
    """Run Frameworks, on a cluster or in a sandbox on this machine."""
