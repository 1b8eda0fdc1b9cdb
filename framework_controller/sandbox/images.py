"""The sandbox's own images, made without a registry or a builder.

The Python images hold only links into /.host, where the sandbox mounts this very Python environment, read-only.
So they take no time to build or unpack, even with TensorFlow installed.
"""

import hashlib
import io
import json
import os
import platform
import site
import stat
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

from framework_controller.errors import UserError
from framework_controller.sandbox import tools

PAUSE = "localhost/sandbox/pause:latest"
BUSYBOX = tuple(f"docker.io/library/busybox:{tag}" for tag in ("latest", "stable", "stable-musl"))
PYTHON = "localhost/sandbox/python"
WITH_ENTRYPOINT = "localhost/sandbox/entrypoint"
BARRIER = "frameworkcontroller/frameworkbarrier"  # the name that existing manifests use
GIT = "alpine/git"  # what `frameworkctl submit` clones with; here the machine's own git
OF_ENVIRONMENTS = {f"localhost/sandbox/{name}": name for name in tools.ENVIRONMENTS}

HOST_MOUNT = "/.host"
WORKSPACE_MOUNT = "/workspace"
CONTAINERD_SOCKET = "containerd.sock"

_SYSTEM_PATHS = [Path(path) for path in ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives")]
_SYSTEM_PATH_VARIABLE = "/usr/local/bin:/usr/bin:/bin"
_PYTHON_VARIABLES = ("PYTHONUNBUFFERED=1", "LANG=C.UTF-8")
_ACCOUNTS = b"root:x:0:0::/tmp:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/sh\nsshd:x:74:74::/:/bin/false\n"

Files = dict[str, bytes | Path | None]  # a file's content, a link's target, or a directory


def host_paths() -> list[Path]:
    """The directories that this Python needs, with none inside another."""
    wanted = {Path(sys.prefix), Path(sys.base_prefix), *_import_roots()}
    wanted |= {path.resolve() for path in wanted} | {path for path in _SYSTEM_PATHS if not path.is_symlink()}
    executable = Path(sys.executable)
    while executable.is_symlink():
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
        wanted.add(executable.parent)
    wanted = {path for path in wanted if path.is_dir() and not (path in _SYSTEM_PATHS and path.is_symlink())}
    return sorted(path for path in wanted if not wanted.intersection(path.parents))


def _import_roots() -> list[Path]:
    user_site = [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []
    return [Path(__file__).parents[2], *user_site]


def write_archive(archive: Path, node_tools: Path, shared_paths: list[Path]) -> None:
    """All the images, in the form that `docker save` writes."""
    busybox = _layer(_busybox_files(node_tools / "bin" / "busybox"))
    python = _layer(_python_files(shared_paths))
    plain = {"Env": [f"PATH={_SYSTEM_PATH_VARIABLE}"]}
    variables = [
        f"PATH={Path(sys.executable).parent}:{_SYSTEM_PATH_VARIABLE}",
        f"PYTHONPATH={os.pathsep.join(map(str, _import_roots()))}",
        *_PYTHON_VARIABLES,
    ]
    # As the real image does, unless this environment is closed to other users.
    barrier_user = "65532" if all(path.stat().st_mode & stat.S_IXOTH for path in shared_paths) else "0"
    barrier = [sys.executable, "-P", "-m", "barrier", "--output-dir", "/mnt/frameworkbarrier"]
    images: list[tuple[tuple[str, ...], bytes, dict[str, Any]]] = [
        ((PAUSE,), busybox, plain | {"Entrypoint": ["sh", "-c", "trap 'exit 0' TERM; sleep inf & wait"]}),
        (BUSYBOX, busybox, plain | {"Cmd": ["sh"]}),
        (
            (f"{PYTHON}:latest", f"docker.io/{GIT}:latest"),
            python,
            {"Env": variables, "WorkingDir": WORKSPACE_MOUNT, "Cmd": [sys.executable]},
        ),
        # Like NVIDIA's, its entrypoint prepares something and then runs its arguments.
        ((f"{WITH_ENTRYPOINT}:latest",), python, {"Env": variables, "Entrypoint": ["env", "SANDBOX_ENTRYPOINT=ran"]}),
        ((f"docker.io/{BARRIER}:latest",), python, {"Env": variables, "Entrypoint": barrier, "User": barrier_user}),
    ]
    for image, name in OF_ENVIRONMENTS.items():
        own = [f"PATH={tools.place_of_environment(name)}/bin:{_SYSTEM_PATH_VARIABLE}", *_PYTHON_VARIABLES]
        images.append(((f"{image}:latest",), python, {"Env": own, "WorkingDir": WORKSPACE_MOUNT, "Cmd": ["python3"]}))
    files: Files = {}
    manifest = []
    for tags, layer, settings in images:
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine()),
            "os": "linux",
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{_digest(layer)}"]},
            "config": settings,
        }
        encoded = json.dumps(config).encode()
        files |= {f"{_digest(layer)}.tar": layer, f"{_digest(encoded)}.json": encoded}
        manifest.append({"Config": f"{_digest(encoded)}.json", "Layers": [f"{_digest(layer)}.tar"], "RepoTags": tags})
    archive.write_bytes(_tar(files | {"manifest.json": json.dumps(manifest).encode()}))


def fetch_environments(manifest: object, progress: tools.Progress) -> None:
    """Those whose images it names anywhere. They are large, so the sandbox starts without them."""
    text = json.dumps(manifest)
    for image, name in OF_ENVIRONMENTS.items():
        if f'"{image}"' in text or f'"{image}:latest"' in text:
            tools.environment(name, progress)


def load(node_tools: Path, node_directory: Path, archive: Path) -> None:
    # A relative address, since a socket's path may be only 107 bytes long.
    address = f"/proc/self/cwd/{CONTAINERD_SOCKET}"
    command: list[str | Path] = [node_tools / "bin" / "ctr", "--address", address, "--namespace", "k8s.io"]
    command += ["images", "import", "--no-unpack", archive.absolute()]
    done = subprocess.run(command, cwd=node_directory, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"cannot load {archive}, which must be an OCI or `docker save` archive: {done.stderr}")


def _busybox_files(busybox: Path) -> Files:
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    return {f"bin/{applet}": Path("busybox") for applet in applets} | {"bin/busybox": busybox.read_bytes()}


def _python_files(shared_paths: list[Path]) -> Files:
    files: Files = {str(path).lstrip("/"): path.readlink() for path in _SYSTEM_PATHS if path.is_symlink()}
    files |= {str(path).lstrip("/"): Path(f"{HOST_MOUNT}{path}") for path in shared_paths}
    if (library_index := Path("/etc/ld.so.cache")).exists():
        files["etc/ld.so.cache"] = library_index.read_bytes()
    return files


def _layer(files: Files) -> bytes:
    files = {"tmp": None, "etc/passwd": _ACCOUNTS, **files}
    parents: Files = {str(parent): None for name in files for parent in Path(name).parents[:-1]}
    return _tar(parents | files)


def _tar(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.mode = 0o1777 if name == "tmp" else 0o755
            if isinstance(content, bytes):
                entry.size = len(content)
            elif isinstance(content, Path):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
            else:
                entry.type = tarfile.DIRTYPE
            archive.addfile(entry, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
