"""Reads lists and objects that are written as text: as JSON, or as Python and pandas print them."""

import ast
import json
import re
import warnings
from decimal import Context, Decimal
from typing import Any

MOST_LITERAL_CHARACTERS = 100_000

_FENCED = re.compile(r"```(?:[\w-]*[ \t]*\r?\n)?(.*)```", re.S)
_ENTRY = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d++(?:\.\d++)?+)"""
# numpy prints an array without commas, and Python would join its entries into one.
_ENTRIES = re.compile(rf"\s*+(?:{_ENTRY}(?:\s*+,\s*+|\s++|$))*+", re.S)


def inside_fence(text: str) -> str:
    """Return the inside of a Markdown code block as it is written, if that is all of the text."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


def without_fence(text: str) -> str:
    return inside_fence(text).strip()


def read_list(text: str) -> list[str] | None:
    """Return the entries of a flat list of quoted texts or numbers, or None. A number keeps its spelling."""
    if text[:1] + text[-1:] not in ("[]", "()", "{}") or len(text) > MOST_LITERAL_CHARACTERS:
        return None
    if not _ENTRIES.fullmatch(text[1:-1]):
        return None
    entries = re.findall(_ENTRY, text[1:-1], re.S)
    try:
        return [_parse(entry) if entry[0] in "'\"" else entry for entry in entries]
    except ValueError:
        return None


def canonical_json(text: str) -> str | None:
    """Return one spelling for all texts that hold the same object or array, or None if the text holds neither."""
    text = without_fence(text)
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        return canonical_value(_parse(text))
    except (ValueError, ArithmeticError, RecursionError):
        return None


def read_exactly(text: str) -> Any:
    """Return the array or object in a text that `canonical_json` accepts. Its decimals lose no digits."""
    return _parse(without_fence(text))


def read_structure(text: str) -> Any:
    """Return the array or object that a text holds, or else None."""
    try:
        return _parse(text, exact=False) if text[:1] + text[-1:] in ("[]", "{}") else None
    except ValueError:
        return None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that refuses two values for one key. JSON parsers silently keep the last."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if values.setdefault(key, value) is not value and values[key] != value:
            raise ValueError(f"an object has two values for {key!r}")
    return values


def _parse(text: str, *, exact: bool = True) -> Any:
    """Parse JSON or a Python literal, or raise ValueError. With `exact`, JSON's decimals lose no digits."""
    try:
        return json.loads(text, parse_float=Decimal if exact else float, object_pairs_hook=unique_keys)
    except (json.JSONDecodeError, RecursionError):
        if len(text) > MOST_LITERAL_CHARACTERS:
            raise ValueError("It is not JSON.") from None
    try:
        # Python warns of a backslash that begins no escape, as in LaTeX, and keeps it.
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError("It is neither JSON nor a Python literal.") from error


def canonical_value(value: object) -> str:
    match value:
        case None | bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int() | float() | Decimal():
            number = Decimal(str(value))
            return str(number.normalize(Context(prec=len(str(value))))) if number else "0"
        case list():
            return "[" + ", ".join(map(canonical_value, value)) + "]"
        case dict():
            pairs = (f"{canonical_value(str(key))}: {canonical_value(part)}" for key, part in value.items())
            return "{" + ", ".join(sorted(pairs)) + "}"
        case _:
            raise ValueError("JSON has no such value.")
