"""Log objects just before they are lost, so that other systems can keep a job's history."""

import msgspec
import structlog

from framework_controller.api import names
from framework_controller.api.framework import Framework
from framework_controller.api.status import RoleStatus, TaskStatus
from framework_controller.controller.abridging import abridged
from framework_controller.controller.config import SnapshotConfig
from framework_controller.controller.redacting import redacted
from framework_controller.pods import manifests
from framework_controller.pods.template import BadTemplate
from framework_controller.reconcile.model.plan import FrameworkRetried, Notice, TaskRemoved, TaskRetried

_POD_ONLY_KEYS = (names.POD_NAME, names.TASK_UID, names.TASK_ATTEMPT_ID)

log = structlog.get_logger()


class Snapshots:
    def __init__(self, config: SnapshotConfig) -> None:
        self._config = config

    def notice(self, framework: Framework, notice: Notice) -> None:
        """`framework` is as it was before the write that the notice describes."""
        key = f"{framework.metadata.namespace}/{framework.metadata.name}"
        match notice:
            case FrameworkRetried() if self._config.framework.on_framework_retry:
                _log("OnFrameworkRetry", key, self._screened(framework.document(notice.before)))
            case TaskRetried() if self._config.task.on_task_retry:
                self._log_abridged("OnTaskRetry", key, _task_object(framework, notice.role, notice.before))
            case TaskRemoved() if self._config.task.on_task_deletion:
                self._log_abridged("OnTaskDeletion", key, _task_object(framework, notice.role, notice.before))

    def framework_deleted(self, key: str, document: bytes) -> None:
        if self._config.framework.on_framework_deletion:
            _log("OnFrameworkDeletion", key, self._screened(document))

    def pod_deleted(self, key: str, document: bytes) -> None:
        if self._config.pod.on_pod_deletion:
            self._log_abridged("OnPodDeletion", key, document)

    def _log_abridged(self, trigger: str, key: str, document: bytes) -> None:
        _log(trigger, key, abridged(self._screened(document), self._config.max_pod_bytes))

    def _screened(self, document: bytes) -> bytes:
        return document if self._config.with_values else redacted(document)


def _log(trigger: str, key: str, document: bytes) -> None:
    log.info("snapshot", framework=key, trigger=trigger, snapshot=document.decode())


def _task_object(framework: Framework, role: RoleStatus, task: TaskStatus) -> bytes:
    assert framework.status, "a task is stored before it can be retried or removed"
    attempt = framework.status.attempt_status
    spec = next((each.task for each in framework.whole_spec.task_roles if each.name == role.name), None)
    try:
        pod = manifests.pod_metadata(framework.metadata, attempt, role, task, spec.pod if spec else {})
    except BadTemplate:
        pod = manifests.pod_metadata(framework.metadata, attempt, role, task, {})
    metadata = {
        "name": pod["name"],
        "namespace": pod["namespace"],
        "uid": task.instance_uid,
        "creationTimestamp": task.start_time,
        "labels": pod["labels"],
        "annotations": {key: value for key, value in pod["annotations"].items() if key not in _POD_ONLY_KEYS},
    }
    return msgspec.json.encode(
        {"apiVersion": names.API_VERSION, "kind": "Task", "metadata": metadata, "spec": spec, "status": task}
    )
