"""Decides whether what a harness's files share with the data amounts to memorised answers or hidden rows."""

from collections.abc import Iterable, Sequence, Sized
from functools import cached_property

from meta_harness.leakage.documents import FoldedText, fold, read_documents
from meta_harness.leakage.evidence import IDENTIFIERS, LONG, Evidence, EvidenceFinder
from meta_harness.leakage.row_index import RowIndex, slice_lengths
from meta_harness.records.base import Files
from meta_harness.records.task import HIDDEN_SPLITS, Task

QUOTED = 10
"""Comments and notes count only where those of one file quote this many inputs."""
HIDDEN_SENTENCES = Evidence("inputs of a sentence or more", 3, 0.02)
HIDDEN_CELLS = Evidence("short inputs, or their main column", 5, 0.2)


class Scan:
    """Scans any number of harnesses for the tasks' rows, which it indexes on first use.

    `memorised` never looks at the hidden splits, so its reasons are safe to show to a proposer.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks

    def memorised(self, files: Files) -> str | None:
        """Say why these files count as memorising search items, or return None if they do not."""
        rows = self._search
        if not rows.items:
            return None
        contents = [(document, FoldedText(fold(document.text))) for document in read_documents(files)]
        slices = slice_lengths(content for path, content in files.items() if path.endswith(".py"))
        finder = EvidenceFinder(rows, [content for _, content in contents], slices)
        paths_by_evidence: dict[Evidence, dict[int, str]] = {}
        for document, content in contents:
            found = list(finder.examine(content))
            if not document.is_commentary or len({number for _, number in found}) >= QUOTED:
                for evidence, number in found:
                    paths_by_evidence.setdefault(evidence, {}).setdefault(number, document.path)
        enough = [
            kind for kind, paths in paths_by_evidence.items() if kind.suffices(len(paths), rows.share(paths))
        ]
        if not enough:
            return None
        evidence = max(enough, key=lambda kind: (len(paths_by_evidence[kind]), -kind.least))
        paths = paths_by_evidence[evidence]
        return (
            f"{_holders(paths.values())} {evidence.name} of {_count(paths, 'search item')}, tied to answers. "
            "That cannot carry over to new items: remove it, and use general rules or train examples instead."
        )

    def hidden_rows(self, files: Files, *, reference: bool = False) -> str | None:
        """Say which file holds `select` or `heldout` rows, or return None. The message quotes no row.

        A `reference` is there for looking things up, so it may list the ids that the inputs ask about.
        """
        if not any(task.splits[split] for task in self._tasks for split in HIDDEN_SPLITS):
            return None
        rows = self._hidden
        if not rows.items:
            return None
        place = "the resources" if reference else "the harness folder"
        for document in read_documents(files):
            content = FoldedText(fold(document.text))
            if found := _whole_rows(rows, content):
                return (
                    f"{document.path} holds {_count(found, 'input')} from the select or heldout split, which "
                    f"a proposer must not see. Move the file out of {place}, or remove those rows."
                )
            keyed = set() if reference else rows.identifiers.answered(content, rows.answers)
            if IDENTIFIERS.suffices(len(keyed), rows.share(keyed)):
                return (
                    f"{document.path} holds the answers to {_count(keyed, 'input')} from the select or heldout "
                    "split, by their dates or ids. Remove them, or if harnesses are meant to look them up, list "
                    "the file under `resources:` in task.yaml."
                )
        return None

    @cached_property
    def _search(self) -> RowIndex:
        return RowIndex(self._tasks, wanted=("search",), permitted=("train",))

    @cached_property
    def _hidden(self) -> RowIndex:
        return RowIndex(self._tasks, wanted=HIDDEN_SPLITS, permitted=("train", "search"))


def _whole_rows(rows: RowIndex, content: FoldedText) -> set[int]:
    """Return the inputs in a document, if they are too many for coincidence. Shorter inputs have to be more."""
    copies = rows.inputs.copies(content)
    cells = {
        copy.input for copy in copies if rows.is_main_line(copy.input, content.letters[copy.start : copy.end])
    }
    if HIDDEN_CELLS.suffices(len(cells), rows.share(cells)):
        return cells
    sizes = {copy.input: copy.size for copy in copies if copy.kind == "whole"}
    sentences = [number for number, size in sizes.items() if size >= LONG / 2]
    has_long = max(sizes.values(), default=0) >= LONG
    if has_long or HIDDEN_SENTENCES.suffices(len(sentences), rows.share(sentences)):
        return set(sizes)
    return set()


def _holders(paths: Iterable[str]) -> str:
    first, *others = dict.fromkeys(paths)
    return f"{first} and {_count(others, 'other file')} hold" if others else f"{first} holds"


def _count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'' if len(things) == 1 else 's'}"
