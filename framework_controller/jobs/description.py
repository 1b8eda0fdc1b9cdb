"""The text of `frameworkctl get`, and how a Job prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from framework_controller.api import codes, goodput
from framework_controller.jobs import layout
from framework_controller.jobs.metrics import shown

if TYPE_CHECKING:
    from framework_controller.jobs.job import Job

MOST_TASKS = 40
_TAIL_LINES = 3
_ALWAYS_COUNTED = ("Pending", "Running", "Retrying", "Succeeded", "Failed", "Stopped")

_Table = tuple[Sequence[str], Sequence[Sequence[object]]]


def describe(job: "Job", most_tasks: float = MOST_TASKS, hints: Sequence[str] = ()) -> list[str]:
    """With more tasks than `most_tasks`, they are counted by role. `hints` follow its message."""
    sections = [[f"{f'{key}:':<11}{value}" for key, value in _summary(job).items()]]
    sections += [layout.wrapped(text) for text in [absence([job])] if text]
    if figures := [(name, *map(shown, (e.last, e.min, e.max))) for name, e in job.metrics.items()]:
        sections.append(layout.table(("METRIC", "LAST", "MIN", "MAX"), figures))
    if job.tasks and len(job.tasks) <= most_tasks:
        sections.append(layout.table(*_tasks(job)))
    elif job.tasks:
        sections.append([*layout.table(*_roles(job)), "(-o wide lists every task)"])
    sections += [[*layout.wrapped(text, f"{label}: ", "  "), *hints] for label, text in _message(job).items()]
    status = job.document.get("status") or {}
    if failures := _failures(status.get("attemptStatus", {}), "  "):
        sections.append(["Failed tasks, in the order they ended:", *failures])
    if earlier := status.get("previousAttempts"):
        sections.append(["Earlier attempts:", *(line for attempt in earlier for line in _attempt(attempt))])
    return layout.paragraphs(sections)


def as_html(job: "Job") -> str:
    return layout.html(_summary(job) | _message(job), *(_tasks if len(job.tasks) <= MOST_TASKS else _roles)(job))


def time_spent(job: "Job") -> str:
    """Its goodput, and what that comes from. Empty before it has been admitted."""
    if not any(job.seconds_spent.get(each) for each in goodput.HOLDING_GPUS):
        return ""
    parts = (f"{layout.length(seconds)} {activity}" for activity, seconds in job.seconds_spent.items() if seconds)
    if job.goodput is None:
        return f"unknown, since it has run again and shows no steps ({', '.join(parts)})"
    return f"{'at most ' * (job.step is None)}{layout.percent(job.goodput)} ({', '.join(parts)})"


def spread(job: "Job") -> str:
    tasks = [task for task in job.tasks if task.node] if job.spread else []
    nodes = len({task.node for task in [each for each in tasks if each.gpus] or tasks})
    levels = (f"{count} of {label}" for label, count in sorted(job.spread.items(), key=lambda pair: pair[::-1]))
    return f"{nodes} node{'s' * (nodes != 1)}, in {', '.join(levels)}" if nodes else ""


def origin(job: "Job") -> dict[str, str]:
    """Where it comes from, and where its record goes."""
    notify = job.document["spec"].get("notify")
    told = ((job.document.get("status") or {}).get("notifications") or {}).get("latest") or ()
    failed = next((f"; a message was not sent: {e['text']}" for e in reversed(told) if e["delivery"] == "Failed"), "")
    commit, _, is_dirty = (job.commit or "").partition("-")
    facts = {
        "Submitter": job.submitter and f"{job.submitter[:200]} (as its client says)",
        "Command": job.command and " ".join(job.command.split())[:500],
        "Commit": commit[:64] + ", with changes that were not committed" * bool(is_dirty),
        "Logs": job.log_claim and f"{job.log_folder} on the claim {job.log_claim}",
        "Notifies": notify and notify["to"] + failed,
    }
    return {key: " ".join(text.split()) for key, text in facts.items() if text}


def absence(jobs: Iterable["Job"]) -> str:
    """Empty while a controller is at work."""
    if not (since := next((job.known_until for job in jobs if job.known_until), None)):
        return ""
    ago = layout.duration(datetime.fromtimestamp(since, UTC))
    return f"No controller is at work. The last was seen {ago} ago; states and times are as of then, and nothing moves."


def _message(job: "Job") -> dict[str, str]:
    if not job.message or (job.succeeded and not job.failed_tasks):
        return {}
    label = "Note" if job.status == "Running" else "Waiting" if job.code is None else "Now"
    return {"Ended" if job.completed else label: job.message}


def _summary(job: "Job") -> dict[str, object]:
    gang, stored_gang = job.document["spec"].get("gang"), (job.document.get("status") or {}).get("gang") or {}
    summary = {
        "Name": job.name,
        "Namespace": job.namespace,
        "Status": layout.status(job.status),
        "Sweep": job.sweep and f"{job.sweep}, with " + " ".join(f"{key}={each}" for key, each in job.values.items()),
        "Duration": layout.length(job.duration_sec),
        "Attempt": job.attempt or None,
        "Restarts": job.restarts and f"{job.restarts} in place",
        "Step": None if job.step is None else str(job.step),
        "Goodput": time_spent(job),
        "GPUs": job.gpus or None,
        "Queue": gang
        and f"{stored_gang.get('queue') or gang.get('queue')}, priority {gang.get('priority')}"
        + ", preemptible" * bool(gang.get("preemptible")),
        "Team": job.team != job.namespace and job.team,
        "Spread": spread(job),
        "Estimate": job.estimated_start and f"starts within {layout.at_most(job.estimated_start)}",
        **origin(job),
    }
    return {key: value if key == "Status" else layout.plain(str(value)) for key, value in summary.items() if value}


def _tasks(job: "Job") -> _Table:
    rows = [
        (
            task.pod_name,
            task.status,
            layout.duration(task.started, task.ended),
            "yes" if task.is_chief else "-",
            task.gpus,
            task.node or "-",
            task.retries,
        )
        for task in job.tasks
    ]
    return ("NAME", "STATUS", "AGE", "CHIEF", "GPUS", "NODE", "RETRIES"), rows


def _roles(job: "Job") -> _Table:
    counts = Counter((task.role, task.status) for task in job.tasks)
    roles = dict.fromkeys(task.role for task in job.tasks)
    words = dict.fromkeys((*_ALWAYS_COUNTED, *(task.status for task in job.tasks)))
    rows = [(role, job.roles.get(role, 0), *(counts[role, word] for word in words)) for role in roles]
    return ("ROLE", "TASKS", *map(str.upper, words)), rows


def _attempt(attempt: dict[str, Any]) -> list[str]:
    outcome = attempt["completionStatus"]
    failures = _failures(attempt, "    ")
    is_told_below = failures and not (outcome["diagnostics"].startswith("Failed to create") or attempt.get("hang"))
    cause = "" if is_told_below and outcome["code"] != codes.POD_DELETED.number else f": {outcome['diagnostics']}"
    text = f"{outcome['phrase']} ({outcome['code']}) at {attempt['completionTime']}{cause}"
    run = f", run {attempt['restartCount']}" if attempt.get("inPlace") or attempt.get("restartCount") else ""
    return [*layout.wrapped(text, f"  {attempt['id']}{run}: "), *failures]


def _failures(attempt: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for task in attempt.get("failedTasks", ()):
        node = f" on {task['nodeName']}" if task["nodeName"] else ""
        fate = "stopped" if task["code"] == -220 else f"{task['phrase']} ({task['code']})"
        lines += layout.wrapped(f"{task['taskRoleName']}-{task['taskIndex']}{node}: {fate}", indent)
        words = (task.get("error") or task["logTail"]).splitlines()
        for text in words[:_TAIL_LINES] if attempt.get("hang") else words[-_TAIL_LINES:]:  # a stack has its end first
            lines += layout.wrapped(text, f"{indent}| ", f"{indent}| ")
    return lines
