"""All the models together, with the checks that watch them."""

from tests.simulation.admission import Admission
from tests.simulation.agents import Agents
from tests.simulation.collector import Collector
from tests.simulation.invariants import Invariants
from tests.simulation.kubelets import Kubelets
from tests.simulation.lineup import Lineup
from tests.simulation.nodes import Nodes
from tests.simulation.oracle import Oracle
from tests.simulation.scheduler import Scheduler
from tests.simulation.server import Server
from tests.simulation.truth import Truth


class Cluster:
    def __init__(self, chance, nodes, trace=None):
        """`nodes` is the number of GPUs of each. `trace` is called with each change on the server."""
        self.complaints = []
        self.server = server = Server()
        server.listeners += [trace] if trace else []
        server.create("priorityclasses", {"metadata": {"name": "high"}, "value": 10}, "admin")
        self.admission = Admission(server, chance)
        self.truth = truth = Truth(server, self.admission)
        Invariants(server, truth, self.require)
        Oracle(server, truth, self.require)
        self.scheduler = Scheduler(server, chance, nodes)
        self.kubelets = Kubelets(server, chance)
        self.agents = Agents(server, self.kubelets, truth, Lineup(server, self.require), chance, self.require)
        self.nodes = Nodes(server, self.kubelets, chance)
        self.nodes.resize(nodes)
        Collector(server, chance)

    def resize(self, nodes):
        self.nodes.resize(nodes)
        self.scheduler.resize(nodes)

    def require(self, holds, complaint):
        if not holds:
            self.complaints.append(f"at version {len(self.server.log)}: {complaint}")
