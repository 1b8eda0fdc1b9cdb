"""Validate a Framework that was not read from a file."""

from contextlib import nullcontext

from framework_controller.access.errors import FrameworkError
from framework_controller.access.session import Session, any_object
from framework_controller.checks import validation
from framework_controller.documents.manifest import Json, dotted
from framework_controller.submission import shipping
from framework_controller.submission.listener import Listener
from framework_controller.submission.passing import Passed


class Invalid(FrameworkError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


def check(session: Session | None, framework: Json, listener: Listener, passed: Passed) -> None:
    """Without a session, only what needs no cluster."""
    source = shipping.source_of(framework)
    coming = [
        {"kind": "Secret", "metadata": {"name": name}} for name in (passed.secret, *(source.secrets if source else ()))
    ]
    namespace = session.namespace if session else "default"
    with any_object(session) if session else nullcontext() as api:
        found = validation.problems(framework, coming, api, namespace, trusts_pod_fields=True)
    lines = [(each.is_error, f"{framework['metadata']['name']}: {dotted(each.path)} {each.text}") for each in found]
    for line in (line for is_error, line in lines if not is_error):
        listener.warn(line)
    if errors := [line for is_error, line in lines if is_error]:
        raise Invalid(errors)
