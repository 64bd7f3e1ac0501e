"""Decide whether what a harness's files share with the data amounts to memorised answers or hidden rows."""

from collections.abc import Iterable, Sequence, Sized
from functools import cached_property

from meta_harness.leakage.digests import slice_lengths
from meta_harness.leakage.evidence import IDENTIFIERS, LONG, Evidence, Witness
from meta_harness.leakage.letters import Page, fold
from meta_harness.leakage.reading import read
from meta_harness.leakage.rows import Rows
from meta_harness.records.base import Files
from meta_harness.records.task import HIDDEN_SPLITS, Task

QUOTED = 10
"""Comments and notes count only where those of one file quote this many inputs."""
HIDDEN_SENTENCES = Evidence("inputs of a sentence or more", 3, 0.02)
HIDDEN_CELLS = Evidence("short inputs, or their main column", 5, 0.2)


class Scan:
    """The tasks' rows, indexed on first use for any number of harnesses.

    `memorised` never looks at the hidden splits, so its reasons are safe to show to a proposer.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks

    def memorised(self, files: Files) -> str | None:
        """Why these files count as memorising search items, or None if they do not."""
        rows = self._search
        if not rows.items:
            return None
        pages = [(document, Page(fold(document.text))) for document in read(files)]
        slices = slice_lengths(content for path, content in files.items() if path.endswith(".py"))
        witness = Witness(rows, [page for _, page in pages], slices)
        tally: dict[Evidence, dict[int, str]] = {}
        for document, page in pages:
            found = list(witness.examine(page))
            if not document.commentary or len({number for _, number in found}) >= QUOTED:
                for evidence, number in found:
                    tally.setdefault(evidence, {}).setdefault(number, document.path)
        enough = [kind for kind, paths in tally.items() if kind.suffices(len(paths), rows.share(paths))]
        if not enough:
            return None
        evidence = max(enough, key=lambda kind: (len(tally[kind]), -kind.least))
        paths = tally[evidence]
        return (
            f"{_holders(paths.values())} {evidence.name} of {_count(paths, 'search item')}, tied to answers. "
            "That cannot carry over to new items: remove it, and use general rules or train examples instead."
        )

    def hidden_rows(self, files: Files, *, reference: bool = False) -> str | None:
        """Which file holds `select` or `heldout` rows, or None. The message quotes no row.

        A `reference` is there for looking things up, so it may list the ids that the inputs ask about.
        """
        if not any(task.splits[split] for task in self._tasks for split in HIDDEN_SPLITS):
            return None
        rows, place = self._hidden, "the resources" if reference else "the harness folder"
        for document in read(files) if rows.items else ():
            if found := _whole_rows(rows, page := Page(fold(document.text))):
                return (
                    f"{document.path} holds {_count(found, 'input')} from the select or heldout split, which "
                    f"a proposer must not see. Move the file out of {place}, or remove those rows."
                )
            keyed = set() if reference else rows.identifiers.answered(page, rows.answers)
            if IDENTIFIERS.suffices(len(keyed), rows.share(keyed)):
                return (
                    f"{document.path} holds the answers to {_count(keyed, 'input')} from the select or heldout "
                    "split, by their dates or ids. Remove them, or if harnesses are meant to look them up, list "
                    "the file under `resources:` in task.yaml."
                )
        return None

    @cached_property
    def _search(self) -> Rows:
        return Rows(self._tasks, wanted=("search",), permitted=("train",))

    @cached_property
    def _hidden(self) -> Rows:
        return Rows(self._tasks, wanted=HIDDEN_SPLITS, permitted=("train", "search"))


def _whole_rows(rows: Rows, page: Page) -> set[int]:
    """The inputs in the page, if they are beyond coincidence: the shorter they are, the more it takes."""
    copies = rows.inputs.copies(page)
    cells = {
        copy.input for copy in copies if rows.is_main_line(copy.input, page.letters[copy.start : copy.end])
    }
    if HIDDEN_CELLS.suffices(len(cells), rows.share(cells)):
        return cells
    sizes = {copy.input: copy.size for copy in copies if copy.kind == "whole"}
    sentences = [number for number, size in sizes.items() if size >= LONG / 2]
    has_long = max(sizes.values(), default=0) >= LONG
    return (
        set(sizes) if has_long or HIDDEN_SENTENCES.suffices(len(sentences), rows.share(sentences)) else set()
    )


def _holders(paths: Iterable[str]) -> str:
    first, *others = dict.fromkeys(paths)
    return f"{first} and {_count(others, 'other file')} hold" if others else f"{first} holds"


def _count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'' if len(things) == 1 else 's'}"
