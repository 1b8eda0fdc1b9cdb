"""`spec.gang`: no container starts until every pod has a node. This is one gang's part; `scheduler` decides among all.

The stages call the functions of this file, and the rules. A job that is no gang is admitted at once.

interface.py, providers.py     `Admission`, and which one a gang has:
  with_nodes.py                  the built-in queue       } builtin.py has what they share,
  without_nodes.py               the one that sees none   } and steering.py sends pods to their nodes
  kueue/                         Kueue, through a Workload
  pod_groups.py                  Volcano or coscheduling, through a PodGroup
placement.py                   how far it has got                    (observe)
rules.py, backoff.py           when it gives up, and on which terms  (judge)
phases.py                      its phases                            (advance)
gate.py                        what holds its containers             (provide)
waiting.py                     what it says meanwhile                (explain)
teams.py                       that no job with GPUs gets round the queue
"""

from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api.spec import TaskRole
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, RolePhase, RoleStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import gate, phases, placement, providers, steering, teams
from framework_controller.reconcile.admission.kueue.upkeep import of_orphans
from framework_controller.reconcile.model import bars
from framework_controller.reconcile.model.actions import Action
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.children import ChildCache
from framework_controller.reconcile.model.feature import ConfigMapEntry, HoldPods, Member, Requirement
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.verdict import EndAttempt

# To save one node, an autoscaler would evict one pod, and so stop the whole gang.
_NOT_TO_BE_MOVED = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
_QUOTED = ("Unschedulable", "QuotaExceeded")  # a gang's own text has these, as its obstacle


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    status = teams.observe(inputs, status)
    if not (admission := providers.of(inputs)):
        return status
    if not status.gang:
        return replace(status, gang=GangStatus(phase=GangPhase.WAITING, since=inputs.stamp))
    if status.gang.phase is not GangPhase.PLACING:
        return status
    return replace(status, gang=admission.observe(status, placement.observe(inputs, status, status.gang)))


def advance(inputs: Inputs, status: FrameworkStatus, ending: EndAttempt | None) -> FrameworkStatus:
    """After the Framework and its tasks have moved. `ending` is the verdict, if the attempt has ended just now."""
    admission = providers.of(inputs)
    if not (admission and status.gang):
        return status
    return replace(status, gang=phases.advance(admission, status, status.gang, ending))


def begin_attempt(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    return replace(status, gang=phases.queued_again(inputs, status.gang or None)) if providers.of(inputs) else status


def is_queued(inputs: Inputs, status: FrameworkStatus) -> bool:
    return inputs.framework.spec.gang is not None and placement.phase(status) is GangPhase.WAITING


def is_admitted(inputs: Inputs, status: FrameworkStatus) -> bool:
    return inputs.framework.spec.gang is None or placement.phase(status) is GangPhase.ADMITTED


def holds_containers(inputs: Inputs, status: FrameworkStatus) -> bool:
    """Whether it is sure that no container of this attempt has started, so none can overlap with the next ones."""
    some_run = any(role.phase is RolePhase.RUNS_ON for role in status.attempt_status.roles)
    return inputs.framework.spec.has_gate and not (is_admitted(inputs, status) or some_run)


def is_placing_behind_gate(inputs: Inputs, status: FrameworkStatus) -> bool:
    return inputs.framework.spec.has_gate and placement.phase(status) is GangPhase.PLACING


def upkeep(inputs: Inputs, status: FrameworkStatus) -> Iterator[Action | Blocker]:
    yield from of_orphans(inputs.children, inputs.framework.metadata.uid)
    if admission := providers.of(inputs):
        yield from admission.upkeep(status)


def after_deletion(children: ChildCache) -> Iterator[Action]:
    """What is left to do for a Framework that has gone."""
    return of_orphans(children, None)


def requirements(inputs: Inputs, status: FrameworkStatus) -> Iterator[Requirement]:
    if admission := providers.of(inputs):
        yield from admission.requirements(status)
    if is_queued(inputs, status) or any(teams.blockers(inputs, status)):
        yield HoldPods()


def config_map_entries(inputs: Inputs, stored: FrameworkStatus | None) -> Iterator[ConfigMapEntry]:
    if stored and inputs.framework.spec.has_gate:
        yield gate.entry(stored.attempt_status, is_open=is_admitted(inputs, stored))


def chosen_nodes(inputs: Inputs, status: FrameworkStatus, role: RoleStatus, spec: TaskRole) -> dict[int, str]:
    """A gang's places may still name a bad node: until the queue has seen the old pod go, or if it has no other."""
    if not ((admission := providers.of(inputs)) and status.gang):
        return {}
    barred = () if steering.is_pinned(status.gang) else bars.required(inputs, status)
    return {
        index: node for index, node in admission.chosen_nodes(status.gang, role, spec).items() if node not in barred
    }


def change_pod(inputs: Inputs, member: Member, pod: Json) -> None:
    if not (admission := providers.of(inputs)):
        return
    gang, spec = admission.spec, pod["spec"]
    if gang.priority_class_name:
        spec["priorityClassName"] = spec.get("priorityClassName") or gang.priority_class_name
    if gang.scheduler_name:
        spec["schedulerName"] = gang.scheduler_name
    pod["metadata"]["annotations"] = _NOT_TO_BE_MOVED | pod["metadata"]["annotations"]
    admission.confine(member, pod)
    admission.change_pod(member, pod)


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    yield from teams.blockers(inputs, status)
    if not (status.gang and (admission := providers.of(inputs))):
        return
    yield from admission.later_blockers(status)
    if status.gang.phase is not GangPhase.ADMITTED:
        blocker = admission.blocker(status, status.gang)
        yield replace(blocker, delays_admission=True, covers=tuple(each for each in _QUOTED if each != blocker.reason))
