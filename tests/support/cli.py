"""Run frameworkctl in a test's namespace, and read what it prints."""

import yaml


def ok(space, *arguments):
    done = space.ctl(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(space, *arguments):
    done = space.ctl(*arguments)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    return line


def rows(text):
    """A table's rows, by their first cell."""
    return {cells[0]: cells[1:] for line in text.splitlines() if (cells := line.split())}


def run_manifests(space, *manifests):
    return space.ctl("run", "-", stdin=yaml.safe_dump_all(manifests))


def start_run(space, manifest):
    (space.directory / "job.yaml").write_text(yaml.safe_dump(manifest))
    return space.start("frameworkctl", "run", "-n", space.name, space.directory / "job.yaml")
