"""`frameworkctl doctor`: try a cluster and an install as a user would, and say what to mend.

A check returns what it has found, or raises a FrameworkError with the remedy.
"""
