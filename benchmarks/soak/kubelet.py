"""Play a kubelet whose pods run for a few seconds, and sometimes fail.

Pod status is patched. A pod that was given the agent has the real one, as a process on this machine.
"""

import asyncio
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.rig import PODS, Json, Named, Rig
from framework_controller.agent import protocol
from framework_controller.controller.agents.program import program
from framework_controller.kube.errors import ApiError

_FAILING = 0.1  # of all pods


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Container(msgspec.Struct):
    env: list[_Variable] = []


class _Spec(msgspec.Struct, rename="camel"):
    containers: list[_Container]
    node_name: str = ""


class _Metadata(rig.Identity, rename="camel"):
    deletion_timestamp: str | None = None


class Pod(Named):
    metadata: _Metadata
    spec: _Spec

    @property
    def agent_setup(self) -> Json | None:
        variables = {each.name: each.value for each in self.spec.containers[0].env}
        setup: Json | None = json.loads(variables.get(protocol.SETTINGS_VARIABLE, "null"))
        return setup


class Kubelet:
    def __init__(self, bench: Rig, group: asyncio.TaskGroup, rng: random.Random) -> None:
        self._bench, self._group, self._rng = bench, group, rng
        self._lives: dict[str, asyncio.Task[None]] = {}  # by pod UID
        self._deleted: set[str] = set()
        self._program = bench.sandbox.layout.root / protocol.PROGRAM_FILE
        self._program.write_bytes(program())
        self.counts = {"failed pods": 0, "agents": 0, "commands restarted in place": 0}

    def notice(self, pod: Pod) -> None:
        uid = pod.metadata.uid
        if not pod.spec.node_name or uid in self._deleted:
            return
        if pod.metadata.deletion_timestamp:
            self._deleted.add(uid)
            self._group.create_task(self._delete(pod))
        elif uid not in self._lives:
            self._lives[uid] = self._group.create_task(self._run(pod))

    async def _delete(self, pod: Pod) -> None:
        if life := self._lives.get(pod.metadata.uid):
            life.cancel()
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
        with contextlib.suppress(ApiError):  # it has gone
            await self._bench.api.request("DELETE", f"{PODS}/{pod.metadata.name}", json.dumps(options).encode())

    async def _run(self, pod: Pod) -> None:
        name, uid = pod.metadata.name, pod.metadata.uid
        seconds, fails = self._rng.uniform(1, 3), self._rng.random() < _FAILING
        with contextlib.suppress(ApiError):  # it has gone, or its ConfigMap has
            await self._bench.report(name, "Running", len(self._lives) % 60_000, uid=uid)
            if setup := pod.agent_setup:
                first_good_run = setup["restartCount"] + fails
                script = f"sleep {seconds:.1f}; test ${protocol.RESTART_COUNT_VARIABLE} -ge {first_good_run}"
                fails = await self._run_agent(pod, setup, script) != 0
            else:
                await asyncio.sleep(seconds)
            await self._bench.report(name, "Failed" if fails else "Succeeded", uid=uid)
            self.counts["failed pods"] += fails

    async def _run_agent(self, pod: Pod, setup: Json, script: str) -> int:
        """Returns its exit code."""
        with tempfile.TemporaryDirectory(dir=self._bench.sandbox.layout.root) as directory:
            volume = Path(directory)
            (volume / protocol.CONTROLLER_FILE).write_text(await self._bench.agent_directions(setup["framework"]))
            (volume / protocol.TOKEN_FILE).write_text(await self._bench.agent_token(pod.metadata))
            paths = {"directory": directory, "barrierDirectory": directory, "terminationLog": os.devnull}
            variables = {"PATH": os.defpath, protocol.SETTINGS_VARIABLE: json.dumps(setup | paths)}
            command = (sys.executable, "-I", "-S", self._program, "sh", "-c", script)
            with (volume / "log").open("wb") as log:
                agent = await asyncio.create_subprocess_exec(
                    *command, env=variables, stdout=log, stderr=subprocess.STDOUT
                )
            try:
                return await agent.wait()
            finally:
                if agent.returncode is None:
                    agent.terminate()
                    await agent.wait()
                self.counts["agents"] += 1
                self.counts["commands restarted in place"] += (volume / "log").read_text().count(protocol.RUN_MARKER)
