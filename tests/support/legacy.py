"""A CRD as loose as FrameworkController's: no status subresource, no defaults, and few limits."""

from framework_controller.api import crd


def loose_crd():
    definition = crd.definition()
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    definition["spec"]["versions"] = [
        {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    ]
    del definition["spec"]["names"]["shortNames"]
    return definition
