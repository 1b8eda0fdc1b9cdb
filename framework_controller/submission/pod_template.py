"""`--pod-template`: a file that is laid over every role's pod, for whatever has no flag."""

from pathlib import Path

from framework_controller.checks import pod_schema
from framework_controller.documents import yaml_reader
from framework_controller.documents.manifest import Json, Origin, dotted
from framework_controller.documents.merging import merged
from framework_controller.errors import UserError
from framework_controller.submission.listener import Listener

_MAIN = "main"
_LIKE_A_POD = ("apiVersion", "kind")


def read(file: str, listener: Listener) -> Json:
    path = Path(file).expanduser()
    documents, positions = yaml_reader.read(yaml_reader.load(path), str(path))
    found = documents[0] if len(documents) == 1 else None
    if not isinstance(found, dict) or not found.keys() & {"metadata", "spec"}:
        raise UserError(f"{path} must be one pod template, such as `spec: {{hostIPC: true}}`")
    template, origin = (
        {key: each for key, each in found.items() if key not in _LIKE_A_POD},
        Origin(str(path), positions, (0,)),
    )
    for problem in pod_schema.check(template, ()):
        text = f"{origin.where(problem.path)}: {dotted(problem.path)} {problem.text}"
        if problem.is_error:
            raise UserError(text)
        listener.warn(text)
    return template


def lay_over(role: Json, template: Json) -> None:
    """A container without a name, or named main, is the job's own. The task ends with it, whatever the others do."""
    task, spec = role["task"], template.get("spec") or {}
    own = task["pod"]["spec"]["containers"][0]["name"]
    containers = [
        each | {"name": own} if (each.get("name") or _MAIN) == _MAIN else each
        for each in spec.get("containers") or ()
        if each
    ]
    # These have no key to merge by, and the flags' entries must not be lost.
    tolerations = [*task["pod"]["spec"].get("tolerations", ()), *(spec.get("tolerations") or ())]
    sources = task["pod"]["spec"]["containers"][0].get("envFrom", [])
    containers = [
        each | {"envFrom": sources + each["envFrom"]} if each["name"] == own and each.get("envFrom") else each
        for each in containers
    ]
    task["pod"] = merged(
        task["pod"], template | {"spec": spec | {"containers": containers, "tolerations": tolerations or None}}
    )
    if len(task["pod"]["spec"]["containers"]) > 1:
        task["mainContainer"] = own
