"""Record where a job comes from. It is all the client's own word: nothing in the cluster checks it."""

import contextlib
import getpass
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.submission import git

_LONGEST_COMMAND = 2000


def submitter(api: Client) -> str:
    """The name by which the cluster knows the user, or else that on this machine."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    with contextlib.suppress(ApiError, KeyError):
        answer = json.loads(api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review))
        return str(answer["status"]["userInfo"]["username"])
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""


def note_command(framework: Json, words: Sequence[str]) -> None:
    if line := words[0] if len(words) == 1 else shlex.join(words):
        cut = line[:_LONGEST_COMMAND] + "…" * (len(line) > _LONGEST_COMMAND)
        framework["metadata"].setdefault("annotations", {})[names.COMMAND_ANNOTATION] = cut


def note_code(framework: Json, folder: Path) -> None:
    annotations = framework["metadata"].setdefault("annotations", {})
    annotations.pop(names.COMMIT_ANNOTATION, None)
    if commit := git.commit(folder):
        annotations[names.COMMIT_ANNOTATION] = commit
