"""The Secret with the job's ssh keys. The controller may create Secrets, but cannot read one, or see that it is there.

The name holds the Framework's UID, so whatever has that name is from an earlier request of ours. To ask again is thus
always safe, and "already exists" is as good as success.
"""

from collections.abc import Iterator

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.core import Metadata
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.pods import manifests
from framework_controller.reconcile.model.actions import CreateKeys, creation_key
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck


def secret_name(framework: Metadata) -> str:
    return f"{framework.name}-ssh-{framework.uid}"


def requests(inputs: Inputs, status: FrameworkStatus) -> Iterator[CreateKeys | Recheck]:
    framework, known_at = inputs.framework.metadata, inputs.expectations.keys_known_at
    if framework.deleting:
        return
    name, tasks = secret_name(framework), list(status.attempt_status.tasks)
    owner = manifests.owner_framework(framework)
    request = CreateKeys(name, {"labels": {names.FRAMEWORK_NAME: framework.name}, "ownerReferences": [owner]})
    starting = (task.attempt_status for task in tasks if task.state is State.PREPARING)
    pods = (inputs.children.pods.find(each.pod_name, each.pod_uid) for each in starting)
    if any(cached and name in cached.warning for cached in pods):  # someone has deleted it
        due = (known_at or 0) + times.MPI_KEYS_CHECK_SEC
        yield Recheck(due) if inputs.now < due else request
    elif known_at is None and any(task.state is State.CREATION_PENDING for task in tasks):
        yield request


def may_be_mounted(inputs: Inputs) -> bool:
    if inputs.expectations.keys_known_at is not None:
        return True
    # A full quota refuses a request before its name is looked at, and it may be our own Secret that fills it.
    backoff = inputs.expectations.backoffs.get(creation_key(secret_name(inputs.framework.metadata)))
    if not (backoff and backoff.error.is_over_quota and (stored := inputs.framework.status)):
        return False
    return bool(stored.attempt_status.id) or any(task.attempt_status.pod_uid for task in stored.attempt_status.tasks)
