"""A link to an API server on loopback, which a test can cut."""

import contextlib
import socket
import threading

import yaml


class Relay:
    def __init__(self, space):
        config = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self._target = ("127.0.0.1", int(cluster["server"].rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        cluster["server"] = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.kubeconfig = space.directory / "relayed"
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self.is_cut = False  # nothing passes and nothing is closed, as when a VPN drops
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._target)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                if not self.is_cut:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
