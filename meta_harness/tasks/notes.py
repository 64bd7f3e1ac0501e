"""What a user should know about the splits before trusting a score on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

from meta_harness.records.task import SPLITS, Item, Split
from meta_harness.tasks.duplicates import files_key, group_key, input_key
from meta_harness.tasks.targets import Targets

Splits = Mapping[Split, Sequence[Item]]


def split_notes(
    given: Splits,
    splits: Splits,
    asked: Mapping[Split, int],
    targets: Targets,
    group: str | None,
    files: str | None = None,
) -> list[str]:
    return [
        *_counts(given, splits, asked),
        *_overlap(splits, lambda item: input_key(item) + files_key(item, files), "an input"),
        *_overlap(splits, lambda item: group_key(item, group), f"a {group!r}"),
        *_conflicts(splits, targets, files),
        *targets.notes(splits),
    ]


def _counts(given: Splits, splits: Splits, asked: Mapping[Split, int]) -> Iterator[str]:
    rows = sum(map(len, given.values()))
    if unused := rows - sum(map(len, splits.values())):
        yield f"{unused:,} of {rows:,} rows are not used. Larger `sizes` would use more."
    for split, size in asked.items():
        if len(splits[split]) != size:
            few = split in given and len(given[split]) < size
            cause = (
                "the data has no more" if few else "related rows stay together and marked rows go to search"
            )
            yield f"{split} has {len(splits[split])} items, not the {size} asked for: {cause}."
    if "search" in given or "heldout" in given:
        for split, items in given.items():
            if split != "search" and (marked := sum(item.must_pass for item in items)):
                yield f"{marked} must-pass row(s) were moved from {split} to search."
    if not splits["heldout"] and "heldout" not in asked:
        yield "There is no heldout split, so a sweep cannot confirm its winner."


def _overlap(splits: Splits, key: Callable[[Item], str], what: str) -> Iterator[str]:
    keyed = {split: [(key(item), item) for item in items] for split, items in splits.items()}
    for first, second in combinations(SPLITS, 2):
        earlier = dict(keyed[first])
        if shared := [(item, earlier[value]) for value, item in keyed[second] if value and value in earlier]:
            item, other = shared[0]
            yield (
                f"{len(shared)} of {len(splits[second])} {second} items share {what} with {first}, "
                f"such as {item.source} and {other.source}."
            )


def _conflicts(splits: Splits, targets: Targets, files: str | None) -> Iterator[str]:
    first: dict[str, Item] = {}
    conflicts = []
    for items in splits.values():
        for item in items:
            other = first.setdefault(item.input + files_key(item, files), item)
            if targets.differ(item, other):
                conflicts.append((item, other))
    if conflicts:
        item, other = conflicts[0]
        yield (
            f"{len(conflicts)} item(s) have the same input as another but a different target, "
            f"such as {item.source} and {other.source}."
        )
