"""What the user asks for, directly or in a `--config` file, and the tasks and starting harnesses that it names."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from meta_harness.api import wiring
from meta_harness.api.launching.earlier import row_history
from meta_harness.api.launching.snapshots import Snapshots
from meta_harness.archive.proposals import candidate_id, stated_idea
from meta_harness.archive.reader import Archive
from meta_harness.records.base import Files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.manifest import Command, EarlierEnding, Manifest
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Settings
from meta_harness.records.task import SPLITS, Task
from meta_harness.search import screening
from meta_harness.settings import groups
from meta_harness.settings.groups import MODELS
from meta_harness.settings.overrides import (
    Axes,
    Overrides,
    as_main_model,
    checked,
    flatten,
    is_open_ended,
    values_of,
)
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.corpus import cleaned_against, copies_in_corpus, scored_items
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory

DEFAULT_HARNESSES = ("zero_shot", "few_shot")
NOT_STORED = ("sandbox", "executor", "python")


@dataclass(frozen=True)
class Launch:
    """What the user asks for. Tasks and harnesses are paths or bundled names, or already loaded."""

    tasks: Sequence[str | Path | Task]
    harnesses: Sequence[str | Path | Proposal] = ()
    overrides: Overrides = field(default_factory=dict)
    out: Path | None = None
    data: Sequence[Path] = ()
    baseline: str | None = None
    brief: Path | None = None
    earlier: Sequence[Path] = ()
    blocks: Files | None = None
    command: Command = "run"
    rival_proposers: Sequence[str] = ()
    """The proposers of the other sweeps in its grid. All of the sweeps start from the same harnesses."""
    is_temporary: bool = False
    """Whether its scores are not kept. Its verifiers and its budget are then not checked beforehand."""
    made_from: Manifest | None = None
    """The sweep that this one transfers or rescores."""
    rescored_from: str = ""
    earlier_ending: EarlierEnding | None = None
    inherited: Files = field(default_factory=dict)
    """Files that the sweep takes over from the one that it rescores, by their path in it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "out", self.out and self.out.expanduser())


def load_tasks(launch: Launch, settings: Settings, histories: Sequence[RowHistory] = ()) -> list[Task]:
    """Load and split the tasks. Without `histories`, one for each task, `launch.earlier` supplies them."""
    if not launch.tasks:
        raise InputError("Name a task: a folder with a task.yaml, or a bundled one such as `tickets`.")
    if launch.data and len(launch.data) != len(launch.tasks):
        raise InputError("Give --data once for each task, in the order of the tasks.")
    sizes = {split: size for split in SPLITS if (size := getattr(settings.splits, split)) is not None}
    seed = settings.seed if settings.splits.seed is None else settings.splits.seed
    histories = histories or [row_history([Archive(path) for path in launch.earlier])] * len(launch.tasks)
    tasks = [
        task
        if isinstance(task, Task)
        else load_task(task, data=data, sizes=sizes, seed=seed, history=history)
        for task, data, history in itertools.zip_longest(launch.tasks, launch.data, histories)
    ]
    name, count = Counter(task.spec.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two tasks are named {name!r}. Give one another `name:` in its task.yaml.")
    if len({task.spec.direction for task in tasks}) > 1:
        raise InputError("Scores are averaged over the tasks, so all must maximise, or all minimise.")
    if len({(task.spec.metric, task.spec.metric_direction) for task in tasks}) > 1:
        raise InputError("Scores are averaged over the tasks, so all must have the same `metric:`.")
    return [
        _without_other_tasks_problems(tasks, task, frozen=isinstance(given, Task))
        for task, given in zip(tasks, launch.tasks, strict=True)
    ]


def _without_other_tasks_problems(tasks: Sequence[Task], task: Task, *, frozen: bool) -> Task:
    """A task's corpus must not hold a problem that another task scores. A frozen corpus cannot be cleaned."""
    for other in [other for other in tasks if other is not task]:
        if not frozen:
            task = cleaned_against(task, other)
        elif count := copies_in_corpus(task, scored_items(other)):
            raise InputError(
                f"The frozen corpus of {task.spec.name} holds {count} search or hidden problems of "
                f"{other.spec.name}. Name the tasks by their folders, so that it is cleaned against both."
            )
    return task


def starting_sources(launch: Launch, settings: Settings, tasks: Sequence[Task]) -> list[Path | Proposal]:
    if launch.harnesses:
        return [h if isinstance(h, Proposal) else locate("candidates", h) for h in launch.harnesses]
    named = [
        locate("candidates", h, base=next(iter(t.origins), None)) for t in tasks for h in t.spec.harnesses
    ]
    proposers = launch.rival_proposers or [settings.proposer.kind]
    wanted = [h for p in proposers for h in groups.proposer_traits(p).harnesses]
    bundled = [locate("candidates", name) for name in (*(() if named else DEFAULT_HARNESSES), *wanted)]
    return list(dict.fromkeys([*named, *bundled]))


def starting_harness(source: Path | Proposal, tasks: Sequence[Task], snapshots: Snapshots) -> Proposal:
    proposal = snapshots.take(source)
    problem = (
        proposal.problem or screening.resource_clash(tasks, proposal.files) or snapshots.leak_in(proposal)
    )
    if problem:
        raise InputError(f"The starting harness {proposal.name} is refused: {problem.rstrip('.')}.")
    return replace(proposal, parents=(), hypothesis=proposal.hypothesis or stated_idea(proposal.files))


def baseline_id(wanted: str | None, sources: Sequence[Path | Proposal]) -> str | None:
    """The id of the starting harness that `--baseline` names: by id, number, path, or a name that only one has."""
    if wanted is None:
        return None
    ids = [candidate_id(number, source.name) for number, source in enumerate(sources)]
    path = Path(wanted).expanduser().resolve()
    exact = [n for n, source in enumerate(sources) if wanted in (ids[n], str(n)) or source == path]
    if len(found := exact[:1] or [n for n, source in enumerate(sources) if source.name == wanted]) > 1:
        raise InputError(f"--baseline {wanted} names several starting harnesses. Give its path or number.")
    if not found:
        names = [source.name for source in sources]
        raise InputError(f"--baseline {wanted} is not a starting harness. {suggestion(wanted, names)}")
    return ids[found[0]]


def options_for_first_run(launch: Launch, progress: Progress) -> wiring.OpenOptions:
    """The choices that a sweep does not store, for the command that has just created it."""
    chosen = {
        key: value for key, value in launch.overrides.items() if key in NOT_STORED or key.endswith(".folder")
    }
    return wiring.OpenOptions(chosen, progress, confirm=lambda question: True)


class _Loader(yaml.SafeLoader):
    """Numbers, booleans and dates come out as written, and are typed once their setting is known."""


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


@dataclass(frozen=True)
class ConfigFile:
    """`--config FILE`: tasks, harnesses, settings and a grid, in YAML."""

    tasks: tuple[str, ...] = ()
    harnesses: tuple[str, ...] = ()
    overrides: Overrides = field(default_factory=dict)
    axes: Axes = field(default_factory=dict)

    @classmethod
    def read(cls, place: str | os.PathLike[str] | None) -> "ConfigFile":
        if not place:
            return cls()
        path = Path(place).expanduser()
        try:
            as_text, typed = (yaml.load(path.read_bytes(), each) or {} for each in (_Loader, yaml.SafeLoader))
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"The configuration {path} cannot be read: {error}") from None
        if not isinstance(as_text, dict):
            raise InputError(f"{path} must hold settings as `key: value` lines.")
        tasks, harnesses, grid = (as_text.pop(key, None) for key in ("tasks", "harnesses", "grid"))
        typed = {key: value for key, value in typed.items() if key in as_text}
        options = {key: value for key, value in flatten(typed).items() if is_open_ended(key)}
        return cls(
            _beside(path, tasks), _beside(path, harnesses), flatten(as_text) | options, _axes(path, grid)
        )

    @classmethod
    def of_one_sweep(cls, place: str | os.PathLike[str] | None) -> "ConfigFile":
        if (file := cls.read(place)).axes:
            raise InputError(f"{place} holds a grid of sweeps. Run it with `meta-harness run --config`.")
        return file

    def axes_without(self, fixed: Overrides) -> Axes:
        return {key: values for key, values in self.axes.items() if key not in fixed}

    def apply_to(self, launch: Launch) -> Launch:
        """Fill in what the launch leaves open. If it picks another kind of model, the file's settings for it go."""
        given, own = launch.overrides, self.overrides
        kinds = [key for key in given.keys() & own.keys() if as_main_model(key) in MODELS]
        swapped = tuple(f"{key}." for key in kinds if given[key] != own[key])
        return replace(
            launch,
            tasks=launch.tasks or self.tasks,
            harnesses=launch.harnesses or self.harnesses,
            overrides={key: value for key, value in own.items() if not key.startswith(swapped)} | given,
        )


def _beside(path: Path, entries: Any) -> tuple[str, ...]:
    names = map(str, entries if isinstance(entries, list) else [entries] if entries else [])
    return tuple(str(path.parent / name) if (path.parent / name).exists() else name for name in names)


def _axes(path: Path, grid: Any) -> Axes:
    if grid and not (isinstance(grid, dict) and all(isinstance(v, list) and v for v in grid.values())):
        raise InputError(f"`grid` in {path} must give each setting a list, such as `seed: [0, 1, 2]`.")
    axes = {checked(str(key)): values for key, values in (grid or {}).items()}
    return {
        key: [one for value in values for one in values_of(key, _word(value), several=False)]
        for key, values in axes.items()
    }


def _word(value: Any) -> str:
    return "null" if value is None else str(value)
