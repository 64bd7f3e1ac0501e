"""Reads a sweep. It holds no lock and checks what it reads, so the sweep may be running or somebody else's."""

import fcntl
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, RootModel

from meta_harness.archive import layout
from meta_harness.archive.files import damaged, inside, list_folder, names_in, read_folder, read_record
from meta_harness.archive.images import ImageFolders
from meta_harness.archive.stored_tasks import read_task
from meta_harness.archive.trace import Slot, read_attempts
from meta_harness.records.base import Files, digest_files, from_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.interaction import Interaction
from meta_harness.records.iteration import NOTES_FILE, IterationStart, Notes
from meta_harness.records.manifest import FORMAT, Exposure, Manifest
from meta_harness.records.result import Pick, Result
from meta_harness.records.stage import SEARCH
from meta_harness.records.task import Direction, Task, TaskSpec
from meta_harness.stats.frontier import frontier
from meta_harness.stats.goal import GOALS, Goal
from meta_harness.stats.metric import Metric
from meta_harness.stats.registry import metric_for

R = TypeVar("R", bound=BaseModel)
SHARED_COPY_LACKS = (
    "This is a shared copy. It has the code, scores, lineage and verdict, but no rows, prompts, replies, images or "
    "scores of single items. Quotes of them read [removed]."
)


class Archive:
    """A sweep's folder, opened for reading. `Writer` adds the methods that change it."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().resolve()
        path = self.path(layout.MANIFEST)
        if not path.is_file():
            raise InputError(
                f"{root} is not a sweep: it has no sweep.json. `run` prints where it writes one."
            )
        try:
            written = int(from_json(path.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise damaged(path, "it names no format") from None
        if written > FORMAT:
            raise InputError(f"{root} has format {written}; this release reads up to {FORMAT}. Upgrade it.")
        self.manifest = read_record(path, Manifest)

    def path(self, *parts: str) -> Path:
        return inside(self.root, *parts)

    def names(self, folder: str) -> list[str]:
        return names_in(self.path(folder))

    def _read_if_present(self, name: str) -> bytes | None:
        path = self.path(name)
        return path.read_bytes() if path.is_file() else None

    def _record_if_present(self, name: str, kind: type[R]) -> R | None:
        path = self.path(name)
        return read_record(path, kind) if path.exists() else None

    def require_rows(self) -> None:
        if self.manifest.is_shared:
            raise InputError(
                f"{self.root} is a shared copy, which has no rows and no traces, and this needs them. Use the "
                "original sweep. `list`, `show`, `diff` and `report` work on the copy."
            )

    # What was frozen when the sweep began

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        self.require_rows()
        return tuple(read_task(self.root, frozen) for frozen in self.manifest.tasks)

    def task_spec(self, task: str) -> TaskSpec:
        return read_record(self.path(layout.task_spec(task)), TaskSpec)

    @cached_property
    def metric(self) -> Metric:
        """All the tasks of a sweep have the same metric."""
        metric = metric_for(self.task_spec(self.manifest.tasks[0].name))
        if not self.manifest.is_shared:
            metric.prepare(self.tasks, self.manifest.settings.trials)
        return metric

    @cached_property
    def item_direction(self) -> Direction:
        """The direction of one item's score, which is the same for all the tasks of a sweep."""
        return self.task_spec(self.manifest.tasks[0].name).direction

    def blocks(self) -> Files:
        return read_folder(self.path(layout.BLOCKS))

    @property
    def images(self) -> ImageFolders:
        """The file of every image that an item or a trace has a tag for, by hash. Hidden items' are among them."""
        return ImageFolders.of_sweep(self.root)

    def altered(self) -> list[str]:
        """Name the frozen parts that no longer match the hashes taken when the sweep began."""
        pairs = zip(self.tasks, self.manifest.tasks, strict=True)
        found = [
            f"the rows or code of task {frozen.name}"
            for task, frozen in pairs
            if (task.grading_hash, task.grants) != (frozen.hash, frozen.grants)
        ]
        found += [
            layout.resource(t.spec.name, r.name) for t in self.tasks for r in t.resources if not r.intact()
        ]
        if self.manifest.settings.judges_identity != self.manifest.judges:
            found.append("the judges' settings in sweep.json")
        if self.manifest.settings.user_identity != self.manifest.user:
            found.append("the simulated user's settings in sweep.json")
        if self.manifest.settings.embedding_identity != self.manifest.embedding:
            found.append("the embedding model's settings in sweep.json")
        if self.manifest.settings.further_identities != self.manifest.further_models:
            found.append("the further models' settings in sweep.json")
        if self.manifest.settings.model.identity != self.manifest.model:
            found.append("the model settings in sweep.json")
        if digest_files(self.blocks()) != self.manifest.blocks:
            found.append("blocks/")
        return found

    def require_unaltered(self) -> None:
        if altered := "; ".join(self.altered()):
            raise InputError(f"This sweep's frozen parts have been changed: {altered}. Restore them.")

    # Candidates

    def candidates(self) -> list[Candidate]:
        return sorted(map(self._candidate, self.candidate_ids()), key=lambda c: c.number)

    def candidate_ids(self) -> list[str]:
        return self.names(layout.CANDIDATES)

    @property
    def goal(self) -> Goal:
        """A goal remembers its baseline, so each use gets a new one."""
        return GOALS[self.manifest.settings.goal](self.manifest, self._possible_baselines)

    def cost(self, candidate: Candidate) -> float:
        """Return a scored candidate's cost per item, in the sweep's unit."""
        return self.goal.cost(candidate)

    def ranked(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the fully scored candidates, best first by the sweep's goal."""
        scored = [c for c in (self.candidates() if among is None else among) if c.status == "scored"]
        return sorted(scored, key=self.goal.rank)

    def frontier(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the Pareto frontier of score and cost, best score first."""
        oriented = self.manifest.direction.oriented
        working = {c.id: c for c in self.ranked(among) if c.failed < c.items}
        points = {c.id: (oriented(c.score or 0), self.cost(c)) for c in working.values()}
        return [working[name] for name in frontier(points)]

    def eligible(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the candidates that may win, best first."""
        return [c for c in self.ranked(among) if c.meets(self.manifest.settings.winner)]

    def leader(self, among: Iterable[Candidate] | None = None) -> Candidate | None:
        """Return the best candidate that may win, leaving out those whose lead did not hold on `select`."""
        return next((c for c in self.eligible(among) if c.lead != "lost"), None)

    def leader_or_best(self, among: Sequence[Candidate]) -> Candidate | None:
        """Return the leader, or the best scored candidate if none may win so far."""
        return self.leader(among) or next(iter(self.ranked(among)), None)

    def starting_harnesses(self) -> list[Files]:
        return [self.harness(candidate) for candidate in self.candidates() if candidate.is_starting]

    def baseline(self) -> Candidate | None:
        """Return the starting harness that the user named, or else the best one. It must be fully scored."""
        return self.goal.baseline

    def require_baseline(self) -> Candidate:
        if baseline := self.baseline():
            return baseline
        reasons = " ".join(f"{c.id} is {c.status}: {c.reason}." for c in self._possible_baselines())
        raise InputError(f"There is no baseline to improve on. {reasons} Fix that and start a new sweep.")

    def _possible_baselines(self) -> list[Candidate]:
        return [c for c in self.candidates() if c.is_starting and self.manifest.baseline in (None, c.id)]

    def _candidate(self, name: str) -> Candidate:
        path = self.path(layout.candidate_result(name))
        candidate = read_record(path, Candidate)
        if candidate.id != name:
            raise damaged(path, "its id is not its folder's name")
        return candidate

    def find(self, reference: str | int) -> Candidate:
        """Look up an id, a number or a name. `best` is the winner, or until there is one, the leader."""
        wanted = str(reference)
        if wanted in self.candidate_ids():
            return self._candidate(wanted)
        candidates = self.candidates()
        if wanted == "best":
            result = self.result()
            if not (leader := self.leader_or_best(candidates)):
                raise InputError(f"No candidate in {self.root} has a score yet. `resume` the sweep.")
            wanted = result.winner if result and result.winner else leader.id
        matches = matching(wanted, candidates)
        if len(matches) > 1:
            raise InputError(f"{wanted!r} names several candidates: {', '.join(c.id for c in matches)}.")
        if not matches:
            known = [word for c in candidates for word in (c.id, c.name)]
            raise InputError(f"There is no candidate {wanted!r} in this sweep. {suggestion(wanted, known)}")
        return matches[0]

    def harness(self, candidate: Candidate) -> Files:
        return read_folder(self.path(layout.harness(candidate.id)))

    def summary(self, candidate: Candidate) -> bytes | None:
        """Return what the proposer's model wrote about the candidate's trace, with `feedback=summaries`."""
        return self._read_if_present(layout.summary(candidate.id))

    # Traces

    def trace(self, candidate: Candidate, task: str, stage: str = SEARCH) -> Path:
        return self.path(layout.trace(candidate.id, task, stage))

    def interactions(self, candidate: Candidate, task: str, stage: str = SEARCH) -> dict[Slot, Interaction]:
        """Return the conversation and the tool calls of each item and trial, from its latest attempt."""
        attempts = read_attempts(self.trace(candidate, task, stage))
        return {slot: Interaction.of(events) for slot, events in attempts.items()}

    def stages(self, candidate: Candidate) -> list[str]:
        """Name the stages that the candidate has run: `search` first, then such as `heldout` and `select`."""
        hidden = self.names(f"{layout.HIDDEN_TRACES}/{candidate.id}")
        return [SEARCH, *hidden] if self.names(f"{layout.SEARCH_TRACES}/{candidate.id}") else hidden

    def transcript(self, iteration: int) -> Path:
        return self.path(layout.transcript(iteration))

    def other_trace(self, name: str) -> Path:
        """Return a trace for calls that are neither a candidate's nor in a transcript."""
        return self.path(layout.OTHER_TRACES, f"{name}.jsonl")

    def judge_trace(self, task: str) -> Path:
        return self.other_trace(f"judge/{task}")

    def user_trace(self, task: str) -> Path:
        """Return the simulated user's model calls, which hold its instructions."""
        return self.other_trace(f"user/{task}")

    def summary_trace(self, candidate: Candidate) -> Path:
        return self.other_trace(f"summaries/{candidate.id}")

    def tryout_trace(self, name: str) -> Path:
        return self.other_trace(f"tries/{name}")

    def all_traces(self) -> list[Path]:
        """Return every file that can hold a model call of this sweep. The ledger adds them all up."""
        names = (layout.SEARCH_TRACES, layout.HIDDEN_TRACES, layout.OTHER_TRACES, layout.PROPOSER)
        folders = map(self.path, names)
        return [
            folder / file for folder in folders for file in list_folder(folder) if file.endswith(".jsonl")
        ]

    def harness_traces(self) -> list[Path]:
        """Return the traces of harnesses, judges and users. The proposer's own words are in none of them."""
        own_words = (self.path(layout.PROPOSER), self.path(layout.OTHER_TRACES, "summaries"))
        return [trace for trace in self.all_traces() if not any(map(trace.is_relative_to, own_words))]

    def earlier_traces(self) -> list[Path]:
        """Return the search traces of the sweeps that this one started from."""
        folders = (self.path(layout.EARLIER, name, layout.SEARCH_TRACES) for name in self.earlier_sweeps())
        return [folder / file for folder in folders for file in list_folder(folder)]

    def purpose_of(self, trace: Path) -> str:
        """For a trace that belongs to no candidate, name the purpose of its calls, such as `proposer` or `judge`."""
        parts = trace.relative_to(self.root).with_suffix("").parts
        return parts[2] if parts[0] == layout.PRIVATE else parts[0]

    def has_hidden_traces(self) -> bool:
        return bool(self.names(layout.HIDDEN_TRACES))

    def is_running(self) -> bool:
        """Whether a process is writing the sweep. This tries the writer's lock, and lets go of it at once."""
        lock = self.path(layout.LOCK)
        if not lock.is_file():
            return False
        try:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:  # The file is gone, or its file system has no locks.
            pass
        return False

    def changing_files(self) -> list[Path]:
        """Return the files that change while the sweep runs, apart from its manifest."""
        results = [self.path(layout.candidate_result(name)) for name in self.candidate_ids()]
        return [self.path(layout.CURRENT_RESULT), *results, *self.all_traces()]

    # The proposer

    def begun_iterations(self) -> list[int]:
        """Return the number of each iteration that has a folder, in order."""
        numbers = (name.removeprefix("iteration-") for name in self.names(layout.PROPOSER))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def finished_iterations(self) -> list[int]:
        """Return those whose proposer has handed in all its drafts. They can finish in any order."""
        return [number for number in self.begun_iterations() if self.path(layout.batch(number)).exists()]

    def iterations(self) -> int:
        """Count the finished iterations."""
        return len(self.finished_iterations())

    def next_iteration(self, skip: Collection[int] = ()) -> int:
        """Return the lowest number that is not finished, so that an interrupted iteration goes on first."""
        taken = {*self.finished_iterations(), *skip}
        return next(number for number in count(1) if number not in taken)

    def iteration_start(self, iteration: int) -> IterationStart | None:
        return self._record_if_present(layout.iteration_start(iteration), IterationStart)

    def brief(self, iteration: int) -> str:
        return self.path(layout.brief(iteration)).read_bytes().decode()

    def brief_template(self) -> str | None:
        """Return the user's own template for the brief, if the sweep has one."""
        path = self.path(layout.BRIEF_TEMPLATE)
        return path.read_text("utf-8") if path.exists() else None

    def proposer_notes(self) -> Notes:
        """Return the proposer's notes, and the scripts that it keeps beside them."""
        notes = self._read_if_present(layout.NOTES) or b""
        scripts = self._record_if_present(layout.SCRIPTS, RootModel[Notes])
        return {NOTES_FILE: notes.decode(errors="replace"), **(scripts.root if scripts else {})}

    def advice(self) -> list[str]:
        """Return what the user has told the proposer, oldest first."""
        return [
            self.path(layout.ADVICE, name).read_text("utf-8").strip() for name in self.names(layout.ADVICE)
        ]

    def earlier_sweeps(self) -> list[str]:
        """Return the ids of the sweeps that this one started from."""
        return self.names(layout.EARLIER)

    # The verdict

    def exposure(self) -> Exposure:
        return self._record_if_present(layout.EXPOSURE, Exposure) or Exposure()

    def confirms(self, pick: Pick) -> bool:
        """Only the first opening of the held-out items confirms a gain. Earlier sweeps' openings count too."""
        return pick.opening == 1 and not self.exposure().heldout_opened

    def picks(self) -> list[Pick]:
        """Return what was fixed before each opening of the held-out split, oldest first."""
        return [read_record(self.path(layout.PICKS, name), Pick) for name in self.names(layout.PICKS)]

    def pick(self, opening: int | None = None) -> Pick | None:
        """Return the pick of an opening, by default of the latest."""
        picks = self.picks()[:opening]
        return picks[-1] if picks else None

    def result_of(self, pick: Pick) -> Result | None:
        return self._record_if_present(layout.result(pick.opening), Result)

    def result(self) -> Result | None:
        """Return None until the sweep has ended, and again while it is being extended."""
        return self._record_if_present(layout.CURRENT_RESULT, Result)


def matching(reference: str, candidates: list[Candidate]) -> list[Candidate]:
    """Return the candidate that has this id or number, or else all those that have this name."""
    number = int(reference) if reference.isdecimal() else None
    exact = [c for c in candidates if reference == c.id or number == c.number]
    return exact or [c for c in candidates if c.name == reference]


def manifest_path(folder: Path) -> Path:
    return folder / layout.MANIFEST


def private_folder(folder: Path) -> Path:
    """No proposer or harness can read this part of a sweep."""
    return inside(folder, layout.PRIVATE)


def is_sweep(folder: Path) -> bool:
    return manifest_path(folder).is_file()
