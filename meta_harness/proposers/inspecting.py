"""The two commands with which a proposer looks at candidates. Tools, scripts and the MCP server call these."""

from collections.abc import Sequence

from meta_harness.archive.item_table import item_changes, one_line
from meta_harness.archive.narrative import Narrator, clipped
from meta_harness.archive.reader import Archive, matching
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.search_results import attempts_at, item_name, item_scores, search_table
from meta_harness.archive.source_diff import unified_diff
from meta_harness.archive.view import shows_traces
from meta_harness.proposers.digest.ideas import standing
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.plain import listed
from meta_harness.records.stage import is_learning

MOST_ITEMS, MOST_EXAMPLES, MOST_NAMED = 10, 6, 30
ROOM, DIFF = 14_000, 7000
"""The characters for all the conversations that one command shows, and for a difference in source."""
INPUT, ANSWER = 200, 80


def find_among(archive: Archive, candidates: Sequence[Candidate], reference: str) -> Candidate:
    """Look up an id, a number, a name or `leader`, among the candidates that the proposer may see."""
    found = matching(reference, list(candidates))
    if not found and reference in ("leader", "best") and (leader := archive.leader_or_best(candidates)):
        return leader
    if not found:
        known = [word for c in candidates for word in (c.id, c.name)]
        raise InputError(f"There is no candidate {reference!r}. {suggestion(reference, known)}")
    if len(found) > 1:
        raise InputError(f"{reference!r} names several candidates: {', '.join(c.id for c in found)}.")
    return found[0]


def show_item(archive: Archive, candidates: Sequence[Candidate], reference: str, items: Sequence[str]) -> str:
    """Tell all that happened on some search items. One item is told uncut, and several share the room."""
    if not shows_traces(archive):
        raise InputError("This sweep's proposer may read no trace.")
    if not 0 < len(items) <= MOST_ITEMS:
        raise InputError(f"Name from 1 to {MOST_ITEMS} items, such as search-007.")
    candidate, narrator, told = find_among(archive, candidates, reference), Narrator(), []
    wanted = [place for item in items for place in _places(archive, item)]
    room = None if len(wanted) == 1 else ROOM // len(wanted)
    attempts = {
        task: attempts_at(archive, candidate, task, {item for own, item in wanted if own == task})
        for task in {task for task, _ in wanted}
    }
    for task, item in wanted:
        trials = sorted((slot[1], events) for slot, events in attempts[task].items() if slot[0] == item)
        if not trials:
            told.append(f"== {task}/{item}\n{candidate.id} did not run it.")
        for trial, events in trials:
            text = clipped(narrator.as_text(events, room and room // 2), room)
            told.append(f"== {task}/{item}{f', trial {trial}' if trial else ''}\n{text or '(nothing)'}")
    return "\n\n".join(told)


def _places(archive: Archive, reference: str) -> list[tuple[str, str]]:
    """Return the task and id of each item that `search-007`, `7`, `task/7` or `learn-0` can mean."""
    task_name, _, name = reference.rpartition("/")
    tasks = [task for task in archive.tasks if task_name in ("", task.spec.name)]
    places = [(task.spec.name, name) for task in tasks if is_learning(name)] + [
        (task.spec.name, item.id)
        for task in tasks
        for item in task.splits["search"]
        if name == item.id or (name.isdecimal() and int(name) == int(item.id.rpartition("-")[2]))
    ]
    if not places:
        raise InputError(f"There is no search item {reference!r}. archive/items.tsv lists them.")
    return places


def compare_candidates(
    archive: Archive, candidates: Sequence[Candidate], first: str, second: str = ""
) -> str:
    """Say what the first candidate does better and worse than the second, by default its parent, and how."""
    ours = find_among(archive, candidates, first)
    visible = {candidate.id for candidate in candidates}
    if not (second := second or next((name for name in ours.parents if name in visible), "")):
        raise InputError(f"{ours.id} has no parent. Name a second candidate.")
    theirs = find_among(archive, candidates, second)
    parts = ["\n".join(f"{candidate.id}: {standing(archive, candidate)}." for candidate in (ours, theirs))]
    changes = item_changes(item_scores(archive, ours), item_scores(archive, theirs), archive.item_direction)
    if changes.compared:
        tables = search_table(archive, ours), search_table(archive, theirs)
        parts.append(
            f"On {changes.compared} items, the first one's gain is {tables[0].gain_over(tables[1])}."
        )
        parts.append(_changed_items(archive, "better", changes.better, *tables))
        parts.append(_changed_items(archive, "worse", changes.worse, *tables))
    diff = clipped(unified_diff(archive.harness(theirs), archive.harness(ours)), DIFF).rstrip("\n")
    parts.append(f"From {theirs.id} to {ours.id}:\n{diff}" if diff else "The source is the same.")
    return "\n\n".join(parts)


def _changed_items(
    archive: Archive, how: str, numbers: Sequence[int], ours: ScoreTable, theirs: ScoreTable
) -> str:
    names = [item_name(archive, ours.rows[n].task, ours.rows[n].item) for n in numbers]
    lines = [f"It is {how} on {len(numbers)}{':' if numbers else '.'}"]
    for name, number in zip(names[:MOST_EXAMPLES], numbers, strict=False):
        item = ours.rows[number].item
        target = [] if item.target is None else [f"target {one_line(item.target, ANSWER)!r}"]
        answers = [
            f"{whose} {one_line(row.trials[0].answer or '', ANSWER)!r} ({row.score:.3g})"
            for whose, row in (("first", ours.rows[number]), ("second", theirs.rows[number]))
        ]
        lines.append(f"- {name}: {one_line(item.input, INPUT)}\n  {'; '.join(target + answers)}")
    if rest := names[MOST_EXAMPLES:]:
        lines.append(f"- Also {listed(rest, MOST_NAMED)}")
    return "\n".join(lines)
