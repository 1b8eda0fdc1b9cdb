"""The page's addresses."""

import contextlib
import functools
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

from aiohttp import hdrs, web

from framework_controller.access.session import any_object
from framework_controller.api import names
from framework_controller.client import FrameworkClient
from framework_controller.errors import UserError
from framework_controller.kube.connection import Connection
from framework_controller.ui import actions, live, log_stream
from framework_controller.ui.drawing import Drawer
from framework_controller.ui.gate import HOST, Gate, add_headers
from framework_controller.ui.mirror import Mirror
from framework_controller.ui.views.cluster import ClusterView
from framework_controller.ui.views.job import JobView
from framework_controller.ui.views.jobs import JobsView
from framework_controller.ui.views.palette import Palette
from framework_controller.ui.views.usage import UsageView
from framework_controller.ui.views.view import UnknownView, View

_SHUTDOWN_SEC = 0.1  # open pages never finish by themselves


@contextlib.asynccontextmanager
async def serving(client: FrameworkClient, port: int) -> AsyncIterator[Gate]:
    """Raises FrameworkError if the Frameworks cannot be read at the start. Later trouble is shown in the page."""
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        with any_object(client) as api:
            connection = Connection(api.credentials, None)
        stack.push_async_callback(connection.close)
        mirror, gate = Mirror(connection, client.namespace), Gate(listener.getsockname()[1])
        stack.callback(mirror.stop)
        mirror.frameworks.start()
        runner = web.AppRunner(_application(client, mirror, gate), access_log=None, shutdown_timeout=_SHUTDOWN_SEC)
        await mirror.frameworks.has_tried.wait()
        if mirror.frameworks.trouble:
            raise mirror.frameworks.trouble
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        yield gate


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(
            f"cannot listen on port {port}: {error.strerror}; without --port, a free one is used"
        ) from error


def _application(client: FrameworkClient, mirror: Mirror, gate: Gate) -> web.Application:
    drawer = Drawer(gate.root)

    def page(path: str, kind: Callable[..., View]) -> web.RouteDef:
        async def show(request: web.Request) -> web.StreamResponse:
            def look(query: Mapping[str, str]) -> View:
                return kind(mirror, query, **request.match_info)

            if hdrs.UPGRADE in request.headers:
                return await live.keep_current(request, mirror, lambda query: drawer.parts(look(query)))
            await (view := look(request.query)).prepare()
            return web.Response(text=drawer.page(view), content_type="text/html", status=200 if view.exists else 404)

        return web.get(gate.root + path, show)

    job = f"jobs/{{namespace:{names.NAME_PATTERN.strip('^$')}}}/{{name}}"
    application = web.Application(middlewares=[gate.check])
    application.on_response_prepare.append(add_headers)
    application.add_routes(
        [
            page("", JobsView),
            page("cluster", functools.partial(ClusterView, palette=Palette())),
            page("usage", UsageView),
            page(job, JobView),
            web.get(f"{gate.root}{job}/log", functools.partial(log_stream.send, client)),
            web.post(f"{gate.root}{job}/{{verb}}", functools.partial(actions.perform, client)),
            web.static(f"{gate.root}static", Path(__file__).with_name("static")),
            page("{rest:.+}", UnknownView),
        ]
    )
    return application
