"""The entry point: the five stages, each entered once."""

from dataclasses import replace
from functools import partial

from framework_controller.reconcile import urgency
from framework_controller.reconcile.advance import advance
from framework_controller.reconcile.blockers.tasks import of_task
from framework_controller.reconcile.explain import explain
from framework_controller.reconcile.judge import judge
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.finished import as_finished
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.plan import Plan
from framework_controller.reconcile.model.steady import Facts
from framework_controller.reconcile.model.timing import earliest
from framework_controller.reconcile.observe import observe
from framework_controller.reconcile.provide import provide

# What `inputs.of_each` remembers of a steady task. So each may depend only on the task, on its role's `task` in the
# spec and, unless it is completed, on its pod.
FACTS = (facts.pod_uid, facts.has_address, facts.is_ready, facts.cached_pod, facts.gated_pod, as_finished, of_task)


def reconcile(inputs: Inputs) -> Plan:
    to_remember: Facts = {fact: partial(fact, inputs) for fact in FACTS}
    steady = inputs.steady.renewed(inputs.framework, inputs.children.pods, inputs.nodes, to_remember)
    return run_stages(replace(inputs, steady=steady))


def run_stages(inputs: Inputs) -> Plan:
    """Its steady tasks must be renewed, or else be none."""
    observed = observe(inputs)
    judged = judge(observed.inputs, observed.status)
    advanced, inputs = advance(observed.inputs, observed.status, judged.verdict)
    provided = provide(inputs, advanced.status)
    explained = explain(inputs, advanced.status, provided.blockers)
    return Plan(
        status=explained.status,
        change=urgency.of_change(inputs.framework.status, advanced.status, provided.actions),
        actions=provided.actions,
        notices=advanced.notices,
        blockers=explained.blockers,
        wake_at=earliest(each.wake_at for each in (observed, judged, advanced, provided, explained)),
        steady=inputs.steady,
    )
