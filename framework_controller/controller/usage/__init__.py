"""Keep account of GPU time, for `frameworkctl usage` and for the teams' shares.

meter.py      from pods and statuses to GPU seconds
books.py      from those to a sheet for each namespace and day
recorder.py   stores the sheets, and reads them again after a failover
"""
