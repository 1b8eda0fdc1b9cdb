"""A real Prometheus on loopback, and what the chart gives it."""

import contextlib
import json
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from framework_controller.sandbox import tools
from tests.support.programs import NOWHERE, ROOT, environment
from tests.support.waiting import until

HOME = "framework-controller"
# What the Prometheus Operator adds for a PodMonitor.
LABELS = {"job": f"{HOME}/{HOME}", "namespace": HOME, "pod": f"{HOME}-5d9c7b6f4-x2x7k"}


def rendered(**values):
    """The chart's objects, by kind and name."""
    command = [tools.helm(print), "template", HOME, ROOT / "deploy/chart", "-n", HOME, "-f", "-"]
    text = subprocess.check_output(command, input=json.dumps(values), env=environment(HOME=NOWHERE), text=True)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def program(name):
    """conda-forge has no promtool, and only newer distributions have it in a package of its own."""
    return tools.from_distribution("prometheus", "^(prometheus|promtool)$", print) / name


@contextlib.contextmanager
def scraping(port, rules, directory):
    """Yields a function that asks its API."""
    targets = [{"targets": [f"127.0.0.1:{port}"], "labels": LABELS}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.json"],
        "scrape_configs": [{"job_name": "ours", "static_configs": targets}],
    }
    (directory / "rules.json").write_text(json.dumps(rules))
    (directory / "prometheus.yml").write_text(json.dumps(config))
    log = directory / "prometheus.log"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    with log.open("w") as file:
        process = subprocess.Popen([program("prometheus"), *flags], cwd=directory, stderr=file)
    try:
        until(lambda: "ready to receive" in log.read_text() or process.poll() is not None, log.read_text)
        assert process.poll() is None, log.read_text()
        own = _port_of(process.pid)

        def ask(path, **query):
            with urllib.request.urlopen(
                f"http://127.0.0.1:{own}/api/v1/{path}?{urllib.parse.urlencode(query)}"
            ) as reply:
                return json.load(reply)["data"]

        yield ask
    finally:
        process.terminate()
        process.wait()


def _port_of(pid):
    """It does not log which one it was given."""
    sockets = {str(each.readlink()) for each in Path(f"/proc/{pid}/fd").iterdir()}
    rows = (line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:])
    return next(int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets)
