"""Checks all that can be checked for free, and then freezes a new sweep."""

import itertools
import platform
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import meta_harness.blocks
from meta_harness.api import wiring
from meta_harness.api.blocking import block_on
from meta_harness.api.launching.assistants import require_assistants, with_settings_for_assistants
from meta_harness.api.launching.earlier import carry_over
from meta_harness.api.launching.launch import (
    Launch,
    baseline_id,
    load_tasks,
    starting_harness,
    starting_sources,
)
from meta_harness.api.launching.snapshots import Snapshots
from meta_harness.api.named_models import naming_rules
from meta_harness.api.this_machine import own_python, state
from meta_harness.archive.files import read_folder
from meta_harness.archive.proposals import candidate_id, read_proposal
from meta_harness.archive.reader import Archive
from meta_harness.archive.writer import create_sweep, require_unused
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.plan import Plan, make_plan
from meta_harness.gateway import availability
from meta_harness.proposers.brief import check_template
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import FrozenTask, Manifest
from meta_harness.records.settings import Settings
from meta_harness.records.task import SPLITS, Task
from meta_harness.sandbox.base import Sandbox
from meta_harness.scorers.registry import current_version, scorer_class, scorer_for
from meta_harness.search import screening
from meta_harness.settings import groups
from meta_harness.settings.composing import compose, cost_unit, local_paths
from meta_harness.stats.registry import metric_for
from meta_harness.tracking.process import require_installed
from meta_harness.workers.executor import SandboxConfig

RECORDED_PACKAGES = (
    *("meta-harness-optimizer", "anthropic", "openai", "genai-prices", "transformers", "torch"),
    *("numpy", "scipy", "pandas", "scikit-learn", "bm25s", "math-verify", "sympy"),
)

_passed: dict[tuple[str, str], str] = {}
"""What was said of each task, by its hash and the sandbox. The sweeps of a grid share their tasks."""


def free_folder(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("runs", name)).exists())


class NewSweep(NamedTuple):
    root: Path
    notes: list[str]
    """What the user should know before the first call."""
    plan: Plan


def create(launch: Launch) -> NewSweep:
    """Write the new sweep's folder. Whatever is wrong with the launch is raised before anything is written."""
    launch = with_settings_for_assistants(_with_provider_of_code(launch))
    settings, tasks, sandbox = _checked_setup(launch)
    earlier = [Archive(path) for path in launch.earlier]
    carried, earlier_files = carry_over(earlier, tasks)
    sources = [*starting_sources(launch, settings, tasks), *carried]
    starting = _checked_harnesses(launch, settings, tasks, sources)
    brief_template = check_template(launch.brief) if launch.brief else None
    plan = make_plan(settings, tasks, len(starting), launch.command)
    if plan.shortfall and not launch.is_temporary and not launch.rescored_from:
        raise InputError(plan.shortfall)
    notes = [line for task in tasks for line in (str(task), *task.notes)]
    if not launch.is_temporary:
        notes += require_sound_verifiers(tasks, sandbox, settings)
    needs_gateway = any(availability.mentions_sdk(harness.files) for harness in starting)
    if needs_gateway and not availability.is_available(sandbox):
        notes.insert(0, availability.UNAVAILABLE)

    blocks = read_folder(Path(meta_harness.blocks.__path__[0])) if launch.blocks is None else launch.blocks
    baseline = launch.baseline
    if (
        not baseline
        and settings.goal == "cheaper"
        and earlier
        and earlier[0].goal.saves
        and earlier[0].baseline()
    ):
        baseline = str(len(sources) - len(carried))
    manifest = _manifest(launch, settings, tasks, blocks, baseline_id(baseline, sources))
    root = launch.out or free_folder("+".join(task.spec.name for task in tasks)[:100])
    inherited = {**earlier_files, **launch.inherited}
    create_sweep(
        root, manifest, tasks, starting, blocks=blocks, brief_template=brief_template, inherited=inherited
    )
    state.remember(manifest, _machine_state(settings, tasks, sources))
    return NewSweep(root, notes, plan)


def _with_provider_of_code(launch: Launch) -> Launch:
    """Code that is written for OpenAI alone needs no key for the default provider."""
    if any(key.partition(".")[0] == "model" for key in launch.overrides):
        return launch
    folders = [Path(h).expanduser() for h in launch.harnesses if not isinstance(h, Proposal)]
    sources = [read_proposal(folder).files for folder in folders if (folder / "harness.py").is_file()]
    if {sdk for files in sources for sdk in availability.imported_sdks(files)} != {"openai"}:
        return launch
    return replace(launch, overrides={"model": "openai", **launch.overrides})


def _checked_setup(launch: Launch) -> tuple[Settings, list[Task], Sandbox]:
    """Keys and the sandbox are checked before the tasks are loaded, because loading can be slow."""
    is_search = launch.command == "run"
    settings = compose(launch.overrides, proposing=is_search)
    if launch.out:
        require_unused(launch.out)
    wiring.build_models(settings)
    require_installed(settings.track)
    sandbox = wiring.working_sandbox(settings.sandbox)
    groups.implementation("executor", settings.executor).check()
    tasks = load_tasks(launch, settings)
    settings = wiring.compose_for(tasks, launch.overrides, proposing=is_search)
    if settings.judge:
        _require_models(settings.model_copy(update={"user": None}), "A judge", "judge")
    if settings.user:
        _require_models(settings, "The simulated user's model", "user")
    wiring.require_models_for_images(settings, tasks)
    for task in tasks:
        if environment := environment_class(task):
            environment.require_available(task, settings)
    return settings, tasks, sandbox


def _checked_harnesses(
    launch: Launch, settings: Settings, tasks: Sequence[Task], sources: Sequence[Path | Proposal]
) -> list[Proposal]:
    snapshots = Snapshots(settings, tasks, [origin for task in tasks for origin in task.origins])
    starting = [starting_harness(source, tasks, snapshots) for source in sources]
    snapshots.require_clean_resources()
    require_assistants(starting, tasks, settings)
    if launch.command == "run":
        screening.require_something_editable(tasks, starting)
    wiring.build_proposer(settings).check(starting)
    return starting


def _machine_state(
    settings: Settings, tasks: Sequence[Task], sources: Sequence[Path | Proposal]
) -> state.MachineState:
    folders = {number: source for number, source in enumerate(sources) if isinstance(source, Path)}
    checkouts = [task.repository.settings.path for task in tasks if task.repository]
    return state.MachineState(
        hide=(*(str(origin) for task in tasks for origin in task.origins), *checkouts),
        folders=local_paths(settings),
        sources=state.source_hashes(tasks),
        origins={
            candidate_id(number, folder.resolve().name): str(folder) for number, folder in folders.items()
        },
    )


def _require_models(settings: Settings, title: str, key: str) -> None:
    try:
        wiring.build_models(settings)
    except InputError as error:
        reason = str(error).partition("\n")[0]
        advice = f"Choose another with {key}=openai, {key}.name= or {key}.base_url=."
        raise InputError(f"{title} cannot be used. {reason}\n{advice}") from None


@cache
def _installed_version(package: str) -> str:
    """Reading a package's metadata is slow, and a grid asks once for each of its sweeps."""
    return metadata.version(package)


def _manifest(
    launch: Launch, settings: Settings, tasks: Sequence[Task], blocks: Files, baseline: str | None
) -> Manifest:
    versions = {"python": platform.python_version()}
    for package in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = _installed_version(package)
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
        further_models=settings.further_identities,
        **naming_rules(settings, launch.overrides, launch.made_from),
        cost_unit=cost_unit(settings),
        judges=settings.judges_identity,
        user=settings.user_identity,
        embedding=settings.embedding_identity,
        environment=own_python.packages_in(settings.python),
        baseline=baseline,
        versions=versions,
        rescored_from=launch.rescored_from,
        earlier_ending=launch.earlier_ending,
        earlier_proposers=launch.made_from.earlier_proposers
        if launch.made_from and launch.rescored_from
        else (),
    )


def has_verifier(task: Task) -> bool:
    return scorer_class(task.spec.scorer).has_verifier


async def try_cheats(task: Task, sandbox_config: SandboxConfig) -> str:
    return await scorer_for(task.spec).try_cheats(task, sandbox_config)


def require_sound_verifiers(tasks: Sequence[Task], sandbox: Sandbox, settings: Settings) -> list[str]:
    """Refuse verifiers that can be cheated, and return notes on what was tried. Only a new sweep is tried."""
    notes = []
    for task in filter(has_verifier, tasks):
        if (key := (task.grading_hash, sandbox.name)) not in _passed:
            with wiring.temporary_sandbox(settings, [task]) as sandbox_config:
                _passed[key] = block_on(try_cheats(task, sandbox_config))
        notes.append(_passed[key])
    return notes
