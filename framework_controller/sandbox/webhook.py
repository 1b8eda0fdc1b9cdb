"""An admission webhook. Pods never pull, as there is no registry, and the Python images get the environment mounted."""

import base64
import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from framework_controller.sandbox import images, tools
from framework_controller.sandbox.layout import NODE_HOST, NODE_WORKSPACE, Layout

Json = dict[str, Any]

_ADDRESS = ("127.0.0.1", 8443)  # in the sandbox's own network
_WITH_WORKSPACE = (images.PYTHON, *images.OF_ENVIRONMENTS)
_MOUNTS = (
    (
        "sandbox-python",
        NODE_HOST,
        images.HOST_MOUNT,
        (*_WITH_WORKSPACE, images.BARRIER, images.GIT, images.WITH_ENTRYPOINT),
    ),
    ("sandbox-workspace", NODE_WORKSPACE, images.WORKSPACE_MOUNT, _WITH_WORKSPACE),
    # At its own path, which its programs have built in.
    *(
        (f"sandbox-{name}", tools.place_of_environment(name), str(tools.place_of_environment(name)), (image,))
        for image, name in images.OF_ENVIRONMENTS.items()
    ),
)


def configuration(layout: Layout) -> Json:
    authority = base64.b64encode((layout.state / "ca.crt").read_bytes()).decode()
    webhook = {
        "name": "images.sandbox.localhost",
        "clientConfig": {"url": f"https://{_ADDRESS[0]}:{_ADDRESS[1]}/", "caBundle": authority},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "sandbox-images"},
        "webhooks": [webhook],
    }


def serve(layout: Layout) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(layout.state / "api.crt", layout.state / "api.key")
    with _Server(_ADDRESS, _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.serve_forever()


def _furnished(spec: Json) -> Json:
    for container in (*spec.get("initContainers", ()), *(spec.get("containers") or ())):
        container["imagePullPolicy"] = "Never"
        repository = container.get("image", "").removeprefix("docker.io/").removesuffix(":latest")
        for name, source, target, repositories in _MOUNTS:
            mounts = container.get("volumeMounts", [])
            if repository in repositories and all(each["name"] != name for each in mounts):
                container["volumeMounts"] = [*mounts, {"name": name, "mountPath": target, "readOnly": True}]
                if all(each["name"] != name for each in spec.setdefault("volumes", [])):
                    spec["volumes"].append({"name": name, "hostPath": {"path": str(source), "type": "Directory"}})
    return spec


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without asking DNS for its own name


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = json.dumps([{"op": "replace", "path": "/spec", "value": _furnished(request["object"]["spec"])}])
        answer = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
        body = json.dumps(review | {"response": {"uid": request["uid"], **answer}}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
