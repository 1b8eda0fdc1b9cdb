"""The chart's alerts, dashboard and policy, as promtool and Helm see them."""

import json
import subprocess

import pytest

from tests.support import prometheus
from tests.support.prometheus import HOME, LABELS, rendered

ALL = {"podMonitor": True, "alerts": True, "dashboard": True}


def series(name, values, **labels):
    inner = ", ".join(f'{key}="{value}"' for key, value in (LABELS | labels).items())
    return {"series": f"frameworkcontroller_{name}{{{inner}}}", "values": values}


def gpu_time(team, running, recovering):
    states = {"running": running, "recovering": recovering, "queued": "0+6000x400"}
    return [series("gpu_seconds_total", values, team=team, state=state) for state, values in states.items()]


LEADS = series("leader", "1+0x400")
IDLE = [series("gpus", "6+0x400", state="idle"), series("gpus", "10+0x400", state="used")]
BUSY = [series("gpus", "2+0x400", state="idle"), series("gpus", "14+0x400", state="used")]
WAITS = series("waiting_gpus", "8+0x400", team="a")

# Each has a sample a minute, and then the alerts that fire at some minutes.
STORIES = [
    ([series("leader", "1 1 0 1 1 0 0 0 0")], {3: [], 8: ["FrameworkControllerHasNoLeader"]}),
    ([series("leader", "1 1 stale")], {1: [], 5: ["FrameworkControllerHasNoLeader"]}),
    ([series("leader", "1+0x9", job="other/other", namespace="other")], {5: ["FrameworkControllerHasNoLeader"]}),
    ([LEADS, series("stalled", "1+0x30", team="a", reason="ImagePull")], {10: [], 16: ["FrameworkStalled"]}),
    ([LEADS, *IDLE, WAITS], {20: [], 31: ["FrameworkQueueWaitsBesideIdleGpus"]}),
    ([LEADS, *IDLE], {31: []}),
    ([LEADS, *BUSY, WAITS], {31: []}),
    ([LEADS, *gpu_time("a", "0+60x240 14400+30x160", "0+0x240 0+30x160")], {240: [], 330: ["FrameworkGoodputFalls"]}),
    ([LEADS, *gpu_time("a", "0+30x400", "0+30x400")], {330: []}),
    ([LEADS, *gpu_time("a", "0+60x240 14400+0x160", "0+0x400")], {330: [], 400: []}),
]


@pytest.mark.parametrize("has_pod_monitor", [True, False])
def test_each_alert_fires_when_it_should_and_only_then(has_pod_monitor, tmp_path):
    rules = rendered(monitoring=ALL | {"podMonitor": has_pod_monitor})["PrometheusRule", HOME]["spec"]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'

    def expectation(minute, names):
        samples = [{"labels": f'{{alertname="{each}"}}', "value": 1} for each in names]
        return {"expr": firing, "eval_time": f"{minute}m", "exp_samples": samples}

    tests = [
        {"interval": "1m", "input_series": inputs, "promql_expr_test": [expectation(*each) for each in fires.items()]}
        for inputs, fires in STORIES
    ]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": tests}))
    for arguments in (("check", "rules", "rules.json"), ("test", "rules", "tests.json")):
        done = subprocess.run(
            [prometheus.program("promtool"), *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_monitor_and_the_policy_name_the_pods_and_their_ports():
    objects = rendered(monitoring=ALL | {"labels": {"release": "stack"}}, networkPolicy={"enabled": True})
    pod, monitor = objects["Deployment", HOME]["spec"]["template"], objects["PodMonitor", HOME]
    policy = objects["NetworkPolicy", HOME]["spec"]
    ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
    assert monitor["spec"]["selector"] == policy["podSelector"] == {"matchLabels": pod["metadata"]["labels"]}
    assert (monitor["spec"]["podMetricsEndpoints"], monitor["metadata"]["labels"]["release"]) == (
        [{"port": "http"}],
        "stack",
    )
    limited = {rule["ports"][0]["port"]: "from" in rule for rule in policy["ingress"]}
    assert limited == {ports["agents"]: False, ports["http"]: True}
    # An empty `from` would let everybody in.
    closed = rendered(networkPolicy={"enabled": True, "metricsFrom": []})["NetworkPolicy", HOME]["spec"]
    assert closed["ingress"] == [{"ports": [{"port": ports["agents"]}]}]
