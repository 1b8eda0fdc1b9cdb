"""The text of `injector.sh`. Only checked role names and parsed addresses go in, so none of it can be shell code."""

import ipaddress
import re

from framework_controller.api.names import NAME_PATTERN
from framework_controller.errors import UserError

_HEADER = "#!/bin/sh\n# Source this, with FB_<ROLE>_PORT set for each role.\n"


def script(addresses: dict[str, list[str]]) -> str:
    return _HEADER + "".join(_role_lines(role, ips) for role, ips in addresses.items())


def _role_lines(role: str, ips: list[str]) -> str:
    if not re.fullmatch(NAME_PATTERN, role):
        raise UserError(f"the role name {role!r} cannot be part of a variable's name")
    prefix = "FB_" + role.upper().replace("-", "_")
    port = f"${{{prefix}_PORT:-}}"
    endpoints = ",".join(f"{_host(role, ip)}:{port}" for ip in ips)
    warning = f"injector.sh: {prefix}_PORT is not set, so {prefix}_ADDRESSES has no ports"
    lines = [
        "",
        *([f'[ -n "{port}" ] || echo "{warning}" >&2'] if ips else []),
        f'export {prefix}_IPS="{",".join(ips)}"',
        f'export {prefix}_ADDRESSES="{endpoints}"',
        f'echo "{prefix}_IPS=${{{prefix}_IPS}}"',
        f'echo "{prefix}_ADDRESSES=${{{prefix}_ADDRESSES}}"',
    ]
    return "\n".join(lines) + "\n"


def _host(role: str, ip: str) -> str:
    try:
        if "%" not in ip:  # an IPv6 zone may be any text
            return f"[{ip}]" if ipaddress.ip_address(ip).version == 6 else ip
    except ValueError:
        pass
    raise UserError(f"a task of the role {role} has the podIP {ip!r}, which is not an IP address")
