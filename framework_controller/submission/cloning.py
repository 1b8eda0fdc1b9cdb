"""`--sync-mode git`: init containers that clone into the volume `code`. The GIT_SYNC_ variables are Arena's."""

import re

from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission.literal import literal

# Git runs it with `sh`, so the password is in no command line, and stays out of the clone's config.
_CREDENTIAL_HELPER = r"""!f() { printf 'username=%s\npassword=%s\n' "$GIT_SYNC_USERNAME" "$GIT_SYNC_PASSWORD"; }; f"""


def containers(
    source: str, branch: str | None, variables: dict[str, str], from_secrets: dict[str, Json], common: Json
) -> list[Json]:
    """`common` has their image and whatever else every added container has."""
    entries = from_secrets | {key: {"name": key, "value": literal(value)} for key, value in variables.items()}
    repository = re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")
    if repository in ("", ".", ".."):
        raise UserError(f"--sync-source {source!r} names no repository")
    named, revision = variables.get("GIT_SYNC_BRANCH"), variables.get("GIT_SYNC_REV") or "HEAD"
    if branch and named and branch != named:
        raise UserError(f"--sync-branch says {branch!r}, and GIT_SYNC_BRANCH says {named!r}")
    if revision.startswith("-"):
        raise UserError(f"--env GIT_SYNC_REV={revision!r} is no commit or tag")
    folder = f"/code/{repository}"
    login = ["-c", f"credential.helper={_CREDENTIAL_HELPER}"] if "GIT_SYNC_PASSWORD" in entries else []
    options = ["--single-branch"] * (revision == "HEAD") + [f"--branch={branch or named}"] * bool(branch or named)
    commands = {"git": ["git", *login, "clone", *options, "--", source, folder]}
    if revision != "HEAD":
        commands["git-checkout"] = ["git", "-C", folder, "checkout", "--detach", revision, "--"]
    shared = common | {"volumeMounts": [{"name": "code", "mountPath": "/code"}]}
    if own := [entry for key, entry in entries.items() if key.startswith("GIT_") or key.lower().endswith("_proxy")]:
        shared["env"] = own
    return [{"name": name, "command": [*map(literal, words)], **shared} for name, words in commands.items()]
