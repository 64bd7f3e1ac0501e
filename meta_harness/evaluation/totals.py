"""Works out the figures in a candidate's result.json from its traces."""

from statistics import fmean

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import read_events
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Learned, Scored


def with_totals(archive: Archive, candidate: Candidate, table: ScoreTable) -> Candidate:
    """Totals include learning. The costs per item do not: learning is paid for once, not for each use."""
    used = sum((row.used for row in table.rows.values()), _cost_of_learning(archive, candidate))
    figures: dict[str, object] = {
        "items": len(table.rows),
        "failed": sum(row.failed for row in table.rows.values()),
        "calls": used.calls,
        "tokens": used.tokens,
        "usd": used.dollars,
        "oddities": table.oddities(),
    }
    if candidate.status == "scored":
        figures |= table.measured().model_dump(
            include={"score", "task_scores", "tokens_per_item", "usd_per_item"}
        )
        figures["stderr"] = table.standard_error()
        figures["missed_required"] = _count_missed_required(table)
        figures |= _tool_use_figures(table)
    return candidate.model_copy(update=figures)


def _tool_use_figures(table: ScoreTable) -> dict[str, float]:
    if not (attempts := [t for row in table.rows.values() for t in row.trials if t.steps is not None]):
        return {}
    return {
        "success": fmean(table.metric.item_direction.passes(attempt.score) for attempt in attempts),
        "steps_per_item": fmean(attempt.steps or 0 for attempt in attempts),
        "interventions_per_item": fmean(attempt.interventions for attempt in attempts),
    }


def _cost_of_learning(archive: Archive, candidate: Candidate) -> Spend:
    steps: dict[tuple[str, str, int], Spend] = {}
    for task in archive.tasks:
        online = task.spec.learning == "online"
        train = {item.id for item in task.splits["train"]} if online else set()
        kinds: list[type[Learned | Scored]] = [Learned, Scored] if online else [Learned]
        for event in read_events(archive.trace(candidate, task.spec.name), *kinds):
            if isinstance(event, Learned) or event.item in train:
                steps[task.spec.name, event.item, event.trial] = event.used
    return sum(steps.values(), Spend())


def _count_missed_required(table: ScoreTable) -> int:
    """A required item has to pass in every trial."""
    passes = table.metric.item_direction.passes
    required = (row for row in table.rows.values() if row.item.must_pass)
    return sum(any(not passes(trial.score) for trial in row.trials) for row in required)


def describe(candidate: Candidate) -> str:
    if candidate.score is None:
        return f"{candidate.id} is {candidate.status}: {candidate.reason}"
    counts = {"failed items": candidate.failed, **{f"{k} replies": n for k, n in candidate.oddities.items()}}
    remarks = "".join(f"; {what.replace('_', ' ')}: {count}" for what, count in counts.items() if count)
    return f"{candidate.id} scored {candidate.score:.3f} with {candidate.tokens_per_item:.0f} tokens per item{remarks}"
