"""The shipped manifests."""

import json
import subprocess
import sys

import pytest
import yaml

from framework_controller.api import crd
from framework_controller.sandbox import furnishing, tools
from tests.support.build import job, unscheduled
from tests.support.calls import ON_LOOPBACK
from tests.support.clusters import install
from tests.support.kubelets import finish
from tests.support.programs import ROOT, environment
from tests.support.prometheus import rendered
from tests.support.status import code
from tests.support.waiting import until

DEPLOY = ROOT / "deploy"
HOME = "framework-controller"


def can(space, user, verb, resource, *flags):
    return space.kubectl("auth", "can-i", verb, resource, f"--as={user}", *flags, check=False).stdout.startswith("yes")


def test_the_plain_install_is_the_chart():
    rendered = subprocess.check_output([sys.executable, DEPLOY / "render.py"], text=True)
    assert rendered == (DEPLOY / "install.yaml").read_text(), "run ./dev generate"


def test_the_plain_install_grants_little_and_extends_the_stock_roles(bare):
    bare.kubectl("delete", "clusterroles", *(each["metadata"]["name"] for each in furnishing.user_roles()))
    bare.kubectl("apply", "-n", "", "-f", DEPLOY / "install.yaml")
    controller = f"system:serviceaccount:{HOME}:{HOME}"
    until(lambda: can(bare, controller, "create", "pods"))
    assert can(bare, controller, "create", "secrets")
    for resource in ("nodes", "pods", "resourcequotas", "priorityclasses", "runtimeclasses"):
        assert can(bare, controller, "watch", resource, "--all-namespaces")
    for verb, resource in (
        ("get", "secrets"),
        ("list", "secrets"),
        ("watch", "secrets"),
        ("update", "secrets"),
        ("patch", "secrets"),
        ("delete", "secrets"),
        ("create", "rolebindings"),
        ("patch", "crd/other"),
        ("create", "crd"),
    ):
        assert not can(bare, controller, verb, resource)
    assert not can(bare, controller, "create", "pods", "--subresource=exec")

    # The server's reply names the FlowSchema that it queued the request by.
    schema = bare.kubectl("get", "flowschema", f"{HOME}-lease", "-o=jsonpath={.metadata.uid}")
    until(
        lambda: (
            schema in bare.kubectl("get", "lease", HOME, "-n", HOME, f"--as={controller}", "-v=8", check=False).stderr
        )
    )

    install(bare.sandbox, crd.definition())
    for stock in ("view", "edit", "admin"):
        bare.kubectl("create", "rolebinding", stock, f"--clusterrole={stock}", f"--user={stock}")
        until(lambda stock=stock: can(bare, stock, "watch", "fw"))
        until(lambda stock=stock: can(bare, stock, "create", "fw") == (stock != "view"))
        assert not can(bare, stock, "update", "fw", "--subresource=status")


@pytest.mark.parametrize("cordons", [False, True])
def test_the_controller_may_patch_nodes_only_if_it_is_to_cordon_them(cordons, tmp_path):
    command = [tools.helm(print), "template", DEPLOY / "chart", f"--set=config.cordonAvoidedNodes={cordons}"]
    objects = filter(None, yaml.safe_load_all(subprocess.check_output(command, env=environment(HOME=tmp_path))))
    rules = [rule for each in objects for rule in each.get("rules", ()) if "nodes" in rule["resources"]]
    assert any("patch" in rule["verbs"] for rule in rules) == cordons


def test_the_chart_refuses_a_misspelt_value_and_its_schema_has_every_value(tmp_path):
    command = [tools.helm(print), "template", DEPLOY / "chart", "--set=replica=3"]
    done = subprocess.run(command, env=environment(HOME=tmp_path), capture_output=True, text=True)
    assert (done.returncode, "replica" in done.stderr) == (1, True)
    schema, values = (
        yaml.safe_load((DEPLOY / "chart" / each).read_text()) for each in ("values.schema.json", "values.yaml")
    )
    assert schema["properties"].keys() - {"global", "enabled"} == values.keys()


def test_helm_installs_a_controller_for_one_namespace_with_roles_alone(space, tmp_path):
    variables = environment(KUBECONFIG=space.sandbox.layout.kubeconfig, HOME=tmp_path)
    values = {"namespaces": [space.name], "barrierNamespaces": [], "replicas": 0, "config": {"workerNumber": 5}}
    command = [tools.helm(print), "install", "team", DEPLOY / "chart", "-n", space.name, "-f", "-"]
    subprocess.run(command, env=variables, input=json.dumps(values), text=True, check=True)
    manifests = subprocess.check_output([command[0], "get", "manifest", "team", "-n", space.name], env=variables)
    objects = {each["kind"]: each for each in yaml.safe_load_all(manifests) if each}
    assert not [kind for kind in objects if kind.startswith("Cluster")]

    kubeconfig = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["token"] = space.kubectl("create", "token", "team").strip()
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    (tmp_path / "config.yaml").write_text(objects["ConfigMap"]["data"]["frameworkcontroller.yaml"])
    shipped = objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    local = (f"--config={tmp_path / 'config.yaml'}", "--http-address=127.0.0.1:0", ON_LOOPBACK)
    controller = space.start("frameworkcontroller", *shipped, *local, KUBECONFIG=tmp_path / "kubeconfig")
    controller.says("watching Frameworks")
    space.create(job(unscheduled(nodeName="unseen"), keepPods="All", discovery={"dns": True}, gang={}))
    space.when(lambda status: status["gang"]["phase"] == "Admitted")
    finish(space, until(space.pods)["job-a-0"])
    assert (code(space.completed()), list(space.pods()), "forbidden" in controller.log) == (0, ["job-a-0"], False)
    until(lambda: space.events()[-1]["reason"] == "Succeeded")
    assert len(space.get("secrets/team-agents")["data"]) == 1


def test_the_sandbox_gives_users_the_roles_that_the_chart_does():
    def grants(roles):
        return [(each["metadata"]["labels"], each["rules"]) for each in roles]

    chart = rendered()
    assert grants(furnishing.user_roles()) == grants(
        chart["ClusterRole", f"{HOME}-{each}"] for each in ("view", "edit")
    )


def test_the_workflow_of_a_release_passes_actionlint():
    linter = tools.program("actionlint", "actionlint==1.7.12", print)
    done = subprocess.run([linter, ROOT / ".github/workflows/release.yaml"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
