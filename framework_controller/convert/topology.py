"""What other systems' jobs wish of the network, as `gang.topology`. The built-in queue prefers closeness unasked."""

import re

from framework_controller.api import kueue, resources
from framework_controller.api.spec import LABEL_KEY_PATTERN
from framework_controller.convert.draft import Draft
from framework_controller.convert.fields import Fields
from framework_controller.convert.role import Role

_KUEUE_REQUIRED = f"{kueue.GROUP}/podset-required-topology"
_KUEUE_SLICES = f"{kueue.GROUP}/podset-slice-required-topology"


def of_kueue(draft: Draft, job: Fields) -> None:
    """Kueue itself reads these annotations, so they need no translation for a job that goes to it."""
    if draft.provider == "kueue":
        return
    notes = {role.name: (role.template.get("metadata") or {}).get("annotations") or {} for role in draft.roles}
    for role in draft.roles:
        if _KUEUE_SLICES in notes[role.name]:
            role.source.warn(None, f"has {_KUEUE_SLICES}, which only Kueue keeps; the gang's ranks follow the network")
    wishes = {name: str(own[_KUEUE_REQUIRED]) for name, own in notes.items() if _KUEUE_REQUIRED in own}
    if not wishes:
        return
    label, *others = dict.fromkeys(wishes.values())
    if others:
        job.warn("spec", f"requires several levels of topology, and the gang keeps only {label[:100]}")
    if require(draft, label, job, "spec") and (len(wishes) > 1 or wishes.keys() != {e.name for e in confined(draft)}):
        names = ", ".join(each.name for each in confined(draft)[:5])
        job.warn(
            "spec", f"has {_KUEUE_REQUIRED} for each role apart, and the gang keeps {names} in one domain together"
        )


def of_volcano(draft: Draft, wish: Fields) -> None:
    """Volcano's tiers are those of its HyperNodes, which no file of a job ties to a label."""
    is_hard = wish.choice("mode", ("hard", "soft")) != "soft"
    tier, name = wish.number("highestTierAllowed", 0), wish.take("highestTierName", str)
    if not (is_hard and wish.content):
        return
    if name and "/" in name:
        require(draft, name, wish, "highestTierName")
    else:
        which = f"the tier {name[:70] if name else tier or 1}"
        wish.warn(None, f"is only preferred now; to insist, set gang.topology.required to the nodes' label for {which}")


def require(draft: Draft, label: str, source: Fields, key: str) -> bool:
    if is_label := bool(re.fullmatch(LABEL_KEY_PATTERN, label)):
        if "gang" not in draft.spec:
            draft.set_gang()
        draft.spec["gang"]["topology"] = {"required": label}
    else:
        source.warn(key, f"requires the topology {label[:70]!r}, which cannot be a label, and is left out")
    return is_label


def confined(draft: Draft) -> list[Role]:
    roles = [role for role in draft.roles if role.size]
    return [role for role in roles if resources.may_have_gpus(role.template, ())] or roles
