"""Reads a reply in OpenAI's embeddings format."""

import base64
import struct
from typing import Any

from meta_harness.records.base import Json
from meta_harness.records.calls import Reply
from meta_harness.records.plain import counted


def embeddings_reply(response: Json) -> Reply:
    """Vectors are kept as base64 of 32-bit floats, a quarter of their size in decimals."""
    rows = sorted(response["data"], key=lambda row: row.get("index", 0))
    vectors: list[Any] = [_pack_vector(row["embedding"]) for row in rows]
    size = len(base64.b64decode(vectors[0])) // 4
    return Reply(text=f"[{counted(len(vectors), 'embedding')} of {size} numbers]", wire={"vectors": vectors})


def _pack_vector(vector: list[float] | str) -> str:
    if isinstance(vector, str):
        return vector
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *map(float, vector))).decode()


def unpack_vector(vector: str) -> list[float]:
    return [number for (number,) in struct.iter_unpack("<f", base64.b64decode(vector))]
