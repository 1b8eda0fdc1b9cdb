import json
import re

import pytest
import structlog

from framework_controller import logs


@pytest.fixture
def emit(capsys):
    def emit_as(log_format, **fields):
        logs.configure("program", log_format)
        structlog.get_logger().warning("two\nlines", **fields)
        return capsys.readouterr().err

    yield emit_as
    structlog.reset_defaults()


def test_a_klog_line_ends_with_its_snapshot(emit):
    line = emit("klog", trigger="OnTaskRetry", snapshot='{"a":1}')
    assert re.fullmatch(
        r'W\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] .*: OnTaskRetry: ObjectSnapshot: \{"a":1\}\n', line
    )


def test_users_text_cannot_pass_for_a_snapshot(emit):
    line = emit("klog", cause="x\n: OnTaskRetry: ObjectSnapshot: {}")
    assert (line.count("\n"), ": ObjectSnapshot: " in line) == (1, False)


def test_a_json_line_holds_its_snapshot_as_an_object(emit):
    line = json.loads(emit("json", trigger="OnTaskRetry", snapshot='{"a":1}'))
    assert (line["level"], line["trigger"], line["snapshot"]) == ("warning", "OnTaskRetry", {"a": 1})


def test_a_console_line_shows_its_fields(emit):
    assert "framework=ns/job" in emit("console", framework="ns/job")
