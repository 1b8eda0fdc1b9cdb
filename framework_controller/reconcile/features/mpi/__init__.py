"""The `mpi` preset: a launcher that reaches its workers by ssh. `MPI_HOST` is among the variables of `presets`.

keys.py       the job's Secret
files.py      the hostfiles, and how a change reaches the launcher
scripts.py    what runs in the pods
pods.py       what is added to a pod
variables.py  how each implementation finds its hosts and its ssh
waiting.py    what it says while the launcher waits
"""

from collections.abc import Iterable, Iterator

from framework_controller.api import mpi
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.mpi import files, keys, pods, waiting
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, HoldPods, Member, Requirement
from framework_controller.reconcile.model.inputs import Inputs


class Mpi(Feature):
    """It does nothing in a stage that has no launcher."""

    def applies(self, spec: FrameworkSpec) -> bool:
        return mpi.is_asked_for(spec)

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        if mpi.launcher(inputs.framework.spec):
            pods.furnish(inputs.framework, member, pod["spec"])

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterator[ConfigMapEntry]:
        if mpi.launcher(inputs.framework.spec):
            yield from files.entries(inputs.framework, stored)

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[Requirement]:
        if mpi.launcher(inputs.framework.spec):
            yield from keys.requests(inputs, status)
            yield from files.nudges(inputs, status)
            if not (keys.may_be_mounted(inputs) and files.are_current(inputs)):
                yield HoldPods()
        elif not mpi.launcher(inputs.framework.whole_spec):
            yield HoldPods()

    def blockers(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Blocker]:
        return waiting.blockers(inputs, status)
