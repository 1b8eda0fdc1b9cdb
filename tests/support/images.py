"""The project's images, built from deploy/Dockerfile with buildah."""

import os
import subprocess

from tests.support.programs import ROOT

BASE_VARIABLE = "FRAMEWORK_TEST_BASE_IMAGE"  # for a machine that cannot pull python:3.11-slim


def build(target, name, archive):
    flags = ["--quiet", "--layers", "--isolation=chroot", "--volume=/etc/ssl/certs:/etc/ssl/certs:ro"]
    flags += [f"--build-arg=BASE={os.environ.get(BASE_VARIABLE) or 'docker.io/library/python:3.11-slim'}"]
    subprocess.run(
        ["buildah", "bud", *flags, "-f", "deploy/Dockerfile", "--target", target, "-t", name, "."], cwd=ROOT, check=True
    )
    subprocess.run(["buildah", "push", "--quiet", name, f"docker-archive:{archive}:{name}"], check=True)
    return archive
