"""The controller's configuration, on a real failure."""

from tests.support.build import job, policy, role
from tests.support.status import code, result, retries


def test_the_configured_failure_spec_classifies_a_real_failure(space):
    pattern = {"containers": [{"messageRegex": "ECC error.*"}]}
    rule = {"code": 777, "phrase": "BadGpu", "type": {"attributes": ["Permanent"]}, "podPatterns": [pattern]}
    space.start_controller(podFailureSpec=[rule])
    status = space.run(job(role(script="echo fatal: ECC error 48; exit 1"), retryPolicy=policy(3, fancy=True)))
    assert (code(status), retries(status)) == (777, 0)
    assert (
        result(status)["diagnostics"] == 'Pod failed: PodPattern matched: {"containers":[{"message":"ECC error 48"}]}'
    )
