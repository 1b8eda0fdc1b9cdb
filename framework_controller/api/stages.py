"""The order of roles. A role that waits for another's success is of a later stage than that one.

The controller, and not the API server, refuses a cycle in `dependsOn`. A rule of the CRD must have a bounded cost, and
the number of roles has no bound.
"""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from framework_controller.api.spec import RoleState, TaskRole


def numbers(roles: Sequence[TaskRole]) -> dict[str, int]:
    """Each role's stage, from 0. The roles must have no `cycle`."""
    needs, stages = {role.name: role.depends_on or () for role in roles}, dict[str, int]()
    for name in _sorter(roles).static_order():
        after = (stages[each.role] + (each.state is RoleState.SUCCEEDED) for each in needs.get(name, ()))
        stages[name] = max(after, default=0)
    return stages


def unknown(roles: Sequence[TaskRole]) -> tuple[str, str] | None:
    """A role, and what is wrong with its dependsOn."""
    known = {role.name for role in roles}
    needs = ((role.name, each.role) for role in roles for each in role.depends_on or ())
    return next(((name, f"names {other}, which is no role") for name, other in needs if other not in known), None)


def cycle(roles: Sequence[TaskRole]) -> tuple[str, str] | None:
    """As `unknown`."""
    try:
        if any(role.depends_on for role in roles):
            _sorter(roles).prepare()
    except graphlib.CycleError as error:
        ring = error.args[1][::-1]
        return ring[0], f"forms a cycle: {' waits for '.join(ring[:10])}{' ...' * (len(ring) > 10)}"
    return None


def awaited(role: TaskRole, state: RoleState) -> list[str]:
    return [each.role for each in role.depends_on or () if each.state is state]


def _sorter(roles: Sequence[TaskRole]) -> graphlib.TopologicalSorter[str]:
    return graphlib.TopologicalSorter({role.name: [each.role for each in role.depends_on or ()] for role in roles})
