"""Pretend GPUs as devices that pods claim. A kubelet starts such a pod only once a driver on its node has agreed.

This is that driver. It speaks the kubelet's two gRPC services, and has nothing to prepare.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import proto

from framework_controller.sandbox.furnishing import GPU_DRIVER

_SOCKET = Path("/var/lib/kubelet/plugins_registry/gpus.sock")


class _Empty(proto.Message):  # type: ignore[misc]
    pass


class _PluginInfo(proto.Message):  # type: ignore[misc]
    kind = proto.Field(proto.STRING, number=1)
    name = proto.Field(proto.STRING, number=2)
    versions = proto.RepeatedField(proto.STRING, number=4)


class _Claim(proto.Message):  # type: ignore[misc]
    uid = proto.Field(proto.STRING, number=2)


class _Claims(proto.Message):  # type: ignore[misc]
    claims = proto.RepeatedField(_Claim, number=1)


class _Results(proto.Message):  # type: ignore[misc]
    claims = proto.MapField(proto.STRING, _Empty, number=1)


def _agree(request: bytes) -> Any:
    return _Results(claims={each.uid: _Empty() for each in _Claims.deserialize(request).claims})


_SERVICES: dict[str, dict[str, Callable[[bytes], Any]]] = {
    "pluginregistration.Registration": {
        "GetInfo": lambda _: _PluginInfo(kind="DRAPlugin", name=GPU_DRIVER, versions=["v1.DRAPlugin"]),
        "NotifyRegistrationStatus": lambda _: _Empty(),
    },
    "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {"NodePrepareResources": _agree, "NodeUnprepareResources": _agree},
}


def _handler(answer: Callable[[bytes], Any]) -> Any:
    return grpc.unary_unary_rpc_method_handler(
        lambda request, _: answer(request), response_serializer=lambda reply: type(reply).serialize(reply)
    )


def main() -> None:
    server = grpc.server(ThreadPoolExecutor(2))
    for service, methods in _SERVICES.items():
        handlers = {name: _handler(answer) for name, answer in methods.items()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    _SOCKET.parent.mkdir(parents=True, exist_ok=True)
    server.add_insecure_port(f"unix://{_SOCKET}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
