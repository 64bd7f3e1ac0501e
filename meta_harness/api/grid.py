"""Runs a grid: a sweep for each combination of settings, on the same splits and equal shares of the budget."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from meta_harness.api import operations
from meta_harness.api.blocking import block_on
from meta_harness.api.launching.creating import create, free_folder
from meta_harness.api.launching.launch import Launch, options_for_first_run
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.files import new_folder, record_bytes, write_atomically
from meta_harness.archive.grid import GRID_FILE, Cell, Grid, open_cells
from meta_harness.archive.writer import require_unused
from meta_harness.records.errors import InputError
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Budget
from meta_harness.report.experiments import grid_table
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import Axes, Overrides, checked, flatten, values_of

MOST_CELLS = 500
TABLE_FILES = {"csv": "table.csv", "markdown": "table.md", "latex": "table.tex"}


def parse_axes(texts: Sequence[str]) -> tuple[Overrides, Axes]:
    """Split `key=value` words into the settings with one value and those with several."""
    given = {}
    for text in texts:
        key, _, value = text.partition("=")
        given[checked(key)] = values_of(checked(key), value, several=True)
    fixed = flatten({key: values[0] for key, values in given.items() if len(values) == 1})
    return fixed, {key: values for key, values in given.items() if len(values) > 1}


def combinations(axes: Axes) -> list[Overrides]:
    cells = list(itertools.islice(itertools.product(*axes.values()), MOST_CELLS + 1))
    if len(cells) > MOST_CELLS:
        raise InputError(f"A grid holds at most {MOST_CELLS} sweeps.")
    return [dict(zip(axes, values, strict=True)) for values in cells]


def shares(budget: Budget, cells: int) -> Overrides:
    caps = {unit: cap for unit, cap in budget if cap is not None}
    return {
        f"budget.{unit}": cap // cells if isinstance(cap, int) else cap / cells for unit, cap in caps.items()
    }


def start(launch: Launch, axes: Axes, progress: Progress) -> Path:
    return run_cells("ablation", launches_of(launch, axes), launch.out or free_folder("grid"), progress)


def launches_of(launch: Launch, axes: Axes) -> list[tuple[Overrides, Launch]]:
    """One launch for each combination. Racing is off by default, because it would bias the table's medians."""
    cells = combinations(axes)
    if varied := {"sandbox", "executor"} & axes.keys():
        raise InputError(f"A grid has one {varied.pop()} for all its sweeps.")
    first = compose(launch.overrides | cells[0])
    common = {"race": False, "splits.seed": first.seed} | launch.overrides | shares(first.budget, len(cells))
    launch = replace(launch, rival_proposers=axes.get("proposer", ()))
    return [(values, replace(launch, overrides=common | flatten(values))) for values in cells]


def run_cells(
    kind: Any, launches: Sequence[tuple[Overrides, Launch]], root: Path, progress: Progress
) -> Path:
    """Every cell is frozen before the first runs, so the grid resumes from its folder alone."""
    require_unused(root := root.expanduser())
    cells, plans = [], []
    with new_folder(root) as draft:
        for number, (values, launch) in enumerate(launches):
            name = re.sub(r"[^\w.-]+", "_", "-".join(map(str, (f"{number:02}", *values.values()))))[:100]
            made = create(replace(launch, out=draft / name))
            cells.append(Cell(folder=name, values=values))
            plans += [*made.notes, f"{name}: {made.plan}"]
        write_atomically(draft / GRID_FILE, record_bytes(Grid(kind=kind, cells=tuple(cells))))
    progress.began(root)
    progress.say("\n".join(dict.fromkeys(plans)))
    options = options_for_first_run(launches[0][1], progress)
    alike = {
        k: v for k, v in options.overrides.items() if all(cell.overrides.get(k) == v for _, cell in launches)
    }
    block_on(run_to_end(root, replace(options, overrides=alike)))
    return root


async def run_to_end(root: Path, options: OpenOptions, note: str | None = None) -> None:
    """Run each sweep in turn. A budget among the overrides is for the whole grid, and is shared out."""
    cells = open_cells(root)
    caps = {key: cap for key, cap in options.overrides.items() if key.startswith("budget.")}
    own = {key: cap for key, cap in shares(compose(caps).budget, len(cells)).items() if key in caps}
    for number, (cell, archive) in enumerate(cells, 1):
        options.progress.say(f"Sweep {number} of {len(cells)}: {cell.folder}")
        await operations.resume(archive.root, replace(options, overrides=options.overrides | own), note)
    for style, name in TABLE_FILES.items():
        write_atomically(root / name, grid_table(root, style).render(style).encode(errors="replace") + b"\n")
