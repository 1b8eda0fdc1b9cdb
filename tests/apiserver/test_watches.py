"""What the watches assume of a real API server, and which of them the controller can do without."""

import itertools
import math

import yaml

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.addresses import ADDRESSED_COLUMN
from framework_controller.kube import following
from tests.support import kubelets
from tests.support.build import job, unscheduled
from tests.support.waiting import until


def test_a_column_is_followed_from_where_the_last_watch_ended(served, monkeypatch):
    monkeypatch.setattr(times, "WATCH_SEC", (1, 1))
    served.create(job(unscheduled(size=2)))
    served.launched()
    start, versions, watch = served.get("frameworks/job")["metadata"]["resourceVersion"], [], served.client.watch
    first, second = served.pods().values()

    def watch_and_then_address_the_second(path, query, *rest):
        versions.append(int(query["resourceVersion"]))
        if counts[-1:] == ["1/2"] and not served.pods()[second["metadata"]["name"]]["status"].get("podIP"):
            kubelets.run(served, second)
        return watch(path, query, *rest)

    monkeypatch.setattr(served.client, "watch", watch_and_then_address_the_second)
    kubelets.run(served, first)
    counts, path = [], names.frameworks_path(served.name)
    cells = following.follow_column(served.client, path, "job", ADDRESSED_COLUMN, start, math.inf)
    for count in itertools.takewhile(lambda count: count != "2/2", cells):
        counts.append(count)
    assert (counts[-1], versions[0], versions[-1] > versions[0]) == ("1/2", int(start), True)


def test_the_controller_needs_to_watch_services_but_no_kind_that_the_cluster_may_lack(space, tmp_path):
    def grant(resources):
        space.kubectl("create", "role", resources[:4], "--verb=*", f"--resource={resources}")
        space.kubectl("create", "rolebinding", resources[:4], f"--role={resources[:4]}", "--user=narrow")
        asking = "auth", "can-i", "list", resources.partition(",")[0], "--as=narrow"
        until(lambda: space.kubectl(*asking, check=False).stdout.startswith("yes"))

    def start():
        flags = f"--namespace={space.name}", "--no-install-crd", "--no-leader-elect"
        return space.start("frameworkcontroller", *flags, KUBECONFIG=tmp_path / "kubeconfig")

    kubeconfig = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["as"] = "narrow"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    grant("pods,configmaps,events,leases,frameworks")
    refused = start()
    assert (refused.exit_code(), 'cannot list resource "services"' in refused.log) == (1, True)
    grant("services")
    start().says("watching Frameworks")
