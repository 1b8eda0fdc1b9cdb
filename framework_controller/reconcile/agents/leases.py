"""Leave a lost node behind, once its agent's lease has provably run out.

A job's nodes are dealt into groups of up to 8. Each second an agent pings one witness on every other node of its group,
and pledges to freeze 10 s after the last ping that half of them answered, or the last report that the controller did.

1. Witnesses report a holder that has pledged and been silent for 4 s. If the other witnesses are too few to renew it,
   and the controller has not heard it either, the lease is stored as withheld.
2. From that status on, no leader renews it, and the witnesses are told never to answer it again. A holder that still
   calls gets its lease back by another write.
3. The lease is stored as expired once those witnesses have not answered for 13 s, and no leader can have. Each counts
   on its own clock.
4. The task gets -104, and its pod is deleted by force.

The proof needs no memory in the controller, since each testimony names the pledge that it is about. An agent that is
given other witnesses stays bound until enough of the old ones know that, or have gone. A witness that ends releases its
holders and never testifies, so a task that finishes while the controller is away freezes nobody. Pings are signed with
the UID of the attempt's ConfigMap.

Nodes often fail together, so the new pod may land on a dead one too. It therefore runs only on an order, which it gets
only once its start is stored. Until then it too can go by force.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta

from msgspec import UNSET

from framework_controller.agent.protocol import LEASE_MARGIN_SEC, LEASE_SEC, SILENT_SEC, quorum
from framework_controller.api import codes, names
from framework_controller.api.core import Pod
from framework_controller.api.node_status import AgentLease
from framework_controller.api.status import (
    CHILDLESS_STATES,
    FailedTask,
    FrameworkStatus,
    RoleStatus,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.model import evidence
from framework_controller.reconcile.model.agents import Testimony
from framework_controller.reconcile.model.children import Cached
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import (
    with_attempt,
    with_each_task,
    with_each_unsteady_task,
    with_outcome,
)
from framework_controller.reconcile.model.verdict import Answer, Postpone

_EXPIRY_SEC = LEASE_SEC + LEASE_MARGIN_SEC

_Testimonies = list[tuple[Testimony, bool]]  # each with whether its witness is still connected


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    if not (inputs.framework.spec.recovery and inputs.endpoint):
        return status
    followed, lost = _follow(inputs, status, may_expire=True)
    if lost and is_in_doubt(inputs, followed):  # a loss that is stored before the verdict would not count as its cause
        followed, lost = _follow(inputs, status, may_expire=False)
    return evidence.with_failures(followed, lost)


def _follow(inputs: Inputs, status: FrameworkStatus, may_expire: bool) -> tuple[FrameworkStatus, list[FailedTask]]:
    testimonies, lost = _testimonies(inputs, status), list[FailedTask]()

    def followed(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        own = task.attempt_status
        cached = inputs.children.pods.find(own.pod_name, own.pod_uid)
        if task.state in CHILDLESS_STATES or (own.lease and own.lease.has_expired):
            return task
        lease = _lease(inputs, task, cached, testimonies.get(cached.uid, [])) if cached else None
        if lease == (own.lease or None) or (lease and lease.has_expired and not may_expire):
            return task
        task = with_attempt(task, lease=lease or UNSET)
        if lease and lease.has_expired and not own.completion_status:
            outcome = codes.NODE_LOST.outcome(TaskOutcome, f"The node {own.pod_node_name} {cause(task)}")
            task = with_outcome(task, outcome, lease.withheld_time - timedelta(seconds=SILENT_SEC))
            lost.append(evidence.of_failure(role.name, task, outcome, inputs.stamp))
        return task

    status = with_each_task(status, followed) if testimonies else with_each_unsteady_task(inputs, status, followed)
    return status, lost


def cause(task: TaskStatus) -> str:
    """For one whose lease has expired. It continues "the node NAME ..."."""
    if not task.attempt_status.run_time:
        return "stopped answering before the pod could start"
    return "fell silent to the controller and to the job's other nodes, and the lease of its agent ran out"


def is_in_doubt(inputs: Inputs, status: FrameworkStatus) -> bool:
    """Whether a node may turn out to be lost within seconds. Its peers' failures are then not their own."""
    return any(inputs.now < moment for moment in _ends_of_doubt(inputs, status))


def verdicts_wait(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """The end of the attempt would also take the witnesses away, and the pod on that node could then never go."""
    return Postpone() if inputs.framework.spec.recovery and is_in_doubt(inputs, status) else None


def moments(inputs: Inputs, status: FrameworkStatus) -> Iterator[float]:
    if not inputs.framework.spec.recovery:
        return
    yield from _ends_of_doubt(inputs, status)
    named = _testimonies(inputs, status).keys() | {each.attempt_status.pod_uid for each in _withheld(inputs, status)}
    for cached in inputs.children.pods if named else ():
        if cached.uid in named:
            yield from (_last_call(inputs, cached) + SILENT_SEC, _last_call(inputs, cached) + _EXPIRY_SEC)


def _lease(inputs: Inputs, task: TaskStatus, cached: Cached[Pod], testimonies: _Testimonies) -> AgentLease | None:
    own, pod = task.attempt_status, cached.existing
    if pod is None or pod.finished:
        return None
    if own.node_lost and not own.run_time and names.NEEDS_ORDER_ANNOTATION in pod.metadata.annotations:
        return AgentLease(withheld_time=inputs.stamp, has_expired=True)  # it was never told to run, and never will be
    silence = inputs.now - _last_call(inputs, cached)
    if own.lease:
        if cached.called_at and silence < SILENT_SEC:
            return None
        stamp = int(own.lease.withheld_time.timestamp())
        has_expired = silence >= _EXPIRY_SEC and _convince([t for t, _ in testimonies if t.expired_for == stamp])
        return AgentLease(withheld_time=own.lease.withheld_time, has_expired=has_expired)
    # One that is to go, and still reaches its peers but not us, would otherwise run on for ever.
    is_deaf = own.completion_status and cached.agent and cached.agent.lost_at and cached.agent.report.pledge
    is_silent = _convince([each for each, is_connected in testimonies if is_connected])
    is_due = silence >= SILENT_SEC and (is_silent or (is_deaf and own.node_lost))
    return AgentLease(withheld_time=inputs.stamp) if is_due else None


def _convince(testimonies: list[Testimony]) -> bool:
    """Whether the witnesses that are left are too few to renew it."""
    counts = Counter(each.pledge for each in testimonies)
    return any(len(pledge) - count < quorum(len(pledge)) for pledge, count in counts.items())


def _testimonies(inputs: Inputs, status: FrameworkStatus) -> dict[str, _Testimonies]:
    """By the UID of the holder's pod."""
    found: defaultdict[str, _Testimonies] = defaultdict(list)
    for each in watched.testifying(inputs, status):
        for holder, testimony in each.heard.report.testimonies.items() if each.heard else ():
            if each.heard and each.task.attempt_status.pod_uid in testimony.pledge:
                found[holder].append((testimony, each.heard.lost_at is None))
    return found


def _last_call(inputs: Inputs, cached: Cached[Pod]) -> float:
    """An earlier leader may have renewed it until this one took over."""
    return max(cached.called_at, watched.listening_since(inputs))


def _withheld(inputs: Inputs, status: FrameworkStatus) -> Iterator[TaskStatus]:
    for task in inputs.steady.all_unsteady(status.attempt_status):
        if (lease := task.attempt_status.lease) and not lease.has_expired and task.state not in CHILDLESS_STATES:
            yield task


def _ends_of_doubt(inputs: Inputs, status: FrameworkStatus) -> Iterator[float]:
    for task in _withheld(inputs, status):
        if lease := task.attempt_status.lease:
            yield max(lease.withheld_time.timestamp(), watched.listening_since(inputs)) + _EXPIRY_SEC + LEASE_MARGIN_SEC
    # A new leader gives a holder time to call before it believes the witnesses, and waits for the rest of those.
    due = max(watched.listening_since(inputs) + SILENT_SEC + 1, watched.awaited_until(inputs, status))
    if inputs.now < due and _testimonies(inputs, status):
        yield due
