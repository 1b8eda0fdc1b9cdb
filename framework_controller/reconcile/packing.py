"""Compress the tasks of a large status. Only the chunks in which one has changed are encoded and compressed anew."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from framework_controller.api.status import RoleStatus, TaskStatus

_TASKS_IN_A_CHUNK = 250
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # RFC 1952, with no name and no time
_EMPTY_LAST_BLOCK = b"\x03\x00"

_Parts = list[bytes | tuple[TaskStatus, ...]]  # pieces of JSON, and runs of tasks


class _Chunk(NamedTuple):
    parts: _Parts
    deflated: bytes
    length: int
    checksum: int


class Packer:
    """For one Framework. What it makes is one ordinary gzip stream, in which no chunk refers to an earlier one."""

    __slots__ = ("_chunks",)

    def __init__(self) -> None:
        self._chunks: dict[int, _Chunk] = {}

    def pack(self, roles: Sequence[RoleStatus]) -> bytes:
        known, self._chunks = self._chunks, {}
        checksum = length = 0
        for number, parts in enumerate(_split(roles)):
            old = known.get(number)
            chunk = self._chunks[number] = old if old and old.parts == parts else _deflated(parts)
            # A CRC is linear, so zeros can stand in for the text, which is not kept.
            checksum, length = zlib.crc32(bytes(chunk.length), checksum) ^ chunk.checksum, length + chunk.length
        blocks = (each.deflated for each in self._chunks.values())
        return b"".join((_GZIP_HEADER, *blocks, _EMPTY_LAST_BLOCK, struct.pack("<II", checksum, length)))


def _split(roles: Sequence[RoleStatus]) -> Iterator[_Parts]:
    hollow = msgspec.json.encode([replace(role, task_statuses=msgspec.Raw(b"[\0]")) for role in roles])
    *openings, ending = hollow.split(b"\0")  # which JSON itself never holds
    parts: _Parts = []
    tasks = 0
    for opening, role in zip(openings, roles, strict=True):
        parts.append(opening)
        for first in range(0, len(role.task_statuses), _TASKS_IN_A_CHUNK):
            run = role.task_statuses[first : first + _TASKS_IN_A_CHUNK]
            parts += [b"," if first else b"", run]
            if (tasks := tasks + len(run)) >= _TASKS_IN_A_CHUNK:
                yield parts
                parts, tasks = [], 0
    yield [*parts, ending]


def _deflated(parts: _Parts) -> _Chunk:
    text = b"".join(part if isinstance(part, bytes) else msgspec.json.encode(part)[1:-1] for part in parts)
    compressor = zlib.compressobj(level=5, wbits=-zlib.MAX_WBITS)
    deflated = compressor.compress(text) + compressor.flush(zlib.Z_SYNC_FLUSH)
    return _Chunk(parts, deflated, len(text), zlib.crc32(text) ^ zlib.crc32(bytes(len(text))))
