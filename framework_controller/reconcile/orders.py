"""What each agent is to do. It follows from the stored status alone, so none hears of what may yet be undone."""

import base64
import gzip
from functools import cached_property
from typing import Any

from framework_controller.agent.protocol import Command, Phase
from framework_controller.api import code, injector, launchers, names
from framework_controller.api.addresses import tasks_in_spec, usable_address
from framework_controller.api.core import Pod
from framework_controller.api.framework import Framework
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import FrameworkStatus, RolePhase, TaskStatus
from framework_controller.reconcile.agents import checks
from framework_controller.reconcile.agents.settings import live_settings
from framework_controller.reconcile.agents.witnesses import Witnesses
from framework_controller.reconcile.features import presets
from framework_controller.reconcile.features.barrier import Barrier
from framework_controller.reconcile.model.agents import Report
from framework_controller.reconcile.restart import phases

Order = dict[str, Any]


class Orders:
    """For one stored version of a Framework. What all tasks share is worked out once."""

    def __init__(self, framework: Framework, status: FrameworkStatus) -> None:
        self.framework = framework
        self.restart_count = status.attempt_status.restart_count
        self._status = status
        self._command_of_the_phase = phases.COMMANDS[phases.of(status)]
        spec = framework.whole_spec
        self._settings = {role.name: live_settings(spec, role.task, status) for role in spec.task_roles}
        self._settings_of_strays = live_settings(spec, TaskSpec(pod={}), status)
        source = code.source_in(framework.metadata.annotations)
        self._of_code = {"code": source.digest} if source else {}
        self._held_back = {role.name for role in status.attempt_status.roles if role.phase is RolePhase.AWAITS_READY}
        self.witnesses = Witnesses(spec, status)

    def is_of_this_attempt(self, pod: Pod) -> bool:
        notes = pod.metadata.annotations
        own = self.framework.metadata.uid, str(self._status.attempt_status.id)
        return own == (notes.get(names.FRAMEWORK_UID), notes.get(names.FRAMEWORK_ATTEMPT_ID))

    def of(self, pod: Pod) -> Order:
        return (self._of_checks if names.CHECK_ANNOTATION in pod.metadata.annotations else {}) | {
            **self._of_code,
            "command": self._command(pod),
            "restartCount": self.restart_count,
            "settings": self._settings.get(
                pod.metadata.annotations.get(names.TASKROLE_NAME, ""), self._settings_of_strays
            ),
        }

    def start_of(self, pod: Pod, report: Report | None) -> Order:
        """What an agent needs besides the order to run, unless its report shows that it has begun."""
        has_begun = report and report.restart_count == self.restart_count and report.phase is not Phase.WAITING
        if has_begun or not (self.restart_count and self._command(pod) is Command.RUN and (task := self._task(pod))):
            return {}
        role, hosts = pod.metadata.annotations[names.TASKROLE_NAME], self._hosts
        variables = presets.renewed_variables(self.framework, self._status.attempt_status, role, task.index, hosts)
        if hosts is None or not Barrier().applies(self.framework.spec):
            return {"variables": variables}
        scripts = launchers.scripts(self.framework.spec, hosts, (role, task.index))
        own = {name: _packed(text.encode()) for name, text in scripts.items()}
        return {"variables": variables, "files": own | self._shared_files}

    def _command(self, pod: Pod) -> Command:
        if (command := self._command_of_the_phase) in (Command.STOP, Command.EXIT):
            return command
        task = self._task(pod)
        if command is Command.SAVE and task:  # also one whose pod is about to go
            return command
        if task is None or task.attempt_status.completion_status:
            return Command.EXIT
        # Until its start is stored it has never run, so its pod may go by force if its node is lost before then.
        if names.NEEDS_ORDER_ANNOTATION in pod.metadata.annotations and not task.attempt_status.run_time:
            return Command.WAIT
        return Command.WAIT if pod.metadata.annotations.get(names.TASKROLE_NAME) in self._held_back else command

    def _task(self, pod: Pod) -> TaskStatus | None:
        """None for a stray. The status may not have the pod's UID yet, so this goes by its annotations."""
        notes = pod.metadata.annotations
        index = notes.get(names.TASK_INDEX, "")
        task = self._status.attempt_status.task(
            notes.get(names.TASKROLE_NAME, ""), int(index) if index.isdecimal() else -1
        )
        if task is None or task.attempt_status.pod_uid not in (None, pod.metadata.uid):
            return None
        made_for = notes.get(names.TASK_UID), notes.get(names.TASK_ATTEMPT_ID)
        return task if made_for == (task.instance_uid, str(task.attempt_status.id)) else None

    @cached_property
    def _of_checks(self) -> Order:
        return checks.order(self.framework.spec, self._status)

    @cached_property
    def _addresses(self) -> dict[str, list[str]] | None:
        """None while some task has none, as after a scale-up. A pod that starts then has its own barrier's files."""
        by_role: dict[str, list[str]] = {role.name: [] for role in self.framework.spec.task_roles}
        for role, _, task in tasks_in_spec(self.framework.spec, self._status):
            if not (address := usable_address(task)):
                return None
            by_role[role].append(address)
        return by_role

    @cached_property
    def _hosts(self) -> dict[str, list[str]] | None:
        return self._addresses and launchers.hosts(self._addresses)

    @cached_property
    def _shared_files(self) -> dict[str, str]:
        addresses = self._addresses or {}
        return {
            "framework.json": _packed(self.framework.document(self._status)),
            "hostfile": _packed(launchers.hostfile(addresses).encode()),
            "injector.sh": _packed(injector.script(addresses).encode()),
        }


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()
