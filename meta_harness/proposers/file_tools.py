"""The agent's file tools. This file's source is run in the sandbox, with one order on stdin."""

import glob as globbing
import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

LINE = 1500
IMAGES = (".png", ".jpeg", ".jpg", ".gif", ".webp")


def _paged(lines: Iterable[str], page: int, offset: int) -> str:
    shown: list[str] = []
    for line in lines:
        page -= len(line) + 1
        if page < 0 and shown:
            return "\n".join([*shown, f"[more: continue with offset={offset + len(shown)}]"])
        shown.append(line)
    return "\n".join(shown) or "(nothing)"


def _cut(number: int, line: str, start: int, width: int) -> str:
    end = start + width
    more = (
        f" [cut: {len(line):,} characters; read offset={number} limit=1 column={end}]"
        if len(line) > end
        else ""
    )
    return line[start:end] + more


def _lines(path: str) -> Iterator[tuple[int, str]]:
    with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
        yield from enumerate((line.rstrip("\r\n") for line in file), 1)


def read(page: int, path: str, offset: int, limit: int, column: int) -> str:
    if os.path.isdir(path):
        return _paged(sorted(os.listdir(path))[offset - 1 :], page, offset)
    if path.endswith(IMAGES) and os.path.isfile(path):
        return "This is an image, which cannot be shown as text. The shell's Python can open it with Pillow."
    width, lines = page if limit == 1 else LINE, itertools.islice(_lines(path), offset - 1, None)
    text = _paged(
        (f"{n}\t{_cut(n, line, column, width)}" for n, line in itertools.islice(lines, limit)), page, offset
    )
    more = "\n[more: " not in text and next(lines, None)
    return text + (f"\n[more: continue with offset={offset + limit}]" if more else "")


def write(page: int, path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, errors="replace")
    return f"Wrote {path}."


def edit(page: int, path: str, old: str, new: str) -> str:
    text = Path(path).read_text()
    if (count := text.count(old)) != 1:
        return f"Not changed: `old` occurs {count} times in {path}, and must occur once."
    return write(page, path, text.replace(old, new))


def append(page: int, path: str, text: str) -> str:
    """A draft that is refused may be handed in again with the same notes, which are then not added twice."""
    earlier = Path(path).read_text(errors="replace") if os.path.exists(path) else ""
    is_there = f"\n{text.strip()}\n" in f"\n{earlier}"
    return "" if is_there else write(page, path, f"{earlier.rstrip()}\n{text.strip()}\n".lstrip())


def _files(pattern: str) -> list[str]:
    return [path for path in sorted(globbing.glob(pattern, recursive=True)) if os.path.isfile(path)]


def glob(page: int, pattern: str, offset: int) -> str:
    return _paged((f"{path}\t{os.path.getsize(path)}" for path in _files(pattern)[offset:]), page, offset)


def grep(page: int, pattern: str, path: str, offset: int) -> str:
    wanted = re.compile(pattern)
    if not (paths := [path] if os.path.isfile(path) else _files(path) or _files(f"{path}/**")):
        return f"No file is at {path}."

    def matches() -> Iterator[str]:
        for name in (name for name in paths if not name.endswith(IMAGES)):
            for number, line in _lines(name):
                if match := wanted.search(line):
                    start = match.start() - LINE // 3 if match.end() > LINE else 0
                    where = f"{name}:{number}" if len(paths) > 1 else number
                    yield f"{where}: {_cut(number, line, max(start, 0), LINE)}"

    return _paged(itertools.islice(matches(), offset, None), page, offset)


def main() -> None:
    order = json.load(sys.stdin)
    tools: list[Callable[..., str]] = [read, write, edit, append, glob, grep]
    try:
        print({tool.__name__: tool for tool in tools}[order.pop("tool")](**order))
    except (OSError, ValueError, re.error) as error:
        print(f"Failed: {error}. You can read the workspace, and write in drafts/, notes/ and tmp/.")


if __name__ == "__main__":
    main()
