"""Run the benchmarks: the subjects of each case take turns. Prints medians, ranges and ratios."""

import argparse
import asyncio
import statistics
from collections import defaultdict
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import (
    barriers,
    baseline,
    bulky,
    collapse,
    commands,
    events,
    faults,
    gangs,
    launching,
    page,
    reactions,
    recovery,
    replay,
    rig,
    scale,
    sharing,
    soak,
    teams,
    vast,
    waiting,
)
from benchmarks.rig import OURS, Figures, Program, Results
from framework_controller import logs
from framework_controller.api.network import Place

Subjects = dict[str, Callable[[], Coroutine[Any, Any, Figures]]]

_REPLAYS = ("replay", "nodes-trace")  # they run no controller as a program


def cases(programs: list[Program], seed: int = 0, places: dict[str, Place] | None = None) -> dict[str, Subjects]:
    """Each run has a fresh sandbox. Ratios are to a case's first subject."""
    return {
        "many": {each.label: partial(scale.many, each) for each in programs},
        "huge": {f"{size} tasks": partial(scale.huge, size) for size in (1000, 10_000)},
        "bulky": {each.label: partial(bulky.run, each) for each in programs},
        "collapse": {each.label: partial(collapse.run, each) for each in programs},
        "vast": {f"{size} nodes": partial(vast.run, size) for size in (500, 5000)},
        "soak": {"ours": soak.run},
        "idle": {"ours": scale.idle},
        "release": {"hand-written": partial(barriers.release, False), "added": partial(barriers.release, True)},
        "barrier": {"added": barriers.added_process},
        "crowd": {"ours": barriers.crowd},
        "failover": {"ours": reactions.failover},
        "explanation": {"ours": reactions.explanation},
        "notification": {"ours": reactions.notification},
        "gangs": {each.label: partial(gangs.run, each, seed) for each in programs},
        "decision": {name: partial(waiting.decision, name) for name in waiting.CLUSTERS},
        "waiting": {"ours": waiting.one_admission},
        "shares": {
            f"{nodes} nodes, {kind}": partial(sharing.teams, seed, nodes, kind == "deadlines")
            for nodes in (64, 32)
            for kind in ("deadlines", "none")
        },
        "racks": {
            "blind": partial(sharing.racks, places, seed, sees_racks=False),
            "without waiting": partial(sharing.racks, places, seed, sees_racks=True, patience_sec=0),
            "ours": partial(sharing.racks, places, seed, sees_racks=True),
        },
        "racks-decision": {f"{busy:.0%} busy": partial(sharing.decision, places, seed, busy) for busy in (0, 0.7, 1)},
        "claims": {each.label: partial(teams.claims, each, seed) for each in programs},
        "cli": {"ours": commands.run},
        "ui": {"ours": page.run},
    }


def cases_in_one_sandbox(programs: list[Program]) -> dict[str, Callable[[int], Results]]:
    """Those that take long to set up. Each is given the number of repeats."""
    return {
        "launch": lambda repeats: asyncio.run(launching.measure(programs, launching.AMPLE_QPS, repeats)),
        "launch-stock": lambda repeats: asyncio.run(launching.measure(programs, launching.STOCK_QPS, repeats)),
        **{
            f"event-{size}": lambda repeats, size=size: asyncio.run(events.measure(programs, size, repeats))
            for size in events.SIZES
        },
        "list": lambda repeats: asyncio.run(commands.long_list(repeats)),
        **recovery.cases(programs),
        "reclaim": partial(recovery.one_after_another, teams.reclaim, programs),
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
                f"  {subject:22} {name:28} {median:8.2f}  {f'({min(values):.2f} to {max(values):.2f})':22} {ratio}",
                flush=True,
            )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    choices = f"{', '.join(_names())}, or recovery for all of those"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {choices} (default: all)")
    parser.add_argument("--repeats", type=int, help="default: 5, and 1 for soak")
    parser.add_argument("--only", action="append", metavar="SUBJECT", help="such as ours; may be repeated")
    parser.add_argument(
        "--baseline",
        default=baseline.DEFAULT,
        metavar="COMMIT",
        help="whose controller takes turns with ours, or '' for none (default: %(default)s)",
    )
    parser.add_argument(
        "--peer", type=Path, metavar="PROGRAM", help="another Framework controller, run with no rate limit"
    )
    parser.add_argument("--trace", type=Path, metavar="FILE", help="for replay: a CSV file of submit,gpus,duration")
    parser.add_argument(
        "--faults", type=Path, metavar="FILE", help="for nodes-trace: one of start,end,node,class,fault"
    )
    parser.add_argument("--topology", type=Path, metavar="FILE", help="for racks: one of node,block,rack")
    parser.add_argument("--nodes", type=int, default=15, help="for replay: of 8 GPUs each (default: 15)")
    return parser


def _names() -> list[str]:
    return [*cases([]), *cases_in_one_sandbox([]), *_REPLAYS]


def _of_recovery() -> list[str]:
    return [each for each in recovery.cases([]) if each.startswith("recovery-")]


def _run(case: str, programs: list[Program], repeats: int, only: list[str] | None, places: dict[str, Place]) -> Results:
    if measure_all := cases_in_one_sandbox([each for each in programs if not only or each.label in only]).get(case):
        return measure_all(repeats)
    results: Results = defaultdict(lambda: defaultdict(list))
    for seed in range(repeats):
        for subject, measure in cases(programs, seed, places)[case].items():
            if not only or subject in only:
                rig.add(results, subject, asyncio.run(measure()))
    return results


def _replay_faults(path: Path | None, repeats: int) -> Results:
    trace, results = faults.read(path) if path else faults.invented(), defaultdict(lambda: defaultdict(list))
    for seed in range(repeats):
        rig.add(results, "ours", faults.measure(trace, seed))
    return results


def main() -> None:
    parser = _parser()
    flags = parser.parse_args()
    logs.configure("benchmarks", level="error")
    wanted = [each for case in flags.cases for each in (_of_recovery() if case == "recovery" else [case])]
    if unknown := set(wanted) - {*_names()}:
        parser.error(f"no such case: {', '.join(unknown)}")
    try:
        places = sharing.read(flags.topology)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    has_subjects = not wanted or {*wanted} - {*_REPLAYS}
    earlier = has_subjects and flags.baseline and baseline.program(flags.baseline)
    unlimited = {"kubeClientQps": 10_000, "kubeClientBurst": 10_000}
    peer = flags.peer and Program("peer", (str(flags.peer.absolute()),), unlimited)
    programs = [each for each in (peer, earlier, OURS) if each]
    for case in wanted or _names():
        if case not in _REPLAYS:
            report(case, _run(case, programs, flags.repeats or (1 if case == "soak" else 5), flags.only, places))
            continue
        try:
            if case == "replay":
                replay.report(flags.trace, flags.nodes)
            else:
                report(case, _replay_faults(flags.faults, flags.repeats or 5))
        except (OSError, ValueError) as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
