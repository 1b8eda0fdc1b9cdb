"""What a waiting gang lacks, in words. They name no other gang, since that may be another namespace's."""

import functools
from collections.abc import Iterable, Sequence
from fractions import Fraction

from framework_controller.api import quantity
from framework_controller.api.names import some
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.devices.objects import CLASS_PREFIX
from framework_controller.scheduler import topology
from framework_controller.scheduler.gang import Gang, Role, total
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.quotas import Excess
from framework_controller.scheduler.shapes import slots
from framework_controller.scheduler.transaction import Transaction

_MOST_REMEMBERED = 20_000
_BYTES = ("memory", "ephemeral-storage", "hugepages-")


def needs(gang: Gang) -> str:
    return _needs(gang.gpus, 0 if gang.gpus else sum(role.pods for role in gang.roles))


@functools.lru_cache(1024)
def _needs(gpus: int, pods: int) -> str:
    return f"needs {_amount(GPUS, gpus)}" if gpus else f"needs room for {_amount('pods', pods * 1000)}"


def shortage(gang: Gang, room: Transaction) -> str:
    """For a gang that has not been given room."""
    nodes = set[str]().union(*(room.index.eligible(role.shape.constraints) for role in gang.roles))
    free, there = [room.free[node] for node in nodes], Amounts()
    for name, asked in _asked(gang.roles).items():
        there[name] = sum([left for each in free if (left := each.get(name, 0)) > 0])
        if asked > there[name]:
            return f"needs {_amount(name, asked)}, {_number(name, there[name])} free"
    text = f"{needs(gang)}, {there[GPUS]} free" if gang.gpus else needs(gang)
    if room.find(gang.roles) is None:
        if level := topology.required_level(gang.roles):
            return f"{text}, but no domain of {level} has room for all of it"
        apart = " with its host ports and anti-affinity" if any(role.shape.conflicts for role in gang.roles) else ""
        return f"{text}, but too few nodes have room for a whole pod{apart}"
    return f"{text}, but that room is kept for a gang ahead of it"


def misfit(roles: tuple[Role, ...], index: NodeIndex) -> str:
    """Why they would not fit nodes that had no pod at all. It is quick, and so misses some cases of several roles."""
    if (found := index.misfits.get(roles)) is None:
        if len(index.misfits) > _MOST_REMEMBERED:
            index.misfits.clear()
        text = _misfit(roles, index)
        found = index.misfits[roles] = text and text + _taints(roles, index)
    return found


def _misfit(roles: Sequence[Role], index: NodeIndex) -> str:
    required = ""
    for role in roles:
        sizes = index.sizes(role.shape.constraints)
        if (required := role.shape.constraints.within or required) and not index.domains(required):
            return f"no node that is ready has the label {required}, which its topology requires"
        if not sizes:
            volumes = ", volumes" if role.shape.constraints.volumes else ""
            return f"no node that is ready suits the selector, affinity{volumes} and tolerations of {role.name}"
        fitting = 0
        for amounts, count in sizes:
            fitting += slots(amounts, role.shape) * count
        if fitting < role.pods:
            return _beyond(roles if len(roles) == 1 else [role], sizes) or _too_few(role, fitting, sizes)
    if required:
        bare = {name: node.allocatable for name, node in index.nodes.items()}
        if not topology.domains(roles, index, bare, len):
            pods = sum(role.pods for role in roles if role.shape.constraints.within)
            return (
                f"no domain of {required} can hold the {pods} pods that its topology requires in one, even when empty"
            )
    are_alike = len(roles) > 1 and len({role.shape.constraints for role in roles}) == 1
    return _beyond(roles, sizes) if are_alike else ""


def _taints(roles: Sequence[Role], index: NodeIndex) -> str:
    taints = {taint for role in roles for taint in index.barring(role.shape.constraints)}
    names = sorted(f"{each.key}{f'={each.value}' if each.value else ''}:{each.effect}" for each in taints)
    return f" (taints that it does not tolerate: {some(names, 3)})" if names else ""


def over_quota(excess: Excess, is_at_front: bool) -> str:
    needed = f"needs {_amount(excess.key, excess.needed)}"
    if excess.needed > excess.hard:
        return f"{needed}, and the quota {excess.quota} allows {_number(excess.key, excess.hard)}"
    left = _number(excess.key, excess.left) if is_at_front else "too little"
    return f"{needed}, and the quota {excess.quota} has {left} left for it"


def _beyond(roles: Sequence[Role], sizes: Iterable[tuple[Amounts, int]]) -> str:
    there = total(sizes)
    if not (name := _first_lack(roles, there)):
        return ""
    has = _number(name, there.get(name, 0))
    return f"needs {_amount(name, _asked(roles)[name])}, and the nodes that it may use have {has} in all"


def _too_few(role: Role, fitting: int, sizes: Sequence[tuple[Amounts, int]]) -> str:
    for name, asked in role.shape.requests.items():
        if asked > (most := max(amounts.get(name, 0) for amounts, _ in sizes)):
            return f"a pod of {role.name} needs {_amount(name, asked)}, and no node has more than {_number(name, most)}"
    return f"the nodes that it may use can hold {fitting} of the {role.pods} pods of {role.name}"


def _asked(roles: Iterable[Role]) -> Amounts:
    return total((role.shape.requests, role.pods) for role in roles)


def _first_lack(roles: Iterable[Role], there: Amounts) -> str:
    return next((name for name, asked in _asked(roles).items() if asked > there.get(name, 0)), "")


def _amount(name: str, amount: int) -> str:
    number = _number(name, amount)
    if name in (GPUS, "pods"):
        return f"{number} {name.removesuffix('s') if number == '1' else name}"
    return f"{number} of {name.removeprefix(CLASS_PREFIX).splitlines()[0]}"


def _number(name: str, amount: int) -> str:
    if name == GPUS:
        return str(amount)
    if name.removeprefix("requests.").removeprefix("limits.").startswith(_BYTES):
        mebibytes = amount / 1000 / 2**20
        return f"{round(mebibytes / 1024, 1):g}Gi" if mebibytes >= 1024 else f"{mebibytes:.0f}Mi"
    return quantity.text(Fraction(amount, 1000))
