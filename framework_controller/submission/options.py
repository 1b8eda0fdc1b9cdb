"""The options of `submit`, as the SDK's callers see them. Each is the flag of that name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict

Kind = Literal["tfjob", "pytorchjob", "mpijob", "job"]
Value = str | int | float
Pairs = Mapping[str, Value] | Sequence[str]  # or as on the command line, each KEY=VALUE
Duration = str | float  # such as "2h", or seconds


class SubmitOptions(TypedDict, total=False):
    """`frameworkctl submit KIND --help` describes each."""

    name: str
    image: str
    workers: int
    gpus: int
    cpu: Value
    memory: str
    shm: str
    code: str | Path
    code_claim: str
    code_image: str
    pip: str | Path
    image_pull_secret: Sequence[str]
    env: Pairs
    env_from_secret: Sequence[str]
    label: Pairs
    annotation: Pairs
    resource: Pairs
    service_account: str
    user: str | int
    keep_entrypoint: bool
    pod_template: str | Path
    selector: Pairs
    toleration: Sequence[str]
    data: Sequence[str]
    working_dir: str
    sync_mode: Literal["git"]
    sync_source: str
    sync_branch: str
    sync_image: str
    tensorboard: bool
    tensorboard_image: str
    tensorboard_cpu: Value
    tensorboard_memory: str
    logdir: str
    logs: str
    metric: Sequence[str] | Mapping[str, str | None]
    best: str
    notify: str
    after: Sequence[str]
    after_any: Sequence[str]
    gang: bool
    queue: str
    priority: int
    priority_class: str
    preemptible: bool
    spare_nodes: int
    time: Duration
    retry: int
    restart_in_place: bool
    hang_timeout: Duration  # or "auto"
    save_signal: str
    checkpoint_pattern: str
    save_timeout: Duration
    requeue: Duration
    within: str
    hold_on_failure: Duration
    fail_on: Sequence[str]
    progress_pattern: str
    node_check: str
    grace: Duration
    # For a tfjob:
    ps: int
    ps_gpus: int
    chief: bool
    evaluator: bool
    # For a pytorchjob:
    nproc_per_node: str | int
    # For an mpijob:
    slots: int
    launcher_is_worker: bool
    launcher_cpu: Value
    launcher_memory: str
    ssh_directory: str
    # Of the call itself:
    project: str | Path | Literal[False]
    validate: bool
