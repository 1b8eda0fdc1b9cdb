"""Frameworks and pods as FrameworkController v1.0 stored them, and as each of our stored formats did."""

import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from framework_controller.api.compression import expand_document
from tests.stored import capture
from tests.support.calls import ON_LOOPBACK, agent_of, directions
from tests.support.clusters import install
from tests.support.kubelets import finish
from tests.support.legacy import loose_crd
from tests.support.space import Space
from tests.support.status import code, pod_uids, retries, tasks
from tests.support.waiting import until

FIXTURES = sorted(Path(capture.__file__).parent.glob("*.json"))
AT_A_TIME = 4


def restore(space, fixture):
    """The server gives new UIDs, so every mention of the old ones is rewritten."""
    stored, renamed = json.loads(fixture.read_text().replace(capture.NAMESPACE, space.name)), {}

    def rewritten(text):
        for old, new in renamed.items():
            text = text.replace(old, new)
        return text

    def create(kind, item):
        item = json.loads(rewritten(json.dumps(item)))
        old_uid = item["metadata"].pop("uid")
        del item["metadata"]["resourceVersion"]
        created = json.loads(space.client.request("POST", space.path(kind), item))
        renamed[old_uid] = created["metadata"]["uid"]
        return item

    for kind in ("frameworks", "configmaps", "services"):
        for item in stored[kind]:
            create(kind, item)
    for item in stored["pods"]:
        space.patch(f"pods/{item['metadata']['name']}/status", {"status": create("pods", item)["status"]})
    for item in stored["frameworks"]:
        status = json.loads(rewritten(json.dumps(item["status"])))
        if packed := status["attemptStatus"].get("taskRoleStatusesCompressed"):
            text = rewritten(gzip.decompress(base64.b64decode(packed)).decode())
            status["attemptStatus"]["taskRoleStatusesCompressed"] = base64.b64encode(
                gzip.compress(text.encode())
            ).decode()
        space.patch(f"frameworks/{item['metadata']['name']}", [{"op": "replace", "path": "/status", "value": status}])


def statuses(space):
    return {each["metadata"]["name"]: expand_document(each)["status"] for each in space.get("frameworks")["items"]}


def contains(new, old):
    """Whether all that was stored is still there."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old or (old is None and new == [])


def test_stored_objects_are_adopted_whole_run_on_and_can_be_stopped(bare, subtests):
    """Each format has a namespace and a controller of its own. The first controller replaces the CRD for all."""
    install(bare.sandbox, loose_crd())
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        stored = list(pool.map(partial(store, bare), FIXTURES))
        adoptions = [pool.submit(adopt, fixture, *each) for fixture, each in zip(FIXTURES, stored, strict=True)]
    for fixture, adoption in zip(FIXTURES, adoptions, strict=True):
        with subtests.test(fixture.stem):
            adoption.result()


def store(cluster, fixture):
    """Returns its namespace, and the statuses as they read under the CRD that checks nothing."""
    (directory := cluster.directory / fixture.stem).mkdir()
    space = Space(cluster.sandbox, directory)
    restore(space, fixture)
    before = statuses(space)
    assert space.status("compressed")["attemptStatus"]["taskRoleStatuses"] is None
    for name in before.keys() - {"completed"}:
        space.patch(f"frameworks/{name}", {"spec": {"description": "so that its status is written again"}})
    return space, before


def adopt(fixture, space, before):
    with closing(space):
        check_adoption(fixture, space, before)


def check_adoption(fixture, space, before):
    pods = {name: pod["metadata"]["uid"] for name, pod in space.pods().items()}
    services = {each["metadata"]["uid"] for each in space.get("services")["items"]}
    unfinished = [name for name in before if name != "completed"]
    generations = {
        each["metadata"]["name"]: each["metadata"]["generation"] for each in space.get("frameworks")["items"]
    }

    space.start_controller(ON_LOOPBACK, **capture.CONFIG, **(capture.TEAMS if "racked" in before else {}))
    for name in unfinished:
        space.when(lambda status, name=name: status.get("observedGeneration") == generations[name], name)
    after = statuses(space)
    for name, status in before.items():
        status.pop("observedGeneration", None)
        if name in ("recovering", "recorded", "saving", "held"):
            del status["message"]  # which soon says that no agent has called
        if name == "elastic" and "message" in status:  # a new controller gives its agent time to call
            status["message"] = status["message"].partition("; a-0: no word from its agent")[0]
        if name == "lost":  # the message goes on to say what to do
            assert after[name]["message"].startswith(status.pop("message"))
        if name == "warned":  # its nodes are not in this cluster, so there is no signal, and it counts as recovering
            del status["message"], status["conditions"], tasks(status)[0]["attemptStatus"]["nodeSignal"]
            for clock in ("activity", "activitySince", "secondsSpent", "timeline"):
                status.pop(clock, None)
        if name == "moved":
            del status["nodeFaults"]["latest"][0]["barredUntil"]  # which has passed since it was recorded
        if name == "nominee":  # its node is not in this cluster, so it queues behind the head
            space.says("waiting behind", name)
            continue
        if name == "head":  # it waited for a node that this cluster lacks, so it is given its turn
            space.launched(name)
            continue
        assert contains(after[name], status), name
    assert {name: pod["metadata"]["uid"] for name, pod in space.pods().items() if name != "head-a-0"} == pods

    # Format 1 had no label on a Service, without which it is not watched.
    until(lambda: all("labels" in each["metadata"] for each in space.get("services")["items"]))
    assert {each["metadata"]["uid"] for each in space.get("services")["items"]} == services

    if "recovering" in before:
        until(lambda: f"port={directions(space, 'recovering')['port']}" in space.controller.log)
        order = agent_of(space, "recovering-a-0").send({"restartCount": 1, "phase": "Running"}).answer()
        assert (order["command"], order["restartCount"]) == ("Run", 1)

    for index in (0, 1):
        finish(space, space.pods()[f"running-worker-{index}"])
    status = space.completed("running")
    assert (code(status), pod_uids(status), retries(tasks(status)[1])) == (0, pod_uids(before["running"]), 1)
    for name in set(unfinished) - {"running"}:
        space.stop(name)
    until(lambda: all(space.status(name)["state"] == "Completed" or force_out(space) for name in unfinished))
    # These had an outcome already, and no retry left.
    earlier = {"running": 0, "held": 1} | ({"gang": -101} if fixture.stem == "format-14" else {})
    assert {name: code(space.status(name)) for name in unfinished} == {e: earlier.get(e, -210) for e in unfinished}
    assert (set(space.pods()) <= {"gang-a-0"}, code(space.status("completed"))) == (True, 0)


def force_out(space):
    """There is no kubelet to confirm that a pod with a node has ended."""
    for name, pod in space.pods().items():
        if pod["spec"].get("nodeName") and "deletionTimestamp" in pod["metadata"]:
            space.delete(f"pods/{name}", gracePeriodSeconds=0)
