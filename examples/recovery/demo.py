"""Run tensorflow.yaml, which crashes and hangs by itself. Then delete a pod, cut off a node, and tell the story.

`./dev example recovery` runs this in a sandbox of its own. To use another cluster, pass kubectl's path and its flags.
It then loses no node, unless FRAMEWORK_SANDBOX_DIR names that cluster's folder.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FRAMEWORKCTL = Path(sys.executable).with_name("frameworkctl")
MANIFEST = Path(__file__).with_name("tensorflow.yaml")
POD = "recovery-worker-1"


def show(kubectl: str, *flags: str) -> int:
    lost = ""

    def delete_pod() -> None:
        print("Deleting a pod, as a drain would", flush=True)
        subprocess.run([kubectl, *flags, "delete", "pod", POD, "--wait=false"], check=True)

    def break_node() -> None:
        nonlocal lost
        if "FRAMEWORK_SANDBOX_DIR" in os.environ:
            lost = subprocess.check_output(
                [kubectl, *flags, "get", "pod", POD, "-ojsonpath={.spec.nodeName}"], text=True
            )
            print(f"$ frameworkctl sandbox break {lost} --how network", flush=True)
            subprocess.run([FRAMEWORKCTL, "sandbox", "break", lost, "--how", "network"], check=True)

    faults = {"] step 600:": delete_pod, "] step 1000:": break_node}
    with subprocess.Popen([FRAMEWORKCTL, "run", *flags, MANIFEST], stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout:
            if re.match(r"[^[]|\S+ (step|resumed|accuracy) ", line):  # less TensorFlow's own log
                print(line, end="", flush=True)
            for cue in [each for each in faults if each in line]:
                faults.pop(cue)()
    if lost:
        print("\n$ frameworkctl nodes", flush=True)
        subprocess.run([FRAMEWORKCTL, "nodes", *flags], check=False)
        subprocess.run([FRAMEWORKCTL, "sandbox", "mend", lost], check=True)
    print("\n$ frameworkctl why recovery", flush=True)
    subprocess.run([FRAMEWORKCTL, "why", *flags, "recovery"], check=False)
    return run.returncode


def show_in_sandbox() -> int:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["FRAMEWORK_SANDBOX_DIR"] = directory
        try:
            described = subprocess.check_output([FRAMEWORKCTL, "sandbox", "up", "--nodes=3"], text=True)
            kubectl = described.partition("kubectl: your own, or ")[2].splitlines()[0]
            return show(kubectl, f"--kubeconfig={directory}/kubeconfig")
        finally:
            subprocess.run([FRAMEWORKCTL, "sandbox", "down"], check=False)


if __name__ == "__main__":
    sys.exit(show(*sys.argv[1:]) if sys.argv[1:] else show_in_sandbox())
