"""Turn the server's refusal into the command that mends it."""

import re
import shlex

from framework_controller.api.names import CRD_NAME

_ACCOUNT_PREFIX = "system:serviceaccount:"


def remedy(refusal: str, namespace: str) -> str:
    match = re.search(r'User "([^"]+)" cannot (\w+)', refusal)
    if match is None:
        return refusal
    user, verb = match.groups()
    if user.startswith(_ACCOUNT_PREFIX):
        subject = "--serviceaccount=" + user.removeprefix(_ACCOUNT_PREFIX)
    else:
        subject = f"--user={user}"
    # Named after the account, so that granting a second one does not collide with the first.
    name = "frameworkbarrier-" + re.sub("[^a-z0-9.-]", "-", user.rpartition(":")[2].lower())
    kubectl = ["kubectl", "-n", namespace, "create"]
    role = shlex.join([*kubectl, "role", name, "--verb=get,list,watch", f"--resource={CRD_NAME}"])
    binding = shlex.join([*kubectl, "rolebinding", name, f"--role={name}", subject])
    return f"{user} may not {verb} Frameworks in {namespace}. To grant it: {role} && {binding}"
