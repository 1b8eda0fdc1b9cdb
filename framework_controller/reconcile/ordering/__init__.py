"""`dependsOn`: a role starts when others are Ready, or have Succeeded.

The roles of one stage run together. The rest of reconcile sees only those in the spec; see `api/effective.py`.

dependencies.py  which are met, and which no longer can be   (judge)
succession.py    from one stage to the next                  (judge, advance)
readiness.py     which roles still await Ready peers         (advance)
waiting.py       what it says meanwhile                      (explain)
"""
