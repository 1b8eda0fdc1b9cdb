"""Wait for the Framework to appear in a mounted file, as the barrier that `discovery.barrier` adds does.

A hand-written barrier watches only the `Addressed` column of the Framework. If each of N barriers fetched all N tasks
at every change, the cost would be N squared.
"""

import time
from pathlib import Path

from barrier import peers
from barrier.failure import TIMED_OUT, Failure
from barrier.settings import Settings
from framework_controller.api.compression import unpack
from framework_controller.api.framework import Framework, decode_framework
from framework_controller.kube.wire import decode_any_depth

REREAD_SEC = 1.0
_POLL_SEC = 0.05


def wait(path: Path, settings: Settings) -> tuple[Framework, bytes]:
    seen = None
    while time.monotonic() < settings.deadline:
        try:
            file = path.stat()  # a kubelet puts new content into a new file
            if (version := (file.st_ino, file.st_ctime_ns)) != seen:
                document, seen = unpack(path.read_bytes()), version
                framework = decode_any_depth(decode_framework, document)
                if peers.reason_to_wait(framework, settings.own_pod_uid) is None:
                    return framework, document
        except FileNotFoundError:
            pass
        time.sleep(_POLL_SEC)
    cause = "some tasks have no address; the Framework's Events say which, and why"
    raise Failure(TIMED_OUT, f"timed out after {settings.timeout_sec:g} s: {cause}")
