"""The optional features. Each is one folder, and none imports another. `model/feature.py` says what one can offer."""

from framework_controller.api.framework import Framework
from framework_controller.reconcile.features.agent import Agent
from framework_controller.reconcile.features.barrier import Barrier
from framework_controller.reconcile.features.dns import Dns
from framework_controller.reconcile.features.failed_nodes import AvoidFailedNodes
from framework_controller.reconcile.features.mpi import Mpi
from framework_controller.reconcile.features.presets import Presets
from framework_controller.reconcile.features.readiness import ReadinessGate
from framework_controller.reconcile.model.feature import Feature

# In the order in which they change a pod. The agent runs the command as others have left it, and a gate comes last,
# since it must hold the containers that others add.
FEATURES: tuple[Feature, ...] = (AvoidFailedNodes(), Dns(), Presets(), Mpi(), Barrier(), Agent(), ReadinessGate())


def of(framework: Framework) -> list[Feature]:
    return [feature for feature in FEATURES if feature.applies(framework.whole_spec)]
