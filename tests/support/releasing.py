"""A real release, into a registry on loopback. Its images' base is made from this machine's Python."""

import contextlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pip

from framework_controller.sandbox import tools
from tests.support.programs import ROOT, environment
from tests.support.waiting import until

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
VERSION = PROJECT["project"]["version"]

_BASE = "localhost/framework-test-base"
_PROGRAMS = ("sh", "bash", "cp", "dirname", "env", "id")
_FOR_WHEELS = ("libstdc++.so.6", "libgcc_s.so.1", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1")


def crane():
    return tools.program("crane", "crane==0.21.6", print)


@contextlib.contextmanager
def registry(directory):
    """Yields its host and port."""
    log = directory / "registry.log"
    with log.open("w") as file:
        process = subprocess.Popen([crane(), "registry", "serve", "--address=127.0.0.1:0"], stderr=file)
    try:
        yield "127.0.0.1:" + until(lambda: re.search(r"port (\d+)", log.read_text()), log.read_text)[1]
    finally:
        process.terminate()
        process.wait()


def release(destination, directory, *flags):
    """For this machine's architecture. Returns the folder of its files."""
    wanted = PROJECT["project"]["dependencies"] + PROJECT["build-system"]["requires"]
    # Outside the build, where pip has this machine's settings.
    run(sys.executable, "-m", "pip", "download", "-c", ROOT / "constraints.txt", "-d", directory / "wheels", *wanted)
    storage = f'driver="overlay"\ngraphroot="{directory}/store"\nrunroot="{directory}/run"'
    settings = {
        "CONTAINERS_STORAGE_CONF": f"[storage]\n{storage}",
        "CONTAINERS_CONF": f'[containers]\nvolumes=["{directory}/wheels:/wheels:ro"]',
    }
    for name, text in settings.items():
        (directory / name).write_text(text)
    variables = {name: directory / name for name in settings} | {"BUILDAH_ISOLATION": "chroot"}
    _write_base(directory / "base")
    run("buildah", "bud", "--pull-never", "-t", _BASE, directory / "base", **variables)
    architecture = run("buildah", "info", "--format={{.host.arch}}", **variables).strip()
    flags = (f"--base={_BASE}", f"--arch={architecture}", f"--output={directory / 'files'}", *flags)
    run(sys.executable, ROOT / "deploy/release.py", destination, *flags, **variables)
    for large in ("store", "base"):
        shutil.rmtree(directory / large)
    return directory / "files"


def _write_base(directory):
    root, python, library = directory / "root", Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc", "sitecustomize.py")
    shutil.copytree(library, root / library.relative_to("/"), ignore=unneeded)
    shutil.copytree(Path(pip.__file__).parent, root / library.relative_to("/") / "pip")
    programs = {Path("/bin", name): shutil.which(name) for name in _PROGRAMS} | {python: python}
    known = dict(re.findall(r"(\S+) \(.*64.*\) => (\S+)", run("ldconfig", "-p")))
    linked = run("ldd", *programs.values(), *library.glob("lib-dynload/*.so"))
    libraries = {*re.findall(r"(/\S+) \(0x", linked), *(known[name] for name in _FOR_WHEELS)}
    for target, source in (programs | {Path(each): each for each in libraries}).items():
        copy = root / target.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    (root / "bin/python").symlink_to(python)
    (root / "tmp").mkdir(exist_ok=True)
    folders = ":".join(sorted({str(Path(each).parent) for each in libraries}))
    variables = f"PATH=/bin LC_ALL=C LD_LIBRARY_PATH={folders} PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
    (root / "tmp").chmod(0o1777)
    (directory / "Dockerfile").write_text(f"FROM scratch\nCOPY root /\nENV {variables}\n")


def run(*command, **variables):
    done = subprocess.run(command, env=environment(**{"HOME": Path.home()} | variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout
