import base64
import gzip

from framework_controller.api.core import Metadata
from framework_controller.controller import kept_logs
from framework_controller.kube.connection import connect
from framework_controller.reconcile.model.actions import KeepLog
from tests.support.build import job


async def test_a_log_is_kept_once_and_goes_when_its_run_is_forgotten(space):
    uid = space.create(job())["metadata"]["uid"]
    framework = Metadata(name="job", namespace=space.name, uid=uid)
    logs = [
        ("0.1.a-0", b"old", ()),
        ("0.10.a-1", b"first", ("0.1.",)),
        ("0.10.a-1", b"again", ()),
        ("1.0.a-0", b"\xff", ("0.10.",)),
    ]
    async with connect(space.sandbox.location) as api:
        for key, text, earlier in logs:
            await kept_logs.keep(api, framework, KeepLog("pod", "uid", key, text, earlier))
    stored = space.get(f"configmaps/job-logs-{uid[:8]}")["binaryData"]
    assert {key: gzip.decompress(base64.b64decode(text)) for key, text in stored.items()} == {
        "0.10.a-1": b"first",
        "1.0.a-0": b"\xff",
    }
