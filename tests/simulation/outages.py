"""Nodes that lose their power, their network or their time, and the signals that say so."""

from tests.simulation.objects import is_finished
from tests.simulation.timing import later

CONTROL = "the control plane"
NOTICED_SEC = 45


class Outages:
    def __init__(self, cluster):
        self.unpowered, self.paused = set(), set()
        self.cuts = []  # each is the sources and the targets between which nothing gets through
        self.on_power_cut = self.on_waking = lambda node: None
        self._server, self._kubelets, self._truth = cluster.server, cluster.kubelets, cluster.truth
        self._away_count = {}

    def reaches(self, source, target):
        if source in self.unpowered or source in self.paused or target in self.unpowered or target in self.paused:
            return False
        return source == target or not any(source in one and target in other for one, other in self.cuts)

    def has_controller(self, node):
        return self.reaches(node, CONTROL) and self.reaches(CONTROL, node)

    def power_off(self, *nodes):
        """Each of these returns what mends it."""
        self.unpowered.update(nodes)
        lost = [pod for node in nodes for pod in self._pods(node)]
        for node in nodes:
            self.on_power_cut(node)

        def mend():
            self.unpowered.difference_update(nodes)
            for pod in lost:
                self._kubelets.end_soon(pod, 255, reason="Unknown") if pod["status"]["phase"] == "Running" else None

        return self._begun(mend)

    def pause(self, *nodes):
        self.paused.update(nodes)

        def mend():
            self.paused.difference_update(nodes)
            for node in nodes:
                self.on_waking(node)

        return self._begun(mend)

    def cut(self, sources, targets, both_ways=True):
        cuts = [(set(sources), set(targets)), (set(targets), set(sources))][: 1 + both_ways]
        self.cuts += cuts
        return self._begun(lambda: [self.cuts.remove(each) for each in cuts])

    def isolate(self, *nodes):
        """They still reach each other."""
        return self.cut(nodes, {CONTROL, *self._server.objects["nodes"]} - set(nodes))

    def signal(self, *nodes):
        def label(value):
            for node in nodes:
                self._server.patch(
                    "nodes", node, {"metadata": {"labels": {"autopilot.ibm.com/gpuhealth": value}}}, "monitor"
                )

        self._truth.signalled.update(nodes)
        label("EVICT")
        return lambda: label(None)

    def notice_all(self):
        """For when the clock has jumped."""
        for node in self._kubelets.dead:
            self._set_ready(node, "Unknown")

    def _begun(self, mend):
        self._review()
        return lambda: (mend(), self._review())

    def _review(self):
        for node in self._server.objects["nodes"]:
            is_away = not self.has_controller(node)
            if is_away == (node in self._kubelets.dead):
                continue
            self._away_count[node] = count = self._away_count.get(node, 0) + 1
            if is_away:
                self._kubelets.dead.add(node)
                self._truth.cut_off.add(node)
                later(NOTICED_SEC, self._notice, node, count)
            else:
                self._kubelets.dead.remove(node)
                self._set_ready(node, "True")

    def _notice(self, node, count):
        if self._away_count[node] == count:
            self._set_ready(node, "Unknown")

    def _set_ready(self, node, status):
        self._server.patch("nodes", node, {"status": {"conditions": [{"type": "Ready", "status": status}]}}, "cluster")

    def _pods(self, node):
        pods = self._server.objects["pods"].values()
        return [pod for pod in pods if pod["spec"].get("nodeName") == node and not is_finished(pod)]
