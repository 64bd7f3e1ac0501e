"""Starts a sweep from earlier ones: their frontiers as starting harnesses, and their archives to read."""

from collections.abc import Sequence

from meta_harness.archive.inheritance import earlier_files, exposure_files
from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Exposure
from meta_harness.records.task import HIDDEN_SPLITS, SPLITS, Split, Task
from meta_harness.tasks.corpus import copies_in_corpus, scored_items
from meta_harness.tasks.row_history import PlacedItem, RowHistory, placed_items, same_rows, seen_key


def _inputs(tasks: Sequence[Task], *splits: Split) -> set[str]:
    return {seen_key(item) for task in tasks for split in splits for item in task.splits[split]}


def _seen_by(archive: Archive) -> set[str]:
    return _inputs(archive.tasks, "train", "search") | set(archive.exposure().seen)


def row_history(earlier: Sequence[Archive]) -> RowHistory:
    """A row that one sweep hid and another showed to its proposer counts as seen."""
    placed = placed_items(task for archive in earlier for task in archive.tasks)
    unique: dict[object, PlacedItem] = {}
    for split, item in sorted(placed, key=lambda pair: SPLITS.index(pair[0])):
        unique.setdefault((item.input, item.target, item.source), (split, item))
    return RowHistory(tuple(unique.values()), frozenset().union(*map(_seen_by, earlier)))


def require_unexposed(archive: Archive, tasks: Sequence[Task]) -> None:
    """Raise if the earlier proposer saw a hidden row. Rows that the user's own splits share are only noted."""
    if exposed := _seen_by(archive) & _inputs(tasks, *HIDDEN_SPLITS) - _inputs(tasks, "train", "search"):
        raise InputError(
            f"{archive.root.name} showed its proposer {len(exposed)} of these hidden rows. Keep its data, "
            "its split sizes and its `splits.seed` (by default its `seed`), or use other data."
        )


def _require_clean_corpora(archive: Archive, tasks: Sequence[Task]) -> None:
    """The earlier sweep's traces are carried over and may quote its corpus, so that must hold no hidden problem."""
    cleaned = {item.input for task in archive.tasks for item in scored_items(task)}
    hidden = [item for task in tasks for split in HIDDEN_SPLITS for item in task.splits[split]]
    for task in archive.tasks:
        if count := copies_in_corpus(task, [item for item in hidden if item.input not in cleaned]):
            raise InputError(
                f"The corpus of {task.spec.name} in {archive.root.name} holds {count} of these hidden problems, "
                "which its traces may quote. Keep its data and splits, or give its harnesses with --harness."
            )


def _opened_by(archive: Archive, tasks: Sequence[Task]) -> set[str]:
    """The hidden rows that have been opened, both by their input then and by their input in `tasks`."""
    opened = set(archive.exposure().opened)
    if archive.pick():
        opened |= _inputs(archive.tasks, *HIDDEN_SPLITS)
    earlier = [(split, item) for split, item in placed_items(archive.tasks) if seen_key(item) in opened]
    today = [item for _, item in placed_items(tasks)]
    return opened | set(map(seen_key, same_rows(today, earlier)))


def exposure_file(earlier: Sequence[Archive], tasks: Sequence[Task]) -> dict[str, bytes]:
    """What the earlier sweeps did with which rows, as a file of the new one. Raises if that is a leak."""
    seen, opened = set[str](), set[str]()
    for archive in earlier:
        require_unexposed(archive, tasks)
        _require_clean_corpora(archive, tasks)
        seen |= _seen_by(archive)
        opened |= _opened_by(archive, tasks)
    reopens = bool(opened & _inputs(tasks, "heldout"))
    exposure = Exposure(seen=tuple(sorted(seen)), opened=tuple(sorted(opened)), heldout_opened=reopens)
    return exposure_files(exposure)


def carry_over(earlier: Sequence[Archive], tasks: Sequence[Task]) -> tuple[list[Proposal], dict[str, bytes]]:
    """The harnesses to start from, and the files to add to the new sweep. A baseline that is carried over is first."""
    proposals, files = list[Proposal](), exposure_file(earlier, tasks) if earlier else {}
    for archive in earlier:
        name = archive.manifest.id
        files |= earlier_files(archive)
        # A search for savings moves the frontier away from its baseline, which is still the score to keep.
        kept = [archive.baseline()] if archive.goal.saves else []
        for candidate in {c.id: c for c in (*kept, *archive.frontier()) if c}.values():
            hypothesis = f"{candidate.id} of the earlier sweep {name}. {candidate.hypothesis}"
            proposals.append(Proposal(candidate.name, archive.harness(candidate), hypothesis))
    return proposals, files
