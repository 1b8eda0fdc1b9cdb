"""Lay one pod template over another, much as `kubectl patch` does."""

import copy
from typing import Any

# Other lists, such as tolerations, are replaced whole.
_MERGED_BY = {"volumeMounts": "mountPath"} | dict.fromkeys(
    ("containers", "initContainers", "env", "volumes", "imagePullSecrets", "schedulingGates"), "name"
)


def merged(base: Any, patch: Any, key: str = "") -> Any:
    """Nothing in the result is shared with the patch."""
    if isinstance(base, dict) and isinstance(patch, dict) and key != "volumes" and key != "env":
        return base | {name: merged(base.get(name), item, name) for name, item in patch.items() if item is not None}
    if (by := _MERGED_BY.get(key)) and _is_list_of_maps(base) and _is_list_of_maps(patch):
        items = {str(each.get(by)): each for each in base}
        for each in patch:
            items[str(each.get(by))] = merged(items.get(str(each.get(by))), each, key)
        return list(items.values())
    return base if base and not patch and isinstance(base, list | dict) else copy.deepcopy(patch)


def _is_list_of_maps(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)
