"""Add to the affinity that a pod has."""

from framework_controller.api import names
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


def keep_together(spec: Json, level: str, framework: str, roles: list[str]) -> None:
    """In one domain with the job's other pods of those roles. The first of them may go to any."""
    selector = {
        "matchLabels": {names.FRAMEWORK_NAME: framework},
        "matchExpressions": [{"key": names.TASKROLE_NAME, "operator": "In", "values": roles}],
    }
    of_pods = part(part(spec, "affinity", dict, "spec."), "podAffinity", dict, "spec.affinity.")
    part(of_pods, _REQUIRED, list, "spec.affinity.podAffinity.").append(
        {"topologyKey": level, "labelSelector": selector}
    )


def _of_nodes(spec: Json) -> Json:
    affinity: Json = part(part(spec, "affinity", dict, "spec."), "nodeAffinity", dict, "spec.affinity.")
    return affinity
