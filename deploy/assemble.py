"""The Dockerfile's first stage: all that the images add to their base. It may be for another architecture."""

import compileall
import platform
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ENVIRONMENT = Path("/opt/venv")
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
OWN = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
# Generated code that nothing imports. It is most of the source here, and would be most of the bytecode.
UNUSED = re.compile(r"/kubernetes/(aio|client/api)/|/kubernetes_asyncio/client/(api|models)/")


def flags_for_wheels_of(architecture: str) -> list[str]:
    """pip does not infer the older versions of glibc from the newest."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 35))]
    return ["--only-binary=:all:", *(f"--platform={tag}_{MACHINES[architecture]}" for tag in tags)]


def writable(folder: str) -> Path:
    path = Path(folder)
    path.mkdir(parents=True)
    path.chmod(0o1777)
    return path


def main(target: str) -> None:
    venv.create(ENVIRONMENT, symlinks=True)
    (packages,) = ENVIRONMENT.glob("lib/python*/site-packages")
    command = [sys.executable, "-m", "pip", "--python", ENVIRONMENT, "install", "--quiet", "--no-cache-dir"]
    command += [
        "--disable-pip-version-check",
        "--no-compile",
        "--constraint=constraints.txt",
        f"--target={packages}",
        ".",
    ]
    subprocess.run([*command, *(flags_for_wheels_of(target) if target not in ("", OWN) else ())], check=True)
    compileall.compile_dir(packages, rx=UNUSED, quiet=1, workers=0)
    for program in list(packages.glob("bin/*")):
        program.rename(ENVIRONMENT / "bin" / program.name)
    writable("/out/barrier/mnt/frameworkbarrier")
    # FrameworkController's working directory, into which its deployments copy their config.
    shutil.copy("deploy/start.sh", writable("/out/controller/opt/frameworkcontroller/frameworkcontroller"))


if __name__ == "__main__":
    main(*sys.argv[1:])
