"""The real agent, with `recovery.nodeCheck`."""

import sys

import pytest


def checked(agent, *command, timeout=600, is_default=False):
    return agent("echo", "trains", check={"command": command, "timeoutSec": timeout, "isDefault": is_default})


def test_the_command_starts_when_its_own_check_and_all_others_have_passed(agent, tmp_path):
    started = checked(agent, "sh", "-c", "until [ -e go ]; do sleep 0.02; done; echo fit")
    started.order("Run", allAreChecked=False)
    started.reports(isChecking=True)
    (tmp_path / "go").touch()
    assert (started.reports(isChecked=True)["phase"], started.output()) == ("Waiting", b"fit\n")
    started.order("Run", allAreChecked=True)
    assert (started.exit_code(), started.output()) == (0, b"fit\ntrains\n")


@pytest.mark.parametrize(
    ("command", "timeout", "words"),
    [
        (
            ("sh", "-c", "echo no GPU; exit 3"),
            600,
            "no GPU\nframeworkagent: the node check has failed: it exited with 3",
        ),
        (("sleep", "999"), 1, "has failed: it took over 1 s"),
        (("nosuch",), 600, 'exec: "nosuch": No such file or directory'),
    ],
)
def test_a_check_that_fails_is_reported_and_nothing_starts(agent, command, timeout, words):
    started = checked(agent, *command, timeout=timeout)
    assert started.reports(phase="Failed")["failure"]["message"].endswith(words)
    assert b"trains" not in started.output()


def test_a_checks_error_is_reported_even_if_its_start_is_not_in_the_last_words(agent):
    report = checked(agent, sys.executable, "-c", "raise ValueError('slow ' * 500)").reports(phase="Failed")
    assert ("ValueError" in report["failure"]["message"], "\nValueError: slow" in report["error"]) == (False, True)


@pytest.mark.parametrize("command", [("nosuch",), ("sh", "-c", "nosuch")])
def test_the_clusters_check_is_passed_over_in_an_image_that_lacks_it(agent, command):
    started = checked(agent, *command, is_default=True)
    assert (started.exit_code(), started.output()) == (0, b"trains\n")


def test_a_restart_ends_a_check_and_the_next_run_has_its_own_unless_none_is_due(agent):
    started = checked(agent, "sh", "-c", "echo checks; exec sleep 999")
    for count in (0, 1):
        started.order("Run", count)
        started.prints("checks\n" * (count + 1))
        started.order("Stop", count)
        started.reports(phase="Stopped", restartCount=count)
    started.order("Run", 2, isCheckDue=False)
    assert (started.exit_code(), started.output()) == (0, b"checks\nchecks\ntrains\n")
