"""Reads the grades in a judge's reply. The form may be loose, but the seal and every grade must be there."""

import json
import re
from collections.abc import Iterator
from typing import Any

from meta_harness.blocks.thinking import without_thinking
from meta_harness.records.validation import column_key
from meta_harness.scorers.structures import read_structure

_OPENING = re.compile(r"""\{\s*["']""")
_MOST_OPENINGS = 200
# A quote ends a string only if JSON could go on from there.
_STRING = re.compile(r""""((?:[^\\]|\\.)*?)"(?=\s*(?:[:}\]]|,\s*(?:["{}\]]|$)))|,\s*(?=[}\]])""", re.S)
_ESCAPE = re.compile(r"""\\(?:["\\/]|u[0-9a-fA-F]{4}|[bfnrt](?![a-z]))|[\\"]""")


class UnreadableReply(ValueError):
    """The reply holds no usable grades. The message never quotes it."""


def sealed_grades(reply: str, seal: str) -> dict[str, Any]:
    """Return each criterion's entry in the last object, outside the judge's thinking, that has the seal."""
    objects = _objects(without_thinking(reply))
    sealed = [found for found in objects if seal in str(_field(found, "seal")).lower()]
    if not sealed:
        raise UnreadableReply("it holds no JSON object with the seal and the grades")
    grades = _field(sealed[-1], "grades")
    if isinstance(grades, list):
        entries = (entry for entry in grades if isinstance(entry, dict))
        return {str(_field(entry, "name", "criterion")): entry for entry in entries}
    return grades if isinstance(grades, dict) else sealed[-1]


def read_entry(grades: dict[str, Any], criterion: str, scale: int) -> tuple[int, str]:
    """Return one criterion's grade and reason. The grade may be written as 3, 3.0, "3" or "3/4"."""
    grade, reason = _field(grades, criterion), None
    if isinstance(grade, dict):
        grade, reason = _field(grade, "grade", "score"), _field(grade, "reason")
    number = re.fullmatch(rf"(\d{{1,9}})(?:\.0+)?(?: ?(?:/|out of) ?{scale})?", str(grade).strip())
    if not number or int(number[1]) > scale:
        raise UnreadableReply(f"it gives {criterion} no whole number from 0 to {scale}")
    return int(number[1]), str(reason or "")


def _field(found: dict[str, Any], *names: str) -> Any:
    """Return the value under the first of these names. A key may differ in case or spacing, if only one does."""
    for name in names:
        if name in found:
            return found[name]
        alike = [value for key, value in found.items() if column_key(str(key)) == column_key(name)]
        if len(alike) == 1:
            return alike[0]
    return None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    end = 0
    for opening in list(_OPENING.finditer(text))[-_MOST_OPENINGS:]:
        if opening.start() >= end:
            found, length = _object_at(text[opening.start() :])
            if isinstance(found, dict):
                end = opening.start() + length
                yield found


def _object_at(text: str) -> tuple[Any, int]:
    """Return the object with which a text begins, and how many characters surely belong to it."""
    decoder = json.JSONDecoder(strict=False)
    try:
        return decoder.raw_decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        return decoder.raw_decode(_STRING.sub(_mended, text))[0], 1
    except (ValueError, RecursionError):
        return read_structure(text[: text.rfind("}") + 1]), 1


def _mended(found: re.Match[str]) -> str:
    """Escape LaTeX's backslashes and inner quotes in a string, or drop a trailing comma."""
    if found[1] is None:
        return ""
    return '"' + _ESCAPE.sub(lambda mark: mark[0] if len(mark[0]) > 1 else f"\\{mark[0]}", found[1]) + '"'
