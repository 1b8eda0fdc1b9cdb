"""The optional features. Each is one folder, and none imports another. `model/feature.py` says what one can offer."""

from collections.abc import Iterator

from framework_controller.api.framework import Framework
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.features.barrier import Barrier
from framework_controller.reconcile.features.dns import Dns
from framework_controller.reconcile.features.elastic import Elastic
from framework_controller.reconcile.features.failed_nodes import AvoidFailedNodes
from framework_controller.reconcile.features.gang import Gang
from framework_controller.reconcile.features.mpi import Mpi
from framework_controller.reconcile.features.ordering import Ordering
from framework_controller.reconcile.features.prerequisites import Prerequisite
from framework_controller.reconcile.features.presets import Presets
from framework_controller.reconcile.features.recovery import Recovery
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import Feature
from framework_controller.reconcile.model.inputs import Inputs

# In the order in which they act. Recovery must see a resize that has been carried out, and the gang a stage that has
# begun. Those with a gate come last, since it must hold the containers that others add.
FEATURES: tuple[Feature, ...] = (
    Prerequisite(),
    AvoidFailedNodes(),
    Dns(),
    Presets(),
    Mpi(),
    Barrier(),
    Elastic(),
    Recovery(),
    Ordering(),
    Gang(),
)

_last_answer: list[tuple[FrameworkSpec, tuple[Feature, ...]]] = [(FrameworkSpec(), ())]


def of(framework: Framework) -> tuple[Feature, ...]:
    """One reconcile asks this a dozen times."""
    spec, found = _last_answer[0]
    if spec is not framework.whole_spec:
        found = tuple(feature for feature in FEATURES if feature.applies(framework.whole_spec))
        _last_answer[0] = framework.whole_spec, found
    return found


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    for feature in of(inputs.framework):
        yield from feature.blockers(inputs, status)
