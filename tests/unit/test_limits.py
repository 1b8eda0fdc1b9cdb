"""Files past the limits, and seeded damage to real ones: each gives a result or a clear error."""

import json
import random

import pytest
from click.testing import CliRunner

from framework_controller.checks import validation
from framework_controller.cli import output
from framework_controller.cli.main import main
from framework_controller.client import Job
from framework_controller.documents import yaml_reader
from tests.support.build import job, role
from tests.support.programs import ROOT


@pytest.mark.parametrize(
    ("metadata", "description", "text"),
    [
        ({}, "x" * 1_600_000, "a cluster stores at most 1,536 KiB"),
        ({"annotations": {"a": "x" * 300_000}}, "", "a cluster stores at most 256"),
        ({"labels": {"team": "my team"}}, "", "must be at most 63 letters"),
        ({"labels": {"my team": "a"}}, "", "must have a key of"),
        ({"labels": {"year": 2024}}, "", "must be text"),
    ],
    ids=["size", "annotations", "value", "key", "number"],
)
def test_validate_refuses_what_could_never_be_stored(metadata, description, text):
    framework = job(description=description)
    framework["metadata"] |= metadata
    (problem,) = validation.problems(framework, [], None, "default")
    assert (problem.is_error, text in problem.text) == (True, True)


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_deeply_nested_framework_is_printed_and_can_be_read_again(form, capsys):
    output.objects([Job(job(role(deep=json.loads("[" * 900 + "]" * 900))))], form, as_list=True)
    (document,), _ = yaml_reader.read(capsys.readouterr().out.encode(), "output")
    assert document["items"][0]["spec"]["taskRoles"][0]["task"]["pod"]["spec"]["containers"][0]["name"] == "main"


SAMPLES = [*sorted((ROOT / "examples" / "convert").glob("*.yaml")), ROOT / "examples" / "batch.yaml"]
PIECES = [*"[]{}:,-?#|>'\"%@`\t\n\0\\😀", "&a", "*a", "<<:", "---", "...", "!!binary", "!!int", "!x"]
PIECES += ["$X", "${X}", "{{ .Values.x }}", "~", "-1", "1e999", "[]", "{}", "true", "0x"]
PIECES += ["\ufeff", "\u2028", "\r", '"\\ud800"', "9" * 5000, "NaN"]


def damaged(rng):
    text = rng.choice(SAMPLES).read_text()
    if rng.random() < 0.5:
        kind, stem = rng.choice((("PyTorchJob", "pytorch"), ("JAXJob", "jax")))
        text = text.replace("TFJob", kind).replace("tfRep", f"{stem}Rep").replace("tensorflow", stem)
    if rng.random() < 0.3:
        text = json.dumps(yaml_reader.read(text.encode(), "sample")[0][-1], indent=1)
    lines = text.split("\n")
    for _ in range(rng.randint(1, 3)):
        number, piece = rng.randrange(len(lines)), rng.choice(PIECES)
        line, cut = lines[number], rng.randint(0, len(lines[number]))
        with_value = f"{line.partition(':')[0]}: {piece}" + "," * line.endswith(",")
        lines[number] = rng.choice((with_value, with_value, line[:cut] + piece + line[cut:], "", rng.choice(lines)))
    return "\n".join(lines)


@pytest.mark.parametrize("command", [["convert"], ["validate", "--offline"]], ids=lambda each: each[0])
def test_a_damaged_file_gives_a_result_or_an_error_that_says_where(command):
    codes = set()
    for seed in range(1000):
        done = CliRunner().invoke(main, [*command, "-"], damaged(random.Random(seed)).encode(), catch_exceptions=False)
        codes.add(done.exit_code)
        assert done.exit_code == 0 or any(
            each in done.stderr for each in ("standard input", "no TFJob", "no Framework")
        ), seed
        if command == ["convert"] and not done.exit_code:
            assert yaml_reader.read(done.stdout_bytes, "output")[0], seed
    assert codes == {0, 1}
