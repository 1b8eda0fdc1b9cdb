"""Send Kubernetes Events in the background. They are a courtesy: none is waited for, and a flood is dropped."""

import asyncio
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from framework_controller import times
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_BACKLOG = 5000
_LONGEST_MESSAGE = 1000

log = structlog.get_logger()


@dataclass(frozen=True)
class Event:
    subject: dict[str, str]  # an object reference
    reason: str
    message: str
    warning: bool


class EventSender:
    def __init__(self, api: Api, component: str) -> None:
        self._api = api
        self._component = component
        self._backlog: asyncio.Queue[tuple[Event, datetime]] = asyncio.Queue(_BACKLOG)

    def send(self, event: Event) -> None:
        if not self._backlog.full():
            self._backlog.put_nowait((event, datetime.now(UTC)))

    async def run(self) -> None:
        failing = False
        while True:
            is_first = self._backlog.empty()
            event, moment = await self._backlog.get()
            if is_first:
                await asyncio.sleep(times.SIDE_WRITE_DELAY_SEC)
            path = f"/api/v1/namespaces/{event.subject.get('namespace', 'default')}/events"
            try:
                await self._api.request("POST", path, self._encode(event, moment))
                failing = False
            except ApiError as error:
                if not failing and not error.is_namespace_ending:
                    log.warning("cannot send Events", cause=error.message)
                failing = True

    def _encode(self, event: Event, moment: datetime) -> bytes:
        stamp = f"{moment:%Y-%m-%dT%H:%M:%SZ}"
        # Lists are in order of name, and times are whole seconds, so the name carries the order.
        name = f"{event.subject['name']}.{int(moment.timestamp() * 1e6):x}{uuid.uuid4().hex[:4]}"
        document = {
            "metadata": {"name": name},
            "involvedObject": event.subject,
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:_LONGEST_MESSAGE],
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "count": 1,
        }
        return json.dumps(document).encode()
