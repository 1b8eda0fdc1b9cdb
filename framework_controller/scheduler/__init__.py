"""Which gangs start, and where. It stands apart from any one Framework, and tells each its `Grant`.

schedule.py       `decide`: a snapshot in, a decision out. Each of its steps has a file in steps/
  snapshot.py       its input: the gangs (gang.py, shapes.py) and the capacity (capacity.py, nodes.py)
  ledger.py         who has what while it decides
  transaction.py    what is free on each node, now or after some changes
  decision.py       its output, with the order in which that is stored
seams.py, order.py  where rules for nodes and for the order of gangs are added
line.py           that order, by the teams' shares (shares.py) and guarantees (guarantees.py)
topology.py       which nodes are close together, and patience.py how long a gang waits for such
without_nodes.py  `decide` for a controller that does not see the nodes
frameworks.py     from a Framework to a gang
board.py          keeps all this in step with the controller's cache
"""
