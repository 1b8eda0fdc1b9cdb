"""Runs simulated schedules in batches. Those that have passed on this very code are not run again."""

import argparse
import hashlib
import multiprocessing
import sys
from pathlib import Path

from framework_controller.controller.main import collect_garbage_seldom
from tests.simulation.planted_bugs import BUGS
from tests.simulation.schedule import complaints, first_complaints
from tests.support.virtual_time import EPOCH, now

_ROOT = Path(__file__).resolve().parents[2]
_BATCH = 100
_SEARCHED = range(5000)  # for a seed that finds a planted bug


def _show(change):
    item = change.after
    status, metadata = item.get("status", {}), item["metadata"]
    if change.resource == "leases":
        return
    line = " ".join((item.get("spec", {}).get("nodeName", ""), status.get("phase", ""), status.get("reason", "")))
    if attempt := status.get("attemptStatus"):
        holders = [status, *(task for role in attempt["taskRoleStatuses"] for task in role["taskStatuses"])]
        line = f"{' | '.join(map(_brief, holders))} {status.get('gang', '')}"
    if change.resource == "frameworks" and change.by == "user":
        line = {key: value for key, value in item["spec"].items() if key != "taskRoles"}
        line |= {role["name"]: role["taskNumber"] for role in item["spec"]["taskRoles"]}
    fate = "removed" if change.removed else "deleting" if "deletionTimestamp" in metadata else ""
    print(f"{metadata['resourceVersion']:>4} {now() - EPOCH:8.2f} {change.by:10}", metadata["name"], end=" ")
    print(f"#{int(metadata['uid'])}", fate, line)


def _brief(holder):
    attempt = holder["attemptStatus"]
    code = (attempt["completionStatus"] or {}).get("code", "")
    return f"{attempt['id']} {holder['state'].removeprefix('Attempt')} {code}".strip()


def _record():
    """The file that lists the batches which have passed. Its name is a digest of the code that a schedule runs."""
    modules = (each for name, each in sys.modules.items() if name.startswith(("framework_controller", "tests.")))
    digest = hashlib.sha256()
    for path in sorted(Path(each.__file__) for each in modules if not each.__name__.endswith("planted_bugs")):
        digest.update(path.read_bytes())
    return _ROOT / ".simulated" / digest.hexdigest()[:16]


def _run(seeds, cores):
    record = _record()
    record.parent.mkdir(exist_ok=True)
    record.touch()
    known = set(record.read_text().splitlines())
    batches = [batch for at in range(0, len(seeds), _BATCH) if str(batch := seeds[at : at + _BATCH]) not in known]
    passed = len(seeds) - sum(map(len, batches))
    print(f"{passed} of {len(seeds)} schedules have passed before on this code ({record.name})", flush=True)
    with multiprocessing.Pool(cores, collect_garbage_seldom) as pool, record.open("a", buffering=1) as lines:
        for batch, failures in zip(batches, pool.imap(first_complaints, batches), strict=True):
            passed += len(batch) - len(failures)
            print(*failures or [batch], sep="\n", file=sys.stdout if failures else lines, flush=True)
            if batch.stop % 1000 == 0 or batch is batches[-1]:
                print(f"{passed} have passed, up to seed {batch[-1]}", flush=True)
    return passed == len(seeds)


def _find(name):
    (bug,) = (each for each in BUGS if each.plant.__name__ == name)
    seed = next(filter(bug.is_found_by, _SEARCHED), None)
    print("no schedule finds it" if seed is None else seed)
    return seed is not None


def _trace(seed):
    found = complaints(seed, _show)
    print(*found or ["it passes"], sep="\n")
    return not found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--seed", type=int, help="show that schedule, step by step")
    bugs = [each.plant.__name__ for each in BUGS]
    parser.add_argument("--find", metavar="BUG", choices=bugs, help="print a seed that finds that planted bug")
    flags = parser.parse_args()
    collect_garbage_seldom()
    if flags.find:
        return _find(flags.find)
    return (
        _run(range(flags.first, flags.first + flags.count), flags.cores) if flags.seed is None else _trace(flags.seed)
    )


if __name__ == "__main__":
    raise SystemExit(not main())
