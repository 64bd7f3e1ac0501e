"""A harness's files as text, and the difference between two harnesses."""

import difflib

from meta_harness.records.base import Files


def source_text(content: bytes) -> str:
    return f"(binary, {len(content):,} bytes)\n" if b"\0" in content else content.decode(errors="replace")


def unified_diff(old: Files, new: Files) -> str:
    lines: list[str] = []
    for name in sorted(old.keys() | new.keys()):
        before, after = (source_text(files.get(name, b"")).splitlines() for files in (old, new))
        lines += difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
