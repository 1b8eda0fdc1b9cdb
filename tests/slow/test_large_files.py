"""Files far past the limits. Each is refused, and the process stays small."""

import subprocess
import sys

import pytest

from tests.support.programs import BIN

HEAD = "apiVersion: kubeflow.org/v1\nkind: TFJob\nmetadata: {name: x}\n"
FRAMEWORK = "apiVersion: frameworkcontroller.microsoft.com/v1\nkind: Framework\nmetadata: {name: x}\nspec:\n"
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def tfjob(fields):
    pod = "{spec: {containers: [{name: tensorflow, " + fields + "}]}}"
    return HEAD + "spec: {tfReplicaSpecs: {Worker: {template: " + pod + "}}}"


TOO_MUCH = {
    "aliases to a long text": (lambda: tfjob(f"args: [&s {'x' * 100_000}{', *s' * 50_000}]"), "more than 16 MB"),
    "tiny values": (lambda: tfjob(f"args: [{'a,' * 7_000_000}]"), "more than 250,000 keys and values"),
    "tiny values in JSON": (lambda: '{"a": [' + "[]," * 5_000_000 + "1]}", "more than 250,000 keys and values"),
    "documents": (lambda: "---\n" * 4_000_000, "more than 10,000 documents"),
    "documents in JSON": (lambda: "{}" * 8_000_000, "more than 10,000 documents"),
    "nesting in JSON": (lambda: '{"a":' * 3_000_000, "nested too deeply"),
    "quotes in JSON": (lambda: "{" + '""' * 8_000_000, "line 1: did not find expected"),
    "blank lines": (lambda: "\n" * 16_000_000 + "a: [", "line 16000001"),
    "directives": (lambda: "".join(f"%TAG !a{n}! x\n" for n in range(900_000)), "%TAG directives"),
    "unknown fields": (lambda: FRAMEWORK + "".join(f"  field{n}: 1\n" for n in range(50_000)), "checked no further"),
    "a late error after a variable": (lambda: "a: $X\n" + "\n" * 16_000_000 + "b: [", "line 16000002"),
    "a job too large to store": (lambda: tfjob(f"image: {'x' * 16_000_000}"), "a cluster stores at most 1,536 KiB"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_in_little_memory(name, tmp_path):
    content, cause = TOO_MUCH[name]
    (tmp_path / "f").write_text(content())
    command = [sys.executable, "-c", PEAK, BIN / "frameworkctl", "validate", "--offline", tmp_path / "f"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (cause in done.stderr, "Traceback" in done.stderr) == (True, False), done.stderr[-1000:]
    assert int(done.stdout.split()[-1]) < 300
