"""The experiment's table, and its plot of the best score against the task model's calls."""

from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import read_events, read_scores
from meta_harness.records.candidate import Difference
from meta_harness.records.events import Replied
from scripts.benchmarks.side_by_side.arms import ARMS, BLANK, HELDOUT


class Point(NamedTuple):
    calls: int
    score: float


def paid_replies(traces: list[Path]) -> list[Replied]:
    return [reply for trace in traces for reply in read_events(trace, Replied) if not reply.reused]


def best_scores(arm: Archive) -> list[Point]:
    """Return the best score on the select items so far, each time that a harness has run all of them.

    No proposer has read those items. The calls are all that the arm has paid for by then, tries included.
    """
    (task,) = arm.tasks
    slots = [(item.id, 0) for item in task.splits["select"]]
    ceiling = arm.manifest.settings.winner.max_tokens or float("inf")
    paid, points = paid_replies(arm.harness_traces()), []
    for recorded in map(read_scores, arm.harness_traces()):
        if not all(slot in recorded for slot in slots):
            continue
        scores = [recorded[slot] for slot in slots]
        if fmean(scored.used.tokens for scored in scores) <= ceiling:
            ended = max(scored.at for scored in scores)
            calls = sum(reply.at <= ended for reply in paid)
            points.append(Point(calls, fmean(scored.score for scored in scores)))
    points.sort()
    best = list(accumulate(points, lambda earlier, new: Point(new.calls, max(earlier.score, new.score))))
    return [*best, Point(len(paid), best[-1].score)]


def curves_in(folder: Path) -> dict[str, list[Point]]:
    return {name: best_scores(Archive(folder / name)) for name in ARMS}


def markdown_table(folder: Path) -> str:
    curves, heldout = curves_in(folder), Archive(folder / "heldout")
    start, *winners = heldout.candidates()
    baseline = ScoreTable.read(heldout, start, HELDOUT)
    tables = {name: ScoreTable.read(heldout, c, HELDOUT) for name, c in zip(ARMS, winners, strict=True)}
    columns = {}
    for name, winner in zip(ARMS, winners, strict=True):
        table, blank = tables[name], ScoreTable.read(heldout, winner, BLANK)
        if not (table.complete and blank.complete):
            raise SystemExit("The step `heldout` has not ended.")
        columns[name] = {
            "Held-out score": f"{table.score:.3f}",
            f"Gain over the starting harness's {baseline.score:.3f}": _gain(table.gain_over(baseline)),
            "Paired difference from GEPA": "" if name == "gepa" else _gain(table.gain_over(tables["gepa"])),
            "Held-out score with blank replies": f"{blank.score:.3f}",
            "Tokens per item": f"{table.measured().tokens_per_item:,.0f}",
            **_search_figures(Archive(folder / name), curves[name], curves["gepa"][-1].score),
        }
    rows = [["", *ARMS], ["---"] * (1 + len(ARMS))]
    rows += [[title, *(columns[name][title] for name in ARMS)] for title in columns["gepa"]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _search_figures(arm: Archive, curve: list[Point], final_score_of_gepa: float) -> dict[str, str]:
    proposer = paid_replies([trace for trace in arm.all_traces() if arm.purpose_of(trace) == "proposer"])
    usages = [event.reply.usage for event in proposer]
    reached = next((f"{point.calls:,}" for point in curve if point.score >= final_score_of_gepa), "never")
    return {
        "Best score on the select items": f"{curve[-1].score:.3f}",
        "Task-model calls in the search": f"{curve[-1].calls:,}",
        "Calls until GEPA's final select score": reached,
        "Proposer's calls": f"{len(usages):,}",
        "Proposer's input tokens": f"{sum(usage.input_tokens for usage in usages):,}",
        "Proposer's output tokens": f"{sum(usage.output_tokens for usage in usages):,}",
    }


def _gain(difference: Difference) -> str:
    low, high = difference.interval
    return f"{difference.gain:+.3f} ({low:+.3f} to {high:+.3f})"


def plot(curves: dict[str, list[Point]], file: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for (name, points), style in zip(curves.items(), ("-", "--", ":"), strict=True):
        axes.step(*zip(*points, strict=True), style, where="post", marker="o", markersize=3, label=name)
    axes.set(xlabel="Calls of the task's model", ylabel="Best score on the select items", xlim=(0, None))
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
