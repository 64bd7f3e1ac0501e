"""Reads a cell of a data file as text, as JSON, or as a chat: a list of turns, as fine-tuning files have them."""

import json
import math
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import JsonValue

from meta_harness.scorers.structures import read_structure


class NumberCell(str):
    """The text of a workbook's cell that holds a number. Its point is a decimal point in every locale."""


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(cell_json(value), ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def cell_json(value: object) -> JsonValue:
    """Return the cell as strict JSON, which has no dates, bytes or NaN."""
    match value:
        case None | bool() | int():
            return value
        case str():
            return str(value)
        case float():
            return float(value) if math.isfinite(value) else cell_text(value) or None
        case list() | tuple():
            return [cell_json(part) for part in value]
        case dict():
            return {str(key): cell_json(part) for key, part in value.items()}
        case bytes():
            return f"({len(value)} bytes)"
        case _:
            return cell_text(value)


_ASSISTANT_ROLES = ("assistant", "gpt", "model", "ai", "bot")


class Chat(NamedTuple):
    earlier_turns: list[dict[str, Any]]
    reply: str


def answered_chat(cell: object) -> Chat | None:
    """Return the cell's chat, if it holds one whose last turn is the assistant's. In a CSV file a chat is text."""
    turns = read_structure(cell.strip()) if isinstance(cell, str) else cell
    if not (isinstance(turns, list) and turns and all(map(_role, turns))):
        return None
    return Chat(turns[:-1], _text(turns[-1])) if _role(turns[-1]) in _ASSISTANT_ROLES else None


def _role(turn: object) -> str:
    """Return who speaks in a turn. OpenAI's files name that `role`, and ShareGPT's name it `from`."""
    if not isinstance(turn, dict) or not turn.keys() & {"content", "value", "parts", "tool_calls"}:
        return ""
    return str(turn.get("role") or turn.get("from") or "").lower()


def _text(turn: dict[str, Any]) -> str:
    content = next((turn[key] for key in ("content", "value", "parts") if turn.get(key) is not None), "")
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "".join(cell_text(part["text"]) for part in content)
    return cell_text(content) or cell_text(turn.get("tool_calls"))
