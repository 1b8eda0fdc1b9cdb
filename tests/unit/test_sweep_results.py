"""A sweep's figures and its best trial, in the terminal and on the page, and what `submit` records."""

import json
import re
import subprocess

import pytest

from framework_controller.api import names
from framework_controller.cli.trials import require_success
from framework_controller.client import FrameworkError, Job, Sweep
from framework_controller.jobs.failures import failures
from framework_controller.ui.views.charts import Chart, Series
from framework_controller.ui.views.job import JobView
from framework_controller.ui.views.jobs import JobsView
from tests.support import programs
from tests.support.bench import Bench
from tests.support.build import job, role
from tests.support.folders import write
from tests.unit.test_submission import folder, invoke, submitted  # noqa: F401
from tests.unit.test_ui_views import DRAWER, mirror_of
from tests.unit.test_ui_views import names as listed

ENDINGS = {
    "Succeeded": lambda bench: bench.exit("a-0", 0),
    "Failed": lambda bench: bench.exit("a-0", 1),
    "Stopped": lambda bench: bench.edit(executionType="Stop"),
    "Running": lambda bench: bench,
}


def trial(name, rate, loss, status="Succeeded", **notes):
    """It has waited for 500 s, and then run for 20."""
    bench = Bench(job(role(), metrics={"loss": None}, executionType="Create")).settle()
    bench.wait(500).edit(executionType="Start").settle().bind("a-0").run("a-0").wait(20)
    document = json.loads(ENDINGS[status](bench).settle().framework.document(bench.status))
    if loss is not None:
        document["status"]["metrics"] = {
            "loss": {"last": loss, "task": "a-0", "history": [[510, 1, 9], [515, 2, None]]}
        }
    annotations = {names.VALUES_ANNOTATION: json.dumps({"LR": rate}), names.BEST_ANNOTATION: "min:loss"}
    annotations |= {names.TRIAL_ANNOTATION: notes["rerun_of"]} if notes else {}
    metadata = {"name": name, "uid": name, "labels": {names.SWEEP_LABEL: "s"}, "annotations": annotations}
    return document | {"metadata": document["metadata"] | metadata}


TRIALS = [
    trial("s-1", "1", "nan"),
    trial("s-2", "1e-3", 0.5),
    trial("s-3", "10", 0.1, "Failed"),
    trial("s-4", "0.1", None, "Stopped"),
]


def sweep(*documents):
    return Sweep("s", map(Job, documents))


def test_the_best_has_a_finite_figure_and_has_not_failed_and_a_duration_leaves_out_waiting():
    whole = sweep(*TRIALS)
    assert re.search(r"s-2 \* +1e-3 +0.5 +Succeeded +20s", str(whole))
    orders = {key: [each.name[-1] for each in whole.sorted_by(key)] for key in ("lr", "loss", "-loss")}
    assert orders == {"lr": list("2413"), "loss": list("3214"), "-loss": list("2314")}
    with pytest.raises(ValueError, match="no column acc; it has name, LR, loss, status, duration"):
        whole.sorted_by("acc")


@pytest.mark.parametrize(
    ("statuses", "succeeded"),
    [
        (["Succeeded", "Stopped"], True),
        (["Stopped"], False),
        (["Succeeded", "Failed"], False),
        (["Succeeded", "Running"], False),
    ],
)
def test_a_stopped_trial_is_no_failure_as_long_as_another_succeeds(statuses, succeeded):
    assert sweep(*(trial(f"s-{each}", "1", 1, each) for each in statuses)).succeeded is succeeded


def test_the_page_counts_a_rerun_once_and_searches_for_a_value_exactly():
    mirror = mirror_of(*TRIALS, trial("s-3-2", "10", 0.2, rerun_of="s-3"))
    view = JobsView(mirror, {"sweep": "s", "namespace": "ns", "sort": "by:loss"})
    assert (listed(view), view.counts[""], view.counts["failed"]) == (["s-3-2", "s-2", "s-1", "s-4"], 4, 0)
    assert "The best is s-3-2 (LR=10)" in DRAWER.page(view)
    assert [listed(JobsView(mirror, {"q": words})) for words in ("LR=1", "lr=1E-3")] == [["s-1"], ["s-2"]]


def test_ones_own_stop_is_no_failure_and_its_question_names_who_waits():
    assert failures(Job(TRIALS[3])) == []
    waiting = job(name="needy", after=["job"]), job(name="easy", afterAny=["job"])
    (stop,) = (each for each in JobView(mirror_of(job(), *waiting), {}, "team", "job").actions if each.verb == "stop")
    assert stop.loss.endswith("needy waits for it, and will fail. easy waits for it, and will go on without it.")


@pytest.mark.parametrize(
    "values", [[1], [0, 0], [-1e308, 1e308], [1e-300, 1e300], [float("nan")], [3, float("inf"), 1]]
)
def test_any_values_are_drawn_within_the_box(values):
    (curve,) = Chart("", [Series("", list(enumerate(values)))]).curves
    assert all(0 <= float(each) <= 100 for each in re.findall(r"[^ML, ]+", curve.path))


@pytest.mark.parametrize(
    ("flags", "goal"),
    [
        (["--metric=loss", "--metric=eval_accuracy"], "max:eval_accuracy"),
        (["--metric=grad_norm", "--metric=train/loss"], "min:train/loss"),
        (["--metric=score"], None),
        (["--metric=score", "--best=MAX:score"], "max:score"),
    ],
)
def test_the_goal_is_given_or_plain_from_a_name_and_is_never_a_guess(flags, goal):
    (made,) = submitted("--image=x", "--sweep=A=1", *flags, "true")
    assert made["metadata"]["annotations"].get(names.BEST_ANNOTATION) == goal


def test_the_project_file_gives_defaults_for_the_record_and_a_flag_can_turn_the_claim_off(folder):  # noqa: F811
    text = "\ufeffimage: x\r\nLogs: all\r\nnotify: team:failed, Succeeded\r\nmetric:\r\n  loss:\r\n  top: 'is (.+)'\r\n"
    write(folder, {"frameworkctl.yaml": text})
    assert {key: submitted("true")[0]["spec"][key] for key in ("logs", "metrics", "notify")} == {
        "logs": {"claim": "all"},
        "metrics": {"loss": "", "top": "is (.+)"},
        "notify": {"to": "team", "when": ["Failed", "Succeeded"]},
    }
    assert submitted("--logs=", "true")[0]["spec"]["logs"] == {}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--metric=a b"], "needs a name of"),
        (["--metric=a=x"], "no group for the number"),
        (["--metric=a=("], "is not RE2"),
        ([f"--metric=m{each}" for each in range(9)], "the limit is 8"),
        (["--sweep=A=1", "--best=loss"], "must be min:NAME or max:NAME"),
        (["--notify=https://example.com"], "takes no address"),
        (["--notify=team:Faild"], "did you mean Failed"),
    ],
)
def test_a_bad_flag_of_the_record_is_refused_with_its_cause(flags, words):
    done = invoke("--image=x", *flags, "true")
    assert (done.exit_code, words in done.output) == (1, True), done.output


def test_a_job_records_its_command_and_its_commit_and_whether_the_folder_was_dirty(folder):  # noqa: F811
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.check_output(command, env=programs.environment(), text=True).strip()

    def recorded():
        (made,) = submitted("--image=x", "--code=code", "python", "train.py", "a b")
        return Job(made)

    write(folder, {"code/train.py": "", "notes": ""})
    assert (recorded().command, recorded().commit) == ("python train.py 'a b'", None)
    for words in (["init", "-q"], ["add", "code"], ["commit", "-qm", "A change"]):
        git(*words)
    assert recorded().commit == git("rev-parse", "HEAD")
    write(folder, {"code/new.py": ""})
    assert recorded().commit == git("rev-parse", "HEAD") + "-dirty"


def test_a_failed_trial_is_named_and_a_stopped_one_is_not():
    with pytest.raises(FrameworkError, match="1 of 4 trials did not succeed: s-3;"):
        require_success(sweep(*TRIALS))
