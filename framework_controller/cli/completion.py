"""`frameworkctl completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands and Frameworks' names.

    For example: source <(frameworkctl completion bash)
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "frameworkctl", "_FRAMEWORKCTL_COMPLETE").source())
