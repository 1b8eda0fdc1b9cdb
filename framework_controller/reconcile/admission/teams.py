"""Where teams are configured, GPUs come only from the built-in queue.

A new job that asks for any is made a gang of it. Any other cannot become one later, so an edit gets it none.
"""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api.effective import asks_for_gpus
from framework_controller.api.status import FrameworkStatus, TeamRule
from framework_controller.reconcile.admission import providers
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A job that had GPUs before there were teams stays as it is."""
    if not inputs.settings.sharing.teams:
        return replace(status, team_rule=UNSET) if status.team_rule is TeamRule.NO_GPUS else status
    if status.team_rule:
        return status
    if _asks_for_gpus(inputs):
        return status if inputs.framework.status else replace(status, team_rule=TeamRule.QUEUED)
    return status if providers.is_builtin(inputs) else replace(status, team_rule=TeamRule.NO_GPUS)


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    """While there is one, no pod is created."""
    if status.team_rule is TeamRule.NO_GPUS and _asks_for_gpus(inputs):
        yield Blocker(
            "GpusOutsideQueue",
            "an edit has added GPUs, which this cluster gives only through its queue; undo it, or submit the job anew",
        )


def _asks_for_gpus(inputs: Inputs) -> bool:
    return asks_for_gpus(inputs.framework.whole_spec, inputs.inventory.accelerators)
