"""Read a controller's probes and metrics."""

import re
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

PROBES = "--http-address=127.0.0.1:0"


def fetch(controller, path):
    port = re.search(r"probes and metrics port=(\d+)", controller.log)[1]
    return urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").read().decode()


def metric(controller, name, **labels):
    samples = [
        each for family in text_string_to_metric_families(fetch(controller, "/metrics")) for each in family.samples
    ]
    wanted = f"frameworkcontroller_{name}"
    return sum(each.value for each in samples if each.name == wanted and labels.items() <= each.labels.items())
