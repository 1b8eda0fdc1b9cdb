"""The `frameworkcontroller` program.

It has one event loop for its work. A thread renews the Lease: if a long `reconcile` cost the Lease, the next leader
would find the same work and lose the Lease over it too, for ever. Others answer probes, which must be able to tell of a
loop that is stuck, and run credential plugins, which may block.
"""

import asyncio
import contextlib
import gc
import hashlib
import re
import signal
import socket
import sys
import uuid
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import structlog

from framework_controller import logs
from framework_controller.api.names import NAME_PATTERN
from framework_controller.controller import config as config_file
from framework_controller.controller import install, probes
from framework_controller.controller.agents.endpoint import Address, AgentEndpoint
from framework_controller.controller.controller import Controller
from framework_controller.controller.metrics import Metrics
from framework_controller.controller.presence import Announcer
from framework_controller.controller.replica import Replica
from framework_controller.errors import UserError
from framework_controller.kube.connection import RateLimit, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.lease import Lease
from framework_controller.kube.lease_thread import threaded_lease
from framework_controller.kube.location import Location, locate, own_namespace

log = structlog.get_logger()


@dataclass(frozen=True)
class _Flags:
    config_path: Path | None
    install_crd: bool
    namespaces: tuple[str, ...]
    leader_elect: bool
    lease_namespace: str | None
    lease_name: str | None
    http_address: str | None
    agent_address: str | None
    agent_host: str | None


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
@click.option("--leader-elect/--no-leader-elect", default=True, help="Work only while holding a Lease.  [default: yes]")
@click.option("--lease-namespace", help="[default: the pod's own, else the first --namespace, else default]")
@click.option("--lease-name", help="[default: frameworkcontroller, with a hash of any --namespace]")
@click.option("--http-address", metavar="[HOST]:PORT", help="Serve /healthz, /readyz and /metrics here.")
@click.option("--agent-address", metavar="[HOST]:PORT", help="Serve the agents of spec.recovery here.")
@click.option("--agent-host", metavar="NAME", help="What pods call to get there.  [default: the HOST above]")
@click.option("--log-format", type=click.Choice(logs.FORMATS), help="[default: console on a terminal, else klog]")
@click.option("--log-level", type=click.Choice(logs.LEVELS), default="info", show_default=True)
@click.version_option(package_name="framework-controller")
def main(log_format: str | None, log_level: str, **flags: Any) -> None:
    """Run the Frameworks of a Kubernetes cluster."""
    if sys.platform == "win32":
        raise click.ClickException("the controller runs on Linux and macOS; on Windows there is only frameworkctl")
    import resource

    import uvloop

    logs.configure("frameworkcontroller", log_format, log_level)
    with contextlib.suppress(ValueError, OSError):  # each agent has a connection
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    collect_garbage_seldom()
    try:
        uvloop.run(_run_until_signal(_Flags(**flags)))
    except (UserError, ApiError) as error:
        log.error(str(error))
        raise SystemExit(1) from None
    except asyncio.CancelledError:
        log.info("stopped")


def collect_garbage_seldom() -> None:
    """The caches are large and hold no cycles, so frequent collections only walk them in vain."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


async def _run_until_signal(flags: _Flags) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    for namespace in flags.namespaces:
        if not re.fullmatch(NAME_PATTERN, namespace):
            raise UserError(f"--namespace {namespace!r} is not a namespace's name; repeat the flag for each one")
    config = config_file.load(flags.config_path)
    location = locate(config.kube_config_file_path, config.kube_api_server_address)
    metrics, heartbeat, agents = Metrics(config.sharing().team_of), probes.Heartbeat(), _agent_address(location, flags)

    async with contextlib.AsyncExitStack() as stack:
        rate_limit = RateLimit(*config.rate_limit) if config.rate_limit else None
        api = await stack.enter_async_context(connect(location, rate_limit))
        api.on_request_end = metrics.request_ended
        # A connection of its own, which neither waits behind pods nor is fenced by the other Lease.
        aside = await stack.enter_async_context(connect(location))
        announcer = Announcer(aside, _holder(location, flags), flags.namespaces, location.in_cluster)
        await announcer.refuse_rivals()
        await install.prepare_crd(api, config, flags.install_crd)
        stack.callback(asyncio.create_task(heartbeat.run()).cancel)
        lease = await stack.enter_async_context(_lease(location, flags, heartbeat))
        serve = AgentEndpoint(api, agents).serving if agents else contextlib.nullcontext

        def build(settled: bool) -> Controller:
            gc.collect()  # the caches of an earlier time as leader
            return Controller(api, config, metrics, flags.namespaces, settled, serve_agents=serve)

        replica = Replica(api, lease, build, metrics)
        if flags.http_address:
            checks = {"/healthz": lambda: heartbeat.problem() or replica.unhealthy(), "/readyz": replica.unready}
            port = stack.enter_context(probes.serving(flags.http_address, checks, metrics.registry))
            log.info("serving probes and metrics", port=port)
        await _until_one_fails(replica.run(), announcer.run(lambda: replica.is_leading))


async def _until_one_fails(*work: Coroutine[Any, Any, None]) -> None:
    try:
        async with asyncio.TaskGroup() as tasks:
            for each in work:
                tasks.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _holder(location: Location, flags: _Flags) -> str:
    namespace, name = _home(location, flags)
    return f"{namespace}/{name}" if flags.leader_elect else f"{namespace}/{name}, without election"


def _lease(location: Location, flags: _Flags, heartbeat: probes.Heartbeat) -> AbstractAsyncContextManager[Lease | None]:
    if not flags.leader_elect:
        return contextlib.nullcontext()
    identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
    return threaded_lease(location, *_home(location, flags), identity, heartbeat.problem)


def _agent_address(location: Location, flags: _Flags) -> Address | None:
    if not flags.agent_address:
        if flags.agent_host:
            raise UserError("--agent-host needs --agent-address")
        return None
    host = flags.agent_host or flags.agent_address.rpartition(":")[0].strip("[]")
    if host in ("", "0.0.0.0", "::"):
        raise UserError(f"--agent-address {flags.agent_address!r} names no host that pods can call; add --agent-host")
    namespace, name = _home(location, flags)
    return Address(flags.agent_address, host, namespace, f"{name}-agents")


def _home(location: Location, flags: _Flags) -> tuple[str, str]:
    """The namespace and name of the Lease, which the replicas of one controller share."""
    served = sorted(set(flags.namespaces))
    namespace = flags.lease_namespace or (own_namespace() if location.in_cluster else None) or (*served, "default")[0]
    suffix = "-" + hashlib.sha256(",".join(served).encode()).hexdigest()[:8] if served else ""
    return namespace, flags.lease_name or f"frameworkcontroller{suffix}"
