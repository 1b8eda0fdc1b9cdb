"""`frameworkctl sandbox`, and `run --sandbox`."""

import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import Layout, cache_dir
from tests.support import programs
from tests.support.build import SLEEP, job, role
from tests.support.clusters import KUBERNETES
from tests.support.programs import processes_of, read
from tests.support.waiting import until

MACHINE_SETTINGS = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/hostname"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes", "net/ipv4/ip_forward"),
)


@pytest.fixture
def own(tmp_path):
    sandbox = Sandbox(Layout(tmp_path / "sandbox"))
    yield sandbox
    sandbox.down()


def frameworkctl(sandbox, *arguments, **options):
    return programs.run("frameworkctl", *arguments, FRAMEWORK_SANDBOX_DIR=sandbox.layout.root, **options)


def as_user(sandbox, *arguments):
    """Root gives up its id and its capabilities in a user namespace, where it can still read this checkout."""
    drop = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    variables = programs.environment(FRAMEWORK_SANDBOX_DIR=sandbox.layout.root, XDG_CACHE_HOME=cache_dir().parent)
    return subprocess.run(
        [*drop, programs.BIN / "frameworkctl", *arguments], env=variables, capture_output=True, text=True
    )


def machine_state():
    return {
        "mounts": Path("/proc/self/mounts").read_text(),
        "interfaces": sorted(path.name for path in Path("/sys/class/net").iterdir()),
        "routes": [line.split()[:3] for line in Path("/proc/net/route").read_text().splitlines()],
        "settings": [Path("/proc/sys", name).read_text() for name in MACHINE_SETTINGS],
        "files": [
            Path(path).exists() for path in ("/var/lib/kubelet", "/var/lib/cni", "/run/sandbox", "/var/log/pods")
        ],
    }


def running(processes):
    return [each for each in processes if read(each / "cmdline")]


def kubectl(sandbox, *arguments, stdin=None):
    variables = programs.environment(KUBECONFIG=sandbox.layout.kubeconfig, HOME=sandbox.layout.root)
    return subprocess.check_output([sandbox.kubectl, *arguments], env=variables, input=stdin, text=True)


def test_up_status_and_down_leave_the_machine_as_it_was(root, own):
    before = machine_state()
    up = frameworkctl(own, "sandbox", "up", "--nodes=1", "--gpus=3", f"--kubernetes-version={KUBERNETES}")
    assert f"export KUBECONFIG={own.layout.kubeconfig}\n" in up.stdout, up.stderr
    kubeconfig = yaml.safe_load(own.layout.kubeconfig.read_text())
    assert kubeconfig["clusters"][0]["cluster"]["server"].startswith("https://127.0.0.1:")
    assert (list(kubeconfig["users"][0]["user"]), own.layout.kubeconfig.stat().st_mode & 0o77) == (["token"], 0)
    assert "1 of 1 nodes ready, each with 3 pretend GPUs" in frameworkctl(own, "sandbox", "status").stdout
    assert f"Server Version: v{KUBERNETES}." in kubectl(own, "version")
    assert "already up" in frameworkctl(own, "sandbox", "up").stderr

    with_gpus = role(script=SLEEP)
    with_gpus["task"]["pod"]["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 3}}
    kubectl(own, "apply", "-f", "-", stdin=yaml.safe_dump(job(with_gpus)))
    kubectl(own, "wait", "fw/job", "--for=jsonpath={.status.state}=AttemptRunning", "--timeout=240s")
    assert "10.96.0.1\n" in kubectl(
        own, "exec", "job-a-0", "--", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local"
    )
    assert "OCI or `docker save` archive" in frameworkctl(own, "sandbox", "load", __file__).stderr
    assert machine_state() == before

    processes, cgroups = processes_of(own), own.blueprint.cgroups
    assert b"sleep\0inf\0" in [read(each / "cmdline") for each in running(processes)]
    assert frameworkctl(own, "sandbox", "down").returncode == 0
    assert (running(processes), [path for path in cgroups if Path(path).exists()]) == ([], [])
    assert (machine_state(), own.layout.state.exists(), own.layout.kubeconfig.exists()) == (before, False, False)
    assert frameworkctl(own, "sandbox", "status").returncode == 1


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_start_leaves_nothing(root, own, tmp_path, sent):
    up = programs.Background(tmp_path, "frameworkctl", "sandbox", "up", FRAMEWORK_SANDBOX_DIR=own.layout.root)
    until((own.layout.logs / "kube-apiserver.log").exists)
    processes, cgroups = processes_of(own), own.blueprint.cgroups
    up.signal_group(sent)
    assert up.exit_code() == (130 if sent == signal.SIGINT else -signal.SIGKILL)
    until(lambda: not own.is_up and not running(processes))
    assert ([path for path in cgroups if Path(path).exists()], own.layout.state.exists()) == ([], False)


def test_ctrl_c_takes_down_the_sandbox_of_a_run(root, own, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job(role(script=f"echo started; {SLEEP}"))))
    run = programs.Background(
        tmp_path, "frameworkctl", "run", "--sandbox", "job.yaml", FRAMEWORK_SANDBOX_DIR=own.layout.root
    )
    run.says("[a-0] started")
    processes = processes_of(own)
    run.signal_group(signal.SIGINT)
    assert (run.exit_code(), running(processes), own.is_up) == (130, [], False)


def test_without_root_it_has_a_control_plane_but_no_nodes(own):
    refused = as_user(own, "sandbox", "up")
    assert refused.returncode == 1
    assert re.search("need root.*--nodes 0.*kind.*existing cluster", refused.stderr)

    assert as_user(own, "sandbox", "up", "--nodes=0").returncode == 0
    kubectl(own, "apply", "-f", "-", stdin=yaml.safe_dump(job()))
    kubectl(own, "wait", "--for=create", "pod/job-a-0", "--timeout=240s")
    assert "has no nodes" in as_user(own, "run", "--sandbox", programs.ROOT / "examples" / "batch.yaml").stderr
    processes = processes_of(own)
    assert (as_user(own, "sandbox", "down").returncode, running(processes)) == (0, [])


def test_installed_from_a_wheel_it_runs_a_barrier_job(root, own, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, programs.ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    page = [each for each in (programs.ROOT / "framework_controller/ui").rglob("*.*") if each.suffix != ".pyc"]
    with zipfile.ZipFile(wheel) as packed:
        assert {str(each.relative_to(programs.ROOT)) for each in page} <= set(packed.namelist())
    pins = programs.ROOT / "constraints.txt"
    subprocess.run(
        [tmp_path / "venv/bin/pip", "install", "-q", "--no-compile", "-c", pins, f"{wheel}[sandbox]"], check=True
    )
    example = programs.ROOT / "examples" / "batch-with-service.yaml"
    program = tmp_path / "venv/bin/frameworkctl"
    done = programs.run(program, "run", "--sandbox", example, cwd=tmp_path, FRAMEWORK_SANDBOX_DIR=own.layout.root)
    assert (done.returncode, done.stdout.count("passed: all 3 tasks have an address"), own.is_up) == (0, 2, False)
