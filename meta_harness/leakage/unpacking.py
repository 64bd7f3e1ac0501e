"""Opens compressed files, archives and binary tables, and says whether all of one could be read."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from meta_harness.records.base import Files

UNPACKED_BYTES = 20_000_000
"""The most that one file may unpack to, since a proposer may have written it."""
DEEPEST = 4
BATCH_BYTES = 200_000_000


class Unpacked(NamedTuple):
    content: bytes
    whole: bool
    """Whether all of the file could be read."""


def unpack(content: bytes, limit: int = UNPACKED_BYTES, depth: int = 0) -> Unpacked:
    """Return up to `limit` bytes of what a file holds. A file that is not packed comes back as it is."""
    opener = next((opener for signature, opener in _FORMATS if re.match(signature, content, re.S)), None)
    if not opener:
        return Unpacked(content, True)
    if depth == DEEPEST:
        return Unpacked(content, False)
    found, whole = bytearray(), True
    try:
        for part in opener(content, limit + 1):
            inner = unpack(part, max(limit - len(found), 0), depth + 1)
            if found:
                found += b"\n"
            found += inner.content
            whole &= inner.whole
            if max(len(found), len(part)) > limit:
                return Unpacked(bytes(found[:limit]), False)
    except Exception:  # These libraries answer a damaged file with errors of many unrelated types.
        # Two bytes mark zlib, and other files begin with them too.
        return Unpacked(bytes(found) or content, opener is _zlib and not found)
    return Unpacked(bytes(found), whole)


def unreadable(files: Files) -> str | None:
    """Say which file could hold hidden rows where the scan cannot see them, or return None."""
    for path, content in sorted(files.items()):
        if not unpack(content).whole:
            return (
                f"{path} is packed, and cannot be searched in full for hidden rows: it unpacks to over "
                f"{UNPACKED_BYTES // 10**6} MB, or cannot be opened. Name it in .harnessignore, or, if the "
                "harness needs it and it holds no evaluation data, declare it as a resource."
            )
    return None


def _zlib(content: bytes, limit: int) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    yield stream.decompress(content, limit) or content
    if stream.unused_data:
        yield stream.unused_data


def _stream(opened: Callable[[io.BytesIO], Any]) -> Callable[[bytes, int], Iterator[bytes]]:
    def read(content: bytes, limit: int) -> Iterator[bytes]:
        found = bytearray()
        try:
            with opened(io.BytesIO(content)) as stream:
                while len(found) < limit and (chunk := stream.read1(min(limit - len(found), 1 << 16))):
                    found += chunk
        except Exception:
            yield bytes(found)  # What comes before the damage can still be read by anyone.
            raise
        yield bytes(found)

    return read


def _open_with_arrow(codec: str, file: io.BytesIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, codec)


def _zip(content: bytes, limit: int) -> Iterator[bytes]:
    """Read a zip file, such as a spreadsheet. For rarer methods of compression, zipfile cannot limit the size."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in sorted(archive.infolist(), key=lambda member: member.compress_type not in usual):
            if member.compress_type not in usual:
                raise NotImplementedError
            with archive.open(member) as stream:
                yield stream.read(limit)


def _tar(content: bytes, limit: int) -> Iterator[bytes]:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:", ignore_zeros=True) as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield stream.read(limit)


def _parquet(content: bytes, limit: int) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(content))
    for number in range(file.num_row_groups):
        # A value is stored once however many rows repeat it, so each row may be as large as its group.
        if not (rows := BATCH_BYTES // max(file.metadata.row_group(number).total_byte_size, 1)):
            raise MemoryError
        yield from _rows(file.iter_batches(min(rows, 1024), [number], use_threads=False))


def _arrow(content: bytes, limit: int) -> Iterator[bytes]:
    import pyarrow as pa

    # The file format is the stream format, between a mark and an index.
    start = content.index(b"\xff\xff\xff\xff")
    return _rows(pa.ipc.open_stream(content[start:]))


def _rows(batches: Iterable[Any]) -> Iterator[bytes]:
    for batch in batches:
        batch.validate(full=True)
        for row in zip(*batch.columns, strict=True):
            yield "\t".join(str(cell.as_py()) for cell in row).encode(errors="replace")


def _unsupported(content: bytes, limit: int) -> Iterator[bytes]:
    raise NotImplementedError


_FORMATS: tuple[tuple[bytes, Callable[[bytes, int], Iterator[bytes]]], ...] = (
    (rb"\x1f\x8b\x08", _stream(gzip.open)),
    (rb"x[\x01\x5e\x9c\xda]", _zlib),
    (rb"BZh[1-9]1AY&SY", _stream(bz2.open)),
    (rb"\xfd7zXZ\x00|\x5d\x00\x00..\xff{8}", _stream(lzma.open)),
    (rb"\x28\xb5\x2f\xfd", _stream(partial(_open_with_arrow, "zstd"))),
    (rb"\x04\x22\x4d\x18", _stream(partial(_open_with_arrow, "lz4"))),
    (rb"PK\x03\x04", _zip),
    (rb".{257}ustar(?:\x00|  \x00)", _tar),
    (rb"PAR1\x15", _parquet),
    (rb"ARROW1\x00\x00|\xff{4}..\x00\x00[\x04-\x20]\x00{3}", _arrow),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", _unsupported),
)
