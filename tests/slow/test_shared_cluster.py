"""Teams on racks of GPUs that are claimed, with the real scheduler and a driver that real kubelets call."""

import contextlib
import json
import re

import pytest

from framework_controller.api.network import RACK
from framework_controller.sandbox.furnishing import GPU_DRIVER
from tests.support.build import SLEEP, container, job, python_role, role, with_gpu
from tests.support.clusters import KUBERNETES, sandbox_in
from tests.support.devices import claim_template, claiming, wish
from tests.support.space import Space
from tests.support.status import code, nodes, retries
from tests.support.waiting import until

LARGE = f"device.capacity['{GPU_DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0"
SAVER = 'signal.signal(signal.SIGUSR1, lambda *_: sys.exit()); print("ready", flush=True); time.sleep(999)'


def with_claim(a_role):
    a_role["task"]["pod"]["spec"] |= claiming("two") | {"terminationGracePeriodSeconds": 1}
    container(a_role)["resources"] = {"claims": [{"name": "gpus"}]}
    return a_role


@pytest.mark.skipif(KUBERNETES < "1.34", reason="it has no claims")
def test_gangs_with_claims_keep_to_a_rack_take_turns_and_give_a_team_its_guarantee_back(tmp_path):
    with contextlib.ExitStack() as running:
        sandbox = running.enter_context(sandbox_in(tmp_path / "sandbox", 3, claims=True, racks=2))
        guest, home = (running.enter_context(contextlib.closing(Space(sandbox, tmp_path))) for _ in range(2))
        guest.apply(claim_template("two", wish(2, LARGE, deviceClassName=GPU_DRIVER)))
        teams = {"vision": {"namespaces": [home.name], "guaranteedGpus": 4}}
        guest.start_controller(agents=True, everywhere=True, teams=teams)

        in_a_rack = {"gang": {"topology": {"required": RACK}}}
        guest.create(job(with_claim(role(size=3)), name="never", **in_a_rack))
        guest.create(
            job(
                with_claim(python_role(code=SAVER, size=2)),
                name="saver",
                recovery={"saveSignal": "SIGUSR1"},
                **in_a_rack,
            )
        )
        for name in ("first", "second", "third"):
            guest.create(job(with_gpu(role(), 2) if name == "second" else with_claim(role()), name=name))
        guest.says(f"no domain of {RACK} can hold the 3 pods", "never")
        ended = [guest.completed(name) for name in ("first", "second", "third")]
        assert [(code(each), retries(each), nodes(each)) for each in ended] == [(0, 0, ["node3"])] * 3
        assert nodes(guest.running("saver")) == ["node1", "node2"]
        assert re.search(rf"GPUs: +4\n(.*\n)*Spread: +2 nodes, in 1 of {RACK}", guest.ctl("get", "saver").stdout)
        assert re.search(r"all +6 +4 +0 +2", guest.ctl("top").stdout)

        until(lambda: all("ready" in guest.log_of(f"saver-a-{index}") for index in range(2)))
        home.create(job(with_gpu(role(script=SLEEP, size=2), 2)))
        assert (retries(status := home.running()), status["gang"]["team"]) == (0, "vision")
        status = guest.says("needs 4 GPUs", "saver")
        assert status["lastSave"]["result"] == "Ended"
        assert "took back its guaranteed GPUs" in status["previousAttempts"][0]["completionStatus"]["diagnostics"]

        home.stop()
        rows = until(lambda: len(found := json.loads(home.ctl("usage", "-A", "-ojson").stdout)) == 2 and found)
        assert {(row["team"], row["gpu"]) for row in rows} == {("vision", "Pretend"), (guest.name, "Pretend")}
