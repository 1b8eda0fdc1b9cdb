"""`doctor` with faults that need no pod."""

import yaml

from framework_controller.api import crd
from tests.support import programs
from tests.support.clusters import install
from tests.support.legacy import loose_crd
from tests.support.waiting import until


def says(words, run):
    """The server publishes a changed CRD after a moment."""
    done = until(lambda: words in (each := run()).stdout and each)
    assert (done.returncode, words in done.stdout.partition("FAIL")[2]) == (1, True)


def test_it_names_a_server_that_is_away_a_stale_login_and_a_missing_permission(space):
    def as_user(server=None, **user):
        config = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
        config["users"][0]["user"] |= user
        config["clusters"][0]["cluster"] |= {"server": server} if server else {}
        (path := space.directory / "other").write_text(yaml.safe_dump(config))
        return lambda: programs.run("frameworkctl", "doctor", "-n", space.name, KUBECONFIG=path)

    says("is the cluster up", as_user("https://127.0.0.1:1"))
    says("log in again", as_user(token="stale"))
    says("you may not create frameworks", as_user(**{"as": "nobody"}))


def test_it_names_each_wrong_crd_and_a_missing_controller_and_takes_its_job_back(bare):
    def doctor():
        return bare.ctl("doctor", "--timeout=1s")

    install(bare.sandbox, loose_crd())
    says("the CRD is FrameworkController's", doctor)
    older = crd.definition()
    spec = older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    del spec["properties"]["keepPods"]
    install(bare.sandbox, older)
    says("older than this frameworkctl, and lacks spec.keepPods", doctor)
    install(bare.sandbox, crd.definition())
    says("no controller", doctor)
    assert all("deletionTimestamp" in each["metadata"] for each in bare.get("frameworks")["items"])
