"""A candidate's failures on the search items, in groups, with examples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from meta_harness.archive.item_table import one_line
from meta_harness.archive.narrative import Narrator, clipped
from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import attempts_at, item_name, remembered, search_table
from meta_harness.archive.trace import whole_requests
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Replied, Said, Scored
from meta_harness.records.plain import counted, listed
from meta_harness.records.resource import PASSAGES
from meta_harness.records.task import TaskSpec
from meta_harness.stats.metric import GradedItem, by_task

MOST_GROUPS, MOST_EXAMPLES, MOST_NAMED = 8, 12, 8
MOST_CHARACTERS = 7000
"""The most for all the examples together."""
INPUT, ANSWER, REPLY, FEEDBACK = 500, 200, 240, 300
PASSAGE, CONVERSATION = 1800, 3000
RESTATEMENT = re.compile(r"""\AExpected .{1,250}?, got (['"]).{0,400}?\1\.(?= |\Z)""")
"""The start of a built-in scorer's feedback, which only repeats the target and the answer."""
ODDITIES = {
    "refused": "the model refused",
    "only_thinking": "a reply held only thinking",
    "cut_off": "a reply was cut off at max_tokens",
}
ItemEvents = dict[tuple[str, str], list[Event]]
"""The events of each item's worst trial, by its task and id."""
NOT_IN_A_PROMPT = "no prompt holds the target"


@dataclass(frozen=True)
class FailureGroup:
    title: str
    """What the failures have in common, as a clause."""
    items: tuple[str, ...]
    """The items' names, the worst first."""
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Failures:
    groups: tuple[FailureGroup, ...] = ()
    """The largest first."""
    items: int = 0
    """How many items the candidate ran."""
    conversation: str = ""
    """All that happened on the first item of the first group, shortened."""
    ignored: tuple[str, ...] = ()
    """The sampling settings that the provider ignored in the examples' calls."""
    breakdowns: tuple[str, ...] = ()
    """For each task, where its metric loses most, if the items' own scores do not show that."""


def failures_text(archive: Archive, candidate: Candidate) -> str:
    """Return the candidate's commonest failures with examples, and one failed item's conversation.

    The text is empty unless the candidate has been scored or stopped and the sweep has `feedback=traces`.
    """
    failures = failures_of(archive, candidate)
    if not failures.groups:
        return f"It solves all {failures.items} search items that it ran." if failures.items else ""
    missed = sum(len(group.items) for group in failures.groups)
    parts = [f"It misses the full score on {missed} of {counted(failures.items, 'search item')}."]
    parts += failures.breakdowns
    for group in failures.groups[:MOST_GROUPS]:
        heading = f"**{counted(len(group.items), 'item')}: {group.title}**"
        others = group.items[len(group.examples) :]
        also = [f"- {'Also ' if group.examples else ''}{listed(others, MOST_NAMED)}"] if others else []
        parts.append("\n".join([heading, *group.examples, *also]))
    if rest := [item for group in failures.groups[MOST_GROUPS:] for item in group.items]:
        parts.append(f"**{counted(len(rest), 'item')} in smaller groups**: {listed(rest, MOST_NAMED)}")
    if failures.conversation:
        parts.append(
            f"What happened on {failures.groups[0].items[0]}:\n\n````\n{failures.conversation}\n````"
        )
    return "\n\n".join(parts)


@remembered
def failures_of(archive: Archive, candidate: Candidate) -> Failures:
    rows = list(search_table(archive, candidate).rows.values())
    direction = archive.item_direction
    missed = [row for row in rows if not direction.passes(row.score)]
    if not missed:
        return Failures(items=len(rows))
    missed.sort(key=lambda row: direction.oriented(row.score))
    open_book = {task.spec.name for task in archive.tasks if is_open_book(task.spec)}
    events = _events_of(archive, candidate, [row for row in missed if row.task in open_book])
    grouped = _grouped(archive, missed, events)
    chosen = _in_turns(list(grouped.values())[:MOST_GROUPS])[:MOST_EXAMPLES]
    events |= _events_of(archive, candidate, [row for row in chosen if row.task not in open_book])
    shown = [events[row.task, row.item.id] for row in chosen]
    examples, room = {}, MOST_CHARACTERS
    for row, own in zip(chosen, shown, strict=True):
        text = _example(archive, row, own)
        if (room := room - len(text)) < 0:
            break
        examples[row.task, row.item.id] = text
    groups = (
        FailureGroup(
            title,
            tuple(item_name(archive, row.task, row.item) for row in members),
            tuple(filter(None, (examples.get((row.task, row.item.id)) for row in members))),
        )
        for title, members in grouped.items()
    )
    # The example above it has the input and the score already.
    calls = [event for event in shown[0] if event.event not in ("start", "score")]
    replies = (event.reply for own in shown for event in own if isinstance(event, Replied))
    return Failures(
        groups=tuple(groups),
        items=len(rows),
        conversation=clipped(Narrator().as_text(calls, PASSAGE), CONVERSATION),
        ignored=tuple(sorted({name for reply in replies for name in reply.ignored})),
        breakdowns=tuple(_breakdowns(archive, rows)),
    )


def _breakdowns(archive: Archive, rows: list[GradedItem]) -> Iterator[str]:
    for task, own in by_task(rows).items():
        if lines := archive.metric.breakdown(own):
            where = f" in {task}" if len(archive.tasks) > 1 else ""
            heading = f"**Where `{archive.tasks[0].spec.metric}` loses most{where}**"
            yield "\n- ".join([heading, *lines])


def _grouped(archive: Archive, missed: list[GradedItem], events: ItemEvents) -> dict[str, list[GradedItem]]:
    """Group the rows by what went wrong. Only those of open-book tasks need their `events` for that."""
    specs = {task.spec.name: task.spec for task in archive.tasks}
    groups: dict[str, list[GradedItem]] = {}
    for row in missed:
        spec, scored = specs[row.task], _worst_trial(archive, row)
        is_unread = is_open_book(spec) and lacks_target(scored, events[row.task, row.item.id])
        title = NOT_IN_A_PROMPT if is_unread else _kind(spec, scored)
        groups.setdefault(f"{title}, in {row.task}" if len(specs) > 1 else title, []).append(row)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _worst_trial(archive: Archive, row: GradedItem) -> Scored:
    return min(row.trials, key=lambda trial: archive.item_direction.oriented(trial.score))


def _kind(spec: TaskSpec, scored: Scored) -> str:
    """Name what went wrong, as far as the answer and the target show it."""
    if scored.failure:
        error = scored.feedback.partition(":")[0] if scored.failure == "exception" else scored.failure
        return f"the harness failed ({one_line(error, 60)})"
    if oddity := next((name for name in ODDITIES if name in scored.oddities), None):
        return ODDITIES[oddity]
    answer, target = _normalised(scored.answer or ""), _normalised(scored.target or "")
    labels = {label.casefold() for label in spec.labels}
    if spec.has_user and not target:
        return "the conversation misses its goal"
    if not answer:
        return "the answer is empty"
    if target in labels:
        if answer not in labels:
            return "the answer is not one of the labels"
        return f"`{one_line(scored.target or '', 60)}` is taken for another label"
    if target and answer != target and f" {target} " in f" {answer.rstrip('.')} ":
        return "the answer holds the target, and more"
    if answer != target and f" {answer} " in f" {target} ":
        return "the answer is only a part of the target"
    if spec.direction == "maximize" and scored.score > spec.failed_score:
        return "the answer gets partial credit"
    return "the answer is wrong"


def _in_turns(groups: list[list[GradedItem]]) -> list[GradedItem]:
    """Take one item of each group before a second of any."""
    return [group[place] for place in range(MOST_EXAMPLES) for group in groups if place < len(group)]


def _events_of(archive: Archive, candidate: Candidate, rows: list[GradedItem]) -> ItemEvents:
    attempts = {
        task: attempts_at(archive, candidate, task, {row.item.id for row in rows if row.task == task})
        for task in {row.task for row in rows}
    }
    return {
        (row.task, row.item.id): attempts[row.task].get((row.item.id, _worst_trial(archive, row).trial), [])
        for row in rows
    }


def _example(archive: Archive, row: GradedItem, events: list[Event]) -> str:
    scored = _worst_trial(archive, row)
    facts = {"target": scored.target, "answer": scored.answer}
    outcome = [f"{name}: {_excerpt(text, ANSWER)!r}" for name, text in facts.items() if text is not None]
    if scored.score:
        outcome.append(f"score {scored.score:.3g}")
    lines = [
        f"{item_name(archive, row.task, row.item)}: {_excerpt(row.item.input, INPUT)}",
        "; ".join(outcome),
    ]
    replies = [event.reply.text for event in events if isinstance(event, Replied)]
    if replies and _says_more(replies[-1], scored.answer):
        lines.append(f"last reply: {_excerpt(replies[-1], REPLY)!r}")
    if later := [
        e.text for e in events if isinstance(e, Said) and e.role == "user" and e.text != row.item.input
    ]:
        lines.append(f"the user said: {_excerpt(' / '.join(later), REPLY)!r}")
    if feedback := RESTATEMENT.sub("", scored.feedback).strip():
        lines.append(f"feedback: {_excerpt(feedback, FEEDBACK)}")
    return "- " + "\n  ".join(filter(None, lines))


def _says_more(reply: str, answer: str | None) -> bool:
    return not answer or answer not in reply or len(reply) > len(answer) + len("Final answer: ")


def _excerpt(text: str, most: int) -> str:
    """Keep both ends on one line, since a question or an answer often comes last."""
    short = text if len(text) <= most else f"{text[: most // 2]} [...] {text[-most // 2 :]}"
    return " ".join(short.split())


def is_open_book(spec: TaskSpec) -> bool:
    """With labels, a target need not be words of a passage."""
    return PASSAGES in spec.resources and not spec.labels


def lacks_target(scored: Scored, events: Sequence[Event]) -> bool:
    """Whether the harness answered an item, and asked its model without ever showing it the target.

    That tells the two failures of an open-book task apart: the passage was not found, or it was misread.
    """
    requests = whole_requests(events).values()
    texts = (text for r in requests for text in (r.system, *(message.content for message in r.messages)))
    target = _normalised(scored.target or "")
    if scored.failure or not requests or not target:
        return False
    return not any(target in _normalised(text) for text in texts)


def _normalised(text: str) -> str:
    return " ".join(text.split()).casefold()
