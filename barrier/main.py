"""The `frameworkbarrier` program: wait until every task of a Framework has an address, then write them down."""

import argparse
import contextlib
import os
import signal
import sys
from pathlib import Path

import structlog

from barrier import files, injector, peers, settings
from barrier.failure import OTHER, PERMANENT, Failure
from barrier.waiting import Waiter
from framework_controller import logs
from framework_controller.errors import UserError
from framework_controller.kube.blocking import Client
from framework_controller.kube.location import locate

_TERMINATION_LOG = "/dev/termination-log"

log = structlog.get_logger()


def main() -> None:
    parser = argparse.ArgumentParser(prog="frameworkbarrier", description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=Path(), help="where to write (default: here)")
    output_dir = parser.parse_args().output_dir
    logs.configure("frameworkbarrier", "klog")
    # Process 1 of a container ignores signals that it does not handle, and would hold up its pod's deletion.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        _run(output_dir)
    except UserError as error:
        _fail(PERMANENT, str(error))
    except Failure as failure:
        _fail(failure.exit_code, str(failure))


def _run(output_dir: Path) -> None:
    given = settings.from_environment(os.environ)
    if not os.access(output_dir, os.W_OK):
        raise UserError(f"user {os.getuid()} cannot write to {output_dir}: mount an emptyDir volume there")
    framework, document = Waiter(Client(locate()), given).wait()
    addresses = peers.addresses(framework)
    script = injector.script(addresses)
    try:
        files.write_atomically(output_dir / "framework.json", files.framework_json(document), 0o644)
        files.write_atomically(output_dir / "injector.sh", script.encode(), 0o755)
    except OSError as error:
        raise Failure(OTHER, f"cannot write to {output_dir}: {error.strerror}") from error
    log.info(f"passed: all {sum(map(len, addresses.values()))} tasks have an address")


def _fail(exit_code: int, cause: str) -> None:
    log.error(cause)
    # Opened without creating it: the file is there only in a pod.
    with contextlib.suppress(OSError), Path(_TERMINATION_LOG).open("r+") as file:
        file.write(cause)
        file.truncate()
    sys.exit(exit_code)
