"""Cells that hold a chat: a list of turns, as fine-tuning files have them."""

from typing import Any, NamedTuple

from meta_harness.scorers.structures import read_structure
from meta_harness.tasks.cells import cell_text

_ASSISTANT_ROLES = ("assistant", "gpt", "model", "ai", "bot")


class Chat(NamedTuple):
    earlier_turns: list[dict[str, Any]]
    reply: str


def answered_chat(cell: object) -> Chat | None:
    """The cell's chat, if it holds one whose last turn is the assistant's. A CSV file holds a chat as text."""
    turns = read_structure(cell.strip()) if isinstance(cell, str) else cell
    if not (isinstance(turns, list) and turns and all(map(_role, turns))):
        return None
    return Chat(turns[:-1], _text(turns[-1])) if _role(turns[-1]) in _ASSISTANT_ROLES else None


def _role(turn: object) -> str:
    """OpenAI's files name it `role`, and ShareGPT's name it `from`."""
    if not isinstance(turn, dict) or not turn.keys() & {"content", "value", "parts", "tool_calls"}:
        return ""
    return str(turn.get("role") or turn.get("from") or "").lower()


def _text(turn: dict[str, Any]) -> str:
    content = next((turn[key] for key in ("content", "value", "parts") if turn.get(key) is not None), "")
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "".join(cell_text(part["text"]) for part in content)
    return cell_text(content) or cell_text(turn.get("tool_calls"))
