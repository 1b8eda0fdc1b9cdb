"""What only a cluster can tell. Whatever the user may not look at is taken to be in order."""

import functools
import json
import re
from collections.abc import Iterator

from framework_controller.api import barrier, names
from framework_controller.api.spec import TaskRole
from framework_controller.checks import taints
from framework_controller.checks.problem import Problem, suggestion
from framework_controller.checks.templates import all_containers, maps, part, pod_spec
from framework_controller.documents.manifest import Json
from framework_controller.documents.yaml_reader import FieldPath
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.pods import manifests

_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


class ClusterChecks:
    def __init__(self, client: Client, namespace: str, name: str, companions: list[Json]) -> None:
        """`companions` are applied together with the Framework, so they count as present."""
        self._client = client
        self._namespace = namespace
        self._name = name
        self._coming = {(each["kind"], each["metadata"].get("name")) for each in companions}
        self._is_missing = functools.cache(self._ask_if_missing)  # many variables and roles name the same Secret
        self._keys = functools.cache(self._ask_for_keys)

    def check(self, roles: list[tuple[FieldPath, TaskRole]], dry_run: bool) -> Iterator[Problem]:
        if ("Namespace", self._namespace) in self._coming:
            return
        if self._is_missing(f"/api/v1/namespaces/{self._namespace}"):
            yield Problem(
                ("metadata", "namespace"),
                f"{self._namespace} does not exist; `kubectl create namespace {self._namespace}` makes it",
            )
            return
        for role_path, role in roles:
            path = (*role_path, "task", "pod")
            if dry_run:
                yield from self._dry_run(role, path)
            yield from self._references(pod_spec(role), (*path, "spec"))
            yield from self._barrier_permission(role, (*path, "spec", "serviceAccountName"))
            yield from self._taints(pod_spec(role), (*path, "spec", "tolerations"))

    def _dry_run(self, role: TaskRole, path: FieldPath) -> Iterator[Problem]:
        pod = manifests.trial_pod(self._namespace, self._name, role)
        try:
            self._client.request("POST", f"/api/v1/namespaces/{self._namespace}/pods", pod, {"dryRun": "All"})
        except ApiError as error:
            if error.status in (None, 401):
                raise
            if error.status == 422 and error.fields:
                yield from (
                    Problem((*path, *field_path(field)), f"is refused: {fault}") for field, fault in error.fields
                )
            elif not (error.missing_permission or error.is_missing_account or error.is_name_taken):
                passing = error.may_pass or error.is_over_quota
                yield Problem(path, f"is refused: {error.message}", is_error=not passing)

    def _references(self, spec: Json, path: FieldPath) -> Iterator[Problem]:
        for where, kind, name, key in _referenced(spec):
            if (
                not isinstance(name, str)
                or "{{" in name
                or (kind, name) in self._coming
                or not re.fullmatch("[a-z0-9.-]+", name)
            ):
                continue
            if self._is_missing(address := f"/api/v1/namespaces/{self._namespace}/{kind.lower()}s/{name}"):
                text = f"names the {kind} {name}, which is not in the namespace {self._namespace}"
                yield Problem((*path, *where), text, is_error=where[0] != "imagePullSecrets")
            elif isinstance(key, str) and "{{" not in key and (hint := self._hint_if_lacking(address, key)):
                yield Problem((*path, *where, "key"), f"names the key {key[:70]}, which the {kind} {name} lacks{hint}")

    def _hint_if_lacking(self, path: str, key: str) -> str:
        if (keys := self._keys(path)) is None or key in keys:
            return ""
        return suggestion(key, keys) or f"; it has {names.some(keys, 5) or 'none'}"

    def _ask_for_keys(self, path: str) -> list[str] | None:
        try:
            return [*self._client.get(path).get("data", ())]
        except ApiError:
            return None

    def _barrier_permission(self, role: TaskRole, path: FieldPath) -> Iterator[Problem]:
        being_granted = any(kind.endswith("RoleBinding") for kind, _ in self._coming)
        if being_granted or not barrier.hand_written(role.task.pod):
            return
        account = str(pod_spec(role).get("serviceAccountName") or pod_spec(role).get("serviceAccount") or "default")
        try:
            review = json.loads(self._client.request("POST", *barrier.access_review(account, self._namespace)))
        except ApiError:
            return
        if not review["status"]["allowed"]:
            user = f"{barrier.ACCOUNT_PREFIX}{self._namespace}:{account}"
            yield Problem(
                path, f"does not suit the barrier: {barrier.missing_permission(user, 'get', self._namespace)}"
            )

    def _taints(self, spec: Json, path: FieldPath) -> Iterator[Problem]:
        """Only a warning: an autoscaler may add a node, or an admission plugin a toleration."""
        barring = taints.untolerated(spec, self._nodes)
        if barring and all(barring):
            yield Problem(path, f"leave no node, because of the taints {taints.listed(barring)}", is_error=False)

    @functools.cached_property
    def _nodes(self) -> list[Json]:
        return taints.nodes(self._client)

    def _ask_if_missing(self, path: str) -> bool:
        try:
            self._client.request("GET", path, headers=_METADATA_ONLY)
        except ApiError as error:
            if error.status in (None, 401):
                raise
            return error.status == 404
        return False


def field_path(field: str) -> FieldPath:
    """From the server's form, such as spec.containers[0].image."""
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"(?<=\[)[^\]]+|[^.\[\]]+", field))


def _referenced(spec: Json) -> Iterator[tuple[FieldPath, str, object, object]]:
    """Each object without which the pod cannot start: where it is named, its kind, its name and any key."""
    yield ("serviceAccountName",), "ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount"), None
    holders: list[tuple[FieldPath, Json, dict[str, tuple[str, str]]]] = []
    of_volume = {
        "secret": ("Secret", "secretName"),
        "configMap": ("ConfigMap", "name"),
        "persistentVolumeClaim": ("PersistentVolumeClaim", "claimName"),
    }
    holders += [(("volumes", position), volume, of_volume) for position, volume in maps(spec, "volumes")]
    of_variable = {
        key: (kind, "name")
        for kind, stem in (("Secret", "secret"), ("ConfigMap", "configMap"))
        for key in (f"{stem}Ref", f"{stem}KeyRef")
    }
    for where, container in all_containers(spec):
        holders += [((*where, "envFrom", position), each, of_variable) for position, each in maps(container, "envFrom")]
        holders += [
            ((*where, "env", position, "valueFrom"), part(each, "valueFrom"), of_variable)
            for position, each in maps(container, "env")
        ]
    for where, holder, sources in holders:
        for key, (kind, name_key) in sources.items():
            if not part(holder, key).get("optional"):
                yield (*where, key), kind, part(holder, key).get(name_key), part(holder, key).get("key")
    for position, secret in maps(spec, "imagePullSecrets"):
        yield ("imagePullSecrets", position), "Secret", secret.get("name"), None
