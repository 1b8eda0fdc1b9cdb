"""Install or update the CRD, and wait until it is served."""

import json

import tenacity

from framework_controller.api import crd, names
from framework_controller.controller.config import Config
from framework_controller.errors import UserError
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


# Replicas that start together race here.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and error.status == 409),
    wait=tenacity.wait_random(0, 0.5),
    stop=tenacity.stop_after_attempt(10),
    reraise=True,
)
async def install_crd(api: Api) -> None:
    wanted, path = crd.definition(), f"{_CRDS}/{names.CRD_NAME}"
    try:
        stored = json.loads(await api.request("GET", path))
    except ApiError as error:
        if error.status != 404:
            raise
        await api.request("POST", _CRDS, json.dumps(wanted).encode())
    else:
        # The server ignores a write that changes nothing. Labels and annotations are the installer's, and stay.
        await api.request("PUT", path, json.dumps(stored | {"spec": wanted["spec"]}).encode())


async def await_crd(api: Api, config: Config) -> None:
    timeout = config.crd_established_check_timeout_sec
    served = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(lambda is_served: not is_served),
        wait=tenacity.wait_exponential(0.05, max=config.crd_established_check_interval_sec),
        stop=tenacity.stop_after_delay(timeout),
    )
    try:
        await served(is_served, api)
    except tenacity.RetryError as error:
        raise UserError(f"the CRD {names.CRD_NAME} was not established within {timeout:g} s") from error


async def is_served(api: Api) -> bool:
    """Whether this CRD is served, rather than none or FrameworkController's, which has no status subresource."""
    try:
        resources = json.loads(await api.request("GET", f"/apis/{names.API_VERSION}"))["resources"]
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return any(resource["name"] == f"{names.PLURAL}/status" for resource in resources)
