"""`-e NAME` passes on the shell's value. That may be a token, so it goes into a Secret which the job owns."""

import os
import re
import secrets
from dataclasses import dataclass, field
from typing import Any

from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission.roles import main_container, roles

_OPTION = "passed variables"  # which is no keyword of the SDK
_PREFIX = "frameworkenv-"
_NAME = re.compile(f"{_PREFIX}[0-9a-f]{{16}}")


@dataclass(frozen=True)
class Passed:
    values: dict[str, str] = field(default_factory=dict, repr=False)
    secret: str = field(default_factory=lambda: _PREFIX + secrets.token_hex(8))

    @property
    def as_flags(self) -> tuple[str, ...]:
        """Of `--env-from-secret`."""
        return tuple(f"{name}={self.secret}" for name in self.values)


def from_flags(options: dict[str, Any]) -> dict[str, Any]:
    """Only for the CLI. A service that hands its users' lists to the SDK must not give them its own variables."""
    items = options.get("env", ())
    names = [each for each in items if each.isidentifier() and each.isascii()]
    for name in names:
        if name not in os.environ:
            raise UserError(f"--env {name} must be {name}=VALUE, since this shell has exported no such variable")
        if any(each.startswith(f"{name}=") for each in items):
            raise UserError(f"--env gives {name} two values")
    passed = Passed({name: os.environ[name] for name in names})
    return options | {"env": [each for each in items if each not in names], _OPTION: passed} if names else options


def take(options: dict[str, Any]) -> Passed:
    passed: Passed = options.pop(_OPTION, None) or Passed()
    return passed


def secrets_of(framework: Json) -> set[str]:
    """Those that a submit has made, which each copy of the job must keep alive too."""
    return set(_NAME.findall(str(framework.get("spec"))))


def refer(framework: Json, passed: Passed) -> None:
    for main in map(main_container, roles(framework) if passed.values else ()):
        own = (
            {"name": name, "valueFrom": {"secretKeyRef": {"name": passed.secret, "key": name}}}
            for name in passed.values
        )
        main["env"] = [*own, *(each for each in main.get("env") or () if each.get("name") not in passed.values)]
