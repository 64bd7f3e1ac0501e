"""The tools that read a sweep. Their docstrings are what the assistant is told."""

from fnmatch import fnmatchcase
from pathlib import Path

from meta_harness.archive.narrative import Narrator
from meta_harness.archive.source_diff import source_text
from meta_harness.archive.view import Restricted, tables
from meta_harness.proposers import inspecting
from meta_harness.records.base import to_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.stage import SEARCH
from meta_harness.report import inspection

PAGE = 20_000
"""The most characters that one call returns."""
LISTED = {
    *("id", "status", "score", "stderr", "tokens_per_item", "usd_per_item", "failed", "lead"),
    *("parents", "hypothesis", "reason"),
}
"""The fields of a candidate that a listing shows."""


class ReadingTools:
    """Each call reads the folder afresh, so it follows a running sweep."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def list_candidates(self, offset: int = 0) -> str:
        """Every candidate, as one line of JSON: its status, search score, tokens, parents and hypothesis."""
        return _page(candidate_lines(Restricted(self._root).candidates()), offset)

    def show_candidate(self, candidate: str, offset: int = 0) -> str:
        """A candidate's figures and source. Name it by id, number or name; `best` has the top search score."""
        archive = Restricted(self._root)
        found = archive.find(candidate)
        parts = [to_json(found, indent=2).decode()]
        if summary := archive.summary(found):
            parts.append(f"--- summary of its trace\n{source_text(summary)}")
        parts += [f"--- {name}\n{source_text(text)}" for name, text in archive.harness(found).items()]
        return _page("\n\n".join(parts), offset)

    def diff_candidates(self, candidate: str, other: str = "", offset: int = 0) -> str:
        """How a candidate's source differs from its first parent's, or how `other` differs from it."""
        changes = inspection.diff_between(Restricted(self._root), candidate, other or None)
        return _page(changes["diff"] or "The source is the same.", offset)

    def compare_candidates(self, candidate: str, other: str = "", offset: int = 0) -> str:
        """How a candidate differs from `other`, by default its parent: in score, item by item, and in source."""
        archive = Restricted(self._root)
        return _page(inspecting.compare_candidates(archive, archive.candidates(), candidate, other), offset)

    def list_items(self, offset: int = 0) -> str:
        """A table of the search items by candidates: each one's score, and how many candidates solve the item."""
        return self.read_file("items.tsv", offset)

    def read_trace(self, candidate: str, item: str = "", wrong_only: bool = False, offset: int = 0) -> str:
        """Every prompt, reply, log entry, failure and score of a candidate on the search items.

        `item` picks one, such as search-007 or task/search-007. `wrong_only` skips those with a full score.
        """
        archive = Restricted(self._root)
        attempts = inspection.attempts(archive, archive.find(candidate).id, item, SEARCH, wrong=wrong_only)
        narrator = Narrator()
        told = (
            f"=== {task}/{events[0].item}, trial {events[0].trial}\n{text}"
            for task, events in attempts
            if (text := narrator.as_text(events))
        )
        return _page("\n\n".join(told), offset)

    def list_files(self, pattern: str = "*", offset: int = 0) -> str:
        """The readable files whose path matches a glob: tasks/ (train rows), blocks/, candidates/ and more."""
        names = (name for name in Restricted(self._root).files() if fnmatchcase(name, pattern))
        return _page("\n".join(names), offset)

    def read_file(self, path: str, offset: int = 0) -> str:
        """One of the files that list_files names."""
        # The brief names files by their place in the workspace.
        archive, path = Restricted(self._root), path.removeprefix("archive/")
        if path.endswith(".tsv") and (table := tables(archive, archive.candidates()).get(path)):
            return _page(table, offset)
        file = archive.path(path)
        if not file.is_file():
            raise InputError(f"There is no file {path!r}. See list_files.")
        return _page(source_text(file.read_bytes()), offset)


def candidate_lines(candidates: list[Candidate]) -> str:
    return "\n".join(to_json(candidate.model_dump(include=LISTED)).decode() for candidate in candidates)


def _page(text: str, offset: int) -> str:
    if offset < 0:
        raise InputError("`offset` counts characters from the start, so it cannot be negative.")
    end = offset + PAGE
    more = f"\n[{len(text) - end:,} more characters: continue with offset={end}]" if end < len(text) else ""
    return (text[offset:end] or "(nothing)") + more
