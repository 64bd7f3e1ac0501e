"""Opens a data file, gzipped or not, within the limit on its size."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from meta_harness.records.errors import InputError

MOST_FILE_BYTES = 256 * 1024**2
MOST_UNPACKED_BYTES = 1024**3
"""For workbooks and Parquet files, which are compressed inside."""

_GZIP_START = b"\x1f\x8b"
_FENCE_START = re.compile(r"\s*+(`{3,}+|~{3,}+)[\w-]*+[ \t]*+(?=\n)")


@dataclass(frozen=True)
class DataFile:
    name: str
    suffix: str
    """The ending that names the format, such as `.csv` for `train.CSV.gz`."""
    content: bytes
    """What the file unpacks to."""

    def text(self, encoding: str) -> tuple[str, list[str]]:
        """Return the text and any notes on it. A Markdown fence around it is blanked, so lines keep their numbers."""
        text = self._decoded(encoding).removeprefix("\ufeff")
        if not (fence := _FENCE_START.match(text)):
            return text, []
        inside, _, last_line = text[fence.end() :].rstrip().rpartition("\n")
        if last_line.strip() != fence[1]:
            raise InputError(
                f"{self.name} opens with a Markdown fence, {fence[0].strip()}, but does not end with one. "
                "Delete the fence and any text around the data, and check that no rows were cut off."
            )
        note = f"{self.name}: the Markdown fence around the data, {fence[0].strip()}, is left out."
        return "\n" * fence[0].count("\n") + inside + "\n", [note]

    def _decoded(self, encoding: str) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.content), encoding).read()
        except UnicodeError as error:
            is_located = isinstance(error, UnicodeDecodeError)
            line = error.object[: error.start].count(b"\n") + 1 if is_located else 1  # type: ignore[attr-defined]
            raise InputError(
                f"{self.name}, line {line}: this is not {encoding} text. Save the file as UTF-8, or name its "
                "encoding with `init --encoding`, or in task.yaml, such as `encoding: cp1252` or `encoding: utf-16`."
            ) from error
        except LookupError as error:
            raise InputError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def format_suffix(path: Path) -> str:
    return unpacked_name(path).suffix.lower()


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading. Its first bytes say whether it is gzipped, since browsers unpack without renaming."""
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(_GZIP_START):
                with gzip.open(file) as unpacked:
                    yield cast(IO[bytes], unpacked)
            else:
                yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path.name} is a damaged or incomplete gzip file ({error}). Fetch it again."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_file(path: Path) -> DataFile:
    if path.stat().st_size > MOST_FILE_BYTES:
        raise InputError(f"{path.name} is over the limit of 256 MB for a data file. Give a sample of it.")
    # The size that a gzip file states can be wrong, so unpacking stops at the limit instead.
    with open_unpacked(path) as file:
        content = file.read(MOST_FILE_BYTES + 1)
    if len(content) > MOST_FILE_BYTES:
        raise InputError(
            f"{path.name} unpacks to more than the limit of 256 MB for a data file. Give a sample of it."
        )
    return DataFile(path.name, format_suffix(path), content)


def require_within_unpacked_limit(size: int, name: str) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of 1 GB. Give a sample of it.")
