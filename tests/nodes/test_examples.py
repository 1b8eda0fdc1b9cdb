"""The examples that need no framework."""

from tests.support import programs
from tests.support.status import code, retries, tasks

EXAMPLES = programs.ROOT / "examples"


def test_the_batch_with_service_example(live):
    done = live.ctl("run", EXAMPLES / "batch-with-service.yaml")
    assert (done.returncode, done.stdout.count("] hello from batch-with-service-server-0")) == (0, 2)


def test_the_service_example_outlives_its_pods(live):
    live.kubectl("apply", "-f", EXAMPLES / "service.yaml")
    live.when(lambda status: status["readyTasks"] == "2/2", "service")
    live.delete("pods/service-server-1")
    live.when(lambda status: retries(tasks(status)[1]) == 1 and status["readyTasks"] == "2/2", "service")
    live.stop("service")
    assert code(live.completed("service")) == -210
