"""The config file. All of FrameworkController's keys keep their meaning."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import structlog
from msgspec import Meta, inspect

from framework_controller.api.effective import Defaults
from framework_controller.api.failure_spec import DEFAULT_RULES, FailureRule
from framework_controller.api.framework import Framework, decode_framework
from framework_controller.api.names import NAME_PATTERN
from framework_controller.api.record import Record
from framework_controller.api.signals import Signal
from framework_controller.api.spec import LabelKey, NodeCheck
from framework_controller.api.teams import USUAL_HALF_LIFE_SEC, Sharing, Team
from framework_controller.controller import team_config
from framework_controller.controller.notifier import Destination
from framework_controller.documents import yaml_reader
from framework_controller.errors import UserError
from framework_controller.reconcile.model.failures import Classifier
from framework_controller.reconcile.model.inputs import Settings

DEFAULT_PATH = Path("frameworkcontroller.yaml")

log = structlog.get_logger()

Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Name = Annotated[str, Meta(pattern="^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$")]


class FrameworkSnapshots(Record, frozen=True, kw_only=True):
    on_framework_retry: bool = True
    on_framework_deletion: bool = True


class TaskSnapshots(Record, frozen=True, kw_only=True):
    on_task_retry: bool = True
    on_task_deletion: bool = True


class PodSnapshots(Record, frozen=True, kw_only=True):
    on_pod_deletion: bool = True


class SnapshotConfig(Record, frozen=True, kw_only=True):
    framework: FrameworkSnapshots = FrameworkSnapshots()
    task: TaskSnapshots = TaskSnapshots()
    pod: PodSnapshots = PodSnapshots()
    max_pod_bytes: Annotated[int, Meta(ge=4096)] = 65536  # also of a task
    with_values: bool = False


class Config(Record, frozen=True, kw_only=True):
    kube_api_server_address: str = ""
    kube_config_file_path: str = ""
    kube_client_qps: Positive | None = None
    kube_client_burst: Count | None = None
    worker_number: Count = 200
    large_framework_compression: bool = True
    crd_established_check_interval_sec: Positive = 1
    crd_established_check_timeout_sec: Positive = 60
    object_local_cache_creation_timeout_sec: Positive = 300
    framework_completed_retain_sec: Seconds = 2592000
    framework_min_retry_delay_sec_for_transient_conflict_failed: Seconds = 60
    framework_max_retry_delay_sec_for_transient_conflict_failed: Seconds = 900
    log_object_snapshot: SnapshotConfig = SnapshotConfig()
    barrier_image: str = ""
    barrier_image_pull_secret: str = ""
    queue_gpu_jobs: bool = False
    queue_weights: dict[str, Positive] = {}  # noqa: RUF012 (msgspec copies it)
    queue_teams: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    teams: dict[str, Team] = {}  # noqa: RUF012
    share_half_life_sec: Annotated[int, Meta(ge=60, le=30 * 86400)] = USUAL_HALF_LIFE_SEC
    queue_counts_nodes: bool = True
    topology_levels: Annotated[tuple[LabelKey, ...], Meta(max_length=8)] = ()
    topology_patience_sec: Annotated[int, Meta(ge=0, le=86400)] = 600
    accelerators: tuple[str, ...] = ()
    min_run_sec: Annotated[int, Meta(ge=0, le=86400)] = 30
    max_save_timeout_sec: Count = 900
    max_hold_on_failure_sec: Seconds = 3600
    autoscaler: bool | None = None
    keep_culprit_logs: bool = True
    log_claims: dict[str, _Name] = {}  # noqa: RUF012
    destinations: dict[Annotated[str, Meta(pattern=NAME_PATTERN)], Destination] = {}  # noqa: RUF012
    node_signals: tuple[Signal, ...] = ()
    node_check: NodeCheck | None = None
    cordon_avoided_nodes: bool = False
    cluster_domain: _Name = "cluster.local"
    pod_failure_spec: tuple[FailureRule, ...] = DEFAULT_RULES

    @property
    def rate_limit(self) -> tuple[float, int] | None:
        """Requests a second, and their burst. Setting either key turns the limit on."""
        if self.kube_client_qps is None and self.kube_client_burst is None:
            return None
        return self.kube_client_qps or 80, self.kube_client_burst or 120

    def framework_decoder(self) -> Callable[[bytes], Framework]:
        return functools.partial(decode_framework, defaults_in=self._defaults_in)

    def _defaults_in(self, namespace: str) -> Defaults:
        return Defaults(
            self.queue_gpu_jobs,
            self.log_claims.get(namespace),
            self.max_save_timeout_sec,
            self.max_hold_on_failure_sec,
            bool(self.teams),
            self.accelerators,
        )

    def sharing(self) -> Sharing:
        return Sharing(self.teams, self.queue_weights, self.queue_teams, self.share_half_life_sec)

    def settings(self) -> Settings:
        shortest = self.framework_min_retry_delay_sec_for_transient_conflict_failed
        longest = self.framework_max_retry_delay_sec_for_transient_conflict_failed
        if shortest > longest:
            raise UserError(
                f"frameworkMinRetryDelaySecForTransientConflictFailed ({shortest}) is above "
                f"frameworkMaxRetryDelaySecForTransientConflictFailed ({longest})"
            )
        return Settings(
            classifier=Classifier(self.pod_failure_spec),
            creation_timeout_sec=self.object_local_cache_creation_timeout_sec,
            completed_retain_sec=self.framework_completed_retain_sec,
            conflict_delay_sec=(shortest, longest),
            barrier_image=self.barrier_image,
            barrier_image_pull_secret=self.barrier_image_pull_secret,
            cluster_domain=self.cluster_domain,
            keeps_logs=self.keep_culprit_logs,
            node_check=self.node_check,
            sharing=self.sharing(),
            destinations={name: frozenset(each.namespaces) for name, each in self.destinations.items()},
        )


def load(path: Path | None) -> Config:
    """Without a path, the default file is read if it is there."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    documents, positions = yaml_reader.read(yaml_reader.load(path), str(path))
    document, *more = documents or [{}]
    if more or not isinstance(document, dict):
        raise UserError(f"{path} must hold one YAML map of keys")
    if "podFailureSpec" in document:
        document["podFailureSpec"] = document["podFailureSpec"] or []  # given, though empty
    for where, problem in team_config.problems(document):
        raise UserError(f"{path}, line {positions.line((0, *where)) or 1}: {problem}")
    if teams := document.get("teams"):
        document["teams"] = {name: terms or {} for name, terms in teams.items()}  # a name alone is a team too
    try:
        config = msgspec.convert(_without_nulls(document), Config)
        config.settings()
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: " + re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", str(error))) from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    for name, destination in config.destinations.items():
        try:
            destination.opened()
        except UserError as error:
            raise UserError(f"{path}: the destination {name} {error}") from error
    for key in _unknown_keys(document, inspect.type_info(Config), ""):
        log.warning("ignoring an unknown key", file=str(path), key=key)
    return config


def _without_nulls(value: Any) -> Any:
    """A key without a value has its default."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _unknown_keys(value: Any, info: inspect.Type, path: str) -> Iterator[str]:
    if isinstance(info, inspect.VarTupleType) and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _unknown_keys(item, info.item_type, f"{path}[{position}]")
    elif isinstance(info, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in info.fields}
        for key, item in value.items():
            inner = f"{path}.{key}" if path else key
            yield from _unknown_keys(item, fields[key], inner) if key in fields else [inner]
