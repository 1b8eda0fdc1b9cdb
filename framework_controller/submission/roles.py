"""The parts of a Framework's manifest, to be changed in place."""

from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission.literal import literal

# What a pod that serves a job takes from the job's own.
LIKE_THE_JOBS = ("nodeSelector", "tolerations", "imagePullSecrets", "securityContext", "serviceAccountName")


def roles(framework: Json) -> list[Json]:
    found: list[Json] = framework["spec"].get("taskRoles") or []
    return found


def pod_spec(role: Json) -> Json:
    spec = role["task"]["pod"].get("spec")
    containers = spec.get("containers") if isinstance(spec, dict) else None
    if not (isinstance(containers, list) and containers and all(isinstance(each, dict) for each in containers)):
        raise UserError(f"the role {role['name']} has no well-formed pod; mend its manifest, and use `run`")
    found: Json = spec
    return found


def main_container(role: Json) -> Json:
    containers: list[Json] = pod_spec(role)["containers"]
    return next((each for each in containers if each.get("name") == role["task"].get("mainContainer")), containers[0])


def set_variables(framework: Json, values: dict[str, str]) -> None:
    """In every main container. One that is there keeps its place, since later ones may refer to it."""
    for main in map(main_container, roles(framework) if values else ()):
        fresh = {key: {"name": key, "value": literal(value)} for key, value in values.items()}
        kept = [fresh.get(each.get("name"), each) for each in main.get("env") or ()]
        main["env"] = kept + [each for each in fresh.values() if each not in kept]


def owner(stored: Json) -> Json:
    """A reference to it, for an object that is to go with it."""
    return {"apiVersion": names.API_VERSION, "kind": names.KIND} | {k: stored["metadata"][k] for k in ("name", "uid")}
