"""/healthz, /readyz and /metrics. They are served by threads, so that they can tell of a loop that is stuck."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from framework_controller import times
from framework_controller.controller.listening import listen

Check = Callable[[], str | None]  # says what is wrong, if anything

_POLL_SEC = 0.1  # the server notices its end no sooner, and a handover waits for that


class Heartbeat:
    def __init__(self) -> None:
        self._last = time.monotonic()

    async def run(self) -> None:
        while True:
            self._last = time.monotonic()
            await asyncio.sleep(1)

    def problem(self) -> str | None:
        silence = time.monotonic() - self._last
        return f"the event loop has been stuck for {silence:.0f} s" if silence > times.STUCK_LOOP_SEC else None


@contextlib.contextmanager
def serving(address: str, checks: dict[str, Check], registry: CollectorRegistry) -> Iterator[int]:
    """Yields the port. `checks` are by path."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._reply(200, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in checks:
                problem = checks[path]()
                self._reply(503 if problem else 200, f"{problem or 'ok'}\n".encode())
            else:
                self._reply(404, b"try /healthz, /readyz or /metrics\n")

        def _reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
            with contextlib.suppress(OSError):  # the prober has given up
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listen(address, "--http-address")
    with server:
        threading.Thread(target=server.serve_forever, args=(_POLL_SEC,), daemon=True).start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.shutdown()  # on a closed socket, the thread would spin
