"""A job with agents on the bench, at each step of a recovery."""

import msgspec

from framework_controller.api import names
from framework_controller.reconcile.model.agents import Endpoint, Heard, Report
from framework_controller.reconcile.orders import Orders
from tests.support.bench import START, Bench
from tests.support.build import job, policy, role
from tests.support.gangs import HEAD

PEER = "RuntimeError: Connection closed by peer"
ENDPOINT = Endpoint("directions", b"program", "digest", since=START - 1000)


class Recovering(Bench):
    def report(self, *pods, phase="Running", **fields):
        """At the stored restart count, unless told otherwise."""
        fields = {"restartCount": self.attempt.restart_count, "phase": phase} | fields
        for pod in pods:
            self.cached(pod).agent = Heard(msgspec.convert(fields, Report), self.now)
        return self

    def crash(self, pod, words="ValueError", code=1, **fields):
        return self.report(pod, phase="Failed", failure={"exitCode": code, "message": words}, **fields)

    def fall_silent(self, *pods, **fields):
        return self.report(*pods or self.pods, **{"isSilent": True, "hasStepped": True, "progressAgeSec": 60} | fields)

    def dump(self, pod, *stacks):
        return self.report(pod, phase="Dumped", stacks=[{"frames": each} for each in stacks])

    def stop_all(self):
        """An agent goes on reporting its failure until the next run."""
        for pod in self.pods:
            last = (heard := self.cached(pod).agent) and heard.report
            has_failed = last and last.failure and last.restart_count == self.attempt.restart_count
            evidence = {"failure": msgspec.to_builtins(last.failure), "error": last.error} if has_failed else {}
            self.report(pod, phase="Stopped", **evidence)
        return self.settle()

    def start_all(self):
        return self.bind(*self.pods).run(*self.pods).report(*self.pods).settle()

    def cached(self, pod):
        return self.cache.pods.find(f"job-{pod}", self.uid(pod))

    def uid(self, pod):
        return self.children[f"job-{pod}"]["metadata"]["uid"]

    def order(self, pod):
        orders, latest = Orders(self.framework, self.status), self.cached(pod).latest
        return orders.of(latest) | orders.start_of(latest, None)

    @property
    def commands(self):
        return [self.order(pod)["command"] for pod in self.pods]

    @property
    def attempt(self):
        return self.status.attempt_status

    @property
    def last_run(self):
        return self.status.previous_attempts[-1]


def created(*roles, recovery=None, endpoint=ENDPOINT, kind=Recovering, config=None, **spec):
    recovery = {"inPlace": True, "hangTimeoutSec": 60} | (recovery or {})
    bench = kind(
        job(*(roles or [role(size=2)]), recovery=recovery, **{"retryPolicy": policy(5)} | spec), **config or {}
    )
    bench.endpoint, bench.grant = endpoint, HEAD
    return bench.settle()


def training(*roles, **spec):
    """It has run for 100 s."""
    return created(*roles, **spec).start_all().settle(after=100)


def stopping(*roles, **spec):
    return training(*roles, **spec).crash("a-0").settle()


def replacing(**spec):
    """The pod of a-1 was lost, and its successor has no node yet."""
    bench = training(**spec).begin_deletion("job-a-1").settle()
    return bench.remove("job-a-1").stop_all()


def dumping(*roles, **spec):
    return training(*roles, **spec).fall_silent().settle()


SAVES = {"saveSignal": "SIGUSR1", "saveTimeoutSec": 100}


def saving(*roles, recovery=None, **spec):
    """It has been suspended, and its agents have signalled their trainers."""
    bench = training(*roles, recovery=SAVES | (recovery or {}), **spec).edit(suspend=True).settle()
    return bench.report(*bench.pods, save="Asked").settle()


def held(*roles, **spec):
    return stopping(*roles, recovery={"holdOnFailureSec": 900}, retryPolicy=policy(0), **spec).stop_all()


def updated(bench):
    bench.metadata["annotations"] = {names.RESTART_ANNOTATION: f"at-{bench.now}"}
    return bench
