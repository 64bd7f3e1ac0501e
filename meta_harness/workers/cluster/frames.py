"""Messages on the stream between the host and a node.

Orders are pickled, since they hold the host's own records. Reports are JSON: they quote untrusted code.
"""

import asyncio
import json
import pickle
import struct
from typing import Any

LENGTH = struct.Struct("!Q")
HEARTBEAT_SECONDS = 5
"""A node reports at least this often."""


def order(op: str, number: int, *arguments: object) -> bytes:
    return _framed(pickle.dumps((op, number, arguments)))


def report(op: str, number: int, content: object = None) -> bytes:
    return _framed(json.dumps((op, number, content)).encode())


async def read_order(reader: asyncio.StreamReader) -> Any:
    return pickle.loads(await _read(reader))


async def read_report(reader: asyncio.StreamReader) -> Any:
    return json.loads(await _read(reader))


def _framed(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload


async def _read(reader: asyncio.StreamReader) -> bytes:
    (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
    return await reader.readexactly(length)
