"""Finds the part of a gain that comes from right answers which the baseline received but failed to parse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import Slot, read_events
from meta_harness.records.candidate import Difference
from meta_harness.records.events import Replied, Scored
from meta_harness.records.plain import counted
from meta_harness.records.result import ParserGain
from meta_harness.records.task import Item, Split, TaskSpec
from meta_harness.scorers.rereading import READING_VERSION, can_reread, careful_reading, score_held
from meta_harness.stats.metric import GradedItem


def parser_gain(
    archive: Archive,
    baseline: str,
    winner_table: ScoreTable,
    baseline_table: ScoreTable,
    split: Split,
    whole: Difference,
) -> ParserGain | None:
    """Read the baseline's recorded replies again. The tables hold the same items, and differ by `whole`."""
    tasks = winner_table.task_names
    specs = {
        task.spec.name: task.spec
        for task in archive.tasks
        if task.spec.name in tasks and can_reread(task.spec)
    }
    if whole.gain <= 0 or not specs:
        return None
    replies = {task: _replies(archive, baseline, task, split) for task in specs}
    credited = dict(baseline_table.rows)
    for number, theirs in baseline_table.rows.items():
        ours = winner_table.rows[number]
        if ours.task in specs and ours.score > theirs.score:
            reread = _reread(theirs, replies[ours.task], specs[ours.task])
            # Only what the winner gained on the item can be a part of its gain.
            credited[number] = ours if reread.score >= ours.score else reread
    items = sum(credited[number].score > row.score for number, row in baseline_table.rows.items())
    rest = winner_table.gain_over(replace(baseline_table, rows=credited)) if items else whole
    finding = _finding(whole, rest, items)
    if unchecked := [task for task in tasks if task not in specs]:
        finding += (
            f" That leaves out {', '.join(unchecked)}, whose scorer cannot be applied to recorded replies."
        )
    return ParserGain(
        version=READING_VERSION, items=items, gain=whole.gain - rest.gain, rest=rest, finding=finding
    )


def _replies(archive: Archive, candidate: str, task: str, split: Split) -> dict[Slot, list[str]]:
    """Return each item's and trial's replies that call no tool, in the order in which they came."""
    replies: dict[Slot, list[str]] = {}
    for event in read_events(archive.trace(archive.find(candidate), task, split), Replied):
        if event.reply.text.strip() and not event.reply.tool_calls:
            replies.setdefault((event.item, event.trial), []).append(event.reply.text)
    return replies


def _reread(row: GradedItem, replies: Mapping[Slot, Sequence[str]], spec: TaskSpec) -> GradedItem:
    trials = [_reread_trial(t, replies.get((t.item, t.trial), ()), row.item, spec) for t in row.trials]
    return replace(row, trials=tuple(trials))


def _reread_trial(trial: Scored, replies: Sequence[str], item: Item, spec: TaskSpec) -> Scored:
    """The last reply counts, unless the harness chose an earlier one over it, as a vote may."""
    if not replies:
        return trial
    *earlier, last = replies
    if any(careful_reading(reply, spec) == trial.answer for reply in earlier if reply != last):
        return trial
    score = score_held(last, item, spec)
    if score <= trial.score:
        return trial
    answer = item.target if spec.direction.passes(score) else careful_reading(last, spec)
    return trial.model_copy(update={"answer": answer, "score": score})


def _finding(whole: Difference, rest: Difference, items: int) -> str:
    unread = "on which the baseline's reply held the right answer but was not read"
    if not items:
        return f"None of the gain comes from items {unread}."
    return (
        f"Of the gain of {whole.gain:+.3f}, {whole.gain - rest.gain:+.3f} is a parser's gain: it comes from "
        f"{counted(items, 'item')} {unread}. The rest is {rest}."
    )
