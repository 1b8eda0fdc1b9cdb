import pytest
from structlog.testing import capture_logs

from framework_controller.api.failure_spec import DEFAULT_RULES
from framework_controller.controller import config
from framework_controller.errors import UserError


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "c.yaml").write_text(text)
        return config.load(tmp_path / "c.yaml")

    return load_text


def test_no_file_is_needed_and_the_defaults_hold(tmp_path, monkeypatch, load):
    monkeypatch.chdir(tmp_path)
    loaded = config.load(None)
    assert loaded == load("# nothing but comments\n") == load("workerNumber:\nlogObjectSnapshot: {task: }")
    assert (loaded.rate_limit, loaded.large_framework_compression, loaded.worker_number) == (None, True, 200)
    settings = loaded.settings()
    assert (settings.creation_timeout_sec, settings.completed_retain_sec) == (300, 2592000)
    assert (settings.conflict_delay_sec, loaded.pod_failure_spec) == ((60, 900), DEFAULT_RULES)


def test_the_file_in_the_working_directory_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frameworkcontroller.yaml").write_text("workerNumber: 7")
    assert config.load(None).worker_number == 7


def test_every_key_is_known(load):
    with capture_logs() as logs:
        loaded = load("""
            kubeApiServerAddress: http://127.0.0.1:1
            kubeConfigFilePath: /k
            kubeClientQps: 1.5
            kubeClientBurst: 2
            workerNumber: 3
            largeFrameworkCompression: no
            crdEstablishedCheckIntervalSec: 4
            crdEstablishedCheckTimeoutSec: 5
            objectLocalCacheCreationTimeoutSec: 6
            frameworkCompletedRetainSec: 7
            frameworkMinRetryDelaySecForTransientConflictFailed: 8
            frameworkMaxRetryDelaySecForTransientConflictFailed: 9
            logObjectSnapshot:
              framework: {onFrameworkRetry: false, onFrameworkDeletion: false}
              task: {onTaskRetry: false, onTaskDeletion: false}
              pod: {onPodDeletion: false}
            podFailureSpec:
            - {code: 1, phrase: P, type: {name: Failed, attributes: [Transient]}, podPatterns: [{nameRegex: x}]}
        """)
    assert logs == []
    assert (loaded.rate_limit, loaded.large_framework_compression) == ((1.5, 2), False)
    assert loaded.settings().conflict_delay_sec == (8, 9)


@pytest.mark.parametrize("text", ["podFailureSpec: []", "podFailureSpec:"])
def test_an_empty_failure_spec_turns_the_default_rules_off(load, text):
    assert load(text).pod_failure_spec == ()


def test_unknown_keys_are_ignored_with_a_warning(load):
    with capture_logs() as logs:
        load("workers: 1\npodFailureSpec: [{code: 1, podPatterns: [{containers: [{exitCode: 1}]}]}]")
    assert [line["key"] for line in logs] == ["workers", "podFailureSpec[0].podPatterns[0].containers[0].exitCode"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("workerNumber: many", "workerNumber: Expected `int`, got `str`"),
        ("workerNumber: 0", "workerNumber: Expected `int` >= 1"),
        ("frameworkMinRetryDelaySecForTransientConflictFailed: 901", "(901) is above"),
        ("- a list", "must hold one YAML map"),
        ("a: 1\nb: [", "line 2"),
        ("podFailureSpec: [{code: 205, podPatterns: [{}]}]", "code 205 is reserved"),
        ("podFailureSpec: [{code: -999, podPatterns: [{}]}]", "code -999 is reserved"),
        ("podFailureSpec: [{code: 1, podPatterns: [{}]}, {code: 1, podPatterns: [{}]}]", "code 1 is given twice"),
        ("podFailureSpec: [{code: 1}]", "podFailureSpec[0]: Object missing required field `podPatterns`"),
        ("podFailureSpec: [{code: 1, podPatterns: [{nameRegex: '(?=x)'}]}]", "code 1: nameRegex '(?=x)' is not RE2"),
        ("nodeSignals: [{label: a, taint: b}]", "exactly one of condition, label and taint"),
        ("nodeSignals: [{condition: A, status: 'False'}]", "unknown field `status`"),
        ("nodeCheck: {command: nvidia-smi}", "nodeCheck.command"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(UserError) as raised:
        load(text)
    assert "c.yaml" in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("destination", "words"),
    [
        (
            "{url: 'nosuch://secret-token', namespaces: [a]}",
            "the destination team has a URL that Apprise does not know",
        ),
        ("{urlFile: /nonexistent, namespaces: [a]}", "the destination team cannot read /nonexistent: No such file"),
        ("{namespaces: [a]}", "needs either url or urlFile"),
        ("{url: 'json://secret-token'}", "missing required field `namespaces`"),
    ],
)
def test_a_bad_destination_is_refused_without_its_url(tmp_path, destination, words):
    (path := tmp_path / "config.yaml").write_text(f"destinations: {{team: {destination}}}")
    with pytest.raises(UserError, match=words) as refusal:
        config.load(path)
    assert "secret-token" not in str(refusal.value)


def test_a_team_needs_only_its_name(load):
    sharing = load("\ufeffteams:\r\n  vision: {namespaces: [a, b], weight: 2}\r\n  speech:\r\n").sharing()
    assert (sharing.team_of("b"), sharing.weight_of("vision"), sharing.team_of("speech")) == ("vision", 2, "speech")


@pytest.mark.parametrize(
    ("last_line", "cause"),
    [
        ("  b: {guarantee: 8}", "the team b has the key 'guarantee'; it may have namespaces, weight, guaranteedGpus"),
        ("  b: {weight: 0}", "teams.b.weight: Expected `float` > 0"),
        ("  b: {weight: .inf}", "teams.b.weight"),
        ("  b: {guaranteedGpus: -1}", "teams.b.guaranteedGpus"),
        ("  b: {namespaces: x}", "teams.b.namespaces: Expected `array"),
        ("  b: {namespaces: [X]}", "teams.b.namespaces"),
        ("  b: {namespaces: [x]}", "the namespace x is in a already"),
        ("  x:", "the namespace x is in a already"),
        ("  Vision: {}", "the team 'Vision' needs a name of lower-case letters"),
        ("  b: [x]", "teams.b: Expected `object"),
        ("Teams: {}", "Teams must be written teams"),
        ("queueTeams: [a]", "queueTeams: Expected `object"),
        ("queueTeams: {nosuch: [a]}", "queueTeams names 'nosuch'; it takes the queues of queueWeights"),
        ("queueTeams: {q: [x]}", "queueTeams names 'x', which is no team; that namespace is in a"),
        ("queueTeams: {q: a}", "queueTeams.q: Expected `array"),
        ("queueTeams: {q: }", "queueTeams.q: Expected `array"),
        ("  b: {guaranteedGpus: 1}\nqueueCountsNodes: false", "a guarantee cannot be kept"),
    ],
)
def test_a_wrong_team_is_refused_with_its_line(load, last_line, cause):
    with pytest.raises(UserError) as raised:
        load(f"queueWeights: {{q: 1}}\nteams:\n  a: {{namespaces: [x]}}\n{last_line}\n")
    assert f"c.yaml, line 4: {cause}" in str(raised.value)
