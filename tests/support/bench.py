"""Feed the pure reconcile its inputs by hand. Children appear and go at once, unless a test says otherwise."""

import dataclasses
import json
from datetime import UTC, datetime
from itertools import count

import msgspec

from framework_controller.api.classes import Classes
from framework_controller.api.core import Companion, ConfigMap, Pod
from framework_controller.api.framework import decode_framework
from framework_controller.api.grant import Grant
from framework_controller.api.kueue import Workload
from framework_controller.api.nodes import Nodes
from framework_controller.controller.config import Config
from framework_controller.devices.inventory import Inventory
from framework_controller.reconcile.judge import RULES
from framework_controller.reconcile.model.actions import (
    Create,
    Delete,
    KeepLog,
    Notify,
    Patch,
    ReadLog,
    RefusePod,
    Remainder,
    Update,
)
from framework_controller.reconcile.model.children import ChildCache, Kind
from framework_controller.reconcile.model.expectations import Expectations
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.peers import Peers
from framework_controller.reconcile.model.steady import SteadyTasks
from framework_controller.reconcile.observe import observe
from framework_controller.reconcile.pipeline import reconcile, run_stages
from framework_controller.reconcile.restart import phases
from tests.support.patching import merged

START = 1_800_000_000


def timestamp(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).isoformat().replace("+00:00", "Z")


def ended(code, at=START, name="main", reason=None, message="", **more):
    reason = reason or ("Error" if code else "Completed")
    terminated = {"exitCode": code, "reason": reason, "message": message, "finishedAt": timestamp(at), **more}
    return {"name": name, "state": {"terminated": terminated}}


def disruption(reason, at=START, message=""):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}
    return condition | {"lastTransitionTime": timestamp(at)}


class Bench:
    def __init__(self, manifest, **config):
        self.manifest = manifest
        self.metadata = manifest["metadata"] | {"namespace": "ns", "uid": "framework-uid"}
        self.metadata["creationTimestamp"] = timestamp(START)
        self.spec = manifest["spec"]
        self.settings, self.decode = Config(**config).settings(), Config(**config).framework_decoder()
        self.forget()
        self.grant, self.nodes = Grant(), Nodes()
        self.endpoint, self.classes, self.peers = None, Classes(), Peers()
        self.inventory = Inventory(config.get("accelerators", ()))
        self.logs, self.kept_logs = {}, {}  # by pod, and by key
        self.answer_of_destination = ""
        self.status = None
        self.now = START
        self.children = {}  # by name, as the server would hold them
        self.stuck = set()  # names whose deletion does not finish
        self.refusals = {}  # errors, by a request's verb and its child's name
        self.actions, self.notices = [], []
        self._serial = count(1)
        self._seeds = count()

    def forget(self):
        """As a new controller, whose watches have shown nothing yet."""
        self.cache = ChildCache()
        self.expectations = Expectations(self.cache)
        self.steady = SteadyTasks()

    def restart(self):
        self.forget()
        for name in self.children:
            self.show(name)
        return self

    @property
    def framework(self):
        document = json.dumps(self.manifest | {"metadata": self.metadata}).encode()
        return self.decode(decode_framework(document).document(self.status)).with_status(self.status)

    @property
    def inputs(self):
        return Inputs(
            self.framework,
            self.cache,
            self.expectations,
            self.nodes,
            self.grant,
            self.settings,
            self.now,
            next(self._seeds),
            self.endpoint,
            self.classes,
            self.peers,
            inventory=self.inventory,
        )

    def plan(self):
        """One reconcile, with its status stored and its actions left undone."""
        inputs = self.inputs
        plan = reconcile(dataclasses.replace(inputs, steady=self.steady))
        assert plan == run_stages(inputs), "passing over the steady tasks has changed the plan"
        self.status, self.wake_at, self.steady = plan.status, plan.wake_at, plan.steady
        self.notices += plan.notices
        self.expectations.status_stored("framework-uid", plan.status, [])
        return plan

    def ask(self, rule_name):
        """One rule's answer, whatever the others would say. Nothing is stored."""
        (rule,) = (each for each in RULES if each.name == rule_name)
        inputs = self.inputs
        status = observe(inputs).status
        return rule.test(inputs, status) if phases.of(status) in rule.asked_in else None

    def edit(self, **spec):
        self.spec |= spec
        return self

    def resize(self, size, role=0):
        self.spec["taskRoles"][role]["taskNumber"] = size
        return self

    def wait(self, seconds):
        """Time passes, and nothing is reconciled."""
        self.now += seconds
        return self

    def settle(self, after=0):
        self.now += after
        for _ in range(1000):
            before = self.status
            plan = self.plan()
            self.actions += plan.actions
            if not any([self.perform(action) for action in plan.actions]) and plan.status == before:  # noqa: C419
                return self
        raise AssertionError("reconcile does not come to rest")

    def perform(self, action):
        """Returns whether it may have changed anything."""
        if isinstance(action, RefusePod):
            self.expectations.refused(action)
        elif isinstance(action, ReadLog):
            self.expectations.log_read(action, self.logs.get(action.pod, "").encode())
        elif isinstance(action, KeepLog):
            self.expectations.log_is_being_kept(action)
            if text := action.text.decode() if action.remainder is Remainder.NONE else self.logs.get(action.pod):
                self.kept_logs[action.id.key] = text
            self.expectations.log_kept(action)
        elif isinstance(action, Notify):
            self.expectations.deliveries[action.key] = self.answer_of_destination
        elif not hasattr(action, "verb"):
            return False
        elif error := self.refusals.get((action.verb, action.name)):
            self.fail(action, error)
        else:
            {Create: self._create, Delete: self._delete, Patch: self._patch, Update: self._update}.get(
                type(action), self._look_up
            )(action)
        return True

    def _create(self, action):
        assert action.name not in self.children, "two children of one name"
        self.children[action.name] = action.manifest
        action.manifest["metadata"]["uid"] = f"uid-{next(self._serial)}"
        self.expectations.created(action, self.decoded(action.name), [])
        self.show(action.name)

    def _delete(self, action):
        self.expectations.deleted(action, was_there=True)
        self.begin_deletion(action.name)
        if action.force or action.name not in self.stuck:
            self.remove(action.name)

    def _patch(self, action):
        self.children[action.name] = merged(self.children[action.name], action.patch)
        self.expectations.patched(action, self.decoded(action.name), True, self.now)
        self.show(action.name)

    def _update(self, action):
        self.children[action.name]["spec"] = self.children[action.name]["spec"] | action.spec
        self.change(action.name, {"metadata": {"labels": action.labels}})
        self.expectations.updated(action, self.decoded(action.name))

    def _look_up(self, action):
        child = self.decoded(action.name) if action.name in self.children else None
        self.expectations.looked_up(action, child, self.now, "framework-uid")

    def fail(self, action, error):
        """Returns the question that the executor would then ask."""
        return self.expectations.failed(action, error, self.now, self.now + 30)

    def decoded(self, name):
        child = self.children[name]
        child["metadata"]["resourceVersion"] = str(next(self._serial))
        return msgspec.convert(
            child, {"Pod": Pod, "ConfigMap": ConfigMap, "Workload": Workload}.get(child["kind"], Companion)
        )

    def known(self, name):
        return self.cache.of(Kind((self.children[name].get("apiVersion", "v1"), self.children[name]["kind"])))

    def show(self, name, **status):
        if status:
            self.children[name]["status"] = self.children[name].get("status", {}) | status
        self.known(name).watched(self.decoded(name))
        return self

    def change(self, name, patch):
        self.children[name] = merged(self.children[name], patch)
        return self.show(name)

    def bind(self, *pods, node="node0"):
        for pod in pods:
            self.change(f"job-{pod}", {"spec": {"nodeName": node}, "status": {"conditions": None}})
        return self

    def find_no_node(self, *pods):
        refusal = {"type": "PodScheduled", "status": "False", "message": "Insufficient gpu"}
        for pod in pods:
            self.show(f"job-{pod}", phase="Pending", conditions=[refusal])
        return self

    def begin_deletion(self, name, grace=30):
        began = {"deletionTimestamp": timestamp(self.now + grace), "deletionGracePeriodSeconds": grace}
        self.children[name]["metadata"] = began | self.children[name]["metadata"]
        return self.show(name)

    def remove(self, name):
        self.known(name).gone(name, self.children[name]["metadata"]["uid"])
        del self.children[name]
        return self

    def run(self, *pods):
        for pod in pods:
            self.show(f"job-{pod}", phase="Running", podIP=f"10.0.0.{next(self._serial) % 250}")
        return self.settle()

    def exit(self, pod, code, at=None, **details):
        phase = "Failed" if code else "Succeeded"
        return self.show(f"job-{pod}", phase=phase, containerStatuses=[ended(code, at or self.now, **details)])

    def tasks(self, role=0):
        return self.status.attempt_status.roles[role].task_statuses

    def codes(self, role=0):
        return [(outcome := task.attempt_status.completion_status) and outcome.code for task in self.tasks(role)]

    @property
    def outcome(self):
        return self.status.attempt_status.completion_status

    @property
    def pods(self):
        return sorted(name.removeprefix("job-") for name, child in self.children.items() if child["kind"] == "Pod")

    @property
    def stall(self):
        """The reason of the Stalled condition, if that holds."""
        return next(
            (each.reason for each in self.status.conditions if (each.type, each.status) == ("Stalled", "True")), None
        )

    def pod_spec(self, pod):
        return self.children[f"job-{pod}"]["spec"]

    def variables(self, pod):
        return {each["name"]: each.get("value") for each in self.pod_spec(pod)["containers"][0]["env"]}

    def pod_creations(self):
        return [action for action in self.actions if isinstance(action, Create) and action.kind is Kind.POD]


def counts(holder):
    return holder.retry_policy_status.total_retried_count, holder.retry_policy_status.accountable_retried_count
