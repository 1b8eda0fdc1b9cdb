"""Tell running pods things through the attempt's ConfigMap: that the gang is admitted, and where their peers are.

Only what is stored is told. A kubelet notices by itself in 10 to 90 s, or at once if the pod is annotated.
"""

import base64

from framework_controller.api import barrier as barrier_api
from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.spec import Preset
from framework_controller.api.status import FrameworkAttempt, GangPhase, State
from framework_controller.reconcile.children import Kind, Presence
from framework_controller.reconcile.discovery import barrier, dns, volcano
from framework_controller.reconcile.gang import gate
from framework_controller.reconcile.plan import Patch
from framework_controller.reconcile.template import Json
from framework_controller.reconcile.turn import Turn

PURPOSE = "update"
_ADDRESSES_KEY = ".addresses"
_NUDGES = 5  # a nudge may reach the kubelet before the news does


def initial_data(turn: Turn) -> dict[str, str]:
    discovery = turn.framework.spec.discovery
    return volcano.host_files(turn.once(dns.hosts)) if discovery and Preset.VOLCANO in discovery.presets else {}


def send(turn: Turn, attempt: FrameworkAttempt) -> None:
    framework, stored = turn.framework, turn.framework.status
    if not (framework.spec.has_builtin_gang or framework.spec.discovery):
        return
    sighting = turn.observed.config_maps.find(attempt.config_map_name, attempt.config_map_uid or "")
    if not (sighting and sighting.latest and stored and stored.attempt_status.config_map_uid == sighting.uid):
        return
    admitted = framework.spec.has_builtin_gang and bool(stored.gang and stored.gang.phase is GangPhase.ADMITTED)
    addresses = barrier.fingerprint(framework) if barrier.is_wanted(framework) else None
    wanted = initial_data(turn) | {gate.key(attempt): "true" if admitted else None, _ADDRESSES_KEY: addresses}

    data = sighting.latest.data
    if changes := {key: value for key, value in wanted.items() if data.get(key) != value}:
        patch: Json = {"data": changes}
        if _ADDRESSES_KEY in changes:
            feed = base64.b64encode(barrier.feed(framework)).decode() if addresses else None
            patch["binaryData"] = {barrier_api.FEED_KEY: feed}
        turn.patch(Patch(Kind.CONFIG_MAP, sighting.name, sighting.uid, PURPOSE, patch))
    elif (admitted or addresses) and sighting.presence is Presence.WATCHED:
        for task in attempt.tasks:
            if task.state is State.PREPARING and (pod := turn.observed.pod_of(task)) and pod.spec.node_name:
                _nudge(turn, pod, admitted, addresses)


def _nudge(turn: Turn, pod: Pod, admitted: bool, addresses: str | None) -> None:
    states = {container.name: container.state for container in pod.containers}
    at_gate = admitted and any(each.waiting and gate.KEY_PREFIX in each.waiting.message for each in states.values())
    added = states.get(barrier_api.ADDED_CONTAINER)
    unpassed = addresses is not None and not (added and added.terminated)
    if not (at_gate or unpassed):
        return
    news = f"{admitted} {addresses}"
    told, count, moment = turn.observed.nudges.get(pod.metadata.uid, ("", 0, 0.0))
    if told == news:
        still_waits = at_gate or (added and added.running)
        if not still_waits or count >= _NUDGES or not turn.reached(moment + (1 << count)):
            return
    annotations = {names.NUDGE_ANNOTATION: f"{turn.now:.3f}"}
    patch = {"metadata": {"annotations": annotations}}
    turn.patch(Patch(Kind.POD, pod.metadata.name, pod.metadata.uid, "nudge", patch, news))
