"""Where agents call. Only the leader listens, so an agent that tries each replica finds it."""

import asyncio
import contextlib
import hashlib
import json
import socket
import ssl
import tempfile
import time
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog

from framework_controller import times
from framework_controller.agent.protocol import HEARTBEAT_SEC
from framework_controller.controller.agents import certificates
from framework_controller.controller.agents.exchange import Exchange, Refused, Session
from framework_controller.controller.agents.line import TlsLine
from framework_controller.controller.agents.program import program
from framework_controller.controller.agents.tokens import Tokens
from framework_controller.controller.listening import listen
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.reconcile.model.agents import Endpoint

_SILENCE_SEC = 2.5 * HEARTBEAT_SEC
_BACKLOG = 4096
_REPORTS_AT_A_TIME = 32

log = structlog.get_logger()


@dataclass(frozen=True)
class Address:
    bind: str  # [HOST]:PORT
    host: str  # as pods know it
    secret_namespace: str
    secret_name: str


class _Greeting(msgspec.Struct):
    framework: str
    token: str = ""


class AgentEndpoint:
    def __init__(self, api: Api, address: Address) -> None:
        self._api = api
        self._address = address
        self._tokens = Tokens(api)
        self._certificates: list[certificates.Certificate] = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.num_tickets = 0  # no agent resumes a session
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = asyncio.Semaphore(_REPORTS_AT_A_TIME)

    @contextlib.asynccontextmanager
    async def serving(self, exchange: Exchange) -> AsyncIterator[None]:
        """Without its Secret it serves nobody, and keeps trying. Jobs run all the same."""
        listener = listen(self._address.bind, "--agent-address")
        listener.listen(_BACKLOG)
        listener.setblocking(False)
        port = listener.getsockname()[1]

        async def keep_renewing(has_worked: bool) -> None:
            while True:
                await asyncio.sleep(times.CERTIFICATE_CHECK_SEC if has_worked else times.CERTIFICATE_RETRY_SEC)
                has_worked = await self._renew(exchange, port)

        with listener:
            try:
                self._start(keep_renewing(await self._renew(exchange, port)))
                self._start(self._accept(exchange, listener))
                log.info("serving agents", port=port)
                yield
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, exchange: Exchange, listener: socket.socket) -> None:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:  # as when the process may open no more files
                log.warning("cannot accept an agent's call", cause=str(error))
                await asyncio.sleep(1)
            else:
                self._start(self._answer(exchange, accepted))
                await asyncio.sleep(0)  # after a failover all call at once, and other work must go on

    async def _answer(self, exchange: Exchange, accepted: socket.socket) -> None:
        with accepted, contextlib.suppress(OSError):
            line = TlsLine(accepted, self._tls)
            try:
                await self._converse(exchange, line)
            except Refused as refusal:
                exchange.on_refusal(refusal.args[0])
                line.send({"refused": refusal.args[1]})
                await line.part()
            finally:
                line.release()

    async def _renew(self, exchange: Exchange, port: int) -> bool:
        address, now = self._address, datetime.now(UTC)
        try:
            self._certificates = await certificates.current(
                self._api, address.secret_namespace, address.secret_name, now, self._certificates
            )
        except ApiError as error:
            log.warning("cannot keep the agents' certificate", secret=address.secret_name, cause=error.message)
            return False
        with tempfile.NamedTemporaryFile() as file:  # ssl reads only files
            file.write(certificates.in_use(self._certificates, now).with_key)
            file.flush()
            self._tls.load_cert_chain(file.name)
        directions = {"host": address.host, "port": port, "certificates": certificates.trusted(self._certificates)}
        since = exchange.endpoint.since if exchange.endpoint else time.time()
        digest = hashlib.sha256(program()).hexdigest()[:16]
        exchange.announce(Endpoint(json.dumps(directions), program(), digest, since))
        return True

    async def _converse(self, exchange: Exchange, line: TlsLine) -> None:
        async with asyncio.timeout(times.AGENT_GREETING_SEC) as patience:
            session = await self._greet(exchange, await line.read(), line)
            try:
                while True:
                    patience.reschedule(asyncio.get_running_loop().time() + _SILENCE_SEC)
                    report = await line.read()
                    await self._take_turn()
                    exchange.receive(session, report)
            finally:
                exchange.disconnect(session)

    async def _take_turn(self) -> None:
        """In a restart all of a job's agents report at once, and other jobs must not wait for that."""
        await self._turns.acquire()
        asyncio.get_running_loop().call_soon(self._turns.release)

    async def _greet(self, exchange: Exchange, first_line: bytes, line: TlsLine) -> Session:
        try:
            greeting = msgspec.json.decode(first_line, type=_Greeting)
        except (ValueError, RecursionError) as error:
            raise Refused("token", "the first line must have a token and a Framework's name") from error
        return exchange.connect(await self._tokens.caller(greeting.token), greeting.framework, line)
