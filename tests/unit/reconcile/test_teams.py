"""What teams, racks and claims mean for one Framework."""

import json

import msgspec
import pytest

from framework_controller.api import admitted
from framework_controller.api.framework import decode_framework
from framework_controller.api.grant import Allocation, Grant
from framework_controller.api.network import RACK
from framework_controller.api.nodes import NodeHealth
from framework_controller.api.spec import GangProvider
from framework_controller.api.teams import Team
from framework_controller.client import Job
from tests.support.bench import Bench
from tests.support.build import container, job, role, with_gpu
from tests.support.devices import claim_template, claiming, device_class, inventory_of, slice_of, wish
from tests.support.gangs import allocated, placing, queued, with_token

TEAMS = {"teams": {"vision": Team(namespaces=("ns",))}}


def asking(resource, count=1, **options):
    made = role(**options)
    container(made)["resources"] = {"limits": {resource: count}}
    return made


def as_users_see_it(bench):
    return Job(json.loads(bench.framework.document(bench.status)))


@pytest.mark.parametrize(
    "manifest",
    [
        job(with_gpu(role())),
        job(with_gpu(role()), gang={"provider": "coscheduling", "schedulerName": "default-scheduler"}),
        job(role(), with_gpu(role("later", size=0))),
        job(role(**claiming("not-there-yet"))),
        job(asking("example.com/npu")),
    ],
)
def test_where_there_are_teams_a_job_with_gpus_waits_in_the_built_in_queue(manifest):
    bench = Bench(manifest, accelerators=("example.com/npu",), **TEAMS).settle()
    without_config = decode_framework(bench.framework.document(bench.status))
    assert (bench.pods, without_config.spec.gang.provider, bench.status.gang.team) == (
        [],
        GangProvider.BUILTIN,
        "vision",
    )


def test_a_job_outside_the_queue_gets_no_gpus_by_an_edit_and_loses_nothing_by_it():
    bench = Bench(job(role()), **TEAMS).settle().run("a-0")
    bench.spec["taskRoles"].append(with_gpu(role("b")))
    assert (bench.settle().pods, bench.stall) == (["a-0"], "GpusOutsideQueue")
    bench.spec["taskRoles"][1] = role("b")
    assert (bench.settle().pods, bench.stall) == (["a-0", "b-0"], None)


def test_a_job_that_had_gpus_before_there_were_teams_runs_on():
    bench = Bench(job(with_gpu(role()))).settle().run("a-0")
    later = Bench(job(), **TEAMS)
    bench.settings, bench.decode = later.settings, later.decode
    assert bench.restart().resize(2).settle().pods == ["a-0", "a-1"]


def test_a_queue_that_is_closed_to_its_team_is_named():
    config = {"queue_weights": {"urgent": 9}, "queue_teams": {"urgent": ("speech",)}}
    bench = Bench(job(gang={"queue": "urgent"}), **config).settle()
    assert bench.status.message.endswith("in queue default, as its team may not use the queue urgent")


def test_a_victim_of_a_guarantee_is_told_so():
    bench = placing(grant=allocated())
    bench.bind(*bench.pods).settle()
    bench.stuck = set(bench.children)
    with_token(bench, Grant(allocation=Allocation(is_preempted=True, is_reclaimed=True))).settle()
    assert bench.outcome.diagnostics == "It gave way to a team that took back its guaranteed GPUs"


def test_ranks_follow_the_network_only_tasks_with_gpus_are_confined_and_the_spread_is_told():
    bench = queued(with_gpu(role(size=4)), role("launcher"), gang={"topology": {"required": "example.com/block"}})
    racks = {"n0": "r2", "n1": "r1", "n2": "r2", "n3": "r1"}
    for name, rack in racks.items():
        bench.nodes[name] = NodeHealth(False, place=(("example.com/block", "b"), (RACK, rack)))
    with_token(bench, allocated({"a": dict.fromkeys(racks, 1)})).settle()
    affinities = [bench.pod_spec(f"a-{index}")["affinity"] for index in range(4)]
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    chosen = [
        each["nodeAffinity"][required]["nodeSelectorTerms"][0]["matchFields"][0]["values"][0] for each in affinities
    ]
    (term,) = affinities[0]["podAffinity"][required]
    assert (chosen, term["topologyKey"]) == (["n1", "n3", "n0", "n2"], "example.com/block")
    assert (term["labelSelector"]["matchExpressions"][0]["values"], "affinity" in bench.pod_spec("launcher-0")) == (
        ["a"],
        False,
    )
    for index, name in enumerate(chosen):
        bench.bind(f"a-{index}", node=name)
    bench.bind("launcher-0", node="elsewhere").settle().run(*bench.pods)
    assert f"Spread:    4 nodes, in 1 of example.com/block, 2 of {RACK}" in str(as_users_see_it(bench))


def test_the_time_at_which_it_first_fitted_far_apart_is_stored_once():
    bench = with_token(queued(), Grant(allocation=Allocation(reserved={"a": {"node0": 2}}, is_loose=True))).settle()
    assert bench.settle(after=9).status.gang.loose_since.timestamp() == bench.now - 9


@pytest.mark.parametrize("made", [role(**claiming("four")), asking("example.com/npu", 4), asking("google.com/tpu", 4)])
def test_claimed_and_other_accelerators_count_for_users_and_for_the_processes_of_a_task(made):
    bench = Bench(job(made, discovery={"presets": ["pytorch"]}))
    objects = device_class(), slice_of("n0", *["A100"] * 4), claim_template("four", wish(4))
    bench.inventory = inventory_of(*objects, accelerators=["example.com/npu"])
    assert bench.settle().variables("a-0")["PET_NPROC_PER_NODE"] == "4"
    bench.inventory.templates.clear()
    seen = as_users_see_it(bench.settle())
    assert (seen.gpus, seen.tasks[0].gpus) == (4, 4)


@pytest.mark.parametrize(("is_exact", "kind"), [(True, "required"), (False, "preferred")])
def test_a_gang_is_pinned_to_its_nodes_only_if_its_claims_were_judged(is_exact, kind):
    bench = placing(role(size=2, **claiming("t")), grant=allocated(is_exact=is_exact))
    assert [*bench.pod_spec("a-0")["affinity"]["nodeAffinity"]] == [f"{kind}DuringSchedulingIgnoredDuringExecution"]


def test_a_gang_whose_accelerators_an_earlier_format_did_not_count_stays_admitted():
    bench = placing(asking("google.com/tpu", 4, size=2), grant=allocated())
    document = json.loads(bench.bind(*bench.pods).settle().framework.document(bench.status))

    def admitted_tasks():
        framework = decode_framework(msgspec.json.encode(document))
        return admitted.size(framework.status.gang, framework.spec.task_roles[0])

    document["status"]["gang"]["admittedGpus"] = {"a": 0}  # as after an edit that has added them
    assert admitted_tasks() == 0
    del document["status"]["gang"]["team"]
    assert admitted_tasks() == 2
