"""Makes the copy of a sweep that can be published when its data cannot.

Only what is listed here is copied. All of its text is cleared of quotes, and no hash of anything private is kept.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

from meta_harness.archive.proposals import fingerprint
from meta_harness.archive.reader import Archive
from meta_harness.archive.shared import SharedParts
from meta_harness.archive.trace import read_events
from meta_harness.leakage.quotes import REMOVED, Quotes
from meta_harness.records.base import Files, Record, digest_files, from_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Replied, Said, Scored, Start, ToolAnswered
from meta_harness.records.iteration import NOTES_FILE
from meta_harness.records.manifest import FrozenTask, Manifest
from meta_harness.records.result import Result
from meta_harness.records.task import TaskSpec
from meta_harness.runtime.corpus import CORPUS
from meta_harness.runtime.images import TAG

R = TypeVar("R", bound=Record)
SPEC_FIELDS = {
    *("name", "description", "scorer", "metric", "metric_direction", "direction", "worst"),
    *("learning", "batch_size", "has_images", "has_user"),
}
FROZEN_TASK_FIELDS = {"name", "direction", "sizes", "scorer_version"}
OUR_WORDS = {"status", "lead", "verdict", "split", "unit", "lacks", "picked_on", "ended_by", "basis"}
"""Fields whose values the optimizer chooses. The text of every other field is searched for quotes."""
ID = re.compile(r"\d{4,}-[\w-]+")
WITHHELD = b"This file is left out of the shared copy, because it may hold the task's data.\n"
ORDINARY_WORDS = "role user assistant content text type name true false none yes no pass fail error"
"""A harness needs such words, whatever a cell holds."""


class Redaction:
    """Clears one sweep for publishing, and keeps count of what it has removed."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._quotes = _private_text(archive)
        self._ids = {candidate.id: self._public_id(candidate) for candidate in archive.candidates()}
        self.removed = Counter[str]()
        """The number of quotes, by where they were."""
        self.withheld: list[str] = []

    def parts(self) -> SharedParts:
        archive = self._archive
        picks, result = archive.picks(), archive.result()
        results = {pick.opening: found for pick in picks if (found := archive.result_of(pick))}
        return SharedParts(
            manifest=self._manifest(archive.manifest),
            specs=[self._spec(task.spec) for task in archive.tasks],
            blocks=archive.blocks(),
            candidates=list(map(self._candidate, archive.candidates())),
            iterations=archive.finished_iterations(),
            notes=self._text(archive.proposer_notes()[NOTES_FILE], "the proposer's notes"),
            picks=[self._record(pick, "the verdict") for pick in picks],
            results={opening: self._result(found) for opening, found in results.items()},
            result=self._result(result) if result else None,
            heldout_opened=archive.exposure().heldout_opened,
        )

    def _manifest(self, manifest: Manifest) -> Manifest:
        """A task's hash would let anybody test a guess at its rows, and its notes quote them."""
        tasks = (
            FrozenTask(**task.model_dump(include=FROZEN_TASK_FIELDS), hash="") for task in manifest.tasks
        )
        baseline = self._ids.get(manifest.baseline or "")
        return manifest.model_copy(update={"tasks": tuple(tasks), "baseline": baseline, "is_shared": True})

    def _spec(self, spec: TaskSpec) -> TaskSpec:
        description = self._text(spec.description, f"the description of {spec.name}")
        return TaskSpec(**{**spec.model_dump(include=SPEC_FIELDS), "description": description})

    def _result(self, result: Result) -> Result:
        """A slice is named by a cell of hidden rows, which may be too short to be found as a quote."""
        labels = {label for task in self._archive.tasks for label in task.spec.labels}
        slices = tuple(
            named if named.value in labels else named.model_copy(update={"value": REMOVED})
            for named in result.worse_slices
        )
        self.removed += {"the verdict": sum(named.value == REMOVED for named in slices)}
        return self._record(result.model_copy(update={"worse_slices": slices}), "the verdict")

    def _public_id(self, candidate: Candidate) -> str:
        return f"{candidate.number:04}-candidate" if self._has_quote(candidate.name) else candidate.id

    def _has_quote(self, text: str) -> bool:
        return self._quotes.without_quotes(text)[1] > 0

    def _candidate(self, candidate: Candidate) -> tuple[Candidate, Files]:
        """The hashes are those of the cleared code. The original's would confirm a guess at what was removed."""
        name = self._ids[candidate.id]
        files = self._harness(candidate, name)
        changes = {
            "source": digest_files(files),
            "fingerprint": fingerprint(files),
            "reason": _without_message(candidate),
        }
        if name != candidate.id:
            changes["name"] = "candidate"
            self.removed[f"the name of {name}"] += 1
        where = f"the hypothesis or reason of {name}"
        return self._record(
            candidate.model_copy(update=changes), where, kept={"name", "source", "fingerprint"}
        ), files

    def _harness(self, candidate: Candidate, name: str) -> Files:
        files = {}
        for number, (path, content) in enumerate(self._archive.harness(candidate).items(), 1):
            public_path = f"file-{number}" if path != "harness.py" and self._has_quote(path) else path
            where = f"{name}/{public_path}"
            # A flagged harness has memorised rows, perhaps in a form that only the scan could tell.
            cleared = None if candidate.status == "flagged" else self._file(path, content, where)
            if cleared is None:
                self.withheld.append(where)
            files[public_path] = WITHHELD if cleared is None else cleared
        return files

    def _file(self, path: str, content: bytes, where: str) -> bytes | None:
        """Return None for a file that is not text, such as an image or a pickle, or that cannot be cleared."""
        try:
            text = content.decode()
        except UnicodeDecodeError:
            return None
        cleared, count = self._quotes.without_quotes(text, is_python=path.endswith(".py"))
        if "\0" in text or self._quotes.are_hidden_in(path, cleared.encode()):
            return None
        self.removed += {where: count}
        return cleared.encode()

    def _text(self, text: str, where: str) -> str:
        text = ID.sub(lambda found: self._ids.get(found[0], found[0]), text)
        if text in self._ids.values():
            return text
        cleared, count = self._quotes.without_quotes(text)
        if self._quotes.are_hidden_in("text", cleared.encode(errors="replace")):
            self.withheld.append(where)
            return ""
        self.removed += {where: count}
        return cleared

    def _record(self, record: R, where: str, kept: Collection[str] = ()) -> R:
        def cleared(value: Any) -> Any:
            if isinstance(value, str):
                return self._text(value, where)
            if isinstance(value, list | tuple):
                return list(map(cleared, value))
            if not isinstance(value, dict):
                return value
            is_control = "figures" in value  # Its name is one of a fixed few.
            return {
                self._ids.get(name, name): part
                if name in OUR_WORDS or name in kept or (is_control and name == "name")
                else cleared(part)
                for name, part in value.items()
            }

        return type(record).model_validate(cleared(record.model_dump()))


def _without_message(candidate: Candidate) -> str:
    """An exception's message may be a cell or a reply of any length, so only the exception's name is kept."""
    return re.sub(r"(\b\w*(?:Error|Exception)): .*", r"\1", candidate.reason, flags=re.DOTALL)


def _private_text(archive: Archive) -> Quotes:
    """Collect all the text of a sweep that a published copy must not quote."""
    specs = [task.spec for task in archive.tasks]
    public = [text for spec in specs for text in (spec.name, spec.description, *spec.labels)]
    public += [candidate.id.partition("-")[0] for candidate in archive.candidates()]
    public.append(archive.manifest.settings.model_names)
    blocks = [content.decode(errors="replace") for content in archive.blocks().values()]
    return Quotes(_rows(archive), _replies(archive), public, [ORDINARY_WORDS, *blocks])


def _rows(archive: Archive) -> Iterator[str]:
    for task in archive.tasks:
        for item in task.items:
            yield TAG.sub("", item.input)
            yield from (*item.right_answers, *item.choices, item.tests, item.user, *_cells(item.row))
    for trace in archive.earlier_traces():
        yield from _said(trace, Start, Scored)


def _cells(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _cells(part)
    elif value is not None and not isinstance(value, bool):
        yield TAG.sub("", str(value))


def _replies(archive: Archive) -> Iterator[str]:
    """Yield what models, tools and scorers said, and the long texts that harnesses could look things up in."""
    seen: set[int] = set()
    for trace in (*archive.harness_traces(), *archive.earlier_traces()):
        for text in _said(trace, Replied, ToolAnswered, Said, Scored):
            if hash(text) not in seen:
                seen.add(hash(text))
                yield text
    for task in archive.tasks:
        yield from (
            data.decode(errors="replace") for own in task.item_files.values() for data in own.values()
        )
        for resource in (resource for resource in task.resources if resource.name == CORPUS):
            with resource.path.open("rb") as lines:
                yield from (text for line in lines for text in _cells(from_json(line)))


def _said(trace: Path, *kinds: type[Event]) -> Iterator[str]:
    for event in read_events(trace, *kinds):
        match event:
            case Start():
                yield TAG.sub("", event.input)
            case Replied():
                yield event.reply.text
                yield from _cells([call.arguments for call in event.reply.tool_calls])
            case Said(role="user"):  # What the harness says is a reply, or else its own code's words.
                yield event.text
            case ToolAnswered():
                yield event.result
            case Scored():
                yield from filter(None, (event.answer, event.target, event.feedback))
