"""Notifications, to servers on loopback."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.build import job, unscheduled
from tests.support.kubelets import finish, run_all
from tests.support.waiting import until


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            (server.messages if server.is_up else server.refused).append(message)
            self.send_response(200 if server.is_up else 503)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.refused, server.is_up = [], [], True
        server.url = f"json://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def deliveries(status):
    return [each["delivery"] for each in status.get("notifications", {}).get("latest", ())]


def test_each_message_arrives_once_across_a_failover_and_a_dead_destination_delays_none(space, hook, tmp_path):
    (tmp_path / "url").write_bytes(f"\ufeff{hook.url}\r\n".encode())
    with contextlib.closing(socket.create_server(("127.0.0.1", 0))) as silent:
        destinations = {
            "team": {"urlFile": str(tmp_path / "url"), "namespaces": [space.name]},
            "dead": {"url": f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=3600", "namespaces": ["*"]},
        }
        leader = space.start_controller(elected=True, destinations=destinations).says("watching Frameworks")
        space.start_controller(elected=True, destinations=destinations)
        for name, to in (("unheard", "dead"), ("job", "team")):
            space.create(job(unscheduled(), name=name, notify={"to": to}))
            run_all(space, name)
        space.when(lambda status: deliveries(status) == ["Sent"])

        hook.is_up = False
        finish(space, space.pods()["job-a-0"], 1, "<!channel> it broke")
        finish(space, space.pods()["unheard-a-0"])
        assert deliveries(space.completed("unheard")) == ["Pending", "Pending"]
        until(lambda: hook.refused)
        leader.kill()
        hook.is_up = True
        space.when(lambda status: deliveries(status) == ["Sent", "Sent"])
    assert [(each["title"], each["type"]) for each in hook.messages] == [
        (f"{space.name}/job has started", "success"),
        (f"{space.name}/job has failed", "failure"),
    ]
    assert hook.messages[1]["message"].endswith("<\u200b!channel> it broke")
