"""What earlier sweeps did with a task's rows, so that the rows keep their splits when it is loaded again."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from meta_harness.records.base import digest, digest_files
from meta_harness.records.errors import InputError
from meta_harness.records.task import HIDDEN_SPLITS, Item, Split, Task
from meta_harness.tasks.choices import lettered
from meta_harness.tasks.duplicates import NearCopies, images_key, input_key
from meta_harness.tasks.unplaced import AnyItem, with_id

SEEN_FILE = "seen_by_proposer.json"
"""In a task's folder: hashes of the train rows from which `init --describe` had a harness written."""
FILES_HASH = "hash of the item's files"
"""A stored item has its files, and no longer the cell that named them. `placed_items` puts this key in its row."""
PlacedItem = tuple[Split, Item]
HashFiles = Callable[[AnyItem], str]


@dataclass(frozen=True)
class EarlierPlace:
    split: Split | None
    """None if the row was in no split, although a proposer has seen it or one like it."""
    id: str = ""
    """The id that the row is to keep, if any."""
    is_seen: bool = False


@dataclass(frozen=True)
class RowHistory:
    items: tuple[PlacedItem, ...] = ()
    """The earlier sweeps' items."""
    seen: frozenset[str] = frozenset()
    """The `seen_key` of every row that any proposer has been shown."""
    described: frozenset[str] = frozenset()
    """Those of them that `init --describe` showed, as train rows."""
    keeps_ids: bool = False
    hash_files: HashFiles | None = None
    """Hashes the files that one of today's rows names, if the task has `item_files`."""

    def with_seen_file(self, folder: Path) -> "RowHistory":
        described = _read_seen(folder)
        return replace(self, seen=self.seen | described, described=described)

    def places(self, rows: Sequence[AnyItem], files_column: str | None) -> list[EarlierPlace | None]:
        """Return what is known about each of today's rows, or None for one that is new."""
        if not self.items and not self.seen:
            return [None] * len(rows)
        matches, gone = _match(self._with_hashes(rows, files_column), self.items, bool(files_column))
        reworded = _rewordings(rows, matches, [item for split, item in gone if split not in HIDDEN_SPLITS])
        return [self._place(row, matches.get(n), n in reworded) for n, row in enumerate(rows)]

    def _with_hashes(self, rows: Sequence[AnyItem], column: str | None) -> Sequence[AnyItem]:
        """Return the rows as `placed_items` would have them, since one question can be about many files."""
        if not (column and self.hash_files and self.items):
            return rows
        hashed = []
        for row in rows:
            cells = {name: cell for name, cell in row.row.items() if name != column}
            cells[FILES_HASH] = self.hash_files(row)
            hashed.append(with_id(row, "").model_copy(update={"row": cells}))
        return hashed

    def _place(self, row: AnyItem, match: PlacedItem | None, is_reworded: bool) -> EarlierPlace | None:
        if match:
            split, earlier = match
            return EarlierPlace(split, earlier.id if self.keeps_ids else "", split not in HIDDEN_SPLITS)
        if seen_key(row) in self.described:
            return EarlierPlace("train", is_seen=True)
        return EarlierPlace(None, is_seen=True) if is_reworded or seen_key(row) in self.seen else None


def seen_key(item: AnyItem) -> str:
    """Return a row's name in a list of those that a proposer has seen. Sweeps store it, so it cannot change."""
    return digest(f"{item.input} {item.user}".casefold().split())[:16]


def placed_items(tasks: Iterable[Task]) -> list[PlacedItem]:
    return [
        (split, _with_hash(item, task) if task.item_files else item)
        for task in tasks
        for split, items in task.splits.items()
        for item in items
    ]


def _with_hash(item: Item, task: Task) -> Item:
    return item.model_copy(
        update={"row": item.row | {FILES_HASH: digest_files(task.item_files.get(item.id, {}))}}
    )


def same_rows(items: Sequence[Item], earlier: Sequence[PlacedItem]) -> list[Item]:
    """Return those of today's items that are one of the earlier ones, even if their input is reworded."""
    matches, gone = _match(items, earlier, False)
    reworded = _rewordings(items, matches, [item for _, item in gone])
    return [items[number] for number in (*matches, *reworded)]


def record_seen(folder: Path, items: Sequence[Item]) -> None:
    seen = _read_seen(folder) | {seen_key(item) for item in items}
    (folder / SEEN_FILE).write_text(json.dumps(sorted(seen), indent=0) + "\n")


def _read_seen(folder: Path) -> frozenset[str]:
    if not (path := folder / SEEN_FILE).exists():
        return frozenset()
    try:
        return frozenset(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(
            f"{path} is damaged. It lists the rows that a proposer has seen, so restore it from a copy."
        ) from None


def _match(
    rows: Sequence[AnyItem], earlier: Sequence[PlacedItem], has_files: bool
) -> tuple[dict[int, PlacedItem], list[PlacedItem]]:
    """Pair rows, by their number, with earlier items. Also return the earlier items that are gone."""

    def subject(item: AnyItem) -> object:
        """What the input is about, where that is not in the input itself."""
        return item.user, item.row.get(FILES_HASH) if has_files else None

    def cells(item: AnyItem) -> object:
        others = {column: cell for column, cell in item.row.items() if column != FILES_HASH}
        return (digest(others), subject(item)) if others else id(item)

    ways_to_match: tuple[Callable[[AnyItem], object], ...] = (
        lambda item: (item.input, subject(item), item.target),
        lambda item: (input_key(item), subject(item)),  # Its label was mended.
        cells,  # Other columns make its input.
        # Its files have changed.
        lambda item: (input_key(item), item.user or item.source) if has_files or item.user else id(item),
        lambda item: (_question(item), *sorted(item.choices)) if item.choices else id(item),  # Another order.
    )
    # Different rows may share these, so a row is paired only if that leaves no doubt about its split.
    loose_ways: tuple[Callable[[AnyItem], object], ...] = (
        lambda item: _question(item) if item.choices else id(item),  # An option was mended.
        lambda item: images_key(item) or id(item),  # The question about its images was reworded.
    )
    matches: dict[int, PlacedItem] = {}
    unmatched = list(earlier)
    for key_of in (*ways_to_match, *loose_ways):
        if not unmatched:
            break
        waiting: dict[object, deque[PlacedItem]] = {}
        for placed in unmatched:
            waiting.setdefault(key_of(placed[1]), deque()).append(placed)
        for number, row in enumerate(rows):
            if number in matches or not (candidates := waiting.get(key_of(row))):
                continue
            if key_of not in loose_ways or all(split == candidates[0][0] for split, _ in candidates):
                matches[number] = candidates.popleft()
        unmatched = [placed for candidates in waiting.values() for placed in candidates]
    return matches, unmatched


def _question(item: AnyItem) -> str:
    return item.input.removesuffix(lettered(item.choices))


def _rewordings(rows: Sequence[AnyItem], matches: dict[int, PlacedItem], gone: Sequence[Item]) -> set[int]:
    """Return the new rows that nearly repeat a seen row that is gone. Mending a typo does not make a row unseen."""
    if not gone:
        return set()
    new = {number: row for number, row in enumerate(rows) if number not in matches}
    originals = NearCopies(item.user or item.input for item in gone)
    # A row can also be a shortened one, such as a chat without its last turn. Its closing bracket or full
    # stop is then not part of the original.
    joined = "\0".join(item.user or item.input for item in gone)
    texts = {number: row.user or row.input for number, row in new.items()}
    return {n for n, text in texts.items() if originals.holds_one(text) or text.rstrip("].") in joined}
