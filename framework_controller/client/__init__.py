"""The Python SDK. What this module exports is public; every other module of the package is private.

from framework_controller.client import FrameworkClient

client = FrameworkClient(namespace="team-a")
job = client.submit("pytorchjob", "torchrun train.py", code=".", image="IMAGE", workers=2, gpus=8)
for line in client.logs(job.name, follow=True):
    print(line.text)
assert client.wait(job.name).succeeded
"""

from framework_controller.access.errors import (
    AlreadyExists,
    Forbidden,
    FrameworkError,
    NotFound,
    Unreachable,
    WaitTimeout,
)
from framework_controller.client._client import FrameworkClient
from framework_controller.client._entering import ExecResult
from framework_controller.client._log_lines import LogLine
from framework_controller.jobs.job import Job, Task
from framework_controller.jobs.metrics import Metric, MetricPoint
from framework_controller.jobs.queue import QueueEntry
from framework_controller.jobs.sweep import Sweep
from framework_controller.jobs.usage import Usage
from framework_controller.submission.options import SubmitOptions

__all__ = [
    "AlreadyExists",
    "ExecResult",
    "Forbidden",
    "FrameworkClient",
    "FrameworkError",
    "Job",
    "LogLine",
    "Metric",
    "MetricPoint",
    "NotFound",
    "QueueEntry",
    "SubmitOptions",
    "Sweep",
    "Task",
    "Unreachable",
    "Usage",
    "WaitTimeout",
]
