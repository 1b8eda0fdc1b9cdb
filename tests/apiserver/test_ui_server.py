"""What `frameworkctl ui` refuses, and how it starts."""

import socket
from urllib.parse import urlsplit

import urllib3

from tests.support import programs
from tests.support.browser import serve
from tests.support.build import job
from tests.support.editor import kubeconfig_of_editor
from tests.support.waiting import until

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def ask(method, url, **headers):
    return urllib3.request(method, url, headers=headers, redirect=False, retries=False)


def test_a_request_needs_the_token_a_loopback_name_and_the_pages_own_origin(space):
    uid = space.create(job())["metadata"]["uid"]
    program = serve(space)
    address = program.address
    parts, own = urlsplit(address), f"jobs/{space.name}/job"
    origin, wrong = f"http://{parts.netloc}", f"http://{parts.netloc}/{'0' * 32}/"
    stop = f"{own}/stop?uid={uid}"
    refused = [
        *(ask("GET", base + path) for base in (origin + "/", wrong) for path in ("", own, "static/live.js", "é")),
        *(ask("GET", wrong + path, Origin=origin, **UPGRADE) for path in (own, f"{own}/log")),
        ask("POST", wrong + stop, Origin=origin),
        *(ask("GET", address, Host=host) for host in ("example.com", f"127.0.0.1.example.com:{parts.port}")),
        *(
            ask(method, address + path, **others, **headers)
            for method, path, headers in (("POST", stop, {}), ("GET", own, UPGRADE), ("GET", f"{own}/log", UPGRADE))
            for others in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:6006"})
        ),
    ]
    assert {each.status for each in refused} == {403}
    assert not any(parts.path.encode() in each.data for each in refused)
    assert [ask("GET", address + stop).status, ask("POST", f"{address}{own}/exec", Origin=origin).status] == [404, 404]
    assert ask("GET", f"{address}static/..%2Fgate.py").status in (403, 404)
    assert space.get("frameworks/job")["spec"]["executionType"] == "Start"

    shown = ask("GET", address + own, Host="localhost:1234")  # as through a tunnel
    assert (shown.status, "Set-Cookie" in shown.headers) == (200, False)
    for answer in (shown, refused[0]):
        policy = answer.headers["Content-Security-Policy"]
        assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (
            True,
            True,
            False,
        )
    assert ask("POST", address + stop, Origin=origin).json() == {}
    assert space.get("frameworks/job")["spec"]["executionType"] == "Stop"
    listening = [each.local for each in programs.sockets_of(program.process.pid) if not each.remote_port]
    assert listening == [f"0100007F:{parts.port:04X}"]  # 127.0.0.1, as the kernel writes it


def test_the_browser_is_given_an_address_that_works_once_and_has_no_token(space, tmp_path):
    (opener := tmp_path / "opener").write_text(
        f'#!/bin/sh\necho "$1" >{tmp_path}/new; mv {tmp_path}/new {tmp_path}/opened\n'
    )
    opener.chmod(0o755)
    program = serve(space, "-n", space.name, BROWSER=opener)
    until((tmp_path / "opened").exists)
    invitation, root = (tmp_path / "opened").read_text().strip(), urlsplit(program.address).path
    assert root.strip("/") not in invitation
    assert ask("GET", invitation).headers["Location"] == f"{root}?namespace={space.name}"
    assert ask("GET", invitation).status == 403


def test_what_keeps_it_from_starting_or_acting_is_named(space):
    editor = kubeconfig_of_editor(space)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for arguments, cause in (
            (["--port", port], f"cannot listen on port {port}: Address already in use"),
            (["-n", "default"], "ask an admin for the role `edit` there, or choose another namespace with -n"),
            (["nothing"], "there is no Framework nothing"),
        ):
            done = programs.run("frameworkctl", "ui", "--no-browser", *arguments, KUBECONFIG=editor)
            assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True), done.stderr
    address = serve(space, KUBECONFIG=editor).address
    answer = ask("POST", f"{address}jobs/default/job/delete", Origin=f"http://{urlsplit(address).netloc}")
    assert (
        'Could not delete job: frameworks.frameworkcontroller.microsoft.com "job" is forbidden'
        in answer.json()["error"]
    )
