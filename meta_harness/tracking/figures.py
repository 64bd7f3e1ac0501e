"""What a tracker is told. It gets numbers and the user's own names, and no text that a row could be quoted in.

That is why candidates go by their numbers: a proposer chooses their names.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.result import Result
from meta_harness.tracking.base import CandidateFigures, Values

PRIVATE_SETTINGS = {"base_url", "key_env", "extra", "options", "command", "read", "variables"}
"""These may hold an address with a password in it, a header or a path."""
CANDIDATE_FIELDS = (
    *("iteration", "items", "failed", "calls", "tokens", "usd", "tokens_per_item", "usd_per_item"),
    *("success", "steps_per_item"),
)


def settings_of(archive: Archive) -> Values:
    tasks = {
        task.spec.name: {"scorer": task.spec.scorer, "metric": task.spec.metric, "items": frozen.sizes}
        for task, frozen in zip(archive.tasks, archive.manifest.tasks, strict=True)
    }
    return dict(_flattened(archive.manifest.settings.model_dump() | {"tasks": tasks}))


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if name in PRIVATE_SETTINGS or value is None:
            continue
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def settled_candidates(archive: Archive) -> Iterator[CandidateFigures]:
    """Yield the candidates in order, up to the first that is still being scored. A tracker cannot take one back."""
    direction, has_ended = archive.manifest.direction, archive.result() is not None
    scores: list[float] = []
    for candidate in archive.candidates():
        if candidate.status == "incomplete" and not (candidate.reason or has_ended):
            return
        figures = _figures(candidate)
        if "score" in figures:
            scores.append(figures["score"])
        if scores:
            figures["best_score"] = max(scores, key=direction.oriented)
        yield CandidateFigures(candidate.number, figures)


def _figures(candidate: Candidate) -> dict[str, float]:
    figures = {name: getattr(candidate, name) for name in CANDIDATE_FIELDS}
    # A candidate that was stopped early has a score on only some items, which does not belong in the same chart.
    if candidate.status == "scored":
        figures |= {"score": candidate.score, "stderr": candidate.stderr}
        if len(candidate.task_scores) > 1:
            figures |= {f"score/{task}": score for task, score in candidate.task_scores.items()}
    return {name: value for name, value in figures.items() if value is not None}


def summary_of(archive: Archive) -> Values:
    """Return the verdict, which is empty until there is one."""
    if not (result := archive.result()):
        return {}
    low, high = result.interval or (None, None)
    summary: dict[str, Any] = {
        "verdict": result.verdict,
        "exploratory": result.exploratory,
        "verdict_split": result.split,
        "verdict_items": result.items,
        "gain": result.gain,
        "gain_low": low,
        "gain_high": high,
        "saving": result.saving.share if result.saving else None,
    }
    for role in ("winner", "baseline"):
        summary |= _finalist(archive, result, role)
    for payer, spend in result.spent.items():
        summary |= {f"spent/{payer}/usd": spend.dollars, f"spent/{payer}/tokens": spend.tokens}
    return {name: value for name, value in summary.items() if value is not None}


def _finalist(archive: Archive, result: Result, role: str) -> dict[str, float | None]:
    if not (name := getattr(result, role)):
        return {}
    held = result.heldout.get(name)
    return {f"{role}/number": archive.find(name).number, f"{role}/heldout": held.score if held else None}
