"""The outcome of a pod that has ended, by the built-in rules and `podFailureSpec`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import re2
from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.core import ContainerState, ContainerStatus, Pod, PodStatus, Terminated
from framework_controller.api.failure_spec import BUILT_IN_RULES, ContainerPattern, FailureRule, PodPattern, is_reserved
from framework_controller.api.status import ContainerResult, PodResult, TaskOutcome
from framework_controller.errors import UserError
from framework_controller.reconcile.model import disruptions

MATCHED = "Pod failed: PodPattern matched: "
UNMATCHED = "Pod failed: PodPattern unmatched: "

Fields = dict[str, Any]

_ASKED_FOR = {rule.code for rule in BUILT_IN_RULES}


class Classifier:
    def __init__(self, configured: Sequence[FailureRule]) -> None:
        self._rules = (*BUILT_IN_RULES, *configured)
        self._regexes: dict[str, Any] = {}
        self._candidates = lru_cache(maxsize=256)(self._find_candidates)
        _check_codes(configured)
        options = re2.Options()
        options.log_errors = False
        for rule in self._rules:
            for key, source in _regex_sources(rule):
                try:
                    self._regexes[source] = re2.compile(source, options)
                except re2.error as error:
                    why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
                    raise UserError(f"podFailureSpec, code {rule.code}: {key} {source!r} is not RE2: {why}") from error

    def outcome(self, pod: Pod) -> TaskOutcome:
        result, by_node = _result(pod), disruptions.by_node(pod)
        if pod.verdict == "Succeeded" and not by_node:
            return replace(codes.SUCCEEDED.outcome(TaskOutcome, "Pod succeeded"), pod=result)
        containers = pod.own_containers
        exit_codes = frozenset(end.exit_code for each in containers if (end := each.state.terminated))
        for rule, pattern in self._candidates(pod.status.reason, exit_codes):
            if by_node and not (pattern.reason_regex or pattern.message_regex or rule.code in _ASKED_FOR):
                continue  # it would charge the node's doing to a container
            if (fields := self._match_pod(pattern, pod, containers)) is not None:
                code = codes.Code(rule.code, rule.phrase, rule.type.attributes)
                return replace(code.outcome(TaskOutcome, MATCHED + _json(fields)), pod=result)
        return replace(by_node or _unrecognized(pod).outcome(TaskOutcome, UNMATCHED + _json(result)), pod=result)

    def of_container(self, pod: Pod, container: str, end: Terminated) -> TaskOutcome:
        """The pod's outcome, had that failure of that container been the end of it."""
        ended = ContainerStatus(name=container, state=ContainerState(terminated=end))
        status = PodStatus(phase="Failed", container_statuses=(ended,))
        return self.outcome(Pod(metadata=replace(pod.metadata, annotations={}), status=status))

    def past_restart_limit(self, pod: Pod, max_restarts: int) -> TaskOutcome | None:
        """The outcome of a pod in which a container has failed again after that many restarts.

        That is -330, which a retry policy counts, unless it would hide a class that the policy must see: one that the
        container asked for by its exit code, or Permanent. A pod that is never restarted keeps its outcome in any case.
        """
        if pod.has_condition("DisruptionTarget"):  # its containers are being killed, and the pod will say why
            return None
        # A native sidecar that does not come up keeps the other containers from starting, whatever its exit code.
        starting = pod.native_sidecars if pod.status.phase == "Pending" else set()
        for container in (*pod.own_containers, *(each for each in pod.containers if each.name in starting)):
            state = container.state
            crash = state.terminated or container.last_state.terminated
            if not (crash and (crash.exit_code or container.name in starting)):
                continue
            if container.restart_count + (state.running is None) <= max_restarts:
                continue
            if pod.spec.restart_policy == "Never" and container.name not in starting:
                return self.outcome(pod)
            own = self.of_container(pod, container.name, crash)
            if own.code in _ASKED_FOR or codes.PERMANENT in (own.type.attributes or ()):
                return own
            cause = f"Container {container.name} exited with {crash.exit_code} after {max_restarts} restarts"
            return replace(codes.RESTARTS_EXCEEDED.outcome(TaskOutcome, cause), pod=own.pod)
        return None

    def _find_candidates(self, reason: str, exit_codes: frozenset[int]) -> list[tuple[FailureRule, PodPattern]]:
        """The patterns that a pod's reason and exit codes leave open. Pods that fail together mostly share those."""

        def is_open(pattern: PodPattern) -> bool:
            ranges = (each.code_range for each in pattern.containers if each.code_range.given)
            has_codes = all(any(code in wanted for code in exit_codes) for wanted in ranges)
            return has_codes and self._search(reason=(pattern.reason_regex, reason)) is not None

        return [(rule, pattern) for rule in self._rules for pattern in rule.pod_patterns if is_open(pattern)]

    def _match_pod(self, pattern: PodPattern, pod: Pod, containers: list[ContainerStatus]) -> Fields | None:
        fields = self._search(
            name=(pattern.name_regex, pod.metadata.name),
            reason=(pattern.reason_regex, pod.status.reason),
            message=(pattern.message_regex, pod.status.message),
        )
        if fields is None:
            return None
        for container_pattern in pattern.containers:
            matches = (self._match_container(container_pattern, container) for container in containers)
            match = next((each for each in matches if each is not None), None)
            if match is None:
                return None
            fields.setdefault("containers", []).append(match)
        return fields

    def _match_container(self, pattern: ContainerPattern, container: ContainerStatus) -> Fields | None:
        name = (pattern.name_regex, container.name)
        end = container.state.terminated
        if end is None:
            return self._search(name=name) if pattern == ContainerPattern(name_regex=pattern.name_regex) else None
        if end.signal not in pattern.signal_range or end.exit_code not in pattern.code_range:
            return None
        message = (pattern.message_regex, end.message)
        fields = self._search(name=name, reason=(pattern.reason_regex, end.reason), message=message)
        if fields is None and end.reason == "StartError":  # containerd's word for what Docker called this
            fields = self._search(name=name, reason=(pattern.reason_regex, "ContainerCannotRun"), message=message)
            if fields is not None:
                fields["reason"] = end.reason
        if fields is not None and pattern.signal_range.given and end.signal:
            fields["signal"] = end.signal
        if fields is not None and pattern.code_range.given:
            fields["code"] = end.exit_code
        return fields

    def _search(self, **searches: tuple[str, str]) -> Fields | None:
        """The substring that each given regex found in its text, or None if one found nothing."""
        fields: Fields = {}
        for key, (source, text) in searches.items():
            if not source:
                continue
            match = self._regexes[source].search(text)
            if match is None:
                return None
            if match[0] or key == "name":
                fields[key] = match[0]
        return fields


def _check_codes(rules: Sequence[FailureRule]) -> None:
    seen = set()
    for rule in rules:
        if is_reserved(rule.code):
            raise UserError(f"podFailureSpec: code {rule.code} is reserved, as are all of -999..0 and 200..219")
        if rule.code in seen:
            raise UserError(f"podFailureSpec: code {rule.code} is given twice")
        seen.add(rule.code)


def _regex_sources(rule: FailureRule) -> Iterator[tuple[str, str]]:
    for pod_pattern in rule.pod_patterns:
        patterns: list[PodPattern | ContainerPattern] = [pod_pattern, *pod_pattern.containers]
        for pattern in patterns:
            yield "nameRegex", pattern.name_regex
            yield "reasonRegex", pattern.reason_regex
            yield "messageRegex", pattern.message_regex


def _result(pod: Pod) -> PodResult:
    containers = tuple(_container_result(each.name, end) for each in pod.containers if (end := each.state.terminated))
    return PodResult(reason=pod.status.reason, message=pod.status.message, containers=containers)


def _container_result(name: str, end: Terminated) -> ContainerResult:
    return ContainerResult(name=name, reason=end.reason, message=end.message, signal=end.signal, code=end.exit_code)


def _unrecognized(pod: Pod) -> codes.Code:
    failures = [end for each in pod.own_containers if (end := each.state.terminated) and end.exit_code]
    if not failures:
        return codes.NO_FAILED_CONTAINER
    last = max(failures, key=lambda end: end.finished_at.timestamp() if end.finished_at else 0)
    return codes.Code(last.exit_code, "ContainerUnrecognizedFailed")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
