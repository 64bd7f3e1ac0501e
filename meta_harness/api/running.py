"""`optimize`, `evaluate`, `resume` and `rescore`, for Python."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from meta_harness.api import operations, rescoring
from meta_harness.api.blocking import block_on
from meta_harness.api.launching.creating import create
from meta_harness.api.launching.launch import ConfigFile, Launch, options_for_first_run
from meta_harness.api.sweep import Sweep
from meta_harness.api.wiring import OpenOptions
from meta_harness.records.progress import Progress
from meta_harness.settings.overrides import Overrides, flatten, parse

Place = str | Path
Places = Place | Sequence[Place]


def optimize(
    tasks: Places = (),
    harnesses: Places = (),
    *,
    out: Place | None = None,
    data: Places = (),
    config: Place | None = None,
    baseline: str | None = None,
    brief: Place | None = None,
    start_from: Places = (),
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Run a sweep. Settings are keywords (`iterations=3`, `budget={"usd": 5}`) or Hydra `overrides`."""
    launch = Launch(
        _listed(tasks),
        _listed(harnesses),
        _merged(overrides, settings),
        out=Path(out).expanduser() if out else None,
        data=_paths(data),
        baseline=baseline,
        brief=Path(brief).expanduser() if brief else None,
        earlier=_paths(start_from),
    )
    return Sweep(start(ConfigFile.of_one_sweep(config).apply_to(launch), progress or Progress()))


def evaluate(
    tasks: Places,
    harnesses: Places = (),
    *,
    out: Place | None = None,
    data: Places = (),
    config: Place | None = None,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Score harnesses on the search items: a sweep with no proposals."""
    folder = Path(out).expanduser() if out else None
    launch = Launch(_listed(tasks), _listed(harnesses), _merged(overrides, settings), folder, _paths(data))
    launch = ConfigFile.of_one_sweep(config).apply_to(replace(launch, command="evaluate"))
    return Sweep(start(launch, progress or Progress()))


def resume(
    sweep: Place,
    *,
    note: str | None = None,
    trust: bool = False,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Continue a sweep, or extend it with more `iterations` or budget. `trust` agrees to a foreign one."""
    options = OpenOptions(_merged(overrides, settings), progress or Progress(), lambda question: trust)
    block_on(operations.resume(Path(sweep), options, note))
    return Sweep(sweep)


def rescore(
    sweep: Place,
    tasks: Places,
    *,
    out: Place,
    data: Places = (),
    trust: bool = False,
    overrides: Sequence[str] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Score a sweep's candidates on its mended tasks, in a new sweep. Only new requests are paid for."""
    options = OpenOptions(_merged(overrides, settings), progress or Progress(), lambda question: trust)
    return Sweep(rescoring.rescore(Path(sweep), _listed(tasks), _paths(data), Path(out), options))


def start(launch: Launch, progress: Progress) -> Path:
    root, notes, plan = create(launch)
    progress.began(root)
    for line in (*notes, str(plan)):
        progress.say(line)
    block_on(operations.run_to_end(root, options_for_first_run(launch, progress)))
    return root


def _merged(overrides: Sequence[str], settings: dict[str, Any]) -> Overrides:
    return parse(overrides) | flatten(settings)


def _listed(given: Places) -> list[Place]:
    return [given] if isinstance(given, str | Path) else list(given)


def _paths(given: Places) -> list[Path]:
    return [Path(place).expanduser() for place in _listed(given)]
