"""Agents that keep the real lease, on nodes that have outages.

A pod that is deleted by force runs on here until its kubelet hears of that. Its command must then never work again.
"""

import asyncio

from framework_controller.agent.lease import Holder, Witness
from tests.simulation.agents import LOOK_SEC, Agent
from tests.simulation.objects import keys, name_of, uid_of
from tests.simulation.timing import later
from tests.support.virtual_time import now


def clock():
    return asyncio.get_running_loop().time()


class Fleet:
    def __init__(self, cluster, outages):
        self.outages, self.require, self.truth = outages, cluster.require, cluster.truth
        self.agents = {}  # by UID, also those whose pod has gone
        self.freezes = 0
        self.loss = 0  # the probability, for each datagram
        self.rng = cluster.agents.chance["datagrams"]
        cluster.agents.make = lambda *given: self._made(_LeasedAgent(self, *given))
        outages.on_power_cut = lambda node: [each.die() for each in self.on(node)]
        # The agent is taken to act before the command does. docs/bad-nodes.md has this among the limits.
        outages.on_waking = lambda node: [each.wake() for each in self.on(node)]
        cluster.truth.may_work = lambda uid: uid in self.agents and self.agents[uid].may_work

    def on(self, node):
        return [each for each in self.agents.values() if each.node == node]

    def post(self, sender, letters):
        for _, message in letters:
            target = self.agents.get(message["to"])
            if not (target and self.outages.reaches(sender.node, target.node)):
                continue
            if not self.loss:
                target.receive(message, sender)
            elif self.rng.random() >= self.loss:
                later(
                    self.rng.choice((0.5, 6)) if self.rng.random() < self.loss else 0.001,
                    target.receive,
                    message,
                    sender,
                )

    def check_alone(self, agent):
        """As its command starts or thaws."""
        name = f"{name_of(agent.pod)}, run {agent.run},"
        self.require(not agent.is_left_behind, f"{name} works after its pod was deleted by force")
        others = {each.run for each in self.agents.values() if each.is_live and each.may_work and each.job == agent.job}
        self.require(others <= {agent.run}, f"{name} overlaps with the runs {others}")

    def _made(self, agent):
        self.agents[uid_of(agent.pod)] = agent
        return agent


class _LeasedAgent(Agent):
    def __init__(self, fleet, agents, pod, setup):
        super().__init__(agents, pod, setup)
        self.node, self.job = pod["spec"]["nodeName"], keys(pod)[0][0]
        self.is_frozen = self.is_left_behind = False
        self._fleet, self._holder, self._witness = fleet, Holder(uid_of(pod)), Witness(uid_of(pod))
        self._ping_at, self._stance = 0, None

    @property
    def run(self):
        return keys(self.pod)[0][1], self.count

    @property
    def may_work(self):
        return self._holder.holds(clock())

    def pod_is_over(self):
        if self._fleet.outages.has_controller(self.node):
            self.die()
        else:
            self.is_left_behind = True

    def die(self):
        if not self._is_dead and self.node not in self._fleet.outages.unpowered and not self.is_frozen:
            self._leave()
        self._fleet.agents.pop(uid_of(self.pod), None)
        super().die()

    def crash(self, words):
        if self._phase == "Running" and not self._is_dead and not self.is_frozen:
            self._code, self._words, self._ends_at = 1, words, now()
            self._look()

    def wake(self):
        self._look()

    def take(self, order):
        if "lease" in order and not self._is_dead:
            self._holder.take_terms(order["lease"], clock())
            self._witness.take_terms(order["lease"], clock())
        super().take(order)

    def receive(self, message, sender):
        if self._is_dead or self._phase == "Ending" or self.node in self._fleet.outages.paused:
            return
        if "pledge" in message:
            self._fleet.post(self, self._witness.answer(message, None, clock()))
        else:
            self._holder.take_answer(message, clock())

    def reaches_controller(self):
        return self._fleet.outages.has_controller(self.node)

    def _is_halted(self):
        return self.node in self._fleet.outages.paused

    def _follow_command(self):
        if self.is_left_behind and self.reaches_controller() and self._fleet.rng.random() < 0.2:
            return self.die()  # its kubelet has caught up
        if self._phase != "Ending":
            self._keep_lease()
        return None if self.is_frozen else super()._follow_command()

    def _keep_lease(self):
        if clock() >= self._ping_at or self._holder.stance != self._stance:
            self._ping_at, self._stance = clock() + LOOK_SEC - 1e-6, self._holder.stance
            self._fleet.post(self, self._holder.pings(clock()))
            if self._holder.should_call(clock()):
                self._said = None
        if self.is_frozen == self.may_work:
            self.is_frozen = not self.is_frozen
            self._fleet.freezes += self.is_frozen and self.is_live
            if self.is_live and not self.is_frozen:
                self._fleet.check_alone(self)

    def _run(self):
        if self.may_work:
            super()._run()
            self._fleet.check_alone(self)

    def _exit(self, code, **details):
        self._leave()
        super()._exit(code, **details)

    def _leave(self):
        self._fleet.post(self, self._witness.leave(clock()) + self._holder.pings(clock() + 1e-7, is_leaving=True))

    def _more_state(self):
        return {"pledge": sorted(self._holder.pledged), "testimonies": self._witness.testimonies(clock())}

    def _more_news(self):
        return {"sentAt": clock()}
