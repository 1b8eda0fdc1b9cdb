"""What a job prints is a claim. It moves that job at no cost, a bounded number of times."""

from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent import hardware
from framework_controller.agent.hardware import HardwareError
from framework_controller.agent.lastwords import find_error
from framework_controller.agent.protocol import CHECK_FAILED
from framework_controller.api import codes, goodput, moves
from framework_controller.api.culprit import culprit
from framework_controller.api.names import some
from framework_controller.api.status import Activity, FrameworkStatus, TaskOutcome
from framework_controller.reconcile.agents import checks, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.bad_nodes import faults
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.blocker import last_line
from framework_controller.reconcile.model.inputs import Inputs

_FIRST_CLAIMS, _NODES_FOR_ONE_MORE = 3, 16
_EVERYWHERE = 3  # nodes


def is_plain_failure(outcome: TaskOutcome) -> bool:
    """An exit code that neither the job nor a rule of the admin's has given a meaning."""
    ends = outcome.pod.containers if outcome.pod else ()
    return 0 < outcome.code < 200 and any(each.code == outcome.code for each in ends)


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    failed = faults.fresh_ends(inputs, status, lambda outcome: outcome.code > 0)
    if unfit := [(each, own) for each, own in failed if last_line(own.log_tail).startswith(CHECK_FAILED)]:
        return _after_checks(inputs, status, unfit)
    errors = [(each, found) for each, own in failed if is_plain_failure(own) and (found := _error(each, own))]
    return _after_errors(inputs, status, errors) if errors else status


def with_late_error(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """Without an agent, the error may show only when the log is read. The outcome stays, but its retry is free."""
    attempt = status.attempt_status
    outcome = attempt.completion_status
    blamed = outcome and 0 < outcome.code < 200 and culprit(outcome, attempt.failed_tasks)
    if not (blamed and blamed.error and blamed.node_name and (found := hardware.find(blamed.error, ""))):
        return status
    decision = retry.decide(inputs.framework.spec.retry_policy, status)
    if not (decision and decision.counted and inputs.framework.spec.retry_policy.leaves_bad_nodes):
        return status
    each = next((each for each in watched.everyone(inputs, status) if each.name == blamed.name), None)
    return _claimed(_with_errors(inputs, status, [(each, found)])) if each and _may_claim(inputs, status) else status


def _after_errors(
    inputs: Inputs, status: FrameworkStatus, errors: list[tuple[Watched, HardwareError]]
) -> FrameworkStatus:
    """A job that cannot move keeps its exit code, which its users may count on."""
    errors = [(each, found) for each, found in errors if moves.may_move(inputs.framework.spec, each.role)]
    if not errors:
        return status
    if not _may_claim(inputs, status):
        note = f"It counts, since this job has put the blame on its nodes {faults.of(status).claims} times already. "
        own = ((each, each.task.attempt_status.completion_status) for each, _ in errors)
        return faults.with_outcomes(
            inputs, status, [(e, replace(o, diagnostics=note + o.diagnostics)) for e, o in own if o]
        )
    outcomes = [
        (each, codes.HARDWARE_ERROR.outcome(TaskOutcome, f"The node {_node(each)} {_evidence(found)}"))
        for each, found in errors
    ]
    return faults.with_outcomes(inputs, _claimed(_with_errors(inputs, status, errors)), outcomes)


def _with_errors(
    inputs: Inputs, status: FrameworkStatus, errors: list[tuple[Watched, HardwareError]]
) -> FrameworkStatus:
    for each, found in errors:
        status = faults.added(
            inputs, status, each, codes.HARDWARE_ERROR.number, _evidence(found), times.FAULTY_NODE_BARRED_SEC
        )
    return status


def _after_checks(inputs: Inputs, status: FrameworkStatus, unfit: list[tuple[Watched, TaskOutcome]]) -> FrameworkStatus:
    known, code = faults.of(status), codes.NODE_CHECK_FAILED
    before = {each.node_name for each in known.latest if each.code == code.number and each.barred_until}
    now = {_node(each) for each, _ in unfit}
    has_come_back = not before.isdisjoint(now)  # which it does only where there is no other node
    passes_somewhere = any(each.current for each in watched.checked(inputs, status))
    if not passes_somewhere and (has_come_back or len(before | now) >= _EVERYWHERE):
        why = f"The node check has failed on {some(sorted(before | now), 3)} and passed nowhere"
        known = replace(known, latest=tuple(each for each in known.latest if each.code != code.number))
        if checks.is_default(inputs.framework.spec):
            known, why = replace(known, skips_check=True), f"{why}, so the job goes on without the cluster's check"
        else:
            code, why = codes.CHECK_NEVER_PASSES, f"{why}, so the fault is in the check, the image or the job"
        status = replace(status, node_faults=known)
    elif has_come_back or not _may_claim(inputs, status):
        hindrance = "there is no other node" if has_come_back else f"the job has moved {known.claims} times already"
        code, why = codes.CHECK_NEVER_PASSES, f"The node check fails on {some(sorted(now), 3)}, and {hindrance}"
    else:
        status, why = _claimed(status), ""
        for each, own in unfit:
            status = faults.added(inputs, status, each, code.number, _of_check(own), times.FAULTY_NODE_BARRED_SEC)
    texts = ((each, f"{why + '. ' if why else ''}The node {_node(each)} {_of_check(own)}") for each, own in unfit)
    return faults.with_outcomes(inputs, status, [(each, code.outcome(TaskOutcome, text)) for each, text in texts])


def _may_claim(inputs: Inputs, status: FrameworkStatus) -> bool:
    """A large job, and one that has worked for long, truly meets more faults."""
    nodes = len({task.attempt_status.pod_node_name for task in status.attempt_status.tasks})
    earned = goodput.seconds_spent(status, inputs.now)[Activity.RUNNING] * nodes // times.CLAIM_EARNED_SEC
    return faults.of(status).claims < _FIRST_CLAIMS + nodes // _NODES_FOR_ONE_MORE + earned


def _claimed(status: FrameworkStatus) -> FrameworkStatus:
    return replace(status, node_faults=replace(faults.of(status), claims=faults.of(status).claims + 1))


def _error(each: Watched, outcome: TaskOutcome) -> HardwareError | None:
    """An agent has seen more of the log than a termination message holds."""
    report = each.current and each.current.report
    if report and report.failure:
        return hardware.find(report.error, f"{report.failure.hardware_error}\n{report.failure.message}")
    return hardware.find(find_error(outcome.log_tail), outcome.log_tail)


def _evidence(found: HardwareError) -> str:
    return f"had {found.name}: {found.line}"


def _of_check(outcome: TaskOutcome) -> str:
    words, _, how = outcome.log_tail.rpartition(CHECK_FAILED)
    return f"failed the node check, since {how.strip()}: {last_line(words)}".removesuffix(": ")


def _node(each: Watched) -> str:
    return each.task.attempt_status.pod_node_name or ""
