"""`optimize`, `evaluate`, `resume` and `rescore`, for Python."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from meta_harness.api import operations, rescoring
from meta_harness.api.arguments import AnyPath, Flag, OptionalPlace, OptionalText, Place, checked_arguments
from meta_harness.api.blocking import block_on
from meta_harness.api.launching.creating import create
from meta_harness.api.launching.launch import ConfigFile, Launch, options_for_first_run
from meta_harness.api.notebook import default_progress
from meta_harness.api.python_code import Harnesses, harness_sources
from meta_harness.api.sweep import Sweep
from meta_harness.api.this_machine import state
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.files import remove_tree
from meta_harness.archive.reader import Archive
from meta_harness.records.errors import InputError
from meta_harness.records.progress import Progress
from meta_harness.settings.overrides import Overrides, flatten, parse
from meta_harness.verdict.compare import require_pairable

Places = Annotated[AnyPath | Sequence[AnyPath], "a path, or a list of them"]
Tasks = Annotated[
    AnyPath | Sequence[AnyPath], "a Task(...), a task's folder or bundled name, or a list of them"
]
SettingTexts = Annotated[list[str] | tuple[str, ...], 'a list such as ["budget.usd=5"]']
OptionalProgress = Annotated[Progress | None, "a Progress"]


@checked_arguments
def optimize(
    tasks: Tasks = (),
    harnesses: Harnesses = (),
    *,
    out: OptionalPlace = None,
    data: Places = (),
    config: OptionalPlace = None,
    baseline: OptionalText = None,
    brief: OptionalPlace = None,
    start_from: Places = (),
    overrides: SettingTexts = (),
    progress: OptionalProgress = None,
    **settings: Any,
) -> Sweep:
    """Run a sweep. Settings are keywords (`iterations=3`, `budget={"usd": 5}`) or Hydra `overrides`."""
    launch = Launch(
        _listed(tasks),
        harness_sources(harnesses),
        _merged(overrides, settings),
        out=Path(out).expanduser() if out else None,
        data=_paths(data),
        baseline=baseline,
        brief=Path(brief).expanduser() if brief else None,
        earlier=_paths(start_from),
    )
    with _shown(progress) as shown:
        return Sweep(start(ConfigFile.of_one_sweep(config).apply_to(launch), shown))


@checked_arguments
def evaluate(
    tasks: Tasks,
    harnesses: Harnesses = (),
    *,
    out: OptionalPlace = None,
    data: Places = (),
    config: OptionalPlace = None,
    overrides: SettingTexts = (),
    progress: OptionalProgress = None,
    **settings: Any,
) -> Sweep:
    """Score harnesses on the search items: a sweep with no proposals."""
    folder = Path(out).expanduser() if out else None
    launch = Launch(
        _listed(tasks), harness_sources(harnesses), _merged(overrides, settings), folder, _paths(data)
    )
    launch = ConfigFile.of_one_sweep(config).apply_to(replace(launch, command="evaluate"))
    with _shown(progress) as shown:
        return Sweep(start(launch, shown))


@checked_arguments
def resume(
    sweep: Place,
    *,
    note: OptionalText = None,
    trust: Flag = False,
    overrides: SettingTexts = (),
    progress: OptionalProgress = None,
    **settings: Any,
) -> Sweep:
    """Continue a sweep, or extend it with more `iterations` or budget. `trust` agrees to a foreign one."""
    with _shown(progress) as shown:
        options = OpenOptions(_merged(overrides, settings), shown, lambda question: trust)
        block_on(operations.resume(Path(sweep), options, note))
    return Sweep(sweep)


@checked_arguments
def rescore(
    sweep: Place,
    tasks: Tasks = (),
    *,
    out: Place,
    data: Places = (),
    labels: OptionalPlace = None,
    trust: Flag = False,
    overrides: SettingTexts = (),
    progress: OptionalProgress = None,
    **settings: Any,
) -> Sweep:
    """Score a sweep's candidates on its mended tasks, in a new sweep. Only new requests are paid for."""
    with _shown(progress) as shown:
        options = OpenOptions(_merged(overrides, settings), shown, lambda question: trust)
        mended = Path(labels) if labels else None
        return Sweep(rescoring.rescore(Path(sweep), _listed(tasks), _paths(data), Path(out), options, mended))


def start(launch: Launch, progress: Progress, against: Archive | None = None) -> Path:
    """Create a sweep and run it. A gate's sweep takes its splits from the one that it is checked `against`."""
    if against:
        launch = replace(launch, overrides=_splitting_of(against) | launch.overrides)
    root, notes, plan = create(launch)
    if against:
        _remove_unless_pairable(Archive(root), against)
    progress.began(root)
    for line in (*notes, str(plan)):
        progress.say(line)
    block_on(operations.run_to_end(root, options_for_first_run(launch, progress)))
    return root


def _splitting_of(archive: Archive) -> Overrides:
    settings = archive.manifest.settings
    given = {f"splits.{name}": value for name, value in settings.splits if value is not None}
    return {"splits.seed": settings.seed} | given


def _remove_unless_pairable(new: Archive, against: Archive) -> None:
    """If the gate could never be checked, nothing is spent."""
    try:
        require_pairable(new, against)
    except InputError:
        state.forget(new.manifest)
        remove_tree(new.root)
        raise


def _merged(overrides: Sequence[str], settings: dict[str, Any]) -> Overrides:
    return parse(overrides) | flatten(settings)


def _shown(progress: Progress | None) -> AbstractContextManager[Progress]:
    return nullcontext(progress) if progress else closing(default_progress())


def _listed(given: Places) -> list[str]:
    return [os.fspath(place) for place in ([given] if isinstance(given, str | os.PathLike) else given)]


def _paths(given: Places) -> list[Path]:
    return [Path(place).expanduser() for place in _listed(given)]
