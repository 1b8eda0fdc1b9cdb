"""Which of the tasks that fail together ends the run."""

from framework_controller.agent.lastwords import is_about_peer
from framework_controller.api import codes
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.finished import Finished
from framework_controller.reconcile.model.inputs import Inputs


def first_at_fault(inputs: Inputs, status: FrameworkStatus, finished: list[Finished], decider: Finished) -> Finished:
    """The first to fail by the agents' reports, but not one that had only lost a peer, if there is another."""
    if decider.outcome.succeeded or not watched.is_news(inputs, decider.role, decider.task):
        return decider
    agents = {each.task.instance_uid: each for each in watched.everyone(inputs, status)}

    def moment(each: Finished) -> float:
        if each.outcome.code in codes.NODE_FAULTS:  # it brings its peers down, whatever they say
            return 0
        current = agents[each.task.instance_uid].current
        return current.began_or_failed_at if current and current.report.failure else each.at.timestamp()

    def has_only_lost_peer(each: Finished) -> bool:
        own = agents[each.task.instance_uid]
        if each.outcome.code in codes.NODE_FAULTS:
            return False
        if own.current and own.current.report.failure:
            return lost_peer(own)
        return bool(each.outcome.pod) and is_about_peer(each.outcome.log_tail)

    together = sorted(
        (each for each in finished if not each.outcome.succeeded and watched.is_news(inputs, each.role, each.task)),
        key=moment,
    )
    return next((each for each in together if not has_only_lost_peer(each)), together[0])


def lost_peer(each: Watched) -> bool:
    report = each.current and each.current.report
    return bool(report and report.failure and is_about_peer(report.error or report.failure.message))
