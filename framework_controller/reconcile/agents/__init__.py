"""`spec.recovery`: what the agents report, and what follows from that for a task. It knows nothing of restarts.

watched.py             each task, with what its agent has said
settings.py            what an agent is told
failures.py, blame.py  failures that agents report, and whose it was  (observe, judge)
own_exits.py           ends that are the agent's own doing            (observe)
leases.py, witnesses.py  when a lost node may be left behind          (observe, judge)
checks.py              recovery.nodeCheck                             (observe)
progress.py            the step                                       (advance)
setbacks.py            its start-up, and the work that it does again  (advance)
pauses.py              recovery.autoHangTimeout                       (advance)
findings.py            a loss of nan, a slowdown, an absent rank      (observe)
figures.py             what spec.metrics asks for                     (advance)
waiting.py             why an agent is missing, or can do less        (explain)
"""
