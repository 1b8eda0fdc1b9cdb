"""`python -m tests.simulation [COUNT]` runs that many schedules on every core; `--seed N` shows one, step by step."""

import argparse
import multiprocessing

from framework_controller.controller.main import collect_garbage_seldom
from tests.simulation.schedule import complaints
from tests.support.virtual_time import EPOCH, now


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    flags = parser.parse_args()
    seeds = range(flags.first, flags.first + flags.count) if flags.seed is None else [flags.seed]
    collect_garbage_seldom()
    passed = 0
    with multiprocessing.Pool() as pool:
        results = pool.imap(complaints, seeds, chunksize=20) if flags.seed is None else [complaints(flags.seed, _show)]
        for done, (seed, found) in enumerate(zip(seeds, results, strict=True), 1):
            passed += not found
            if found:
                print(f"seed {seed}: {found[0]}", flush=True)
            if done % 1000 == 0 or done == len(seeds):
                print(f"{passed} of {done} schedules passed", flush=True)
    raise SystemExit(passed < len(seeds))


if __name__ == "__main__":
    main()
