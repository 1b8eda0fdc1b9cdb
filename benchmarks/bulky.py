"""300 pods of a template of 900 KB: launched by one controller, and retried by the next."""

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, Figures, Program, Rig

_SIZE = 300


async def run(program: Program) -> Figures:
    """Two ninths of the template are an annotation, and the rest are variables."""
    pod = rig.template() | {"metadata": {"annotations": {"notes": "n" * 200_000}}}
    pod["spec"]["containers"][0]["env"] = [{"name": f"V{number}", "value": "v" * 100_000} for number in range(7)]
    async with rig.fresh() as bench:
        first = await bench.start(program)
        await bench.post(FRAMEWORKS, rig.framework("job", _SIZE, pod, retryPolicy={"maxRetryCount": 1}))
        await _has_all_pods(bench, attempt=0)
        launch_mb = first.peak_mb
        await first.stop()
        second = await bench.start(program)
        await bench.report("job-a-0", "Failed")
        await _has_all_pods(bench, attempt=1)
        log_mb = (first.log.stat().st_size + second.log.stat().st_size) / 1e6
        return {"first peak MB": launch_mb, "second peak MB": second.peak_mb, "log MB": log_mb}


async def _has_all_pods(bench: Rig, attempt: int) -> None:
    def is_done(framework: rig.Json) -> bool:
        found = framework.get("status", {}).get("attemptStatus", {})
        tasks = [task for role in found.get("taskRoleStatuses", ()) for task in role["taskStatuses"]]
        return found.get("id") == attempt and all(task["attemptStatus"]["podUID"] for task in tasks)

    await bench.poll(f"{FRAMEWORKS}/job", is_done, pause_sec=1)
