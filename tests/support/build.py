"""Manifests for tests."""

import textwrap

from framework_controller.api import names

SLEEP = "trap 'exit 143' TERM; sleep inf & wait"
UNTIL_GO = "trap 'exit 143' TERM; until [ -e /tmp/go ]; do sleep 0.1; done"
_PREAMBLE = """\
import os, pathlib, signal, sys, time
run, index = int(os.environ["FC_RESTART_COUNT"]), int(os.environ["FC_TASK_INDEX"])
def until_go():
    while not os.path.exists("/tmp/go"): time.sleep(0.05)
    os.remove("/tmp/go")
"""
BARRIER_DIRECTORY = "/mnt/frameworkbarrier"


def policy(limit=0, fancy=False):
    return {"maxRetryCount": limit, "fancyRetryPolicy": fancy}


def role(name="a", script="true", size=1, *, fail_at=None, succeed_at=None, retry=None, force_after=None, **pod_spec):
    """Sets only what is asked for, so that the defaults are tested too."""
    container = {"name": "main", "image": "busybox:stable", "command": ["sh", "-c", script]}
    task = {"pod": {"spec": {"containers": [container], **pod_spec}}}
    task |= _given(retryPolicy=retry, podGracefulDeletionTimeoutSec=force_after)
    completion = _given(minFailedTaskCount=fail_at, minSucceededTaskCount=succeed_at)
    return {"name": name, "taskNumber": size, "task": task} | _given(
        frameworkAttemptCompletionPolicy=completion or None
    )


def python_role(name="a", code="", size=1, **options):
    """A role that runs Python code, which finds `run`, `index` and the usual modules defined."""
    made = role(name, size=size, **options)
    container(made).update(
        image="localhost/sandbox/python", command=["python3", "-c", _PREAMBLE + textwrap.dedent(code)]
    )
    return made


def unscheduled(name="a", size=1, **options):
    """A role whose pods no scheduler takes."""
    return role(name, size=size, schedulerName="nobody", **options)


def job(*roles, name="job", **spec):
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {"name": name},
        "spec": {"taskRoles": list(roles or [role()]), **spec},
    }


def template(a_role):
    return a_role["task"]["pod"]


def container(a_role):
    return template(a_role)["spec"]["containers"][0]


def with_barrier(a_role, image="frameworkcontroller/frameworkbarrier", account="frameworkbarrier", **environment):
    mounts = [{"name": "barrier", "mountPath": BARRIER_DIRECTORY}]
    variables = [{"name": key, "value": value} for key, value in environment.items()]
    container(a_role)["volumeMounts"] = mounts
    template(a_role)["spec"] |= {
        "serviceAccountName": account,
        "volumes": [{"name": "barrier", "emptyDir": {}}],
        "initContainers": [{"name": "barrier", "image": image, "volumeMounts": mounts, "env": variables}],
    }
    return a_role


def with_gpu(a_role, count=1):
    container(a_role)["resources"] = {"limits": {"nvidia.com/gpu": count}}
    template(a_role)["spec"]["terminationGracePeriodSeconds"] = 1
    return a_role


def with_finalizer(a_role):
    template(a_role)["metadata"] = {"finalizers": ["example.com/hold"]}
    return a_role


def _given(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def with_task(a_role, **fields):
    a_role["task"] |= fields
    return a_role


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
