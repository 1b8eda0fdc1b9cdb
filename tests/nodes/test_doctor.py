"""`doctor` on a sound cluster, and with faults that only pods can show."""

from framework_controller.sandbox import images
from tests.support.editor import Editor
from tests.support.releasing import VERSION
from tests.support.waiting import until

IMAGE = f"--image={images.PYTHON}"


def failure(done):
    (line,) = (each for each in done.stdout.splitlines() if each.startswith("FAIL"))
    assert done.returncode == 1
    return line


def test_it_passes_lists_the_hardware_and_leaves_nothing(recovering):
    done = recovering.ctl("doctor", IMAGE)
    assert (done.returncode, done.stdout.count("ok  "), "GPUs: 4, on 2 of 2 nodes" in done.stdout) == (0, 5, True), done
    assert f"version '{VERSION}' is at work" in done.stdout
    until(lambda: not (recovering.get("frameworks")["items"] or recovering.pods()))


def test_it_names_an_image_that_cannot_be_pulled_nodes_that_do_not_suit_and_a_quota(recovering):
    editor = Editor(recovering)
    assert "has no image" in failure(editor.ctl("doctor", "--image=localhost/nosuch"))
    assert "suits the selector" in failure(editor.ctl("doctor", IMAGE, "--selector=no=node"))
    recovering.kubectl("create", "quota", "q", "--hard=pods=1")
    until(lambda: recovering.get("resourcequotas/q")["status"].get("used"))
    assert "quota" in failure(editor.ctl("doctor", IMAGE))


def test_it_names_agents_that_have_no_controller_to_call(live):
    assert "Service of agents" in failure(live.ctl("doctor", IMAGE))
