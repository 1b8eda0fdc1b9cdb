"""Put the agent in front of a pod's main container. Its program comes through the attempt's ConfigMap."""

import json
import re

from msgspec import UNSET

from framework_controller import times
from framework_controller.agent import protocol
from framework_controller.agent.launch import LAUNCH
from framework_controller.api import barrier, code, names, wrappable
from framework_controller.api.core import Metadata
from framework_controller.api.spec import Recovery
from framework_controller.pods.template import (
    Json,
    add_variables,
    objects,
    plain_variables,
    use_cluster_dns,
    volume_for_claim,
)
from framework_controller.reconcile.agents import checks
from framework_controller.reconcile.agents.settings import SHELL, fingerprint, live_settings, usable_metrics
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.agents import Endpoint
from framework_controller.reconcile.model.feature import ConfigMapEntry, Member
from framework_controller.reconcile.model.inputs import Inputs

_VOLUME, _LOGS_VOLUME = "frameworkagent", "frameworklogs"
_PROGRAM_KEY, _DIGEST_KEY, _DIRECTIONS_KEY = ".agent.zip", ".agent-digest", ".agent-controller"
_TOKEN_SEC = 3600
_MAY_CHANGE = re.compile(r"\$\(\w+\)")
_SHM = "/dev/shm"


def add_agent(inputs: Inputs, member: Member, pod: Json) -> None:
    framework, attempt, spec = inputs.framework, member.status.attempt_status, pod["spec"]
    recovery = framework.spec.recovery or Recovery()
    add_variables(spec, plain_variables({protocol.RESTART_COUNT_VARIABLE: str(attempt.restart_count)}))
    container = wrappable.main_container(member.spec, spec)
    lacks_shell = member.role.name in (member.status.roles_without_agent or ())
    if not (inputs.endpoint and wrappable.has_command(container)) or lacks_shell:
        return
    holds_failures = wrappable.is_never_restarted(spec)
    setup = {
        "framework": framework.metadata.name,
        "restartCount": attempt.restart_count,
        "inPlace": recovery.in_place and holds_failures,
        "holdsFailures": holds_failures,
        "watchesOutput": bool(
            recovery.detects_hangs or recovery.patterns or recovery.save_signal or framework.spec.metrics
        ),
        "patienceSec": times.AGENT_PATIENCE_SEC if recovery.in_place else 1,
        "directory": protocol.DIRECTORY,
        "barrierDirectory": protocol.BARRIER_DIRECTORY,
        "terminationLog": container.get("terminationMessagePath") or "/dev/termination-log",
        "settings": live_settings(framework.spec, member.spec, member.status),
        "metrics": usable_metrics(framework.spec),
        "isChief": framework.spec.chief == (member.role.name, member.task.index),
    }
    if claim := framework.spec.log_claim:
        setup["log"] = _log_settings(framework.metadata, member, claim)
        volume = volume_for_claim(objects(spec, "volumes", "spec."), claim, _LOGS_VOLUME)
        mounts = objects(container, "volumeMounts", "spec.containers[].")
        mounts.append({"name": volume, "mountPath": protocol.LOGS_DIRECTORY})
    if setup["inPlace"]:
        setup |= {"written": _with_references(container), "sharedMemory": _own_shared_memory(spec, container)}
    annotations = pod["metadata"]["annotations"]
    if save_sec := wrappable.save_sec(framework.spec):
        grace = wrappable.deletion_grace_sec(member.spec)
        spec["terminationGracePeriodSeconds"], annotations[names.SAVES_ANNOTATION] = grace + save_sec, str(grace)
        # A task that is retried alone must not make its peers save and exit.
        setup |= {"graceSec": grace, "savesUnasked": not member.spec.retry_policy.may_retry}
    if setup["inPlace"] and (source := code.source_in(framework.metadata.annotations)) and code.folder_of(container):
        setup["code"] = {"folder": code.folder_of(container), "digest": source.digest}
        annotations[names.UPDATABLE_ANNOTATION] = fingerprint(framework.spec, member.spec, with_code=False)
    if holds_failures and (check := checks.in_force(inputs, member.status)):
        is_default = checks.is_default(framework.spec)
        setup["check"] = {"command": check.command, "timeoutSec": check.timeout_sec, "isDefault": is_default}
        annotations[names.CHECK_ANNOTATION] = ""
    if setup["inPlace"] and attempt.restart_count and _replaces_bad_node(inputs, member):
        setup["needsOrder"], annotations[names.NEEDS_ORDER_ANNOTATION] = True, ""
    # A kubelet would expand the dollars of a pattern.
    variable = {protocol.SETTINGS_VARIABLE: json.dumps(setup).replace("$", "\\u0024")}
    container["env"] += plain_variables(variable)
    container["command"] = [SHELL, "-c", LAUNCH, "frameworkagent", *container["command"]]
    _mount(spec, container, attempt.config_map_name)
    use_cluster_dns(spec)  # the controller is known by the name of its Service
    annotations[names.AGENT_ANNOTATION] = str(container.get("name"))
    if setup["inPlace"]:
        annotations[names.IN_PLACE_ANNOTATION] = fingerprint(framework.spec, member.spec)


def entries(endpoint: Endpoint) -> list[ConfigMapEntry]:
    return [
        ConfigMapEntry(_DIRECTIONS_KEY, endpoint.directions),
        ConfigMapEntry(_DIGEST_KEY, endpoint.program_digest, attachment=(_PROGRAM_KEY, lambda: endpoint.program)),
    ]


def _replaces_bad_node(inputs: Inputs, member: Member) -> bool:
    """Nodes often fail together, so its new one may be dead too. Its image must be known to run the agent."""
    faults = member.status.latest_faults
    if not any(each.moved_to is UNSET for each in faults):
        return False
    pods, made_from = inputs.of_each(member.role, facts.cached_pod), fingerprint(inputs.framework.spec, member.spec)
    heard = (each.latest for each in pods if each and each.agent and each.latest)
    return any(pod.metadata.annotations.get(names.IN_PLACE_ANNOTATION) == made_from for pod in heard)


def _log_settings(framework: Metadata, member: Member, claim: str) -> Json:
    folder = names.log_folder(framework.namespace, framework.name, framework.uid)
    return {
        "place": f"{folder} on the claim {claim}",
        "folder": f"{protocol.LOGS_DIRECTORY}/{folder}",
        "attempt": member.status.attempt_status.id,
        "task": f"{member.role.name}-{member.task.index}",
        "retry": member.task.attempt_status.id,
    }


def _with_references(container: Json) -> Json:
    """The texts in which the kubelet fills in a `$(NAME)`, so that the agent can do so again for a later run."""
    arguments = container["args"] if isinstance(container.get("args"), list) else []
    texts = {
        "command": enumerate([*container["command"], *arguments]),
        "env": ((each.get("name"), each.get("value")) for each in container["env"]),
    }
    return {
        kind: [(key, text) for key, text in pairs if isinstance(text, str) and _MAY_CHANGE.search(text)]
        for kind, pairs in texts.items()
    }


def _own_shared_memory(spec: Json, container: Json) -> str | None:
    """/dev/shm, unless another container or pod can reach it."""
    others = [each for each in spec["containers"] if each is not container]
    others += [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    mounts = objects(container, "volumeMounts", "spec.containers[].")
    name = next((each.get("name") for each in mounts if str(each.get("mountPath")).rstrip("/") == _SHM), None)
    if name is None:
        return None if others or spec.get("hostIPC") else _SHM
    is_own = any(each.get("name") == name and "emptyDir" in each for each in objects(spec, "volumes", "spec."))
    mounted = (mount.get("name") for each in others for mount in objects(each, "volumeMounts", "spec.containers[]."))
    return _SHM if is_own and name not in mounted else None


def _mount(spec: Json, container: Json, config_map: str) -> None:
    files = {_PROGRAM_KEY: protocol.PROGRAM_FILE, _DIRECTIONS_KEY: protocol.CONTROLLER_FILE}
    # The API server accepts no token of this audience, so it gives the pod no permission.
    token = {"audience": protocol.AUDIENCE, "expirationSeconds": _TOKEN_SEC, "path": protocol.TOKEN_FILE}
    sources = [
        {"configMap": {"name": config_map, "items": [{"key": key, "path": path} for key, path in files.items()]}},
        {"serviceAccountToken": token},
    ]
    objects(spec, "volumes", "spec.").append({"name": _VOLUME, "projected": {"sources": sources}})
    mounts = objects(container, "volumeMounts", "spec.containers[].")
    mounts.append({"name": _VOLUME, "mountPath": protocol.DIRECTORY, "readOnly": True})
    if volume := barrier.output_volume(spec):
        mounts.append(volume | {"mountPath": protocol.BARRIER_DIRECTORY})
