"""Metrics and Events of a job that really runs."""

from tests.support.build import UNTIL_GO, job, policy, role
from tests.support.probes import PROBES, fetch, metric
from tests.support.status import retries, tasks
from tests.support.waiting import until


def test_events_and_metrics_tell_a_jobs_story(space):
    controller = space.start_controller(PROBES)
    script = f'[ "$FC_FRAMEWORK_ATTEMPT_ID" = 1 ] || exit 3; {UNTIL_GO}'
    space.create(job(role(script=script, retry=policy(1)), retryPolicy=policy(1)))
    space.when(lambda status: retries(status) == 1 and tasks(status)[0]["state"] == "AttemptRunning")
    space.let_go("job-a-0")
    space.completed()

    events = until(lambda: (events := space.events())[-1]["reason"] == "Succeeded" and events)
    story = ["AttemptStarted", "TaskRetrying", "AttemptFailed", "Retrying", "AttemptStarted", "Succeeded"]
    assert [each["reason"] for each in events] == story
    assert (events[2]["type"], "ContainerUnrecognizedFailed (3) in a-0" in events[2]["message"]) == ("Warning", True)
    assert "AttemptFailed" in space.kubectl("describe", "fw", "job")

    assert fetch(controller, "/healthz") == "ok\n"
    assert (metric(controller, "frameworks", state="Completed"), metric(controller, "frameworks")) == (1, 1)
    assert [metric(controller, "attempt_outcomes_total", code=each) for each in ("0", "3")] == [1, 1]
    assert [metric(controller, "retries_total", of=each) for each in ("framework", "task")] == [1, 1]
    assert metric(controller, "time_to_start_seconds_count") >= 1
    assert metric(controller, "api_request_seconds_count", method="DELETE") == 5  # three pods, two ConfigMaps
    assert "frameworkcontroller_work_queue_depth" in fetch(controller, "/metrics")
