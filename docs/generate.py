"""Refresh the parts of the docs that come from the code: the state diagrams and the rules.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from framework_controller.reconcile.admission.phases import PHASES
from framework_controller.reconcile.advance.transitions import LIFECYCLE
from framework_controller.reconcile.judge import RULES, Rule
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.restart.phases import RUN_PHASES, RunPhase

DOCS = Path(__file__).parent
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _diagram(machine: Machine[Any]) -> Iterator[str]:
    yield from ("```mermaid", "stateDiagram-v2", f"    [*] --> {next(iter(machine.moves))}")
    for old, row in machine.moves.items():
        yield from (f"    {old} --> {new}: {when}" for new, when in row.items())
    yield "```"


def _rules() -> Iterator[str]:
    for number, rule in enumerate(RULES, 1):
        path = Path(inspect.unwrap(rule.test).__code__.co_filename).relative_to(DOCS.parent).as_posix()
        yield f"{number}. {rule.name}{_when(rule)}: [`{rule.test.__name__}`](../{path})"


def _when(rule: Rule) -> str:
    """Nothing for a rule that is asked until the attempt ends."""
    asked = [each for each in RunPhase if each in rule.asked_in]
    skipped = [each for each in RunPhase if each not in rule.asked_in and each is not RunPhase.ENDED]
    if not skipped:
        return " (also after the attempt has ended)" if RunPhase.ENDED in asked else ""
    return f" (while {' or '.join(asked)})" if len(asked) <= len(skipped) else f" (not while {' or '.join(skipped)})"


_WRITERS: dict[str, Callable[[], Iterator[str]]] = {
    "states": lambda: _diagram(LIFECYCLE),
    "phases": lambda: _diagram(PHASES),
    "restart": lambda: _diagram(RUN_PHASES),
    "rules": _rules,
}


def refreshed(page: str) -> str:
    return _PART.sub(lambda part: part[1] + "".join(f"{line}\n" for line in _WRITERS[part[2]]()) + part[3], page)


if __name__ == "__main__":
    for each in DOCS.glob("*.md"):
        each.write_text(refreshed(each.read_text(encoding="utf-8")), encoding="utf-8")
