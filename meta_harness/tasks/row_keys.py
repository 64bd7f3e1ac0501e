"""When two rows count as the same question, or as belonging together."""

import unicodedata

from meta_harness.records.base import digest
from meta_harness.records.task import Item


def input_key(item: Item) -> str:
    """Inputs count as equal when they differ only in letter case, spacing and sentence punctuation."""
    words = unicodedata.normalize("NFKC", item.input).replace("’", "'").casefold().split()
    return " ".join(filter(None, (word.rstrip(".,;:!?。") for word in words))) or item.input


def files_key(item: Item, column: str | None) -> str:
    """The same question about other files is another question."""
    return digest(item.row.get(column)) if column else ""


def group_key(item: Item, column: str | None) -> str:
    value = item.row.get(column) if column else None
    return "" if value is None else str(value).strip().casefold()


def seen_key(item: Item) -> str:
    """How a row is named in a list of those that a proposer has seen. Sweeps store it, so it cannot change."""
    return digest(item.input.casefold().split())[:16]
