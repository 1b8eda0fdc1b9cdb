"""The chart's dashboard and alerts, in a real Prometheus that scrapes the real controller."""

import json
import re

from tests.support import prometheus
from tests.support.build import job, role, with_gpu
from tests.support.probes import PROBES
from tests.support.prometheus import HOME, rendered
from tests.support.waiting import until


def test_every_graph_has_data_and_the_alerts_see_what_happens(free_gpus, tmp_path):
    space = free_gpus
    objects = rendered(
        monitoring={"podMonitor": True, "alerts": True, "dashboard": True}, networkPolicy={"enabled": True}
    )
    ours = objects["NetworkPolicy", HOME], objects["ConfigMap", f"{HOME}-dashboard"]
    space.apply(*(each | {"metadata": each["metadata"] | {"namespace": space.name}} for each in ours))
    controller = space.start_controller(PROBES)
    port = re.search(r"probes and metrics port=(\d+)", controller.log)[1]

    with prometheus.scraping(port, objects["PrometheusRule", HOME]["spec"], tmp_path) as ask:

        def values(query, label):
            return {each["metric"].get(label): float(each["value"][1]) for each in ask("query", query=query)["result"]}

        for name, script in (("ends", "true"), ("runs", "sleep 3600")):
            space.create(job(with_gpu(role(script=script)), name=name, gang={}))
        space.completed("ends"), space.running("runs")
        space.create(job(with_gpu(role(size=2), 2), name="waits", gang={}))
        space.create(job(with_gpu(role(), 3), name="never", gang={}))

        until(lambda: values("frameworkcontroller_gpus", "state") == {"used": 1, "idle": 3})
        until(lambda: values("frameworkcontroller_waiting_gpus", "team") == {space.name: 4})
        expected = {"FrameworkStalled": 1, "FrameworkQueueWaitsBesideIdleGpus": 1}
        until(lambda: values("ALERTS", "alertname") == expected, lambda: ask("alerts"))
        until(lambda: 0 < values("team:frameworkcontroller_goodput:ratio1h", "team").get(space.name, 0) <= 1)
        (dashboard,) = ours[1]["data"].values()
        for panel in json.loads(dashboard)["panels"]:
            (target,) = panel["targets"]
            (first, *_) = until(lambda target=target: ask("query", query=target["expr"])["result"], panel.copy)
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= first["metric"].keys()
        assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
        controller.kill()
        until(lambda: "FrameworkControllerHasNoLeader" in values("ALERTS", "alertname"))
