"""Services and PodGroups. They carry the label that the watch selects, so one that is deleted or edited is restored."""

from collections.abc import Iterator

from framework_controller.api import names
from framework_controller.api.core import Companion
from framework_controller.reconcile.blockers import requests as request_blockers
from framework_controller.reconcile.model.actions import Create, Update
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import WantedCompanion
from framework_controller.reconcile.model.inputs import Inputs


def repairs(inputs: Inputs, wanted: WantedCompanion) -> Iterator[Create | Update | Blocker]:
    kind, name, labels = wanted.kind, wanted.name, {names.FRAMEWORK_NAME: inputs.framework.metadata.name}
    if ours := _ours(inputs, wanted):
        reply = inputs.expectations.last_reply(ours.metadata.uid, wanted.spec)
        label = (reply.metadata.labels if reply else labels).get(names.FRAMEWORK_NAME)
        if ours.metadata.labels.get(names.FRAMEWORK_NAME) != label or not is_ready(inputs, wanted):
            yield Update(kind, name, ours.metadata.uid, labels, wanted.spec)
    elif inputs.children.seen(kind).is_taken(name):
        yield request_blockers.name_taken(kind, name)
    else:
        # One of ours that has lost its label, or never had one, is found when this is refused.
        metadata = {"name": name, "labels": labels, "ownerReferences": [wanted.owner]}
        manifest = {"apiVersion": kind.api_version, "kind": kind.title, "metadata": metadata, "spec": wanted.spec}
        yield Create(kind, name, manifest)


def is_ready(inputs: Inputs, wanted: WantedCompanion) -> bool:
    if not (ours := _ours(inputs, wanted)):
        return False
    reply = inputs.expectations.last_reply(ours.metadata.uid, wanted.spec)
    expected = reply.spec if reply else wanted.spec
    return all(ours.spec.get(key) == expected.get(key) for key in wanted.spec)


def _ours(inputs: Inputs, wanted: WantedCompanion) -> Companion | None:
    for cached in inputs.children.seen(wanted.kind).named(wanted.name):
        companion: Companion | None = cached.existing
        if companion and any(owner.uid == wanted.owner["uid"] for owner in companion.metadata.owner_references):
            return companion
    return None
