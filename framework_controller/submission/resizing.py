"""`rerun --workers` and `--gpus`. Each means what it does for `submit`."""

import copy

from framework_controller.api import resources
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission import tensorboard
from framework_controller.submission.roles import main_container, roles


def set_workers(framework: Json, count: int) -> None:
    spec, by_name = framework["spec"], {role["name"]: role for role in roles(framework)}
    presets = (spec.get("discovery") or {}).get("presets") or ()
    if count < 1:
        raise UserError("--workers is 0, so nothing would train")
    if "pytorch" in presets and "master" in by_name:  # which counts as one of them
        if "worker" not in by_name and count > 1:
            by_name["worker"] = copy.deepcopy(by_name["master"]) | {"name": "worker"}
            tensorboard.remove_sidecar(by_name["worker"])
            spec["taskRoles"].append(by_name["worker"])
        if "worker" in by_name:
            _resize(by_name["worker"], count - by_name["master"].get("taskNumber", 1))
        return
    trainers = [role for name, role in by_name.items() if name != "evaluator"]
    if not (role := by_name.get("worker") or (trainers[0] if len(trainers) == 1 else None)):
        raise UserError(f"--workers needs a role named worker, and the job has {', '.join(by_name)}")
    _resize(role, count)
    if count > 1 and role["name"] == "chief":  # a tfjob's single worker
        role["name"] = "worker"
        spec["discovery"] = (spec.get("discovery") or {}) | {"presets": sorted({*presets, "tensorflow"})}
    elif count > 1 and not spec.get("discovery"):
        spec["discovery"] = {"dns": True}


def set_gpus(framework: Json, count: int) -> None:
    """For the roles that have GPUs, or else for all that train."""
    spec = framework["spec"]
    mpi = (spec.get("discovery") or {}).get("mpi") or {}
    bystanders = ("ps",) if mpi.get("launcherIsWorker") else ("ps", mpi.get("launcher", "launcher"))
    trainers = [role for role in roles(framework) if role["name"] not in bystanders]
    equipped = [role for role in trainers if resources.gpus(role["task"]["pod"])]
    for role in equipped or trainers:
        asked = main_container(role).setdefault("resources", {})
        sides = [asked.setdefault("limits", {}), asked.get("requests") or {}]
        name = next((key for side in sides for key in side if resources.is_accelerator(key)), "nvidia.com/gpu")
        for side in sides:
            side.pop(name, None)
        sides[0] |= {name: count} if count else {}
    if count and not equipped and not spec.get("gang"):
        spec["gang"] = {"queue": "default"}


def _resize(role: Json, count: int) -> None:
    """A threshold that meant "all of them" still does."""
    before, policy = role.get("taskNumber", 1), role.get("frameworkAttemptCompletionPolicy") or {}
    role["taskNumber"] = count = max(count, 0)
    if policy.get("minSucceededTaskCount") == before:
        policy["minSucceededTaskCount"] = count
    if policy.get("minFailedTaskCount") == before > 1:  # 1 means any
        policy["minFailedTaskCount"] = max(count, 1)
    if role.get("minTaskNumber", 0) > count:
        del role["minTaskNumber"]
