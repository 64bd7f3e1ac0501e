"""What a notebook's cell shows: a sweep's verdict and chart, and its progress while it runs.

Notebooks get committed and shared, so none of this needs a script, and it shows no row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import jinja2

from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.plain import plain
from meta_harness.records.task import Direction
from meta_harness.report import overview

LATEST_LINES = 8
MOST_CANDIDATES = 12
LEFT, RIGHT, TOP, BOTTOM = 60, 540, 24, 184
"""The edges of the chart's plotting area, in pixels."""


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    best_y: float
    """The height of the best score up to and including this one."""
    candidate: Candidate


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["plain"] = plain
    return environment.get_template(f"{name}.html.j2")


def progress_bundle(
    lines: Sequence[str], bars: Mapping[str, tuple[int, int]], spent: str, *, is_over: bool
) -> dict[str, str]:
    """Return the output by its media type. When the work is over, its lines are folded away."""
    latest = [] if is_over else lines[-LATEST_LINES:]
    html = _template("progress").render(lines=lines, latest=latest, bars=bars, spent=spent)
    text = [*lines, *(f"{label}: {done}/{total}" for label, (done, total) in bars.items()), spent]
    return {"text/html": html, "text/plain": plain("\n".join(text).strip())}


def sweep_html(archive: Archive) -> str:
    result, candidates = archive.result(), archive.candidates()
    ranked = archive.ranked(candidates)
    if result and result.winner:
        table = overview.frontier_table(archive, result)
    else:
        table = overview.candidate_table(archive, ranked[:MOST_CANDIDATES] or candidates[:MOST_CANDIDATES])
    scores = {c.id: c.score for c in candidates if c.status == "scored" and c.score is not None}
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    baseline = archive.baseline()
    return _template("sweep").render(
        name=archive.root.name,
        result=result,
        count=len(candidates),
        best=result.winner if result else next((c.id for c in ranked), None),
        baseline=baseline.id if baseline else None,
        points=_points(archive, candidates, scores),
        ticks={_height(score, low, high): score for score in (low, (low + high) / 2, high)},
        area={"left": LEFT, "right": RIGHT, "bottom": BOTTOM},
        table=table.cells(),
    )


def _height(score: float, low: float, high: float) -> float:
    share = (score - low) / (high - low) if high > low else 0.5
    return round(BOTTOM - share * (BOTTOM - TOP), 1)


def _points(
    archive: Archive, candidates: Sequence[Candidate], scores: Mapping[str, float]
) -> list[ChartPoint]:
    if len(scores) < 2:
        return []
    low, high, direction = min(scores.values()), max(scores.values()), archive.manifest.direction
    best_so_far = accumulate(scores.values(), max if direction is Direction.MAXIMIZE else min)
    step = (RIGHT - LEFT - 20) / candidates[-1].number
    return [
        ChartPoint(
            round(LEFT + 10 + step * c.number, 1),
            _height(scores[c.id], low, high),
            _height(best, low, high),
            c,
        )
        for c, best in zip((c for c in candidates if c.id in scores), best_so_far, strict=True)
    ]
