"""Each says whether a pod may use a node, whatever else runs there. `seams.py` lists them."""
