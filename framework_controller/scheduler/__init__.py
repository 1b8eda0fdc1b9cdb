"""Which gangs start, and where. It stands apart from any one Framework, and tells each its `Grant`.

decision.py     the pure `decide(queue, capacity, now)`, for a controller that sees the nodes. It uses:
  holding.py      the room of gangs that have started, or retry
  line.py         the order of those that wait
  quotas.py       what their namespaces may still take
  room.py         packing pods onto nodes
  reserving.py    the head's nodes, and when they will be free
  preempting.py   who gives way to it
  stretching.py   the sizes of elastic gangs, and of those that were scaled up
  explanations.py     what those that wait are told, in the words of shortages.py
gang.py, shapes.py, nodes.py, capacity.py   its inputs; contenders.py makes a Gang of a Framework
turns.py        the pure `decide` for a controller that does not see the nodes
board.py        keeps all this in step with the controller's cache
"""
