"""Run the benchmarks: each subject of each case in a fresh sandbox, in turns. Prints medians, ranges and ratios."""

import argparse
import asyncio
import statistics
from collections import defaultdict
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import barriers, commands, gangs, launching, page, reactions, recovery, replay, rig, scale, waiting
from benchmarks.rig import OURS, Figures, Program, Results
from framework_controller import logs

Subjects = dict[str, Callable[[], Coroutine[Any, Any, Figures]]]

_STOCK_QPS, _AMPLE_QPS = 20, 1000


def cases(programs: list[Program], seed: int = 0) -> dict[str, Subjects]:
    """Ratios are to a case's first subject."""

    def launch(qps: int) -> Subjects:
        controllers = {each.label: partial(launching.controller, each, qps) for each in programs}
        return {"the limit": partial(launching.limit, qps), **controllers}

    return {
        "launch": launch(_AMPLE_QPS) | {"Indexed Job": launching.indexed_job},
        "launch-stock": launch(_STOCK_QPS),
        "many": {each.label: partial(scale.many, each) for each in reversed(programs)},
        "huge": {f"{size} tasks": partial(scale.huge, size) for size in (1000, 10_000)},
        "idle": {"ours": scale.idle},
        "release": {"hand-written": partial(barriers.release, False), "added": partial(barriers.release, True)},
        "crowd": {"ours": barriers.crowd},
        "failover": {"ours": reactions.failover},
        "explanation": {"ours": reactions.explanation},
        "gangs": {each.label: partial(gangs.run, each, seed) for each in reversed(programs)},
        "decision": {name: partial(waiting.decision, name) for name in waiting.CLUSTERS},
        "waiting": {"ours": waiting.one_admission},
        "cli": {"ours": commands.run},
        "ui": {"ours": page.run},
    }


def report(case: str, results: Results) -> None:
    print(f"\n{case}")
    bases: dict[str, float] = {}
    for subject, figures in results.items():
        for name, values in figures.items():
            median = statistics.median(values)
            ratio = f"x{median / bases[name]:.2f}" if bases.get(name) else ""
            bases.setdefault(name, median)
            print(
                f"  {subject:14} {name:16} {median:8.2f}  {f'({min(values):.2f} to {max(values):.2f})':22} {ratio}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    choices = f"{', '.join([*cases([]), 'replay', *recovery.CASES])}, or recovery for all of those"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {choices} (default: all)")
    parser.add_argument("--repeats", type=int, help="default: 3, and 5 for recovery")
    parser.add_argument("--only", action="append", metavar="SUBJECT", help="such as ours; may be repeated")
    parser.add_argument(
        "--peer", type=Path, metavar="PROGRAM", help="another Framework controller, run with no rate limit"
    )
    parser.add_argument("--trace", type=Path, metavar="FILE", help="for replay: a CSV file of submit,gpus,duration")
    parser.add_argument("--nodes", type=int, default=15, help="for replay: of 8 GPUs each (default: 15)")
    flags = parser.parse_args()
    logs.configure("benchmarks", level="error")
    unlimited = {"kubeClientQps": 10_000, "kubeClientBurst": 10_000}
    programs = [OURS, *([Program("peer", (str(flags.peer.absolute()),), unlimited)] if flags.peer else [])]
    known = [*cases(programs), "replay"]
    wanted = [each for case in flags.cases for each in (recovery.CASES if case == "recovery" else [case])]
    if unknown := set(wanted) - {*known, *recovery.CASES}:
        parser.error(f"no such case: {', '.join(unknown)}")
    for case in wanted or [*known, *recovery.CASES]:
        if case == "replay":
            try:
                replay.report(flags.trace, flags.nodes)
            except (OSError, ValueError) as error:
                parser.error(str(error))
            continue
        if case in recovery.CASES:
            report(case, recovery.CASES[case](flags.repeats or 5))
            continue
        results: Results = defaultdict(lambda: defaultdict(list))
        for seed in range(flags.repeats or 3):
            for subject, measure in cases(programs, seed)[case].items():
                if not flags.only or subject in flags.only:
                    rig.add(results, subject, asyncio.run(measure()))
        report(case, results)


if __name__ == "__main__":
    main()
