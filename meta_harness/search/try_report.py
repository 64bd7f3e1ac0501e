"""The words in which a proposer is told how a tried draft did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from meta_harness.archive.item_table import one_line
from meta_harness.archive.narrative import Narrator, clipped, gist
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import Slot
from meta_harness.archive.view import shows_traces
from meta_harness.proposers.digest.failures import NOT_IN_A_PROMPT, is_open_book, lacks_target
from meta_harness.records.calls import Spend, dollars
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Failed, Learned, Unscored
from meta_harness.records.plain import counted
from meta_harness.stats.metric import GradedItem

SHOWN, MOST_ANSWERS, MOST_SCORES = 2, 12, 100
PASSAGE, CONVERSATION, INPUT, ANSWER = 1200, 2600, 120, 60


@dataclass(frozen=True)
class TryOutcome:
    """One harness on some rows of one task."""

    task: str
    has_learned: bool
    items: Sequence[str]
    rows: Mapping[str, GradedItem]
    """The items that were scored, by id."""
    attempts: Mapping[Slot, list[Event]]
    paid: Spend


class TryReport:
    """Without `feedback=traces`, it names no row, and gives an error's kind and place but not its words."""

    def __init__(
        self,
        archive: Archive,
        outcome: TryOutcome,
        parent: Candidate | None,
        theirs: Mapping[str, GradedItem],
    ) -> None:
        """`theirs` holds the parent's results on the same rows."""
        self._outcome = outcome
        self._rows = outcome.rows
        self._parent = parent
        self._theirs = {item: theirs[item] for item in outcome.rows if item in theirs}
        self._metric = archive.metric
        self._direction = archive.item_direction
        gains = self._metric.item_gains(
            [self._rows[item] for item in self._theirs], list(self._theirs.values())
        )
        self._gains = dict(zip(self._theirs, gains, strict=True))
        self._is_raw = shows_traces(archive)
        self._is_open_book = is_open_book(archive.task_spec(outcome.task))
        self._shows_dollars = archive.goal.saves_dollars

    def score(self, rows: str) -> str:
        if not self._rows:
            return "it could be scored on no other"
        score = self._metric.score(self._rows.values())
        return f"it scored {score:.3f} on {len(self._rows)} {rows}, with {self._cost(self._rows.values())}"

    def against_parent(self) -> str:
        if not self._parent or not self._theirs:
            return ""
        ours, theirs = [self._rows[item] for item in self._theirs], list(self._theirs.values())
        gains = list(map(self._gain, self._theirs))
        changes = f": better on {sum(g > 0 for g in gains)}, worse on {sum(g < 0 for g in gains)}"
        return (
            f"On the same rows {self._parent.id} scored {self._metric.score(theirs):.3f}, with {self._cost(theirs)}. "
            f"The paired gain is {self._metric.gain(ours, theirs)}{changes if self._is_raw else ''}."
        )

    def learning(self) -> str:
        steps = (event for events in self._outcome.attempts.values() for event in events)
        calls = sum(step.used.calls for step in steps if isinstance(step, Learned))
        return f"Its `learn` made {counted(calls, 'call')}." if calls else ""

    def failure_in_learning(self) -> str:
        for events in reversed(list(self._outcome.attempts.values())):
            if failure := next((event for event in events if isinstance(event, Failed)), None):
                return _told(Narrator(), events) if self._is_raw else f"failed: {gist(failure)}"
        return ""

    def details(self) -> str:
        attempts = {item: self._outcome.attempts.get((item, 0), []) for item in self._outcome.items}
        if not self._is_raw:
            errors = (gist(e) for events in attempts.values() for e in events if isinstance(e, Failed))
            return "\n".join(f"failed: {error}" for error in sorted(set(errors))[:SHOWN])
        unscored = [item for item, events in attempts.items() if events and isinstance(events[-1], Unscored)]
        missed = [item for item, row in self._rows.items() if not self._direction.passes(row.score)]
        worst = unscored + sorted(missed, key=self._standing)
        narrator = Narrator()
        shown = [
            f"== {self._outcome.task}/{item}\n{_told(narrator, attempts[item])}"
            for item in worst[:SHOWN] or list(self._rows)[:1]
        ]
        answers = [self._answer(item) for item in worst[SHOWN:] if item in self._rows][:MOST_ANSWERS]
        further = ["\n".join(["The next worst:", *answers])] if answers else []
        return "\n\n".join(filter(None, [self._scores(), *shown, *further]))

    def _cost(self, rows: Collection[GradedItem]) -> str:
        tokens = f"{fmean(row.used.tokens for row in rows):.0f} tokens"
        usd = fmean(trial.used.usd + trial.cache_discount for row in rows for trial in row.trials)
        return f"{tokens} ({dollars(usd)}) per item" if self._shows_dollars else f"{tokens} per item"

    def _gain(self, item: str) -> float:
        return self._gains.get(item, 0.0)

    def _was_otherwise(self, item: str) -> bool:
        return item in self._theirs and self._theirs[item].score != self._rows[item].score

    def _standing(self, item: str) -> tuple[bool, float, float]:
        """Crashes come first, then what the draft broke, and then the lowest scores."""
        row = self._rows[item]
        return not row.failed, min(self._gain(item), 0), self._direction.oriented(row.score)

    def _scores(self) -> str:
        """A replay can have more rows than a try. Those whose score has not changed are then left out."""
        items = [item for item in self._rows if len(self._rows) <= MOST_SCORES or self._gain(item)]
        scores = [
            f"{item.rpartition('-')[2]}={self._rows[item].score:.3g}"
            + (f" (was {self._theirs[item].score:.3g})" if self._was_otherwise(item) else "")
            for item in items[:MOST_SCORES]
        ]
        return f"Scores by row: {', '.join(scores)}" if scores else ""

    def _answer(self, item: str) -> str:
        row = self._rows[item]
        scored = row.trials[0]
        facts = {"target": scored.target, "answer": scored.answer, "failure": scored.failure}
        told = [f"{name}: {one_line(text, ANSWER)!r}" for name, text in facts.items() if text is not None]
        if self._is_open_book and lacks_target(scored, self._outcome.attempts.get((item, 0), [])):
            told.append(NOT_IN_A_PROMPT)
        return f"- {item}: {one_line(row.item.input, INPUT)!r}; {'; '.join(told)}"


def _told(narrator: Narrator, events: Sequence[Event]) -> str:
    return clipped(narrator.as_text(events, PASSAGE), CONVERSATION)
