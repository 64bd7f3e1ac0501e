"""Checks all that can be checked for free, and then freezes a new sweep."""

import itertools
import platform
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import meta_harness.blocks
from meta_harness.api import machine, own_python, task_sources, wiring
from meta_harness.api.cheats import require_sound_verifiers
from meta_harness.api.earlier import carry_over, row_history
from meta_harness.api.snapshots import Snapshots
from meta_harness.archive.admission import candidate_id
from meta_harness.archive.creation import create_sweep, require_unused
from meta_harness.archive.files import read_folder
from meta_harness.archive.proposals import stated_idea
from meta_harness.archive.reader import Archive
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.plan import Plan, make_plan
from meta_harness.gateway import availability
from meta_harness.proposers.brief import check_template
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.manifest import Command, FrozenTask, Manifest
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Settings
from meta_harness.records.task import SPLITS, Task
from meta_harness.scorers.registry import uses_judge
from meta_harness.scorers.versions import current_version
from meta_harness.search import bounds
from meta_harness.settings import groups
from meta_harness.settings.composing import compose, local_paths
from meta_harness.settings.overrides import Overrides
from meta_harness.stats.registry import metric_for
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.corpus import cleaned_against, copies_in_corpus, scored_items
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory

DEFAULT_HARNESSES = ("zero_shot", "few_shot")
NOT_STORED = ("sandbox", "executor", "python")
RECORDED_PACKAGES = (
    *("meta-harness-optimizer", "anthropic", "openai", "genai-prices", "transformers", "torch"),
    *("numpy", "scipy", "pandas", "scikit-learn", "bm25s", "math-verify", "sympy"),
)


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
    """Those that this sweep will be compared with. All then start from the same harnesses."""
    tries_cheats: bool = True
    """Off for a temporary sweep, whose scores are not kept."""
    rescored_from: str = ""
    inherited: Files = field(default_factory=dict)
    """Files that the sweep takes over from the one that it rescores, by their path in it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "out", self.out and self.out.expanduser())


def load_tasks(launch: Launch, settings: Settings, histories: Sequence[RowHistory] = ()) -> list[Task]:
    """`histories` has one for each task. By default, the sweeps that the launch starts from supply it."""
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
    if len({task.spec.metric for task in tasks}) > 1:
        raise InputError("Scores are averaged over the tasks, so all must have the same `metric:`.")
    return [
        _apart_from(tasks, task, frozen=isinstance(given, Task))
        for task, given in zip(tasks, launch.tasks, strict=True)
    ]


def _apart_from(tasks: Sequence[Task], task: Task, *, frozen: bool) -> Task:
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


def _starting(source: Path | Proposal, tasks: Sequence[Task], snapshots: Snapshots) -> Proposal:
    proposal = snapshots.take(source) if isinstance(source, Path) else source
    problem = proposal.problem or bounds.over_a_resource(tasks, proposal.files) or snapshots.leak_in(proposal)
    if problem:
        raise InputError(f"The starting harness {proposal.name} is refused: {problem.rstrip('.')}.")
    return replace(proposal, parents=(), hypothesis=proposal.hypothesis or stated_idea(proposal.files))


def _baseline(wanted: str | None, sources: Sequence[Path | Proposal]) -> str | None:
    """By id, number or path, or by a name that only one starting harness has."""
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


def free_folder(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


def _require_environments(tasks: Sequence[Task], settings: Settings) -> None:
    for task in tasks:
        if environment := environment_class(task):
            environment.require_available(task, settings)


class Created(NamedTuple):
    root: Path
    notes: list[str]
    """What the user should know before the first call."""
    plan: Plan


def create(launch: Launch) -> Created:
    searching = launch.command == "run"
    settings = compose(launch.overrides, proposing=searching)
    if launch.out:
        require_unused(launch.out)
    wiring.build_models(settings)
    sandbox = wiring.working_sandbox(settings.sandbox)
    groups.implementation("executor", settings.executor).check()
    tasks = load_tasks(launch, settings)
    if any(uses_judge(task) for task in tasks):
        settings = compose(launch.overrides, proposing=searching, judged=True)
        _require_judges(settings)
    _require_environments(tasks, settings)
    carried, others = carry_over([Archive(path) for path in launch.earlier], tasks)
    sources = [*starting_sources(launch, settings, tasks), *carried]
    origins = [origin for task in tasks for origin in task.origins]
    snapshots = Snapshots(settings, tasks, origins)
    starting = [_starting(source, tasks, snapshots) for source in sources]
    snapshots.require_clean_resources()
    if searching:
        bounds.require_something_editable(tasks, starting)
    wiring.build_proposer(settings).check(starting)
    brief_template = check_template(launch.brief) if launch.brief else None
    tried = require_sound_verifiers(tasks, sandbox, settings.limits) if launch.tries_cheats else []
    blocks = read_folder(Path(meta_harness.blocks.__path__[0])) if launch.blocks is None else launch.blocks
    manifest = _manifest(launch, settings, tasks, blocks, _baseline(launch.baseline, sources))
    root = launch.out or free_folder("+".join(task.spec.name for task in tasks)[:100])
    create_sweep(
        root,
        manifest,
        tasks,
        starting,
        blocks=blocks,
        brief_template=brief_template,
        inherited={**others, **launch.inherited},
    )
    known = machine.Known(
        hide=tuple(map(str, origins)),
        folders=local_paths(settings),
        sources=task_sources.hashes_of(tasks),
        origins={
            candidate_id(n, starting[n].name): str(s) for n, s in enumerate(sources) if isinstance(s, Path)
        },
    )
    machine.remember(manifest, known)
    notes = [line for task in tasks for line in (str(task), *task.notes)] + tried
    if any(availability.mentions_sdk(start.files) for start in starting) and not availability.is_available(
        sandbox
    ):
        notes.insert(0, availability.UNAVAILABLE)
    return Created(root, notes, make_plan(settings, tasks, len(starting), launch.command))


def _require_judges(settings: Settings) -> None:
    try:
        wiring.build_models(settings)
    except InputError as error:
        reason = str(error).partition("\n")[0]
        advice = "Choose another with judge=openai, judge.name= or judge.base_url=."
        raise InputError(f"A judge cannot be used. {reason}\n{advice}") from None


def _manifest(
    launch: Launch, settings: Settings, tasks: Sequence[Task], blocks: Files, baseline: str | None
) -> Manifest:
    versions = {"python": platform.python_version()}
    for package in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    frozen = (
        FrozenTask(
            name=task.spec.name,
            hash=task.grading_hash,
            direction=metric_for(task.spec).direction,
            sizes={split: len(task.splits[split]) for split in SPLITS},
            notes=task.notes,
            grants=task.grants,
            scorer_version=current_version(task.spec),
            earlier_hash=task.inherited_run_hash,
        )
        for task in tasks
    )
    return Manifest(
        id=secrets.token_hex(8),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=launch.command,
        settings=settings,
        tasks=tuple(frozen),
        blocks=digest_files(blocks),
        model=settings.model.identity,
        judges=settings.judges_identity,
        embedding=settings.embedding_identity,
        environment=own_python.packages_in(settings.python),
        baseline=baseline,
        versions=versions,
        rescored_from=launch.rescored_from,
    )


def first_opening(launch: Launch, progress: Progress) -> wiring.OpenOptions:
    """The choices that a sweep does not store, for the command that has just created it."""
    chosen = {
        key: value for key, value in launch.overrides.items() if key in NOT_STORED or key.endswith(".folder")
    }
    return wiring.OpenOptions(chosen, progress, confirm=lambda question: True)
