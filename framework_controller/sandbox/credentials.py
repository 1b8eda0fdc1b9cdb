"""A fresh certificate, keys and token for each sandbox."""

import base64
import os
import secrets
from pathlib import Path

import yaml

from framework_controller.sandbox.layout import API_ADDRESS, Blueprint, Layout

CONTEXT = "framework-sandbox"


def write(layout: Layout, blueprint: Blueprint) -> None:
    import trustme

    authority = trustme.CA()
    serving = authority.issue_cert("127.0.0.1", "localhost", API_ADDRESS, "kubernetes.default.svc")
    authority.cert_pem.write_to_path(layout.state / "ca.crt")
    serving.cert_chain_pems[0].write_to_path(layout.state / "api.crt")
    serving.private_key_pem.write_to_path(layout.state / "api.key")
    trustme.CA().private_key_pem.write_to_path(layout.state / "accounts.key")
    token = secrets.token_hex(24)
    (layout.state / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")

    outer = f"https://127.0.0.1:{blueprint.port}"
    inner = f"https://{API_ADDRESS}" if blueprint.nodes else outer
    _write_kubeconfig(layout.inner_kubeconfig, inner, authority.cert_pem.bytes(), token)
    _write_kubeconfig(layout.kubeconfig, outer, authority.cert_pem.bytes(), token)
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        os.chown(layout.kubeconfig, int(os.environ["SUDO_UID"]), -1)


def _write_kubeconfig(path: Path, server: str, authority: bytes, token: str) -> None:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority).decode()}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": CONTEXT, "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
    }
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(yaml.safe_dump(kubeconfig))
