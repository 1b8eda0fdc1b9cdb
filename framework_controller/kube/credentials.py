"""The one place that decides how the API server is reached and trusted, and who we are to it.

The Kubernetes client library takes longer to import than most commands take to run. So it is loaded only for what it
is needed for: plugins, auth-providers and a pod's own account.
"""

import base64
import contextlib
import copy
import math
import ssl
import tempfile
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from framework_controller import times
from framework_controller.kube import kubeconfig, proxies
from framework_controller.kube.errors import ApiError
from framework_controller.kube.kubeconfig import Json
from framework_controller.kube.location import Location, own_namespace

_STATIC_KEYS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


@dataclass(frozen=True)
class Identity:
    """What one request is sent with. Connections must not be shared between two TLS contexts."""

    headers: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext


@dataclass(frozen=True)
class _Trust:
    """All in PEM."""

    verifies: bool = True
    authority: bytes | None = None
    certificate: bytes | None = None
    key: bytes | None = None


class Credentials:
    """Tokens and certificates rotate, so they are read again and again. The server never changes."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._lock = threading.Lock()
        self._issued: Json = {}  # by the user's plugin, as fields of a kubeconfig's user
        self._issued_until = 0.0
        self._tls: tuple[_Trust | None, ssl.SSLContext] | None = None
        try:
            self._as_read = kubeconfig.read(location.kubeconfig, location.context) if location.kubeconfig else None
            self._context = copy.deepcopy(self._as_read)  # the library keeps refreshed OIDC tokens in it
            self.host = self._renew()
        except Exception as error:  # the library lets errors of YAML, files, TLS and plugins through as they come
            raise location.unusable(error) from error
        self.server_name: str | None = self._context.cluster.get("tls-server-name") if self._context else None
        named_proxy = self._context.cluster.get("proxy-url") if self._context else None
        self.proxy: str | None = named_proxy or proxies.from_environment(self.host)
        namespace = self._context.namespace if self._context else own_namespace() if location.in_cluster else None
        self.namespace = namespace or "default"

    @property
    def is_due(self) -> bool:
        """Whether `identity` would read files, and perhaps wait for a plugin."""
        return time.time() >= self._due_at

    def identity(self) -> Identity:
        if self.is_due:
            with self._lock:
                try:
                    if self.is_due:
                        self._reread()
                        self._renew()
                except Exception as error:
                    raise ApiError.no_credentials(self._location.unusable(error)) from error
        return self._identity

    def refused(self, identity: Identity) -> None:
        """The server has answered 401 to it."""
        if identity is self._identity:
            self._due_at = self._issued_until = 0.0

    def _reread(self) -> None:
        if self._as_read and self._location.kubeconfig:
            with contextlib.suppress(Exception):  # someone may be rewriting the file
                latest = kubeconfig.read(self._location.kubeconfig, self._as_read.name)
                if latest != self._as_read and latest.cluster.get("server") == self._as_read.cluster.get("server"):
                    self._as_read, self._context, self._issued_until = latest, copy.deepcopy(latest), 0.0

    def _renew(self) -> str:
        """Returns the server's address."""
        cluster, user, expiry = Json(), Json(), math.inf
        if self._context:
            cluster, user = self._context.cluster, self._context.user
            if "exec" in user and not any(key in user for key in _STATIC_KEYS):
                if time.time() >= self._issued_until:
                    self._issued, self._issued_until = _run_plugin(user["exec"], cluster)
                user, expiry = user | self._issued, self._issued_until
        elif self._location.in_cluster:
            cluster, user = _of_own_pod()
        if not (host := str(self._location.address or cluster.get("server", "")).rstrip("/")):
            raise ValueError("its cluster names no server")
        trust = _trust(cluster, user) if host.startswith("https:") else None
        if self._tls is None or self._tls[0] != trust:  # the same one while nothing has changed keeps its connections
            self._tls = trust, _tls_context(trust)
        login = _authorization(user, host)
        self._identity = Identity((*([("Authorization", login)] if login else []), *_impersonation(user)), self._tls[1])
        self._due_at = min(time.time() + times.CREDENTIALS_REREAD_SEC, expiry)
        return host


def _trust(cluster: Json, user: Json) -> _Trust:
    def content(fields: Json, key: str) -> bytes | None:
        if f"{key}-data" in fields:
            return base64.b64decode(fields[f"{key}-data"])
        return Path(fields[key]).read_bytes() if key in fields else None

    pair = content(user, "client-certificate"), content(user, "client-key")
    return _Trust(not cluster.get("insecure-skip-tls-verify"), content(cluster, "certificate-authority"), *pair)


def _tls_context(trust: _Trust | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go, an intermediate CA may be the one that is trusted, and old CAs need not pass the strict checks.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    if trust is None:
        return context
    if not trust.verifies:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif trust.authority:
        context.load_verify_locations(cadata=trust.authority.decode("ascii", "ignore"))
    else:
        import certifi

        context.load_default_certs()
        context.load_verify_locations(certifi.where())  # Python on macOS may know of no others
    if trust.certificate:
        with tempfile.TemporaryDirectory() as folder:  # ssl takes a key only from a file
            (pair := Path(folder, "pair.pem")).write_bytes(trust.certificate + b"\n" + (trust.key or b""))
            context.load_cert_chain(pair)
    return context


def _authorization(user: Json, host: str) -> str | None:
    if "auth-provider" in user and (token := _from_provider(user["auth-provider"], host)):
        return token.strip()
    # The file wins in kubectl, since a program keeps it fresh.
    if token := Path(user["tokenFile"]).read_text() if "tokenFile" in user else user.get("token"):
        return f"Bearer {str(token).strip()}"
    if "username" in user and "password" in user:
        return "Basic " + base64.b64encode(f"{user['username']}:{user['password']}".encode()).decode()
    if "auth-provider" in user:
        raise ValueError(f"the auth-provider {user['auth-provider'].get('name')} gave no token; log in again")
    return None


def _from_provider(provider: Json, host: str) -> str | None:
    from kubernetes.client.configuration import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    parts: Json = {"cluster": {"server": host}, "user": {"auth-provider": provider}}
    parts["context"] = {"cluster": "only", "user": "only"}
    document = {f"{kind}s": [{"name": "only", kind: fields}] for kind, fields in parts.items()}
    KubeConfigLoader(document, "only").load_and_set(configuration := Configuration())
    return configuration.api_key.get("BearerToken")


def _of_own_pod() -> tuple[Json, Json]:
    """As a kubeconfig's cluster and user."""
    from kubernetes.client.configuration import Configuration
    from kubernetes.config import incluster_config

    incluster_config.load_incluster_config(configuration := Configuration(), try_refresh_token=False)
    cluster = {"server": configuration.host, "certificate-authority": configuration.ssl_ca_cert}
    return cluster, {"token": configuration.api_key["BearerToken"].partition(" ")[2]}


def _run_plugin(settings: Json, cluster: Json) -> tuple[Json, float]:
    """What it issues, and when that expires."""
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    failure = f"the credential plugin {settings.get('command')}"
    try:
        status = ExecProvider(ConfigNode("exec", settings), None, ConfigNode("cluster", cluster)).run()
    except FileNotFoundError as error:
        raise ValueError(f"{failure} is not installed. {settings.get('installHint') or ''}".strip()) from error
    except AttributeError as error:  # the library trips over its own error when the plugin wrote to the terminal
        raise ValueError(f"{failure} failed; its output is above") from error
    except Exception as error:
        raise ValueError(f"{failure} failed: {str(error).removeprefix('exec: ')}") from error
    issued = {"token": status["token"]} if status.get("token") else {}
    if (certificate := status.get("clientCertificateData")) and (key := status.get("clientKeyData")):
        pair = {"client-certificate-data": certificate, "client-key-data": key}
        issued |= {name: base64.b64encode(text.encode()).decode() for name, text in pair.items()}
    if not issued:
        raise ValueError(f"{failure} gave neither a token nor a certificate with its key")
    expiry = status.get("expirationTimestamp")
    return issued, datetime.fromisoformat(expiry).timestamp() if expiry else math.inf


def _impersonation(user: Json) -> list[tuple[str, str]]:
    values = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups", ())}
    values |= {f"Extra-{quote(key, safe='')}": each for key, each in user.get("as-user-extra", {}).items()}
    return [(f"Impersonate-{name}", str(value)) for name, each in values.items() for value in each if value]
