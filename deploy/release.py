"""`./dev release`: all that an install needs, under the version in pyproject.toml."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import click
from assemble import MACHINES, OWN
from render import CHART, NAME, install_yaml, tell

from framework_controller.errors import UserError
from framework_controller.sandbox import tools

ROOT = Path(__file__).parents[1]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
STAGES = ("controller", "barrier")
REGISTRY = re.compile(r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*")


@click.command()
@click.argument("registry")
@click.option("--push", is_flag=True, help="Push the images and the chart. Log in first, as with `docker login`.")
@click.option("--tag", help="Refuse unless this git tag names the version.")
@click.option("--arch", "architectures", multiple=True, type=click.Choice(list(MACHINES)), help="[default: both]")
@click.option("--base", help="The image to build on.  [default: the Dockerfile's]")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="[default: dist/VERSION]")
def main(
    registry: str, push: bool, tag: str | None, architectures: tuple[str, ...], base: str | None, output: Path | None
) -> None:
    """Build the wheel, the images, the chart and install.yaml for a REGISTRY such as registry.example.com/team."""
    registry = registry.lower().rstrip("/")  # an owner on GitHub may have capitals, which no image may
    output = (output or ROOT / "dist" / VERSION).absolute()
    if not REGISTRY.fullmatch(registry):
        raise click.UsageError(f"{registry!r} is no registry; give a host and a path, as in registry.example.com/team")
    if tag not in (None, f"v{VERSION}"):
        raise click.UsageError(f"the tag is {tag}, but pyproject.toml has the version {VERSION}; tag it v{VERSION}")
    if output.exists() and any(output.iterdir()):
        raise click.UsageError(f"{output} is not empty; remove it, or choose another --output")
    if not shutil.which("buildah"):
        raise click.ClickException("the images need buildah; install it, as with `apt-get install buildah`")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = Path(scratch, "files")
            run(sys.executable, "-m", "build", "--wheel", f"--outdir={files}", ROOT)
            chart = package_chart(registry, Path(scratch), files)
            (files / "install.yaml").write_text(install_yaml(chart))
            (files / "crds.yaml").write_text("---\n".join(each.read_text() for each in sorted(ROOT.glob("crds/*"))))
            for stage in STAGES:
                build_image(stage, registry, architectures or tuple(MACHINES), base, Path(scratch), files)
            write_checksums(files)
            if push:  # only now, so that a failed build publishes nothing
                publish(registry, chart)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        shutil.copytree(files, output, dirs_exist_ok=True)
    tell(f"Version {VERSION} is in {output}" + f", and its images and chart are in {registry}" * push)


def image(registry: str, stage: str) -> str:
    return f"{registry}/framework{stage}:{VERSION}"


def local_list(stage: str) -> str:
    return f"localhost/{NAME}-release/{stage}"


def package_chart(registry: str, scratch: Path, files: Path) -> Path:
    values = shutil.copytree(CHART, scratch / "chart") / "values.yaml"
    values.write_text(values.read_text().replace("registry: localhost\n", f'registry: "{registry}"\n'))
    run(tools.helm(tell), "package", values.parent, f"--version={VERSION}", f"--app-version={VERSION}", "-d", files)
    return files / f"{NAME}-{VERSION}.tgz"


def build_image(
    stage: str, registry: str, architectures: tuple[str, ...], base: str | None, scratch: Path, files: Path
) -> None:
    """For each architecture: an archive, for a cluster without a registry, and the list of its software."""
    subprocess.run(["buildah", "manifest", "rm", local_list(stage)], capture_output=True)  # an earlier run's
    for architecture in architectures:
        tell(f"Building {image(registry, stage)} for {architecture}")
        flags = [f"--platform=linux/{architecture}", f"--target={stage}", f"--manifest={local_list(stage)}"]
        flags += ["--layers", f"--iidfile={scratch / 'id'}", *([f"--build-arg=BASE={base}"] if base else ())]
        # Older versions of buildah do not set these two for a FROM line, and then take the wrong base without a word.
        flags += [f"--build-arg=BUILDPLATFORM=linux/{OWN}", f"--build-arg=TARGETPLATFORM=linux/{architecture}"]
        run("buildah", "bud", *flags, "-f", ROOT / "deploy/Dockerfile", ROOT)
        archive = files / f"framework{stage}-{VERSION}-{architecture}.tar"
        built = (scratch / "id").read_text().removeprefix("sha256:")
        run("buildah", "push", built, f"docker-archive:{archive}:{image(registry, stage)}")
        source = [f"docker-archive:{archive}", f"--source-name=framework{stage}", f"--source-version={VERSION}"]
        syft = tools.program("syft", "syft==1.44.0", tell)
        run(syft, "scan", *source, f"--output=spdx-json={archive.with_suffix('.spdx.json')}")


def publish(registry: str, chart: Path) -> None:
    is_local = bool(re.match(r"(localhost|127\.0\.0\.1)(:|/|$)", registry))  # as for Docker, that needs no TLS
    for stage in STAGES:
        flags = ["--all", f"--tls-verify={not is_local}"]
        run("buildah", "manifest", "push", *flags, local_list(stage), f"docker://{image(registry, stage)}")
    run(tools.helm(tell), "push", f"--plain-http={is_local}", chart, f"oci://{registry}/charts")


def write_checksums(files: Path) -> None:
    lines = [f"{hashlib.sha256(each.read_bytes()).hexdigest()}  {each.name}\n" for each in sorted(files.iterdir())]
    (files / "SHA256SUMS").write_text("".join(lines))


def run(*command: str | Path) -> None:
    quiet = os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    done = subprocess.run(command, env=quiet, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(map(str, command))}` failed:\n{done.stdout[-4000:]}")


if __name__ == "__main__":
    main(prog_name="./dev release")
