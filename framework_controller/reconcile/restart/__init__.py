"""A Framework's retry that keeps the pods, and the hang that may lead to one.

The restart count rises only when every task's agent has confirmed that nothing of the run is left, or its pod has gone.
Pods are created only after that, so no two runs overlap. A pod that cannot stay goes to a new task, as in any retry.

phases.py              the phases of a run, and what agents do in each
hangs.py, suspects.py  silence, and the stack that stands out           (observe, judge)
rules.py               whether a run is followed by a restart           (judge)
saves.py               the checkpoint before a planned stop             (observe, judge, advance)
updates.py             a restart that the user asks for                 (judge, advance)
repeats.py             when another retry would be in vain              (judge)
leftovers.py           when all pods go, in case they are the cause     (judge)
steps.py               each move from one phase to the next             (observe, advance)
keeping.py, filing.py  which pods stay, and what is kept of the run     (advance)
waiting.py             what it says meanwhile                           (explain)
"""
