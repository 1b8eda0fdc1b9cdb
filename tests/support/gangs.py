"""A gang on the bench, at each step of its way."""

from framework_controller.api.grant import Allocation, Grant
from tests.support.bench import Bench
from tests.support.build import job, role

TIMEOUT = 60
HEAD = Grant(has_token=True, is_head=True, others_run=True)
ALONE = Grant(has_token=True, is_head=True)
TRYING = Grant(has_token=True, others_run=True)  # not the head of its queue


def allocated(nodes=None, **fields):
    """The token of a queue that sees the nodes."""
    return Grant(has_token=True, allocation=Allocation(nodes=nodes or {"a": {"node0": 2}}, **fields))


def queued(*roles, gang=None, **spec):
    gang = {"placementTimeoutSec": TIMEOUT} | (gang or {})
    return Bench(job(*(roles or [role(size=2)]), gang=gang, **spec))


def with_token(bench, grant=HEAD):
    bench.grant = grant
    return bench


def placing(*roles, grant=HEAD, **spec):
    return with_token(queued(*roles, **spec), grant).settle()


def half_placed(*roles, **options):
    return placing(*roles, **options).bind("a-0").find_no_node("a-1").settle()


def admitted(*roles, **spec):
    bench = placing(*roles, **spec)
    return bench.bind(*bench.pods).settle()
