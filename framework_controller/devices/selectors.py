"""Whether a device meets a selector, which is an expression in CEL. The answer is None where that cannot be told.

Any author can write one, and they are evaluated on the controller's only loop. So an expression is judged only if it is
short and has no loop, and only for so many devices that differ in what it reads.
"""

import functools
import logging
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from framework_controller.api import quantity
from framework_controller.devices.objects import Device

_LONGEST = 1000
_MOST_EVALUATIONS = 64
_LOOPS = frozenset(("all", "exists", "exists_one", "existsOne", "map", "filter", "reduce", "bind"))

# The name of a map, the domain and the name in it, and the value as the slice has it.
_Facts = tuple[tuple[str, str, str, tuple[str, object]], ...]


class Selector:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._words = frozenset(re.findall(r"\w+", expression))
        self._answers: dict[tuple[str, _Facts], bool | None] = {}

    def matches(self, driver: str, device: Device) -> bool | None:
        key = driver, self._facts(driver, device)
        if key not in self._answers and len(self._answers) < _MOST_EVALUATIONS and self._program:
            self._answers[key] = self._program(*key)
        return self._answers.get(key)

    def _facts(self, driver: str, device: Device) -> _Facts:
        """Only those that it names, so that devices which differ in nothing but their ids share an answer."""
        found = []
        for kind, entries in (("attributes", device.attributes), ("capacity", device.capacity)):
            for qualified, entry in entries.items():
                domain, _, name = qualified.rpartition("/")
                if name in self._words:
                    found += [(kind, domain or driver, name, (k, v)) for k, v in entry.items() if k in _SCALARS]
        return tuple(found)

    @functools.cached_property
    def _program(self) -> Callable[[str, _Facts], bool | None] | None:
        return _compiled(self._expression) if len(self._expression) <= _LONGEST and not self._words & _LOOPS else None


class _Ordered(NamedTuple):
    """A quantity or a version."""

    key: Any


def _quantity(text: object) -> _Ordered:
    if (amount := quantity.parse(text)) is None:
        raise ValueError(text)
    return _Ordered(amount)


def _version(text: object) -> _Ordered:
    """One with a pre-release is not judged."""
    return _Ordered(tuple(map(int, str(text).partition("+")[0].split("."))))


_SCALARS = ("string", "int", "bool", "version", "value")


def _compiled(expression: str) -> Callable[[str, _Facts], bool | None] | None:
    from celpy import celtypes  # it is slow to import, and most clusters never need it
    from celpy.celparser import CELParseError
    from celpy.evaluation import CELEvalError

    class Domains(celtypes.MapType):
        def __missing__(self, domain: object) -> celtypes.MapType:
            return celtypes.MapType()

    text, yes = celtypes.StringType, celtypes.BoolType
    values: dict[str, Callable[[Any], Any]] = dict(
        zip(_SCALARS, (text, celtypes.IntType, yes, _version, _quantity), strict=True)
    )
    functions: dict[str, Any] = {
        "quantity": _quantity,
        "semver": _version,
        "compareTo": lambda left, right: celtypes.IntType((left.key > right.key) - (left.key < right.key)),
        "isGreaterThan": lambda left, right: yes(left.key > right.key),
        "isLessThan": lambda left, right: yes(left.key < right.key),
        "major": lambda version: celtypes.IntType(version.key[0]),
        "minor": lambda version: celtypes.IntType(version.key[1]),
        "lowerAscii": lambda words: text(words.lower()),
        "upperAscii": lambda words: text(words.upper()),
    }
    try:
        program = _environment().program(_environment().compile(expression), functions=functions)
    except (CELParseError, RecursionError):
        return None

    def evaluate(driver: str, facts: _Facts) -> bool | None:
        maps: dict[str, Any] = {"attributes": Domains(), "capacity": Domains()}
        try:
            for kind, domain, name, (form, value) in facts:
                maps[kind].setdefault(text(domain), celtypes.MapType())[text(name)] = values[form](value)
            device = celtypes.MapType({text("driver"): text(driver), **{text(k): v for k, v in maps.items()}})
            answer = program.evaluate({"device": device})
        except (CELEvalError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            return None
        return bool(answer) if isinstance(answer, yes) else None

    return evaluate


@functools.cache
def _environment() -> Any:
    import celpy

    for name in ("celpy", "Environment", "Evaluator", "NameContainer", "Runner", "evaluation", "celtypes"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # it logs each expression, and each error
    return celpy.Environment()
