"""The sandbox's private network: a bridge for the control plane, and a network namespace for each node.

There is no route out. The host reaches the API server through a relay on its loopback.
"""

import contextlib
import socket
import subprocess
import threading
from pathlib import Path

from pyroute2 import IPRoute

from framework_controller.sandbox.layout import API_ADDRESS, DNS_ADDRESS, GATEWAY, node_name


def node_address(number: int) -> str:
    return f"10.95.0.{100 + number}"


def pod_range(number: int) -> str:
    return f"10.94.{number}.0/24"


def build_hub(namespaces: dict[int, Path]) -> None:
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")  # of this namespace, not of the host
    with IPRoute() as ip:
        _bring_up(ip, "lo")
        ip.link("add", ifname="hub", kind="bridge", address=_hardware_address(0))
        hub = _bring_up(ip, "hub")
        for address, bits in ((GATEWAY, 24), (API_ADDRESS, 32), (DNS_ADDRESS, 32)):
            ip.addr("add", index=hub, address=address, prefixlen=bits)
    for number, path in namespaces.items():
        path.touch()
        attach(number, path)


def attach(number: int, path: Path) -> None:
    """Makes a new namespace for the node, which lives as long as the mount on that path."""
    subprocess.run(["unshare", f"--net={path}", "true"], check=True)
    with IPRoute() as ip, path.open() as namespace:
        for old in ip.link_lookup(ifname=node_name(number)):
            ip.link("del", index=old)
        inner = {"ifname": "eth0", "net_ns_fd": namespace.fileno(), "address": _hardware_address(number)}
        ip.link("add", ifname=node_name(number), kind="veth", peer=inner)
        ip.link("set", index=_bring_up(ip, node_name(number)), master=socket.if_nametoindex("hub"))
        ip.route("replace", dst=pod_range(number), gateway=node_address(number))


def set_link(number: int, is_up: bool) -> None:
    with IPRoute() as ip:
        ip.link("set", index=socket.if_nametoindex(node_name(number)), state="up" if is_up else "down")


def _hardware_address(number: int) -> str:
    """It is fixed, so that what the others remember of it still holds after a node has booted again."""
    return f"02:00:00:00:00:{number:02x}"


def join_hub(number: int) -> None:
    with IPRoute() as ip:
        _bring_up(ip, "lo")
        ip.addr("add", index=_bring_up(ip, "eth0"), address=node_address(number), prefixlen=24)
        ip.route("add", dst="default", gateway=GATEWAY)


def _bring_up(ip: IPRoute, name: str) -> int:
    index = socket.if_nametoindex(name)
    ip.link("set", index=index, state="up")
    return index


def relay(listener: socket.socket) -> None:
    """A socket keeps the namespace it was made in: this one accepts on the host, and connects inside."""
    while True:
        outer, _ = listener.accept()
        threading.Thread(target=_relay_one, args=(outer,), daemon=True).start()


def _relay_one(outer: socket.socket) -> None:
    with contextlib.suppress(OSError), outer, socket.create_connection((API_ADDRESS, 443)) as inner:
        upstream = threading.Thread(target=_copy, args=(outer, inner), daemon=True)
        upstream.start()
        _copy(inner, outer)
        upstream.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
