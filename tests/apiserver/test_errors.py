"""What `ApiError` makes of a real API server's answers."""

import pytest

from framework_controller.kube.errors import ApiError
from tests.support.build import template, unscheduled
from tests.support.space import JSON_PATCH
from tests.support.waiting import until

KINDS = [name for name in dir(ApiError) if name.startswith("is_") and name != "is_rejection"]


def pod(name, **spec):
    return {"metadata": {"name": name}, **template(unscheduled(**spec))}


def test_each_refusal_is_told_from_the_others(space):
    def kinds(method, path, body=None, **options):
        with pytest.raises(ApiError) as raised:
            space.client.request(method, path, body, **options)
        return {kind for kind in KINDS if getattr(raised.value, kind)}

    pods, one = space.path("pods"), space.path("pods/one")
    space.client.request("POST", pods, pod("one"))
    stale = space.get("pods/one")
    space.patch("pods/one", {"metadata": {"labels": {"a": "b"}}})
    assert kinds("POST", pods, pod("one")) == {"is_name_taken"}
    assert kinds("PUT", one, stale) == {"is_conflict"}
    assert kinds("DELETE", one, {"preconditions": {"uid": "another"}}) == {"is_conflict", "is_other_uid"}
    assert kinds("GET", space.path("pods/nosuch")) == {"is_missing_object"}
    assert kinds("GET", space.path("frameworks/nosuch")) == {"is_missing_object"}
    assert kinds("GET", "/apis/example.com/v1/namespaces/default/things/one") == {"is_missing_resource"}
    assert kinds("POST", "/api/v1/namespaces/nosuch/pods", pod("two")) == {"is_missing_namespace", "is_missing_object"}
    assert kinds("POST", pods, pod("two", serviceAccountName="nosuch")) == {"is_missing_account"}
    assert kinds("POST", pods, pod("two", restartPolicy="Sometimes")) == {"is_invalid_object"}
    assert kinds("POST", pods, pod("two", restartPolicy=1)) == {"is_invalid_object"}
    failing_test = [{"op": "test", "path": "/metadata/uid", "value": "another"}]
    assert "is_failed_patch_test" in kinds("PATCH", one, failing_test, headers=JSON_PATCH)

    space.kubectl("create", "quota", "small", "--hard=pods=1")
    until(lambda: space.kubectl("run", "x", "--image=x", "--dry-run=server", check=False).returncode)
    assert kinds("POST", pods, pod("two")) == {"is_over_quota"}
