"""Refresh the parts of the docs that come from the code: the state diagrams.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from framework_controller.reconcile.admission.phases import PHASES
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.restart.phases import RUN_PHASES

DOCS = Path(__file__).parent
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _diagram(machine: Machine[Any]) -> Iterator[str]:
    yield from ("```mermaid", "stateDiagram-v2", f"    [*] --> {next(iter(machine.moves))}")
    for old, row in machine.moves.items():
        yield from (f"    {old} --> {new}: {when}" for new, when in row.items())
    yield "```"


_WRITERS: dict[str, Callable[[], Iterator[str]]] = {
    "phases": lambda: _diagram(PHASES),
    "restart": lambda: _diagram(RUN_PHASES),
}


def refreshed(page: str) -> str:
    return _PART.sub(lambda part: part[1] + "".join(f"{line}\n" for line in _WRITERS[part[2]]()) + part[3], page)


if __name__ == "__main__":
    for each in DOCS.glob("*.md"):
        each.write_text(refreshed(each.read_text(encoding="utf-8")), encoding="utf-8")
