"""The `frameworkbarrier` program: wait until every task of a Framework has an address, then write them down."""

import argparse
import contextlib
import os
import signal
import sys
from pathlib import Path

from barrier import feed, files, log, peers, resolving, settings
from barrier.failure import OTHER, PERMANENT, Failure
from framework_controller.api import injector, launchers
from framework_controller.errors import UserError

_TERMINATION_LOG = "/dev/termination-log"


def main() -> None:
    parser = argparse.ArgumentParser(prog=log.PROGRAM, description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=Path(), help="where to write (default: here)")
    output_dir = parser.parse_args().output_dir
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
    if path := given.feed:
        log.info("waiting: for every task's address")
        framework, document = resolving.wait(lambda: feed.wait(path, given), feed.REREAD_SEC, given)
    else:
        framework, document = resolving.wait(_server(given), given.interval_sec, given)
    addresses = peers.addresses(framework)
    # injector.sh comes last, so whoever sees it has the others too.
    texts = launchers.scripts(framework.spec, launchers.hosts(addresses), given.own_task)
    texts |= {"hostfile": launchers.hostfile(addresses), "injector.sh": injector.script(addresses)}
    try:
        files.write_atomically(output_dir / "framework.json", files.framework_json(document), 0o644)
        for name, text in texts.items():
            files.write_atomically(output_dir / name, text.encode(), 0o755 if name.endswith(".sh") else 0o644)
    except OSError as error:
        raise Failure(OTHER, f"cannot write to {output_dir}: {error.strerror}") from error
    log.info(f"passed: all {sum(map(len, addresses.values()))} tasks have an address")


def _server(given: settings.Settings) -> resolving.Source:
    # Imported here, since most of the barrier's start-up time is this client's.
    from barrier.waiting import Waiter
    from framework_controller import logs
    from framework_controller.kube.blocking import Client
    from framework_controller.kube.location import locate

    logs.configure(log.PROGRAM, "klog")  # for the client's libraries
    return Waiter(Client(locate()), given).wait


def _fail(exit_code: int, cause: str) -> None:
    log.error(cause)
    # Opened without creating it: the file is there only in a pod.
    with contextlib.suppress(OSError), Path(_TERMINATION_LOG).open("r+") as file:
        file.write(cause)
        file.truncate()
    sys.exit(exit_code)
