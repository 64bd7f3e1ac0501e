"""The table that ends a grid: the paper's ablation, or a winner's transfer to other models and tasks."""

from collections import Counter
from pathlib import Path
from statistics import fmean, median, stdev

from meta_harness.archive.grid import Cell, open_cells, read_grid
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import spent_in
from meta_harness.records.base import Json, digest
from meta_harness.records.calls import Spend
from meta_harness.records.result import Result
from meta_harness.report.tables import ReportTable

FIGURES = ("median", "best", "baseline", "winner", "gain", "saving", "usd")


def grid_rows(root: Path) -> list[Json]:
    cells = open_cells(root)
    if read_grid(root).kind == "transfer":
        return [_transfer_row(cell, archive) for cell, archive in cells]
    arms: dict[str, list[tuple[Cell, Archive]]] = {}
    for cell, archive in cells:
        arms.setdefault(digest(_without_seed(cell)), []).append((cell, archive))
    with_savings = any(archive.goal.saves for _, archive in cells)
    return [_arm_row(arm, with_savings) for arm in arms.values()]


def grid_table(root: Path, style: str) -> ReportTable:
    """For reading, a figure and its spread share a cell; a CSV keeps them apart."""
    rows = grid_rows(root)
    if style != "csv" and read_grid(root).kind == "ablation":
        for row in rows:
            for name in FIGURES:
                if (spread := row.pop(f"{name}_sd", None)) is not None:
                    row[name] = f"{row[name]:.3f} ± {spread:.3f}"
    return ReportTable.of([{**row, "usd": "unknown"} if row["usd"] is None else row for row in rows])


def _without_seed(cell: Cell) -> Json:
    return {key: value for key, value in cell.values.items() if key != "seed"}


def _arm_row(arm: list[tuple[Cell, Archive]], with_savings: bool) -> Json:
    """Give means and standard deviations over the seeds.

    Median and best are of the proposals' search scores. Baseline, winner and gain are on the held-out items.
    """
    archives = [archive for _, archive in arm]
    row = {**_without_seed(arm[0][0]), "seeds": len(arm)}
    each = [_figures(archive) for archive in archives]
    for name in (name for name in FIGURES if with_savings or name != "saving"):
        values = [value for figures in each if (value := figures[name]) is not None]
        if name == "usd" and len(values) < len(each):
            values = []  # One unknown price makes the mean unknown.
        row[name] = fmean(values) if values else None
        row[f"{name}_sd"] = stdev(values) if len(values) > 1 else None
    results = [result for archive in archives if (result := archive.result())]
    row |= {"finished": len(results), "better": sum(r.verdict == "better" for r in results)}
    if with_savings:
        row["cheaper"] = sum(result.verdict == "cheaper" for result in results)
    row["exploratory"] = sum(result.exploratory for result in results)
    statuses = Counter(c.status for archive in archives for c in archive.candidates() if c.iteration)
    return row | {"proposals": ", ".join(f"{count} {status}" for status, count in statuses.most_common())}


def _figures(archive: Archive) -> dict[str, float | None]:
    scores = [c.score for c in archive.candidates() if c.iteration and c.score is not None]
    result = archive.result()
    heldout = _heldout_scores(result) if result and result.heldout else {}
    return {
        "baseline": heldout.get("baseline"),
        "winner": heldout.get("winner"),
        "median": median(scores) if scores else None,
        "best": max(scores, key=archive.manifest.direction.oriented, default=None),
        "gain": result.gain if result and result.split == "heldout" else None,
        "saving": result.saving.share if result and result.saving and result.split == "heldout" else None,
        "usd": spent_by(archive).dollars,
    }


def _heldout_scores(result: Result) -> dict[str, float]:
    return {role: result.heldout[getattr(result, role)].score for role in ("baseline", "winner")}


def spent_by(archive: Archive) -> Spend:
    if result := archive.result():
        return sum(result.spent.values(), Spend())
    return sum(spent_in(archive.all_traces()).values(), Spend())


def _transfer_row(cell: Cell, archive: Archive) -> Json:
    result, manifest = archive.result(), archive.manifest
    row: Json = {
        "model": manifest.settings.model_names,
        "task": "+".join(task.name for task in manifest.tasks),
    }
    row |= {key: value for key, value in cell.values.items() if key not in ("task", "model.name")}
    if not result or not result.heldout or not result.interval:
        return row | {"verdict": "unfinished", "usd": spent_by(archive).dollars}
    interval = dict(zip(("low", "high"), result.interval, strict=True))
    evidence = {"items": result.items, "groups": result.groups} if result.groups else {"items": result.items}
    figures = {**evidence, **_heldout_scores(result), "gain": result.gain, **interval}
    if saving := result.saving:
        figures |= {
            "saving": saving.share,
            "saving_low": saving.interval[0],
            "saving_high": saving.interval[1],
        }
    return row | figures | {"verdict": result.verdict, "usd": spent_by(archive).dollars}
