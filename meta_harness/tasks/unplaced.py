"""An item before it has a split and an id."""

from dataclasses import dataclass, fields
from typing import ClassVar

from pydantic import JsonValue

from meta_harness.records.task import Item


@dataclass(slots=True, eq=False)
class UnplacedItem:
    """It has the fields of `Item`. Most rows of a large file go to no split, and this is much quicker to make."""

    input: str
    target: str | None
    accepted: tuple[str, ...]
    row: dict[str, JsonValue]
    source: str
    must_pass: bool = False
    tests: str = ""
    choices: tuple[str, ...] = ()
    user: str = ""
    id: ClassVar[str] = ""

    @property
    def right_answers(self) -> tuple[str, ...]:
        return () if self.target is None else (self.target, *self.accepted)


AnyItem = Item | UnplacedItem


def with_id(item: AnyItem, id: str) -> Item:
    return Item(id=id, **{field.name: getattr(item, field.name) for field in fields(UnplacedItem)})
