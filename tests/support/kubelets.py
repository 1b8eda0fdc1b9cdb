"""Pod status patched as a kubelet would, for more pods than real ones could run."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.bench import ended


def finish(space, pod, code=0, message=""):
    names = [each["name"] for each in pod["spec"]["containers"]]
    containers = [
        ended(code, time.time(), name, message=message) | {"image": "x", "imageID": "x", "ready": False}
        for name in names
    ]
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}
    space.patch(f"pods/{pod['metadata']['name']}/status", {"status": status})


def run(space, pod):
    status = {"phase": "Running", "podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}
    space.patch(f"pods/{pod['metadata']['name']}/status", {"status": status})


def run_all(space, name="job"):
    """Every pod of a Framework. Returns the status that says so."""
    space.launched(name)
    for pod in space.pods().values():
        if pod["metadata"]["labels"]["FC_FRAMEWORK_NAME"] == name:
            run(space, pod)
    return space.running(name)


def for_each(items, act):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(act, items))
