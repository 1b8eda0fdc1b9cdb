import base64
import gzip
import random

import msgspec

from framework_controller.api.capacity import ResourceQuota
from framework_controller.api.core import Metadata
from framework_controller.api.runs import LogId
from framework_controller.controller.errands import Errands
from framework_controller.controller.kept_logs import LogKeeper
from framework_controller.kube.connection import connect
from framework_controller.reconcile.model.actions import KeepLog, Remainder
from tests.support.build import job


async def kept(space, logs, quotas=None):
    """Each log is a key, a text, and the keys whose runs stay. Returns the path of the ConfigMap."""
    uid = space.create(job())["metadata"]["uid"]
    async with connect(space.sandbox.location) as api:
        keeper = LogKeeper(api, Errands(), {space.name: quotas or {}})
        for key, text, stay in logs:
            runs = frozenset(LogId.parse(each).run for each in (key, *stay))
            wanted = KeepLog("pod", "uid", "main", LogId.parse(key), text, Remainder.NONE, runs)
            await keeper.keep(Metadata(name="job", namespace=space.name, uid=uid), wanted, lambda: None)
    return f"configmaps/job-logs-{uid[:8]}"


def texts(space, path):
    return {key: gzip.decompress(base64.b64decode(text)) for key, text in space.get(path)["binaryData"].items()}


async def test_a_log_is_renewed_by_its_last_lines_and_goes_when_its_run_is_forgotten(space):
    logs = [
        ("0.1.a-0", b"old", ()),
        ("0.10.a-1", b"first", ("0.1.a-0",)),
        ("0.10.a-1", b"first and last", ()),
        ("1.0.a-0.2", b"\xff", ("0.10.a-1",)),
    ]
    assert texts(space, await kept(space, logs)) == {"0.10.a-1": b"first and last", "1.0.a-0.2": b"\xff"}


async def test_ten_thousand_jobs_with_the_worst_logs_cost_etcd_under_200_mb_and_each_log_keeps_its_end(space):
    rng, keys = random.Random(0), [f"{run}.0.worker-{task}" for run in range(21) for task in (0, 9999)]
    noise = b"".join(base64.b85encode(rng.randbytes(60)) + b"\n" for _ in range(800))
    path = await kept(space, [(key, noise + key.encode(), keys) for key in keys])
    as_stored = space.client.request("GET", space.path(path), headers={"Accept": "application/vnd.kubernetes.protobuf"})
    assert 10_000 * len(as_stored) < 150e6  # which leaves room for the Frameworks themselves
    found = texts(space, path)
    assert {key: text.rpartition(b"\n")[2].decode() for key, text in found.items()} == {key: key for key in keys[-24:]}
    assert len(found[keys[-1]]) > 5 * len(found[keys[-3]])


async def test_logs_leave_half_of_a_quota_on_config_maps_to_running_jobs(space):
    status = {"hard": {"count/configmaps": "10"}, "used": {"count/configmaps": "5"}}
    quota = msgspec.convert({"metadata": {"name": "q"}, "status": status}, ResourceQuota)
    assert space.get(await kept(space, [("0.0.a-0", b"text", ())], {"q": quota})) is None
