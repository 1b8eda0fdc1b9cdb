"""Install or update the CRD, and wait until it is served."""

import json

import tenacity

from framework_controller.api import crd, names
from framework_controller.controller.config import Config
from framework_controller.errors import UserError
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


async def prepare_crd(api: Api, config: Config, install: bool) -> None:
    if install:
        try:
            await _install_usage(api)
            await _install_crd(api, crd.definition())
        except ApiError as error:
            if error.status != 403:
                raise
            raise UserError(f"{error}; grant that, or apply crds/ yourself and pass --no-install-crd") from error
        await _await_crd(api, config)
    elif not await _is_served(api):
        raise UserError(f"the CRD {names.CRD_NAME} is missing or outdated: apply crds/, or drop --no-install-crd")


async def _install_usage(api: Api) -> None:
    """Jobs run without it, and the recorder says that it is missing."""
    try:
        await _install_crd(api, crd.of_usage())
    except ApiError as error:
        if error.status != 403:
            raise


# Replicas that start together race here.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and error.status == 409),
    wait=tenacity.wait_random(0, 0.5),
    stop=tenacity.stop_after_attempt(10),
    reraise=True,
)
async def _install_crd(api: Api, wanted: crd.Schema) -> None:
    """An apply, unlike a create, can be permitted for one name alone."""
    wanted["spec"]["preserveUnknownFields"] = False  # true in a CRD that was first made as v1beta1
    query = {"fieldManager": "frameworkcontroller", "force": "true"}
    headers = {"Content-Type": "application/apply-patch+yaml"}
    await api.request("PATCH", f"{_CRDS}/{wanted['metadata']['name']}", json.dumps(wanted).encode(), query, headers)


async def _await_crd(api: Api, config: Config) -> None:
    timeout = config.crd_established_check_timeout_sec
    served = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(lambda is_served: not is_served),
        wait=tenacity.wait_exponential(0.05, max=config.crd_established_check_interval_sec),
        stop=tenacity.stop_after_delay(timeout),
    )
    try:
        await served(_is_served, api)
    except tenacity.RetryError as error:
        raise UserError(f"the CRD {names.CRD_NAME} was not established within {timeout:g} s") from error


async def _is_served(api: Api) -> bool:
    """Whether this CRD is served, rather than none or FrameworkController's, which has no status subresource."""
    try:
        resources = json.loads(await api.request("GET", f"/apis/{names.API_VERSION}"))["resources"]
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return any(resource["name"] == f"{names.PLURAL}/status" for resource in resources)
