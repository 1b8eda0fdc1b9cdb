"""What kubectl accepts, the controller's client accepts, and so does the blocking one of the CLI and the barrier."""

import asyncio
import base64
import contextlib
import json
import os
import ssl
import subprocess
import sys

import pytest
import trustme
import yaml
from aiohttp import web

from framework_controller import times
from framework_controller.errors import UserError
from framework_controller.kube import kubeconfig, proxies
from framework_controller.kube.blocking import Client
from framework_controller.kube.connection import connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import Location
from tests.support.loopback import serving
from tests.support.proxies import proxying

ROOT_CA = trustme.CA()
CA = ROOT_CA.create_child_ca()
NAME = "cluster.test"
PAST, FUTURE = "2000-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
PLUGIN = """
import json, sys
turn, *later = json.load(open(sys.argv[1]))
json.dump(later, open(sys.argv[1], "w"))
print(json.dumps({"apiVersion": "v1", "kind": "X", "status": turn})) if type(turn) is dict else sys.exit(turn)
"""


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


def config(cluster, user=None, name="a", **context):
    parts = {"cluster": cluster, "user": user or {}, "context": {"cluster": name, "user": name, **context}}
    return {f"{key}s": [{"name": name, key: value}] for key, value in parts.items()} | {"current-context": name}


class Rig:
    """A TLS server, which answers with what it learnt of the client."""

    def __init__(self, directory, is_blocking, stack):
        self.directory, self.path = directory, directory / "config"
        self.refusals = []  # statuses for the next requests
        self.refused_token = None
        self._is_blocking, self._stack = is_blocking, stack

    async def serve(self, identify=None):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (identify or CA.issue_cert("127.0.0.1", NAME).configure_cert)(tls)
        ROOT_CA.configure_trust(tls)
        tls.verify_mode = ssl.CERT_OPTIONAL
        self.address = await self._stack.enter_async_context(serving(self._handle, tls))
        self.cluster = {"server": self.address, "certificate-authority-data": encoded(ROOT_CA.cert_pem)}

    async def _handle(self, request):
        if self.refusals:
            return web.Response(status=self.refusals.pop(), headers={"Retry-After": "0"})
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        certificate = request.transport.get_extra_info("peercert")
        seen = {"token": token, "certificate": certificate and certificate["subjectAltName"][0][1]}
        seen["as"] = [f"{key}: {value}" for key, value in request.headers.items() if key.startswith("Impersonate")]
        seen["port"] = request.transport.get_extra_info("peername")[1]
        return web.json_response(seen, status=401 if token == self.refused_token else 200)

    def write(self, user=None, **cluster):
        self.path.write_text(
            yaml.safe_dump(config(self.cluster | {k.replace("_", "-"): v for k, v in cluster.items()}, user))
        )

    async def connect(self, user=None, **cluster):
        self.write(user, **cluster)
        location = Location(str(self.path), None, False, None)
        self._client = (
            Client(location) if self._is_blocking else await self._stack.enter_async_context(connect(location))
        )
        return self

    async def ask(self):
        send = self._client.request
        return json.loads(await (asyncio.to_thread(send, "GET", "/") if self._is_blocking else send("GET", "/")))

    def plugin(self, *turns):
        """Each run of it takes the next turn: a status to print, or a complaint to fail with."""
        (self.directory / "turns").write_text(json.dumps(turns))
        return {
            "exec": {
                "apiVersion": "v1",
                "command": sys.executable,
                "args": ["-c", PLUGIN, str(self.directory / "turns")],
            }
        }


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=[True, False], ids=["blocking", "asynchronous"])
async def rig(request, tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        made = Rig(tmp_path, request.param, stack)
        await made.serve()
        yield made


async def test_an_intermediate_ca_is_enough_and_a_strangers_is_not(rig):
    await rig.connect({"token": "t"}, certificate_authority_data=encoded(CA.cert_pem))
    assert (await rig.ask())["token"] == "t"
    await rig.connect(certificate_authority_data=encoded(trustme.CA().cert_pem))
    with pytest.raises(ApiError, match="certificate verify failed"):
        await rig.ask()


async def test_an_old_ca_that_fails_the_strict_checks(rig):
    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=rig.directory, check=True, capture_output=True)

    (rig.directory / "extensions").write_text("subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=none\n")
    openssl("req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=old")
    openssl("req -newkey rsa:2048 -nodes -keyout api.key -out api.csr -subj /CN=api")
    openssl("x509 -req -in api.csr -CA ca.crt -CAkey ca.key -set_serial 1 -extfile extensions -out api.crt")
    with pytest.raises(subprocess.CalledProcessError):
        openssl("verify -x509_strict -CAfile ca.crt api.crt")
    await rig.serve(lambda tls: tls.load_cert_chain(rig.directory / "api.crt", rig.directory / "api.key"))
    await rig.connect({"token": "t"}, certificate_authority_data="", certificate_authority="ca.crt")
    assert (await rig.ask())["token"] == "t"


async def test_the_servers_name_may_differ_from_its_address(rig):
    await rig.serve(CA.issue_cert(NAME).configure_cert)
    await rig.connect({"token": "t"}, tls_server_name=NAME)
    assert (await rig.ask())["token"] == "t"


async def test_impersonation(rig):
    await rig.connect(
        {"token": "t", "as": "u", "as-uid": "1", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    )
    expected = ["User: u", "Uid: 1", "Group: a", "Group: b", "Extra-x%2Fy: z"]
    assert (await rig.ask())["as"] == [f"Impersonate-{each}" for each in expected]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("is_in_environment", [False, True])
async def test_a_proxy_with_a_password(rig, scheme, is_in_environment, monkeypatch):
    async def ask_with(password):
        proxy = f"{scheme}://me:{password}@{address}"
        monkeypatch.setenv("HTTPS_PROXY", proxy if is_in_environment else "")
        server = rig.address.replace("127.0.0.1", NAME)
        return await (await rig.connect({"token": "t"}, server=server, proxy_url=not is_in_environment and proxy)).ask()

    async with proxying(scheme, "me:p@ss") as (address, asked):
        assert ((await ask_with("p%40ss"))["token"], asked) == ("t", [NAME])
        with pytest.raises(ApiError, match="no answer") as raised:
            await ask_with("secret")
        assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("server", "exempt", "is_proxied"),
    [
        ("10.1.2.3:6443", "", True),
        ("10.1.2.3:6443", "example.com, 10.0.0.0/8", False),
        ("11.1.2.3", "10.0.0.0/8", True),
        ("[fd00::1]", "fd00::/8", False),
        ("api.example.com", ".example.com", False),
        ("api.example.com", "*.example.com", False),
        ("api.example.com", "api.example.com:443", False),
        ("badexample.com", "example.com", True),
        ("api.example.com", "x,*", False),
        ("127.0.0.1:6443", "", False),
        ("localhost:6443", "", False),
    ],
)
def test_no_proxy(server, exempt, is_proxied, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert proxies.from_environment(f"https://{server}") == ("http://proxy:3128" if is_proxied else None)


def certificate(name):
    issued = ROOT_CA.issue_cert(name)
    return {
        "clientCertificateData": issued.cert_chain_pems[0].bytes().decode(),
        "clientKeyData": issued.private_key_pem.bytes().decode(),
    }


@pytest.mark.parametrize(("kind", "issue"), [("token", lambda name: {"token": name}), ("certificate", certificate)])
async def test_a_plugin_is_run_again_when_what_it_issued_has_expired_and_not_before(rig, kind, issue, monkeypatch):
    monkeypatch.setattr(times, "CREDENTIALS_REREAD_SEC", 0)
    turns = [issue(name) | {"expirationTimestamp": end} for name, end in (("a", PAST), ("b", PAST), ("c", FUTURE))]
    await rig.connect(rig.plugin(*turns, "run once too often"))
    assert [(await rig.ask())[kind] for _ in range(3)] == ["b", "c", "c"]


async def test_a_token_that_is_refused_is_renewed_and_the_request_goes_through(rig):
    rig.refused_token = "old"
    await rig.connect(rig.plugin({"token": "old"}, {"token": "new"}))
    assert (await rig.ask())["token"] == "new"
    await rig.connect({"token": "old"})
    with pytest.raises(ApiError, match="401"):
        await rig.ask()
    rig.write({"token": "rotated"})
    assert (await rig.ask())["token"] == "rotated"


async def test_a_failed_plugin_is_an_error_with_its_output_and_nothing_is_sent(rig):
    with pytest.raises(UserError, match=r"credential plugin .* failed: .*log in first"):
        await rig.connect(rig.plugin("log in first"))
    with pytest.raises(UserError, match="gave neither a token"):
        await rig.connect(rig.plugin({}))
    with pytest.raises(UserError, match=r"no-such-plugin is not installed\. Ask an admin"):
        await rig.connect({"exec": {"apiVersion": "v1", "command": "no-such-plugin", "installHint": "Ask an admin"}})
    await rig.connect(rig.plugin({"token": "a", "expirationTimestamp": PAST}, "session expired", {"token": "b"}))
    with pytest.raises(ApiError, match="session expired"):
        await rig.ask()
    assert (await rig.ask())["token"] == "b"


async def test_a_switch_of_context_or_a_broken_file_does_not_move_a_running_program(rig, monkeypatch):
    monkeypatch.setattr(times, "CREDENTIALS_REREAD_SEC", 0)
    await rig.connect({"token": "mine"})
    for text in (yaml.safe_dump(config({"server": "https://127.0.0.1:1"}, {"token": "other"}, name)) for name in "ab"):
        rig.path.write_text(text)
        assert (await rig.ask())["token"] == "mine"


async def test_429_is_waited_out_on_one_connection_but_not_for_ever(rig):
    first = await (await rig.connect()).ask()
    rig.refusals = [429] * 3
    assert await rig.ask() == first
    rig.refusals = [429] * 10
    with pytest.raises(ApiError, match="429"):
        await rig.ask()


def test_of_several_files_the_first_wins_and_empty_or_missing_ones_are_skipped(tmp_path):
    contents = {
        "empty": "",
        "unset": yaml.safe_dump({"current-context": "", "contexts": None}),
        "one/first": "\ufeff" + yaml.safe_dump(config({"server": "one"}, {"tokenFile": "token"}, namespace="team")),
        "namesake": yaml.safe_dump(config({"server": "other"})),
        "last": yaml.safe_dump(config({"server": "two"}, {"exec": {"command": "./login"}}, name="b")),
    }
    (tmp_path / "one").mkdir()
    for name, text in contents.items():
        (tmp_path / name).write_text(text, encoding="utf-8", newline="\r\n")
    paths = os.pathsep.join(["", *(str(tmp_path / name) for name in ("missing", *contents))])
    user = {"tokenFile": str(tmp_path / "one/token")}
    assert kubeconfig.read(paths, None) == kubeconfig.Context("a", "team", {"server": "one"}, user)
    assert kubeconfig.read(paths, "b").user == {"exec": {"command": str(tmp_path / "login")}}
    with pytest.raises(ValueError, match="no context c; it has a, b"):
        kubeconfig.read(paths, "c")
