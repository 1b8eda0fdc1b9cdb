"""From `submit`'s flags to a Framework. No text of the user's is ever spliced into a shell command."""

import math
import posixpath
import re

from framework_controller.api import kueue, mpi, names, quantity, resources
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission import (
    cloning,
    confining,
    pod_template,
    recording,
    recovering,
    shell,
    tensorboard,
    tolerations,
)
from framework_controller.submission.literal import literal
from framework_controller.submission.request import Request
from framework_controller.submission.requirements import Requirements

_CONTAINERS = {"tfjob": "tensorflow", "pytorchjob": "pytorch", "mpijob": "mpi", "job": "main"}
_FROM_SECRET = re.compile(
    r"(?:(?P<variable>[^=]+)=)?(?P<secret>[a-z0-9.-]+)(?(variable)(?::(?P<key>[-._A-Za-z0-9]+))?)"
)
_OWN_FLAGS = {"cpu": "--cpu", "memory": "--memory", "nvidia.com/gpu": "--gpus"}
_RETRIES_IN_PLACE = 3
_LEAST_FOR_GIT = {"cpu": "100m", "memory": "128Mi"}
_MOST_FOR_LAUNCHER = {"cpu": "1", "memory": "2Gi"}
_USUAL_FOR_TENSORBOARD = {"cpu": "500m", "memory": "1Gi"}


def framework(request: Request, pip: Requirements | None, template: Json | None) -> Json:
    if not re.fullmatch(names.NAME_PATTERN, request.name):
        raise UserError(f"--name {request.name!r} must be at most 63 lower-case letters, digits and inner hyphens")
    sizes = {role: size for role, size in _sizes(request).items() if size}
    if not sizes.keys() & {"chief", "master", "worker"} and not request.launcher_is_worker:
        raise UserError("--workers is 0, so nothing would train")
    if request.code and request.sync_source:
        raise UserError("--code and --sync-source both bring the code; choose one")
    roles: list[Json] = [
        {"name": role, "taskNumber": size, "task": {"pod": _template(request, role, pip)}}
        for role, size in sizes.items()
    ]
    for role in roles:
        if template:
            pod_template.lay_over(role, template)
        if request.user:
            confining.confine(role["task"]["pod"]["spec"], request.user)
    if request.kind in ("tfjob", "mpijob"):  # servers, evaluators and sshd never end by themselves
        roles[0]["frameworkAttemptCompletionPolicy"] = {"minSucceededTaskCount": roles[0]["taskNumber"]}

    spec: Json = {"keepPods": "All"}
    if retries := _RETRIES_IN_PLACE if request.retry is None and request.restart_in_place else request.retry:
        spec["retryPolicy"] = {"maxRetryCount": retries, "retryDisruptions": True}
    if recovery := recovering.recovery(request):
        spec["recovery"] = recovery
    if gang := _gang(request, has_gpus=any(resources.gpus(role["task"]["pod"]) for role in roles)):
        spec["gang"] = gang
    if deadline := recovering.seconds("--time", request.time):
        spec["activeDeadlineSec"] = deadline
    spec |= _filled({"after": list(dict.fromkeys(request.after)), "afterAny": list(dict.fromkeys(request.after_any))})
    spec |= recording.spec(request)
    if request.kind == "mpijob":
        spec["discovery"] = _for_mpi(request) | ({"port": mpi.UNPRIVILEGED_PORT} if pip else {})
    elif request.kind == "pytorchjob" or sum(sizes.values()) > 1:
        preset = {"tfjob": "tensorflow", "pytorchjob": "pytorch"}.get(request.kind)
        spec["discovery"] = {"presets": [preset]} if preset else {"dns": True}
    metadata = _filled({"name": request.name, "labels": dict(request.label)})
    result = {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": metadata,
        "spec": spec | {"taskRoles": roles},
    }
    if request.tensorboard:
        own = _limits(request.tensorboard_cpu, request.tensorboard_memory, "--tensorboard-")
        limits = {key: _USUAL_FOR_TENSORBOARD[key] for key in _limits(request.cpu, request.memory)} | own
        container = _added(request.tensorboard_image or request.image, limits)
        if request.user:
            confining.confine_container(container)
        tensorboard.add(result, container, _absolute("--logdir", request.logdir))
    return result


def working_dir(request: Request) -> str | None:
    """None for that of --code, which has a default of its own."""
    chosen = request.working_dir or (None if request.code else confining.HOME if request.user else "/root")
    return chosen and _absolute("--working-dir", chosen)


def _for_mpi(request: Request) -> Json:
    claims = (each.partition(":")[2].rstrip("/") for each in request.data)
    is_on_claim = any(f"{request.logdir}/".startswith(f"{path}/") for path in claims)
    if request.tensorboard and not (is_on_claim or request.launcher_is_worker):
        raise UserError("--tensorboard needs --logdir on a --data claim, since the ranks do not run in the launcher")
    settings = {
        "launcherIsWorker": request.launcher_is_worker,
        "sshDirectory": _absolute("--ssh-directory", request.ssh_directory),
    }
    return _filled({"presets": ["mpi"], "processesPerTask": request.slots, "mpi": _filled(settings)})


def _gang(request: Request, has_gpus: bool) -> Json:
    given = {
        "--queue": request.queue,
        "--priority": request.priority,
        "--priority-class": request.priority_class,
        "--preemptible": request.preemptible or None,
        "--spare-nodes": request.spare_nodes or None,
        "--requeue": request.requeue,
        "--within": request.within,
    }
    flags = [flag for flag, value in given.items() if value is not None]
    if request.gang is False and flags:
        raise UserError(f"{flags[0]} is for a gang, so it cannot go with --no-gang")
    if request.gang is False or not (request.gang or flags or has_gpus):
        return {}
    options = {
        "priority": request.priority,
        "priorityClassName": request.priority_class,
        "preemptible": request.preemptible,
        "spareNodes": request.spare_nodes,
        "requeueAfterSec": recovering.seconds("--requeue", request.requeue),
        "topology": request.within and {"required": request.within},
    }
    return {"queue": request.queue or "default"} | _filled(options)


def _sizes(request: Request) -> dict[str, int]:
    """The role that decides the job comes first."""
    if request.kind == "mpijob":
        return {"launcher": 1, "worker": request.workers}
    if request.kind == "pytorchjob":
        return {"master": min(request.workers, 1), "worker": max(request.workers - 1, 0)}
    if request.kind == "tfjob" and (request.workers, request.ps, request.chief) == (1, 0, False):
        return {"chief": 1, "evaluator": int(request.evaluator)}
    return {
        "chief": int(request.chief),
        "worker": request.workers,
        "ps": request.ps,
        "evaluator": int(request.evaluator),
    }


def _template(request: Request, role: str, pip: Requirements | None) -> Json:
    # With its label, Kueue would take each pod for a job of its own.
    labels = {key: value for key, value in request.label.items() if not key.startswith(f"{kueue.GROUP}/")}
    own = {names.ENTRYPOINT_ANNOTATION: _CONTAINERS[request.kind]} if request.keep_entrypoint else {}
    return _filled(
        {
            "metadata": _filled({"labels": labels, "annotations": request.annotation | own}),
            "spec": _pod(request, role, pip),
        }
    )


def _pod(request: Request, role: str, pip: Requirements | None) -> Json:
    secret_variables, secrets = _from_secrets(request.env_from_secret)
    variables = request.env
    if request.user:
        variables = {key: each for key, each in confining.VARIABLES.items() if key not in secret_variables} | variables
    if request.nproc_per_node:
        variables = {"PET_NPROC_PER_NODE": request.nproc_per_node} | variables
    limits = _launcher_limits(request) if role == "launcher" else _limits(request.cpu, request.memory)
    runs_sshd = request.kind == "mpijob" and role == "worker"
    volumes, mounts = _volumes(request)
    command = [mpi.SSHD] * bool(pip) if runs_sshd else _command(request.command)
    plain = {key: {"name": key, "value": literal(value)} for key, value in variables.items()}
    container = {
        "name": _CONTAINERS[request.kind],
        "image": request.image,
        "command": [literal(word) for word in (pip.before(command) if pip else command)],
        "workingDir": working_dir(request),
        "env": [*(secret_variables | plain).values()],
        "envFrom": secrets,
        "resources": _filled({"limits": limits | _devices(request, role)}),
        "volumeMounts": mounts,
    }
    pod = {
        "serviceAccountName": request.service_account,
        "nodeSelector": dict(request.selector),
        "tolerations": [tolerations.parse(each) for each in request.toleration],
        "imagePullSecrets": [{"name": name} for name in dict.fromkeys(request.image_pull_secret)],
        "initContainers": _clone(request, variables, secret_variables),
        "containers": [_filled(container)],
        "volumes": volumes,
    }
    return _filled(pod) | ({} if request.grace is None else {"terminationGracePeriodSeconds": math.ceil(request.grace)})


def _gpus(request: Request, role: str) -> int:
    if role == "launcher" and not request.launcher_is_worker:
        return 0
    return request.ps_gpus if role == "ps" else request.gpus


def _devices(request: Request, role: str) -> Json:
    """A launcher that only starts the ranks needs none."""
    for name, amount in request.resource.items():
        if name in _OWN_FLAGS:
            raise UserError(f"--resource {name} has a flag of its own, {_OWN_FLAGS[name]}")
        if not quantity.parse(amount):
            raise UserError(f"--resource {name[:70]}={amount[:40]} must have an amount above 0, such as 1 or 2Gi")
    others = request.resource if role != "launcher" or request.launcher_is_worker else {}
    return _filled({"nvidia.com/gpu": _gpus(request, role)}) | others


def _launcher_limits(request: Request) -> Json:
    """One that only starts the ranks needs little, but under a quota it needs a limit wherever the job has one."""
    limits = _limits(request.cpu, request.memory)
    if not request.launcher_is_worker:
        limits = {
            key: min(amount, _MOST_FOR_LAUNCHER[key], key=lambda each: quantity.parse(each) or 0)
            for key, amount in limits.items()
        }
    return limits | _limits(request.launcher_cpu, request.launcher_memory, "--launcher-")


def _command(words: tuple[str, ...]) -> list[str]:
    if len(words) > 1 and re.search(r"\s", words[0]):
        raise UserError(f"{words[1]!r} follows the quoted command; put flags before the command")
    if len(words) != 1:
        return list(words)
    script = words[0].strip()
    # In a second pair of quotes, the whole line would be taken for a program's name.
    if re.fullmatch(r"""'[^']*\s[^']*'|"[^"]*\s[^"]*\"""", script):
        return shell.command(script[1:-1])
    return shell.command(words[0])


def _volumes(request: Request) -> tuple[list[Json], list[Json]]:
    sources: dict[str, Json] = {}
    mounts = []
    for text in request.data:
        claim, _, path = text.partition(":")
        if not (re.fullmatch("[a-z0-9.-]+", claim) and path.startswith("/")):
            raise UserError(f"--data {text!r} must be CLAIM:/PATH, as in datasets:/data")
        source = {"persistentVolumeClaim": {"claimName": claim}}
        name = next((key for key, known in sources.items() if known == source), f"data-{len(sources)}")
        sources[name] = source
        mounts.append({"name": name, "mountPath": posixpath.normpath(path)})
    if request.shm != "0" and all(each["mountPath"] != "/dev/shm" for each in mounts):
        sources["shm"] = {"emptyDir": {"medium": "Memory", "sizeLimit": _quantity("--shm", request.shm)}}
        mounts.append({"name": "shm", "mountPath": "/dev/shm"})
    if request.sync_source:
        sources["code"] = {"emptyDir": {}}
        mounts.append({"name": "code", "mountPath": posixpath.join(working_dir(request) or "/", "code")})
    return [{"name": name, **source} for name, source in sources.items()], mounts


def _clone(request: Request, variables: dict[str, str], from_secrets: dict[str, Json]) -> list[Json]:
    if bool(request.sync_mode) != bool(request.sync_source) or (request.sync_branch and not request.sync_source):
        raise UserError("--sync-mode git and --sync-source URL go together")
    if not request.sync_source:
        return []
    limits = {
        key: max(amount, _LEAST_FOR_GIT[key], key=lambda each: quantity.parse(each) or 0)
        for key, amount in _limits(request.cpu, request.memory).items()
    }
    common = _added(request.sync_image, limits)
    return cloning.containers(request.sync_source, request.sync_branch, variables, from_secrets, common)


def _added(image: str, limits: Json) -> Json:
    """Of a container that the user did not ask for by name. Under a quota it needs a limit wherever the job has one."""
    security = {"allowPrivilegeEscalation": False}
    return _filled({"image": image, "resources": _filled({"limits": limits}), "securityContext": security})


def _limits(cpu: str | None, memory: str | None, prefix: str = "--") -> Json:
    return _filled({"cpu": _quantity(f"{prefix}cpu", cpu), "memory": _quantity(f"{prefix}memory", memory)})


def _from_secrets(texts: tuple[str, ...]) -> tuple[dict[str, Json], list[Json]]:
    """Single variables by their names, and whole Secrets."""
    single, whole = {}, []
    for text in texts:
        if not (found := _FROM_SECRET.fullmatch(text)):
            raise UserError(f"--env-from-secret {text!r} must be SECRET, VARIABLE=SECRET or VARIABLE=SECRET:KEY")
        if variable := found["variable"]:
            reference = {"name": found["secret"], "key": found["key"] or variable}
            single[variable] = {"name": variable, "valueFrom": {"secretKeyRef": reference}}
        else:
            whole.append({"secretRef": {"name": text}})
    return single, whole


def _quantity(flag: str, text: str | None) -> str | None:
    if text is None:
        return None
    amount = quantity.parse(text)
    is_cpu = flag.endswith("cpu")
    if not amount:
        raise UserError(f"{flag} {text!r} must be a quantity such as {'4 or 500m' if is_cpu else '512Mi or 16Gi'}")
    if not is_cpu and amount < 1 << 20:
        raise UserError(f"{flag} {text} is less than a megabyte; add a unit, as in 512Mi or 16Gi")
    return text


def _absolute(flag: str, path: str) -> str:
    if not path.startswith("/"):
        raise UserError(f"{flag} {path!r} must be an absolute path")
    return posixpath.normpath(path)


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
