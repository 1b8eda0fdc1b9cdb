"""Start, stop and inspect a sandbox."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from framework_controller.api import names
from framework_controller.errors import UserError
from framework_controller.kube.apply import apply
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from framework_controller.sandbox import (
    cgroups,
    credentials,
    furnishing,
    images,
    outages,
    preflight,
    supervisor,
    tools,
    webhook,
)
from framework_controller.sandbox.components import python_module
from framework_controller.sandbox.furnishing import GPU
from framework_controller.sandbox.layout import Blueprint, Layout, node_name

_START_TIMEOUT_SEC = 600
_POLL_SEC = 0.1
_PASSED_ON = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH", "TMPDIR", "GOGC")  # no proxy or other cluster


class Sandbox:
    def __init__(self, layout: Layout, progress: tools.Progress = lambda _: None) -> None:
        self.layout = layout
        self._progress = progress
        self._supervisor: subprocess.Popen[bytes] | None = None

    @property
    def is_up(self) -> bool:
        """Its processes hold the lock, so this is never stale."""
        if not self.layout.lock.exists():
            return False
        with self.layout.lock.open() as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint.read(self.layout)

    @property
    def kubectl(self) -> Path:
        return Path(self.blueprint.control_plane_tools) / "bin" / "kubectl"

    @property
    def location(self) -> Location:
        return Location(str(self.layout.kubeconfig), None, False, None)

    def client(self) -> Client:
        return Client(self.location)

    def up(
        self,
        nodes: int,
        gpus: int = 0,
        controller: bool = True,
        manager_qps: int = 1000,
        kubernetes: str = preflight.NEWEST_KUBERNETES,
        claims: bool = False,
        racks: int = 0,
    ) -> None:
        """Start it, and wait until it is ready. It ends with this process, unless `detach` is called."""
        preflight.check(nodes)
        self.layout.root.mkdir(parents=True, exist_ok=True)
        with self.layout.lock.open("a+") as lock, _reserved_port(listens=nodes > 0) as listener:
            if not _try_lock(lock, fcntl.LOCK_EX):
                raise UserError(f"a sandbox is already up in {self.layout.root}; `frameworkctl sandbox down` ends it")
            lock.truncate(0)
            port = listener.getsockname()[1]
            self._prepare(
                kubernetes,
                nodes,
                port,
                gpus=gpus,
                claims=claims,
                racks=racks,
                controller=controller,
                manager_qps=manager_qps,
            )
            self._progress(f"Starting Kubernetes {kubernetes} with {nodes} node{'s' * (nodes != 1)}")
            self._spawn(lock.fileno(), listener.fileno())
        try:
            self._furnish()
        except BaseException:
            self.down()
            raise

    def detach(self) -> None:
        assert self._supervisor
        assert self._supervisor.stdin
        self._supervisor.stdin.write(supervisor.DETACH)
        self._supervisor.stdin.close()

    def down(self) -> None:
        """Returns once nothing of it is left, but for its logs and the shared directory."""
        if not self.layout.lock.exists():
            return
        with self.layout.lock.open("r+") as lock:
            if self._supervisor and self._supervisor.stdin and not self._supervisor.stdin.closed:
                self._supervisor.stdin.close()
            elif not _try_lock(lock, fcntl.LOCK_EX):
                _terminate_supervisor(lock.read(), self.layout)
            fcntl.flock(lock, fcntl.LOCK_EX)
            supervisor.clean_up(self.layout)  # in case the supervisor was killed
        if self._supervisor:
            self._supervisor.wait()

    def furnish_namespace(self, namespace: str) -> None:
        """Make it if it is missing, with the barrier's account and the shared claim."""
        client = self.client()
        manifests: list[Json] = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}]
        for manifest in manifests + furnishing.barrier_account(namespace) + furnishing.shared_claim(namespace):
            apply(client, manifest, namespace)
        self._await("a service account", lambda: client.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/default"))

    def entering(self) -> list[str]:
        """Put before a command, this runs it where pods can reach it, at GATEWAY. It needs the inner kubeconfig."""
        supervisor_pid = self.layout.lock.read_text()
        (inside,) = Path(f"/proc/{supervisor_pid}/task/{supervisor_pid}/children").read_text().split()
        return ["nsenter", f"--net=/proc/{inside}/ns/net"]

    def load_image(self, archive: Path) -> None:
        blueprint = self.blueprint
        for number in blueprint.node_numbers:
            images.load(Path(blueprint.node_tools), self.layout.node(number), archive)

    def break_node(self, node: str, how: str) -> None:
        """`power` ends all of its processes at once. `network` cuts it off, and they run on."""
        self._ask(how, node)

    def mend_node(self, node: str) -> None:
        """Returns once it is ready again."""
        self._ask(outages.MEND, node)
        client, mended_at = self.client(), datetime.now(UTC)

        def has_called() -> bool:
            """Kubernetes may not have noticed yet that it was away, and then still says that it is ready."""
            lease = client.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}")
            return datetime.fromisoformat(lease["spec"]["renewTime"]) > mended_at

        self._await(node, lambda: has_called() and node in self.ready_nodes())
        self._advertise_gpus(node)  # a kubelet that starts anew takes them away

    def ready_nodes(self) -> list[str]:
        return [
            node["metadata"]["name"]
            for node in self.client().get("/api/v1/nodes")["items"]
            if any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])
        ]

    def _prepare(self, kubernetes: str, nodes: int, port: int, **options: Any) -> None:
        layout = self.layout
        supervisor.clean_up(layout)
        if layout.kubeconfig.exists():
            raise UserError(f"{layout.kubeconfig} is in the way; give the sandbox a directory of its own")
        cgroup = "framework-sandbox-" + hashlib.sha256(bytes(layout.root)).hexdigest()[:8]
        blueprint = Blueprint(
            kubernetes=kubernetes,
            nodes=nodes,
            **options,
            port=port,
            control_plane_tools=str(tools.control_plane(preflight.KUBERNETES_VERSIONS[kubernetes], self._progress)),
            node_tools=str(tools.node(self._progress)) if nodes else "",
            workspace=str(Path.cwd()),
            host_paths=[str(path) for path in images.host_paths()],
            cgroups=[str(path) for path in cgroups.plan(cgroup)] if nodes else [],
        )
        shutil.rmtree(layout.logs, ignore_errors=True)
        for private in (layout.logs, layout.state):
            private.mkdir(mode=0o700)
        layout.blueprint.write_bytes(msgspec.json.encode(blueprint))
        credentials.write(layout, blueprint)
        if nodes:
            layout.shared.mkdir(exist_ok=True)
            layout.shared.chmod(0o1777)
            images.write_archive(layout.images, Path(blueprint.node_tools), images.host_paths())

    def _spawn(self, lock: int, listener: int) -> None:
        environment = {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
        environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 starts there only if it is told to
        with (self.layout.logs / "supervisor.log").open("ab") as log:
            self._supervisor = subprocess.Popen(
                python_module("framework_controller.sandbox.supervisor", self.layout.root, lock, listener),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd="/",
                env=environment | {"KUBECONFIG": str(self.layout.inner_kubeconfig)},
                pass_fds=(lock, listener),
                start_new_session=True,
            )

    def _furnish(self) -> None:
        blueprint, client = self.blueprint, self.client()
        self._await("the API server", lambda: client.get("/api/v1/namespaces/default/serviceaccounts/default"))
        manifests = furnishing.barrier_account("default") + furnishing.user_roles()
        if blueprint.nodes:
            manifests += [webhook.configuration(self.layout), *furnishing.shared_claim("default")]
        for manifest in manifests:
            apply(client, manifest, "default")
        if blueprint.controller:
            self._await("the controller", lambda: client.get(names.frameworks_path()))
        if not blueprint.nodes:
            return
        self._await("the webhook", lambda: _webhook_applies(client))
        claim = f"/api/v1/namespaces/default/persistentvolumeclaims/{furnishing.SHARED_CLAIM}"
        self._await("the shared volume", lambda: client.get(claim)["status"]["phase"] == "Bound")
        self._await("the nodes", lambda: _untainted_nodes(client) == len(self.ready_nodes()) == blueprint.nodes)
        for number in blueprint.node_numbers:
            self._advertise_gpus(node_name(number))

    def _advertise_gpus(self, node: str) -> None:
        if self.blueprint.claims:
            for manifest in (furnishing.gpu_class(), furnishing.gpu_slice(node, self.blueprint.gpus)):
                apply(self.client(), manifest, "")
        elif count := self.blueprint.gpus:
            patch = {"status": {"capacity": {GPU: str(count)}, "allocatable": {GPU: str(count)}}}
            headers = {"Content-Type": "application/merge-patch+json"}
            self.client().request("PATCH", f"/api/v1/nodes/{node}/status", patch, headers=headers)

    def _ask(self, action: str, node: str) -> None:
        numbers = {node_name(number): number for number in self.blueprint.node_numbers}
        if node not in numbers:
            raise UserError(f"the sandbox has no node {node}; it has {', '.join(numbers) or 'none'}")
        if trouble := outages.ask(self.layout, action, numbers[node]):
            raise UserError(f"the sandbox failed to change {node}: {trouble}")

    def _await(self, what: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_SEC
        while self._supervisor is None or self._supervisor.poll() is None:
            try:
                if is_ready():
                    return
            except ApiError:
                pass
            if time.monotonic() > deadline:
                raise UserError(f"the sandbox gave up waiting for {what}; see {self.layout.logs}")
            time.sleep(_POLL_SEC)
        failure = self.layout.failure
        raise UserError(f"the sandbox failed: {failure.read_text() if failure.exists() else f'see {self.layout.logs}'}")


def _reserved_port(listens: bool) -> socket.socket:
    """Without nodes the API server binds it too, which Linux allows as long as this socket does not listen."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    if listens:
        reserved.listen(1024)
    return reserved


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _terminate_supervisor(pid: str, layout: Layout) -> None:
    if not pid:
        raise UserError("the sandbox is still starting; interrupt the command that starts it")
    own = os.fsencode(f"\0{supervisor.__name__}\0{layout.root}\0")  # if it was killed, its id may be another's by now
    try:
        if own in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(int(pid), signal.SIGTERM)
    except (FileNotFoundError, ProcessLookupError):
        pass  # it was killed, and the rest is following


def _untainted_nodes(client: Client) -> int:
    return sum(not node["spec"].get("taints") for node in client.get("/api/v1/nodes")["items"])


def _webhook_applies(client: Client) -> bool:
    pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "probe", "image": images.PYTHON}]}}
    reply = client.request("POST", "/api/v1/namespaces/default/pods", pod, {"dryRun": "All"})
    return bool(json.loads(reply)["spec"]["containers"][0]["imagePullPolicy"] == "Never")
