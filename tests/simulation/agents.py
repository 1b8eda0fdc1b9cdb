"""A model of the agents, which speaks to the controller's real exchange over lines that lag and break.

It also knows which commands truly run, and checks that no two runs overlap.
"""

import asyncio
import contextlib
import json

from framework_controller.agent.protocol import NO_RESULT
from framework_controller.controller.agents.exchange import Caller, Refused
from framework_controller.reconcile.model.agents import Endpoint
from tests.simulation.objects import is_finished, keys, main_exit, name_of, uid_of
from tests.simulation.timing import later
from tests.support.virtual_time import now

HEARTBEAT_SEC = 15
LOOK_SEC = 1
_OF_HARDWARE = ("ECC", "NVRM", "NET/IB")


def setup_of(pod):
    variables = pod["spec"]["containers"][0]["env"]
    return next((json.loads(each["value"]) for each in variables if each["name"] == "FC_INTERNAL_AGENT"), None)


class Agents:
    def __init__(self, server, kubelets, truth, lineup, chance, require):
        self.lineup = lineup
        self.lateness = self.breakage = self.hang_share = 0  # probabilities: for each message, and for each run
        self.exchanges = []  # of the controllers that believe that they lead
        self.server, self.kubelets, self.truth, self.chance, self.require = server, kubelets, truth, chance, require
        self.make = Agent
        self._by_uid = {}
        self._runs = set()  # pod UIDs and restart counts
        self._latest = {}  # the highest count that has run, by attempt
        kubelets.start_agent = self._start
        server.listeners.append(self._notice)

    @contextlib.asynccontextmanager
    async def serving(self, exchange):
        exchange.announce(Endpoint("directions", b"program", "digest", now()))
        self.exchanges.append(exchange)
        try:
            yield
        finally:
            self.exchanges.remove(exchange)

    def run_begins(self, agent):
        name, attempt = f"{name_of(agent.pod)}, run {agent.count},", keys(agent.pod)[0]
        others = {each.count for each in self._by_uid.values() if each.is_live and keys(each.pod)[0] == attempt}
        self.require(others <= {agent.count}, f"{name} overlaps with the runs {others}")
        self.require(self._latest.get(attempt, 0) <= agent.count, f"{name} begins after a later run has")
        self.require((uid_of(agent.pod), agent.count) not in self._runs, f"{name} begins twice")
        self.require(agent.count <= self.truth.restart_counts[attempt], f"{name} begins before its count is stored")
        self._latest[attempt] = agent.count
        self._runs.add((uid_of(agent.pod), agent.count))

    def _start(self, pod):
        """Returns whether the agent, and not the kubelet, sees the command to its end."""
        if not (setup := setup_of(pod)):
            return False
        self._by_uid[uid_of(pod)] = agent = self.make(self, pod, setup)
        agent.begin()
        return setup["holdsFailures"]

    def _notice(self, change):
        pod = change.after
        is_over = change.resource == "pods" and (change.removed or is_finished(pod) or main_exit(pod) is not None)
        if is_over and (agent := self._by_uid.pop(uid_of(pod), None)):
            agent.pod_is_over()


class _Connection:
    """Messages keep their order. When it breaks, those on their way are lost, and each end learns of it later."""

    def __init__(self, agents, exchange, agent):
        self.is_broken = False
        self._agents, self._exchange, self._agent = agents, exchange, agent
        self._session = None
        self._arrivals = {"report": 0, "order": 0}
        self._rng = agents.chance["lines"]

    def report(self, message):
        self._carry("report", self._arrive, json.dumps(message).encode())

    def send(self, message):
        self._carry("order", self._agent.take, json.loads(json.dumps(message)))

    def close(self):
        if not self.is_broken:
            self.is_broken = True
            unnoticed = self._rng.choice((0, 0, 35)) if self._agents.breakage else 0
            later(unnoticed if self._agent.reaches_controller() else 35, self._hang_up)

    def _carry(self, direction, deliver, message):
        if self._rng.random() < self._agents.breakage:
            self.close()
        delay = self._rng.choice((1, 8)) if self._rng.random() < self._agents.lateness else 0.005
        self._arrivals[direction] = arrival = max(now() + delay, self._arrivals[direction] + 0.001)

        def arrive():
            if self._exchange not in self._agents.exchanges or not self._agent.reaches_controller():
                self.close()
            if not self.is_broken:
                deliver(message)

        later(arrival - now(), arrive)

    def _arrive(self, line):
        pod = self._agent.pod
        try:
            caller, framework = Caller("ns", name_of(pod), uid_of(pod)), self._agent.setup["framework"]
            self._session = self._session or self._exchange.connect(caller, framework, self)
            self._exchange.receive(self._session, line)
        except Refused:
            self.close()

    def _hang_up(self):
        if self._session:
            self._exchange.disconnect(self._session)


class Agent:
    def __init__(self, agents, pod, setup):
        self.pod, self.setup, self.count = pod, setup, setup["restartCount"]
        self.is_live = False
        self._agents = agents
        self._phase, self._failure, self._has_run = "Waiting", None, False
        self._order = {"command": "Wait", "restartCount": self.count, "settings": setup["settings"]}
        self._since = self._heard_at = self._reported_at = now()
        self._hung_at = self._ends_at = self._connection = self._said = self._timer = None
        self._is_dead = False

    def begin(self):
        if self.count == 0 or not self.setup["inPlace"]:
            self._run()
        self._look()

    def reaches_controller(self):
        return True

    def pod_is_over(self):
        self.die()

    def die(self):
        self._is_dead, self.is_live = True, False
        self._agents.truth.at_work.discard(uid_of(self.pod))
        if self._connection:
            self._connection.close()

    def take(self, order):
        self._heard_at = now()
        if order["restartCount"] >= self.count:
            self._order = order
        self._look()

    def _look(self):
        if self._timer:
            self._timer.cancel()
        if self._is_dead:
            return
        if not self._is_halted():
            self._follow_command()
            if self._is_dead:
                return
            self._follow_order()
            self._report()
        elif self._connection:
            self._connection.close()
        pause = min(LOOK_SEC, self._ends_at - now()) if self._ends_at and self._ends_at > now() else LOOK_SEC
        self._timer = asyncio.get_running_loop().call_later(pause, self._look)

    def _is_halted(self):
        return self.pod["spec"]["nodeName"] in self._agents.kubelets.dead

    def _run(self):
        self._agents.run_begins(self)
        self._agents.lineup.run_begins(self.pod, self.count, self._order.get("variables", {}))
        kubelets, task = self._agents.kubelets, keys(self.pod)[1]
        self._fate = rng = self._agents.chance.about("run", name_of(self.pod), task[1], task[3], self.count)
        self._code, self._words, self._hung_at, self._ends_at = rng.choice(kubelets.exit_codes), "", None, None
        if self.setup["holdsFailures"]:
            hangs = rng.random() < self._agents.hang_share and self._order["settings"]["hangTimeoutSec"]
            self._hung_at, self._ends_at = (now(), None) if hangs else (None, now() + rng.choice(kubelets.run_seconds))
        if not self._hung_at:
            self._agents.truth.at_work.add(uid_of(self.pod))
        self.is_live = self._has_run = True
        self._enter("Running")

    def _follow_command(self):
        if not (self.is_live and self._ends_at and now() >= self._ends_at - 1e-6):
            return
        self.is_live, self._ends_at = False, None
        self._agents.truth.at_work.discard(uid_of(self.pod))
        if self._phase == "Stopping":
            self._enter("Stopped")
        elif self._code:
            self._agents.truth.codes[keys(self.pod)[1]] |= {
                self._code,
                *[-106] * any(each in self._words for each in _OF_HARDWARE),
            }
            words = self._words or self._fate.choice(("ValueError", "Connection closed by peer"))
            self._failure = {"exitCode": self._code, "message": words}
            self._enter("Failed")
        else:
            self._exit(0)

    def _follow_order(self):
        command, count, phase = self._order["command"], self._order["restartCount"], self._phase
        if phase == "Ending":
            return
        if self.is_live:
            if (phase, command) == ("Running", "Stop"):
                self._ends_at = now() + self._fate.choice((0.01, 0.5, self._order["settings"]["gracePeriodSec"]))
                self._enter("Stopping")
            elif (phase, command) == ("Running", "Dump"):
                self.is_live = False
                self._enter("Dumped")
        elif command == "Exit" and phase != "Waiting":
            self._exit(self._failure["exitCode"] if self._failure else 143)
        elif now() > max(self._since, self._heard_at + HEARTBEAT_SEC) + self.setup["patienceSec"]:
            if phase == "Failed":
                self._exit(self._failure["exitCode"])
            elif self._has_run or phase != "Waiting" or self.setup.get("needsOrder"):
                self._agents.truth.codes[keys(self.pod)[1]].add(-135)
                self._exit(143, message=NO_RESULT)
            else:
                self._run()
        elif command == "Stop":
            self.count = count
            self._enter("Stopped")
        elif count > self.count or phase == "Waiting":
            self.count, self._failure = count, None
            self._enter("Waiting")
            if command == "Run":
                self._run()

    def _exit(self, code, **details):
        self._enter("Ending")
        self._agents.kubelets.end_soon(self.pod, code, **details)

    def _enter(self, phase):
        if phase != self._phase:
            self._phase, self._since = phase, now()

    def _report(self):
        exchanges, timeout = self._agents.exchanges, self._order["settings"]["hangTimeoutSec"]
        if not self._connection or self._connection.is_broken:
            if not (exchanges and self.reaches_controller()):
                return
            self._connection, self._said = (
                _Connection(self._agents, self._agents.chance["lines"].choice(exchanges), self),
                None,
            )
        runs = self._phase == "Running"
        state = {"restartCount": self.count, "phase": self._phase, "failure": self._failure, "hasStepped": runs}
        state["isSilent"] = bool(runs and self._hung_at and now() >= self._hung_at + timeout)
        state |= self._more_state()
        if state != self._said or now() >= self._reported_at + HEARTBEAT_SEC:
            self._said, self._reported_at = state, now()
            progress = {"progressAgeSec": now() - (self._hung_at or now()), "step": int(now())} if runs else {}
            self._connection.report(state | progress | {"ageSec": now() - self._since} | self._more_news())

    def _more_state(self):
        return {}

    def _more_news(self):
        return {}
