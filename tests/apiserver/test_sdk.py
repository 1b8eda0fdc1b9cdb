import pytest

from framework_controller.client import AlreadyExists, FrameworkError, NotFound, WaitTimeout
from tests.support.build import job, unscheduled


def test_errors_have_types(served):
    client = served.sdk()
    client.create(job(unscheduled()))
    with pytest.raises(AlreadyExists):
        client.create(job())
    with pytest.raises(FrameworkError, match=r"spec\.retryPolcy"):
        client.create(job(name="typo", retryPolcy={}))
    with pytest.raises(FrameworkError, match="taskNumber"):
        client.scale("job", "a", 10_001)
    with pytest.raises(WaitTimeout):
        client.wait("job", timeout=0)
    with pytest.raises(NotFound):
        client.get("../../secrets")
    watching = client.watch("job")
    next(watching)
    client.delete("job")
    with pytest.raises(NotFound, match="was deleted"):
        list(watching)
