"""`frameworkctl ui`."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, complete_name, connect, flag


@click.command()
@click.argument("name", required=False, shell_complete=complete_name)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: any that is free]")
@click.option("--browser/--no-browser", default=True, help="Open the page in a browser.  [default: yes]")
@cluster_options
def ui(name: str | None, port: int, browser: bool) -> None:
    """Serve a web page of the jobs, their histories and the cluster's GPUs, until Ctrl-C.

    It opens at the job or sweep NAME, if one is given. It listens on this machine only, and acts with your
    kubeconfig. Whoever has the printed address can do so too.
    """
    import asyncio
    import threading
    import webbrowser

    from framework_controller import logs
    from framework_controller.client import Sweep
    from framework_controller.submission import lookup
    from framework_controller.ui import server

    logs.configure("frameworkctl", "console", "warning")
    client = connect()
    first_view = f"?namespace={client.namespace}" if flag("namespace") else ""
    if name:
        is_sweep = isinstance(lookup.either(client, name), Sweep)
        first_view = f"?namespace={client.namespace}&sweep={name}" if is_sweep else f"jobs/{client.namespace}/{name}"

    async def serve() -> None:
        async with server.serving(client, port) as gate:
            click.echo(gate.address + first_view)
            output.note("Keep this address to yourself: it acts with your credentials. Ctrl-C ends it.")
            if browser:  # in a thread, since some browsers do not return
                threading.Thread(target=webbrowser.open, args=[gate.invite(first_view)], daemon=True).start()
            await asyncio.Event().wait()

    asyncio.run(serve())
