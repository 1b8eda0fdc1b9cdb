"""Add requirements on a node's fields to the affinity that a pod has."""

from framework_controller.pods.template import Json, objects, part

_PATH = "spec.affinity.nodeAffinity."
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def prefer(spec: Json, fields: list[Json]) -> None:
    terms = part(_of_nodes(spec), "preferredDuringSchedulingIgnoredDuringExecution", list, _PATH)
    terms.append({"weight": 100, "preference": {"matchFields": fields}})


def require(spec: Json, fields: list[Json]) -> None:
    """A node need meet only one of the terms, so each gets them."""
    affinity = _of_nodes(spec)
    if _REQUIRED not in affinity:
        affinity[_REQUIRED] = {"nodeSelectorTerms": [{"matchFields": fields}]}
        return
    for term in objects(part(affinity, _REQUIRED, dict, _PATH), "nodeSelectorTerms", f"{_PATH}{_REQUIRED}."):
        part(term, "matchFields", list, f"{_PATH}{_REQUIRED}.nodeSelectorTerms[].").extend(fields)


def _of_nodes(spec: Json) -> Json:
    affinity: Json = part(part(spec, "affinity", dict, "spec."), "nodeAffinity", dict, "spec.affinity.")
    return affinity
