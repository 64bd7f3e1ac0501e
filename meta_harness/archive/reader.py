"""Reads a sweep. It takes no lock and trusts nothing, so it is safe on a running or a foreign one."""

import os
from collections import ChainMap
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from meta_harness.archive.files import damaged, inside, list_folder, read_folder, read_record
from meta_harness.records.base import Files, digest_files, from_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.manifest import FORMAT, Exposure, Manifest
from meta_harness.records.resource import Resource
from meta_harness.records.result import Pick, Result
from meta_harness.records.task import SPLITS, Direction, Item, Split, Task, TaskSpec
from meta_harness.records.tooling import Tooling, ToolSettings
from meta_harness.stats.frontier import frontier
from meta_harness.stats.metric import Metric
from meta_harness.stats.registry import metric_for

SEARCH = "search"
"""The one stage whose traces are not private."""


BRIEF_TEMPLATE = "private/brief.md.j2"
NOTES = "proposer/notes.md"
EXPOSURE = "private/exposure.json"


def rows_file(task: str, split: Split) -> str:
    return f"private/tasks/{task}/{split}.jsonl"


def examples_file(task: str) -> str:
    """The train rows as harnesses get them. Their other columns are the scorer's, and stay private."""
    return f"tasks/{task}/train.jsonl"


def resource_file(task: str, name: str) -> str:
    return f"tasks/{task}/resources/{name}"


def iteration_folder(iteration: int) -> str:
    return f"proposer/iteration-{iteration:03}"


class Archive:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().resolve()
        path = self.path("sweep.json")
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
        path = self.path(folder)
        return sorted(name for name in os.listdir(path) if name[0] != ".") if path.is_dir() else []

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(self._task(frozen.name, frozen.earlier_hash) for frozen in self.manifest.tasks)

    def _task(self, name: str, earlier_hash: str) -> Task:
        spec = self.task_spec(name)
        return Task(
            spec=spec,
            resources=tuple(
                Resource(own, hash, self.path(resource_file(name, own)))
                for own, hash in spec.resources.items()
            ),
            splits={split: self._items(name, split) for split in SPLITS},
            code=read_folder(self.path("private/tasks", name, "code")),
            item_files={
                item: read_folder(self.path("private/tasks", name, "files", item))
                for item in self.names(f"private/tasks/{name}/files")
            },
            tools=self._tools(name),
            inherited_run_hash=earlier_hash,
        )

    def task_spec(self, task: str) -> TaskSpec:
        return read_record(self.path("tasks", task, "task.json"), TaskSpec)

    @cached_property
    def metric(self) -> Metric:
        """All the tasks of a sweep have the same metric."""
        return metric_for(self.task_spec(self.manifest.tasks[0].name))

    @cached_property
    def item_direction(self) -> Direction:
        """The direction of one item's score, which is the same for all the tasks of a sweep."""
        return self.task_spec(self.manifest.tasks[0].name).direction

    def _tools(self, task: str) -> Tooling | None:
        if not (path := self.path("private/tasks", task, "tools.json")).exists():
            return None
        return Tooling(
            read_record(path, ToolSettings), read_folder(self.path("private/tasks", task, "tools"))
        )

    def _items(self, task: str, split: Split) -> tuple[Item, ...]:
        paths = [self.path(rows_file(task, split))] + [self.path(examples_file(task))] * (split == "train")
        try:
            parts = zip(*(map(from_json, path.read_bytes().splitlines()) for path in paths), strict=True)
            return tuple(Item.model_validate(dict(ChainMap(*row))) for row in parts)
        except (ValueError, TypeError, FileNotFoundError):
            raise damaged(paths[-1], "it is missing, or its lines are not the items") from None

    def blocks(self) -> Files:
        return read_folder(self.path("blocks"))

    def altered(self) -> list[str]:
        """The parts of the yardstick that no longer match the hashes taken when the sweep began."""
        pairs = zip(self.tasks, self.manifest.tasks, strict=True)
        found = [
            f"the rows or code of task {frozen.name}"
            for task, frozen in pairs
            if (task.grading_hash, task.grants) != (frozen.hash, frozen.grants)
        ]
        found += [
            resource_file(t.spec.name, r.name) for t in self.tasks for r in t.resources if not r.intact()
        ]
        if self.manifest.settings.judges_identity != self.manifest.judges:
            found.append("the judges' settings in sweep.json")
        if self.manifest.settings.embedding_identity != self.manifest.embedding:
            found.append("the embedding model's settings in sweep.json")
        if self.manifest.settings.model.identity != self.manifest.model:
            found.append("the model settings in sweep.json")
        return found + ([] if digest_files(self.blocks()) == self.manifest.blocks else ["blocks/"])

    def require_unaltered(self) -> None:
        if altered := "; ".join(self.altered()):
            raise InputError(f"This sweep's frozen parts have been changed: {altered}. Restore them.")

    def candidates(self) -> list[Candidate]:
        return sorted(map(self._candidate, self.names("candidates")), key=lambda c: c.number)

    def candidate_ids(self) -> list[str]:
        return self.names("candidates")

    def ranked(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the fully scored candidates, best first: by score, then by fewer tokens, then by age."""
        oriented = self.manifest.direction.oriented
        scored = [c for c in (self.candidates() if among is None else among) if c.status == "scored"]
        return sorted(scored, key=lambda c: (-oriented(c.score or 0), c.tokens_per_item or 0, c.number))

    def frontier(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the Pareto frontier of score and tokens, best score first."""
        oriented = self.manifest.direction.oriented
        working = {c.id: c for c in self.ranked(among) if c.failed < c.items}
        points = {c.id: (oriented(c.score or 0), c.tokens_per_item or 0) for c in working.values()}
        return [working[name] for name in frontier(points)]

    def eligible(self, among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the candidates that may win, best first."""
        return [c for c in self.ranked(among) if c.meets(self.manifest.settings.winner)]

    def baseline(self) -> Candidate | None:
        """Return the starting harness that the user named, or else the best one. It must be fully scored."""
        return next(iter(self.ranked(self._possible_baselines())), None)

    def require_baseline(self) -> Candidate:
        if baseline := self.baseline():
            return baseline
        reasons = " ".join(f"{c.id} is {c.status}: {c.reason}." for c in self._possible_baselines())
        raise InputError(f"There is no baseline to improve on. {reasons} Fix that and start a new sweep.")

    def _possible_baselines(self) -> list[Candidate]:
        return [c for c in self.candidates() if c.iteration == 0 and self.manifest.baseline in (None, c.id)]

    def _candidate(self, name: str) -> Candidate:
        path = self.path("candidates", name, "result.json")
        candidate = read_record(path, Candidate)
        if candidate.id != name:
            raise damaged(path, "its id is not its folder's name")
        return candidate

    def find(self, reference: str | int) -> Candidate:
        """By id, number, name, or `best`: the winner if there is one, otherwise the top search score."""
        wanted = str(reference)
        if wanted in self.names("candidates"):
            return self._candidate(wanted)
        candidates = self.candidates()
        if wanted == "best":
            result = self.result()
            scored = self.ranked(candidates)
            if not scored:
                raise InputError(f"No candidate in {self.root} has a score yet. `resume` the sweep.")
            wanted = result.winner if result and result.winner else scored[0].id
        matches = matching(wanted, candidates)
        if len(matches) > 1:
            raise InputError(f"{wanted!r} names several candidates: {', '.join(c.id for c in matches)}.")
        if not matches:
            known = [word for c in candidates for word in (c.id, c.name)]
            raise InputError(f"There is no candidate {wanted!r} in this sweep. {suggestion(wanted, known)}")
        return matches[0]

    def harness(self, candidate: Candidate) -> Files:
        return read_folder(self.path("candidates", candidate.id, "harness"))

    def trace(self, candidate: Candidate, task: str, stage: str = SEARCH) -> Path:
        if stage == SEARCH:
            return self.path("traces", candidate.id, f"{task}.jsonl")
        return self.path("private/traces", candidate.id, stage, f"{task}.jsonl")

    def transcript(self, iteration: int) -> Path:
        return self.path(iteration_folder(iteration), "transcript.jsonl")

    def other_trace(self, name: str) -> Path:
        """For calls that are neither a candidate's nor in a transcript. The ledger counts them all."""
        return self.path("private/calls", f"{name}.jsonl")

    def judge_trace(self, task: str) -> Path:
        return self.other_trace(f"judge/{task}")

    def summary_trace(self, candidate: Candidate) -> Path:
        return self.other_trace(f"summaries/{candidate.id}")

    def tryout_trace(self, name: str) -> Path:
        return self.other_trace(f"tries/{name}")

    def purpose_of(self, trace: Path) -> str:
        """Name what the calls in a trace that is no candidate's were for, such as `proposer` or `judge`."""
        parts = trace.relative_to(self.root).with_suffix("").parts
        return parts[2] if parts[0] == "private" else parts[0]

    def has_hidden_traces(self) -> bool:
        return bool(self.names("private/traces"))

    def changing_files(self) -> list[Path]:
        """Return the files that change while the sweep runs, apart from its manifest."""
        results = [self.path("candidates", name, "result.json") for name in self.candidate_ids()]
        return [self.path("private/result.json"), *results, *self.all_traces()]

    def has_called_proposer(self) -> bool:
        return self.iterations() > 0 or self.path("private/calls/summaries").exists()

    def summary(self, candidate: Candidate) -> bytes | None:
        """Return what the proposer's model wrote about the candidate's trace, with `feedback=summaries`."""
        return self._read_if_present(f"candidates/{candidate.id}/summary.md")

    def brief(self, iteration: int) -> str:
        return self.path(iteration_folder(iteration), "brief.md").read_bytes().decode()

    def brief_template(self) -> str | None:
        """Return the user's own template for the brief, if the sweep has one."""
        path = self.path(BRIEF_TEMPLATE)
        return path.read_text("utf-8") if path.exists() else None

    def proposer_notes(self) -> bytes:
        return self._read_if_present(NOTES) or b""

    def earlier_sweeps(self) -> list[str]:
        """Return the ids of the sweeps that this one started from."""
        return self.names("earlier")

    def _read_if_present(self, name: str) -> bytes | None:
        path = self.path(name)
        return path.read_bytes() if path.is_file() else None

    def stages(self, candidate: Candidate) -> list[str]:
        """What the candidate has been run on: `search`, then such as `select` and `heldout`."""
        return [SEARCH] * bool(self.names(f"traces/{candidate.id}")) + self.names(
            f"private/traces/{candidate.id}"
        )

    def all_traces(self) -> list[Path]:
        """Every file that can hold a model call of this sweep."""
        folders = map(self.path, ("traces", "private/traces", "private/calls", "proposer"))
        return [f / name for f in folders for name in list_folder(f) if name.endswith(".jsonl")]

    def iterations(self) -> int:
        """How many batches of proposals have been taken in."""
        done = 0
        while self.path(iteration_folder(done + 1), "batch.json").exists():
            done += 1
        return done

    def exposure(self) -> Exposure:
        path = self.path(EXPOSURE)
        return read_record(path, Exposure) if path.exists() else Exposure()

    def confirms(self, pick: Pick) -> bool:
        """Only the first opening of the held-out items does, in this sweep or one that it started from."""
        return pick.opening == 1 and not self.exposure().heldout_opened

    def advice(self) -> list[str]:
        """What the user has told the proposer, oldest first."""
        names = self.names("proposer/advice")
        return [self.path("proposer/advice", name).read_text("utf-8").strip() for name in names]

    def pick(self, opening: int | None = None) -> Pick | None:
        """What was fixed before an opening of the held-out split; by default the latest."""
        picks = self.names("private/picks")[:opening]
        return read_record(self.path("private/picks", picks[-1]), Pick) if picks else None

    def picks(self) -> list[Pick]:
        return [read_record(self.path("private/picks", name), Pick) for name in self.names("private/picks")]

    def result_of(self, pick: Pick) -> Result | None:
        path = self.path(f"private/results/{pick.opening:03}.json")
        return read_record(path, Result) if path.exists() else None

    def result(self) -> Result | None:
        """None until the sweep has ended, and again while it is being extended."""
        path = self.path("private/result.json")
        return read_record(path, Result) if path.exists() else None


def matching(reference: str, candidates: list[Candidate]) -> list[Candidate]:
    number = int(reference) if reference.isdecimal() else None
    exact = [c for c in candidates if reference == c.id or number == c.number]
    return exact or [c for c in candidates if c.name == reference]


def manifest_path(folder: Path) -> Path:
    return folder / "sweep.json"


def private_folder(folder: Path) -> Path:
    """No proposer or harness can read this part of a sweep."""
    return inside(folder, "private")


def is_sweep(folder: Path) -> bool:
    return manifest_path(folder).is_file()
