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

    def order(each: Finished) -> tuple[bool, float]:
        own = agents[each.task.instance_uid]
        if each.outcome.code in codes.NODE_FAULTS:  # it brings its peers down, whatever they say
            return False, 0
        if own.current and own.current.report.failure:
            return lost_peer(own), own.current.began_or_failed_at
        return bool(each.outcome.pod) and is_about_peer(each.outcome.log_tail), each.at.timestamp()

    together = (
        each for each in finished if not each.outcome.succeeded and watched.is_news(inputs, each.role, each.task)
    )
    return min(together, key=order)


def lost_peer(each: Watched) -> bool:
    report = each.current and each.current.report
    return bool(report and report.failure and is_about_peer(report.error or report.failure.message))
