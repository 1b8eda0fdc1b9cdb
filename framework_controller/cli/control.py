"""`frameworkctl start`, `stop`, `suspend` and `resume`: each sets one field of the spec."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, names_argument


def _command(verb: str, summary: str, done: str) -> click.Command:
    @click.command(verb, help=summary)
    @names_argument
    @cluster_options
    def command(names: tuple[str, ...]) -> None:
        client = connect()
        for name in names:
            job = getattr(client, verb)(name)
            output.say(f"{name} has already completed" if job.completed else f"{name} {done}")

    return command


COMMANDS = [
    _command("start", "Start Frameworks that executionType Create holds.", "is starting"),
    _command("stop", "End Frameworks for good, keeping their status.", "is stopping"),
    _command("suspend", "Remove Frameworks' pods until they are resumed.", "is being suspended"),
    _command("resume", "Start a new attempt of suspended Frameworks.", "is resuming"),
]
