"""Jobs with ordered roles, and elastic ones, on the bench."""

from framework_controller.api.grant import Allocation, Grant
from tests.support.bench import Bench
from tests.support.build import job, role
from tests.support.gangs import HEAD, with_token
from tests.support.recovery import ENDPOINT, Recovering

READY = [{"type": "Ready", "status": "True"}]


def after(a_role, **states):
    return a_role | {"dependsOn": [{"role": name, "state": state} for name, state in states.items()]}


def ordered(*roles, **spec):
    """By default b waits for the success of a, and c for that of b."""
    roles = roles or (role("a"), after(role("b", size=2), a="Succeeded"), after(role("c"), b="Succeeded"))
    return with_token(Bench(job(*roles, **spec)), HEAD).settle()


def start(bench):
    """All pods that exist get a node, and run."""
    return bench.bind(*bench.pods).settle().run(*bench.pods)


def finish(bench, *pods, code=0):
    for pod in pods:
        bench.exit(pod, code)
    return bench.settle()


def become_ready(bench, *pods):
    for pod in pods:
        bench.show(f"job-{pod}", conditions=READY)
    return bench.settle()


def phases(bench):
    return [each.phase or None for each in bench.status.attempt_status.roles]


def offer(bench, size, has_token=False, **fields):
    bench.grant = Grant(has_token, allocation=Allocation(nodes={"a": {"node0": size}}, sizes={"a": size}, **fields))
    return bench


def elastic(size=2, a_role=None, **spec):
    """It may have 2 to 4 tasks, and has run for 100 s with `size`."""
    a_role = (a_role or role()) | {"taskNumber": 4, "minTaskNumber": 2}
    bench = Recovering(job(a_role, discovery={"presets": ["pytorch"]}, **spec))
    bench.endpoint = ENDPOINT
    return offer(bench, size, has_token=True).settle().start_all().settle(after=100)
