"""A user who has only the stock role `edit`, in one namespace."""

import yaml

from framework_controller.client import FrameworkClient
from tests.support import programs
from tests.support.waiting import until

NO_NODE = {"image": "busybox", "selector": {"no": "node"}}


def kubeconfig_of_editor(space, role="edit"):
    """Returns its path. Its context names the namespace."""
    space.kubectl("create", "rolebinding", "editor", f"--clusterrole={role}", "--user=editor")
    verb = "create" if role == "edit" else "list"
    until(lambda: not space.kubectl("auth", "can-i", verb, "frameworks", "--as=editor", check=False).returncode)
    config = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "editor"
    config["contexts"][0]["context"]["namespace"] = space.name
    (path := space.directory / "editor").write_text(yaml.safe_dump(config))
    return path


class Editor(FrameworkClient):
    def __init__(self, space):
        self.space, self.kubeconfig = space, kubeconfig_of_editor(space)
        super().__init__(kubeconfig=str(self.kubeconfig))

    def ctl(self, *arguments, stdin=None):
        return programs.run(
            "frameworkctl", *arguments, stdin=stdin, cwd=self.space.directory, KUBECONFIG=self.kubeconfig
        )

    def stored(self):
        return {each["metadata"]["name"]: each["metadata"] for each in self.space.get("secrets")["items"]}
