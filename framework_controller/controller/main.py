"""The `frameworkcontroller` program."""

import asyncio
import signal
from pathlib import Path

import click
import structlog

from framework_controller import logs
from framework_controller.api import names
from framework_controller.controller import config as config_file
from framework_controller.controller import install
from framework_controller.controller.config import Config
from framework_controller.controller.controller import Controller
from framework_controller.errors import UserError
from framework_controller.kube.connection import Api, RateLimit, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import locate

log = structlog.get_logger()


@click.command()
@click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    help="The config file.  [default: ./frameworkcontroller.yaml, if it is there]",
)
@click.option(
    "--install-crd/--no-install-crd", default=True, help="Install or update the CRD at start.  [default: yes]"
)
@click.option("-n", "--namespace", "namespaces", multiple=True, help="Serve only this namespace; may be repeated.")
@click.option("--log-format", type=click.Choice(logs.FORMATS), help="[default: console on a terminal, else klog]")
@click.option("--log-level", type=click.Choice(logs.LEVELS), default="info", show_default=True)
@click.version_option(package_name="framework-controller")
def main(
    config_path: Path | None, install_crd: bool, namespaces: tuple[str, ...], log_format: str | None, log_level: str
) -> None:
    """Run the Frameworks of a Kubernetes cluster."""
    logs.configure("frameworkcontroller", log_format, log_level)
    try:
        asyncio.run(_run_until_signal(config_file.load(config_path), install_crd, namespaces))
    except (UserError, ApiError) as error:
        log.error(str(error))
        raise SystemExit(1) from None
    except asyncio.CancelledError:
        log.info("stopped")


async def _run_until_signal(config: Config, install_crd: bool, namespaces: tuple[str, ...]) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    location = locate(config.kube_config_file_path, config.kube_api_server_address)
    async with connect(location, RateLimit(*config.rate_limit) if config.rate_limit else None) as api:
        await _prepare_crd(api, config, install_crd)
        await Controller(api, config, namespaces).run()


async def _prepare_crd(api: Api, config: Config, install_crd: bool) -> None:
    if install_crd:
        try:
            await install.install_crd(api)
        except ApiError as error:
            if error.status != 403:
                raise
            raise UserError(f"{error}; grant that, or apply crds/ yourself and pass --no-install-crd") from error
        await install.await_crd(api, config)
    elif not await install.is_served(api):
        raise UserError(f"the CRD {names.CRD_NAME} is missing or outdated: apply crds/, or drop --no-install-crd")
