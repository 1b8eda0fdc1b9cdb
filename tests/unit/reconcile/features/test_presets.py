import json

import pytest

from tests.support.bench import Bench
from tests.support.build import container, job, role, with_gpu


def with_presets(*presets, roles=None, **discovery):
    roles = roles or [role("master"), role("worker", size=2)]
    return Bench(job(*roles, discovery={"presets": presets, **discovery})).settle()


@pytest.mark.parametrize(
    ("preset", "pod", "expected"),
    [
        ("pytorch", "master-0", {"MASTER_ADDR": "job-master-0", "WORLD_SIZE": "3", "RANK": "0"}),
        ("pytorch", "worker-1", {"MASTER_ADDR": "job-master-0.job", "WORLD_SIZE": "3", "RANK": "2"}),
        ("pytorch", "worker-1", {"TF_CONFIG": None, "VC_TASK_INDEX": None}),
        ("jax", "worker-1", {"JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2"}),
        ("volcano", "worker-1", {"VC_TASK_INDEX": "1", "VC_WORKER_NUM": "2", "VC_MASTER_HOSTS": "job-master-0.job"}),
    ],
)
def test_variables(preset, pod, expected):
    variables = with_presets(preset).variables(pod)
    assert {name: variables.get(name) for name in expected} == expected


@pytest.mark.parametrize(("discovery", "port"), [({}, 2222), ({"port": 5000}, 5000)])
def test_tf_config_lists_every_task_with_the_port(discovery, port):
    bench = with_presets("tensorflow", roles=[role("ps"), role("worker", size=2)], **discovery)
    config = json.loads(bench.variables("worker-1")["TF_CONFIG"])
    assert config["task"] == {"type": "worker", "index": 1}
    assert config["cluster"] == {
        "ps": [f"job-ps-0.job:{port}"],
        "worker": [f"job-worker-0.job:{port}", f"job-worker-1.job:{port}"],
    }


def test_a_variable_that_the_user_set_stays():
    worker = role("worker")
    container(worker)["env"] = [{"name": "MASTER_PORT", "value": "1"}]
    variables = with_presets("pytorch", roles=[worker]).pod_spec("worker-0")["containers"][0]["env"]
    assert [each["value"] for each in variables if each["name"] == "MASTER_PORT"] == ["1"]


def test_volcanos_host_files_follow_the_size():
    bench = with_presets("volcano")
    assert bench.children["job-attempt"]["data"]["worker.host"] == "job-worker-0.job\njob-worker-1.job"
    assert bench.resize(1, role=1).settle().children["job-attempt"]["data"]["worker.host"] == "job-worker-0.job"


def test_a_pod_knows_itself_by_its_hostname_which_needs_no_dns():
    bench = with_presets("volcano", "jax")
    assert bench.variables("worker-1")["VC_WORKER_HOSTS"] == "job-worker-0.job,job-worker-1"
    assert bench.variables("master-0")["JAX_COORDINATOR_ADDRESS"] == f"{bench.pod_spec('master-0')['hostname']}:6666"


def test_on_the_hosts_network_the_hostname_is_not_the_pods():
    bench = with_presets("pytorch", roles=[role("master", hostNetwork=True)])
    assert bench.variables("master-0")["MASTER_ADDR"] == "job-master-0.job"


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({"MASTER_PORT": "2057"}, {"MASTER_PORT": "2057", "PET_MASTER_PORT": "2057"}),
        ({"PET_MASTER_ADDR": "there"}, {"MASTER_ADDR": "there", "PET_MASTER_ADDR": "there"}),
        ({"MASTER_PORT": "1", "PET_MASTER_PORT": "2"}, {"MASTER_PORT": "1", "PET_MASTER_PORT": "2"}),
    ],
)
def test_an_override_reaches_torchruns_twin_of_the_variable(own, expected):
    worker = role("worker")
    container(worker)["env"] = [{"name": name, "value": value} for name, value in own.items()]
    assert with_presets("pytorch", roles=[worker]).variables("worker-0").items() >= expected.items()


def test_after_a_retry_rank_0_has_a_name_that_no_cache_knows():
    bench, addresses = with_presets("pytorch").edit(retryPolicy={"maxRetryCount": 2}), []
    for _ in range(2):
        addresses.append(bench.exit("master-0", 1).settle().variables("worker-1")["MASTER_ADDR"])
        service = bench.children[addresses[-1]]
        assert service["spec"]["selector"].items() <= bench.children["job-master-0"]["metadata"]["labels"].items()
        assert service["metadata"]["ownerReferences"][0]["uid"] == bench.children["job-attempt"]["metadata"]["uid"]
    assert (len({*addresses, "job-master-0.job"}), bench.variables("master-0")["MASTER_ADDR"]) == (3, "job-master-0")


@pytest.mark.parametrize(
    ("gpus", "discovery", "own", "processes"),
    [
        (0, {}, None, "1"),
        (8, {}, None, "8"),
        (8, {"processesPerTask": 2}, None, "2"),
        (8, {}, "auto", "auto"),
        (0, {}, "2", "2"),
        (8, {"processesPerTask": 1}, None, "1"),
    ],
)
def test_torchrun_starts_a_process_for_each_gpu_and_a_plain_script_counts_pods(gpus, discovery, own, processes):
    workers = with_gpu(role("worker", size=2), gpus)
    container(workers)["env"] = [{"name": "PET_NPROC_PER_NODE", "value": own}] if own else []
    bench = with_presets("pytorch", roles=[workers, role("dashboard")], **discovery)
    expected = {"PET_NPROC_PER_NODE": processes, "WORLD_SIZE": "2", "RANK": "1", "NODE_RANK": "1"}
    assert expected.items() <= bench.variables("worker-1").items()
    # With the variable, Lightning would wait for processes that nobody starts.
    assert bench.variables("worker-1").get("LOCAL_RANK") == ("0" if processes == "1" else None)
    assert "PET_NPROC_PER_NODE" not in bench.variables("dashboard-0")


@pytest.mark.parametrize(("grace", "timeout"), [(30, None), (300, "300")])
def test_torchrun_lets_its_workers_save_for_as_long_as_their_pod_would(grace, timeout):
    bench = with_presets("pytorch", roles=[role("worker", terminationGracePeriodSeconds=grace)])
    assert bench.variables("worker-0").get("TORCH_ELASTIC_SHUTDOWN_TIMEOUT") == timeout
