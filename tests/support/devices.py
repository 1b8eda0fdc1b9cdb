"""Objects of `resource.k8s.io`, as NVIDIA's driver would make them."""

import msgspec

from framework_controller.devices.inventory import from_lists
from framework_controller.devices.objects import Claim, ClaimTemplate, DeviceClass, ResourceSlice

DRIVER = "gpu.nvidia.com"
OF_THE_CLASS = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'"
IS_A100 = f"device.attributes['{DRIVER}'].productName.matches('A100')"


def resource(kind, name, spec, **more):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec, **more}


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=DRIVER, expression=OF_THE_CLASS, **spec):
    return resource("DeviceClass", name, {"selectors": selectors(expression), **spec})


def gpu(number, product="A100", **more):
    attributes = {
        "type": {"string": "gpu"},
        "productName": {"string": f"NVIDIA {product}"},
        "uuid": {"string": f"GPU-{number}"},
        "cudaComputeCapability": {"version": "8.0.0" if product == "A100" else "7.5.0"},
        "resource.kubernetes.io/pcieRoot": {"string": "pci0"},
        "index": {"int": number},
    }
    memory = {"memory": {"value": "80Gi" if product == "A100" else "16Gi"}}
    return {"name": f"gpu-{number}", "attributes": attributes, "capacity": memory, **more}


def slice_of(node, *products, driver=DRIVER, generation=1, **device):
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    devices = [gpu(number, each, **device) for number, each in enumerate(products)]
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
    return resource("ResourceSlice", f"{node}-{driver}-{generation}", spec)


def wish(count=1, *expressions, **more):
    return {"deviceClassName": DRIVER, "count": count, "selectors": selectors(*expressions), **more}


def claim_template(name, exactly=None, request=None, **devices):
    requests = [{"name": "gpus", **(request or {"exactly": exactly})}]
    return resource("ResourceClaimTemplate", name, {"spec": {"devices": {"requests": requests, **devices}}})


def claiming(template):
    """For a pod's spec."""
    return {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": template}]}


def allocated(pod_uids, node, *numbers, **metadata):
    results = [{"driver": DRIVER, "pool": node, "device": f"gpu-{number}"} for number in numbers]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"uid": each} for each in pod_uids]}
    return msgspec.convert({"metadata": {"name": "claim", "uid": str(pod_uids), **metadata}, "status": status}, Claim)


def inventory_of(*objects, accelerators=()):
    def of_kind(kind, shape, **metadata):
        found = (each | {"metadata": each["metadata"] | metadata} for each in objects if each["kind"] == kind)
        return [msgspec.convert(each, shape) for each in found]

    templates = of_kind("ResourceClaimTemplate", ClaimTemplate, namespace="ns")
    return from_lists(
        of_kind("DeviceClass", DeviceClass), templates, of_kind("ResourceSlice", ResourceSlice), accelerators
    )
