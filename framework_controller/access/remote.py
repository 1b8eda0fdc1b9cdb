"""Blocking calls into running pods. They run on a loop of their own, since a notebook's thread has one already."""

import asyncio
import concurrent.futures
import contextlib
import os
import queue
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from framework_controller.access.errors import FrameworkError, WaitTimeout, translate
from framework_controller.access.session import Session, any_object
from framework_controller.access.tether import Tether
from framework_controller.errors import UserError
from framework_controller.kube import channels
from framework_controller.kube.channels import Streams
from framework_controller.kube.connection import Connection
from framework_controller.kube.errors import ApiError

T = TypeVar("T")

_MOST_AT_ONCE = 200


@dataclass(frozen=True)
class Target:
    name: str  # for messages, such as worker-1
    pod: str
    container: str


class Remote:
    def __init__(self, connection: Connection, namespace: str, loop: asyncio.AbstractEventLoop) -> None:
        self._connection = connection
        self._namespace = namespace
        self._loop = loop
        self._serving: list[concurrent.futures.Future[None]] = []  # the loop holds its tasks only weakly

    def execute(
        self,
        target: Target,
        command: Sequence[str],
        streams: Streams,
        timeout: float | None = None,
        is_tethered: bool = False,
    ) -> int:
        (result,) = self.execute_all([(target, streams)], command, timeout, is_tethered)
        if isinstance(result, FrameworkError):
            raise result
        return result

    def execute_all(
        self,
        calls: Sequence[tuple[Target, Streams]],
        command: Sequence[str],
        timeout: float | None = None,
        is_tethered: bool = False,
    ) -> list[int | FrameworkError]:
        """For each, the exit code or what kept the command from having one. If tethered, it ends with this call."""
        slots = asyncio.Semaphore(_MOST_AT_ONCE)

        async def one(target: Target, streams: Streams) -> int | FrameworkError:
            try:
                async with slots, asyncio.timeout(timeout):
                    return await (self._execute_tethered if is_tethered else self._execute)(target, command, streams)
            except ApiError as error:
                return _in_words(translate(error, self._namespace), target, command[0])
            except TimeoutError:
                return WaitTimeout(f"{target.name}: the command has not ended after {timeout:g} s")

        async def everyone() -> list[int | FrameworkError]:
            return await asyncio.gather(*(one(*each) for each in calls))

        return _wait(everyone(), self._loop)

    def listen(self, local: int, find_pod: Callable[[], str], port: int, complain: Callable[[str], None]) -> int:
        """On loopback only. The pod is looked up for each connection, so a retry is no break. Returns the port."""

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.CancelledError):
                try:
                    pod = await asyncio.to_thread(find_pod)
                    await channels.forward(self._connection, self._path(pod), port, reader, writer)
                except (ApiError, UserError) as error:
                    is_refused = "connection refused" in str(error)
                    complain(f"nothing listens on port {port} of {pod} yet" if is_refused else str(error))

        async def keep(server: asyncio.Server) -> None:
            with contextlib.closing(server):
                await asyncio.Event().wait()

        try:
            server = _wait(asyncio.start_server(serve, "127.0.0.1", local), self._loop)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise FrameworkError(f"cannot listen on port {local}: {cause}; choose one as LOCAL:{port}") from error
        self._serving.append(asyncio.run_coroutine_threadsafe(keep(server), self._loop))
        return int(server.sockets[0].getsockname()[1])

    async def _execute(self, target: Target, command: Sequence[str], streams: Streams) -> int:
        return await channels.execute(self._connection, self._path(target.pod), target.container, command, streams)

    async def _execute_tethered(self, target: Target, command: Sequence[str], streams: Streams) -> int:
        """In an image with no shell, it runs as it is."""
        tether, is_ready, last_word = Tether(command), asyncio.Event(), queue.SimpleQueue[bytes]()
        own = Streams(lambda _: is_ready.set(), lambda _: None, last_word.get)

        async def watch() -> None:
            with contextlib.suppress(ApiError):
                await self._execute(target, tether.watcher, own)

        watcher = asyncio.create_task(watch())
        watcher.add_done_callback(lambda _: is_ready.set())
        try:
            await is_ready.wait()
            code = await self._execute(target, command if watcher.done() else tether.command, streams)
            last_word.put(b"\n")  # what it has left in the background on purpose stays
            await asyncio.wait([watcher])
            return code
        finally:
            last_word.put(b"")
            watcher.cancel()

    def _path(self, pod: str) -> str:
        return f"/api/v1/namespaces/{self._namespace}/pods/{pod}"


@contextlib.contextmanager
def opened(session: Session) -> Iterator[Remote]:
    """Whatever is still under way ends with it."""
    ready: concurrent.futures.Future[tuple[Remote, Callable[[], object]]] = concurrent.futures.Future()
    with any_object(session) as api:
        credentials = api.credentials

    async def live() -> None:
        loop, is_over, connection = asyncio.get_running_loop(), asyncio.Event(), Connection(credentials, None)
        ready.set_result((Remote(connection, session.namespace, loop), lambda: loop.call_soon_threadsafe(is_over.set)))
        await is_over.wait()
        await connection.close()

    thread = threading.Thread(target=lambda: asyncio.run(live()), daemon=True)
    thread.start()
    remote, end = ready.result()
    try:
        yield remote
    finally:
        end()
        thread.join(5)


def _wait(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
    return asyncio.run_coroutine_threadsafe(work, loop).result()


def _in_words(error: FrameworkError, target: Target, program: str) -> FrameworkError:
    if "executable file not found" in str(error) or "no such file or directory" in str(error):
        return FrameworkError(f"{target.name}: its image has no program {program}")
    return type(error)(f"{target.name}: {error}")
