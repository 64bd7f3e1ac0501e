"""Checks a sweep for `reproduce`, and finds the first thing that differs.

The archived code runs again against the recorded replies, and the stored figures must be those that the traces give.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import Recording, key_without_model
from meta_harness.archive.score_table import ScoreTable, with_totals
from meta_harness.archive.trace import Slot, read_attempts, read_events, read_scores
from meta_harness.environments.base import EnvironmentInstance, RecordedEpisode
from meta_harness.environments.episode import ToolCallLog
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.run import time_or_memory_failures, train_scores_among
from meta_harness.gateway.history import EarlierRequests
from meta_harness.models.clients import NotRecorded
from meta_harness.models.recorder import CallStore
from meta_harness.records.base import Record, digest_files
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import (
    Event,
    Logged,
    Scored,
    Start,
)
from meta_harness.records.interaction import NO_INTERACTION, Interaction
from meta_harness.records.result import ParserGain, Pick, Result
from meta_harness.records.stage import SEARCH
from meta_harness.records.task import Grade, Item, Task
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.grading import Grader
from meta_harness.scorers.registry import current_version
from meta_harness.scorers.rereading import READING_VERSION
from meta_harness.verdict.controls import recorded_control
from meta_harness.verdict.differences import NOT_REPRODUCIBLE, differences
from meta_harness.verdict.result import result_for
from meta_harness.workers.executor import gather_all

FIGURE = re.compile(r"\d\.\d{3}\b")


class Replayed(Record):
    id: str
    items: int
    """Answers that were produced again and compared, over every stage and trial."""
    score: float | None
    heldout: float | None
    difference: str | None
    changed_by_scorer: tuple[str, ...] = ()
    """Answers that came out as recorded, but that a newer version of the scorer scores otherwise."""
    on_trust: dict[str, int] = Field(default_factory=dict)
    """How many scores could not be earned again and were taken from the traces, by the reason."""


class _TraceCheck(NamedTuple):
    items: int
    difference: str | None
    changed_by_scorer: Sequence[str] = ()
    on_trust: Sequence[str] = ()
    """The reason for each score that was taken from the trace."""


class ReplayGrader:
    """Grades a replay's answers, and tells a score that a newer scorer changes from a real difference.

    Where an older version gave a score, the replay goes on with that one, as online learning did.
    """

    def __init__(self, grader: Grader, recorded: Mapping[Slot, Scored]) -> None:
        self._grader = grader
        self._recorded = recorded
        self.changes: dict[Slot, str] = {}
        """What today's version makes of each answer that it scores otherwise."""

    async def load(self) -> None:
        await self._grader.load()

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: EnvironmentInstance | RecordedEpisode | None = None,
        trial: int = 0,
        interaction: Interaction = NO_INTERACTION,
    ) -> Grade:
        earlier = self._recorded.get((item.id, trial))
        if not earlier or earlier.answer != answer or not self._may_differ(earlier, answer):
            return await self._grader.grade(answer, item, logs, environment, trial, interaction)
        self._grader.has_worked()
        try:
            score = (await self._grader.grade(answer, item, logs, environment, trial, interaction)).score
            today = "" if score == earlier.score else f"would score {score:g}"
        except NotRecorded:
            today = "would be put to the judge in other words"
        except ScorerFault as fault:
            today = f"could not be graded: {fault}"
        if today:
            self.changes[item.id, trial] = f"{answer!r:.80} scored {earlier.score:g}, and {today}"
        return Grade(score=earlier.score, feedback=earlier.feedback, metrics=earlier.metrics)

    def _may_differ(self, earlier: Scored, answer: str) -> bool:
        scorer = self._grader.scorer
        return not earlier.holds_for(scorer.version) and scorer.may_differ_by_version(answer)


async def replay(archive: Archive, evaluator: Evaluator, candidate: Candidate, scratch: Path) -> Replayed:
    edited = digest_files(archive.harness(candidate)) != candidate.source
    items, found, changed = 0, None, list[str]()
    on_trust = Counter[str]()
    for stage, task in ((stage, task) for stage in archive.stages(candidate) for task in archive.tasks):
        again = scratch / candidate.id / stage / f"{task.spec.name}.jsonl"
        count, found, changes, reasons = await _replay_trace(
            archive, evaluator, candidate, task, stage, again
        )
        again.unlink(missing_ok=True)
        items += count
        on_trust.update(f"in {task.spec.name}, {reason}" for reason in reasons)
        changed += [f"{stage}, {task.spec.name}, {change}" for change in changes]
        if found:
            found = f"{stage}, {task.spec.name}, {found}"
            break
    if found and (edited or archive.altered()):
        found = found.removesuffix(NOT_REPRODUCIBLE)
    if edited:
        note = "Its source is not what was scored: the hash in result.json differs"
        found = f"{found}. {note}" if found else note
    result = archive.result()
    held = result.heldout.get(candidate.id) if result else None
    return Replayed(
        id=candidate.id,
        items=items,
        score=candidate.score,
        heldout=held.score if held else None,
        difference=found or misreported_candidate(archive, candidate),
        changed_by_scorer=tuple(changed),
        on_trust=dict(on_trust),
    )


async def _replay_trace(
    archive: Archive, shared: Evaluator, candidate: Candidate, task: Task, stage: str, again: Path
) -> _TraceCheck:
    events: list[Event] = list(read_events(archive.trace(candidate, task.spec.name, stage)))
    scores = {(event.item, event.trial): event for event in events if isinstance(event, Scored)}
    items = {item.id: item for split, rows in task.splits.items() if split != "train" for item in rows}
    known = items.keys() | {item.id for item in task.splits["train"]}
    if missing := sorted(name for name, _ in scores if name not in known):
        return _TraceCheck(0, f"{missing[0]}: the trace scores an item that the task does not have")
    evaluator = shared.with_calls(CallStore(Recording(events)))
    files, actions = archive.harness(candidate), ToolCallLog(events, is_replay=True)
    settled = time_or_memory_failures(scores)
    if stage != SEARCH and task.spec.learning == "online":
        # Train items that this stage did not run were copied from the search, and have to agree with it.
        ran = {(event.item, event.trial) for event in events if isinstance(event, Start)}
        copied = train_scores_among(read_scores(archive.trace(candidate, task.spec.name)), task)
        settled |= {slot: scored for slot, scored in copied.items() if slot in scores and slot not in ran}
    grader = ReplayGrader(evaluator.graders[task.spec.name], scores)
    evaluation = Evaluation(
        evaluator,
        task,
        files,
        again,
        settled=settled,
        actions=actions,
        requests=EarlierRequests(archive.trace(candidate, task.spec.name, stage), is_replay=True),
        grader=grader,
    )
    unrecorded = None
    try:
        await gather_all(
            evaluation.score(items[name], trial) for name, trial in sorted(scores) if name in items
        )
    except NotRecorded as request:
        unrecorded = key_without_model(str(request))
    finally:
        await evaluation.close()
    return _TraceCheck(
        items=len(evaluation.scores),
        difference=next(differences(events, read_attempts(again), unrecorded, actions), None),
        changed_by_scorer=[f"{item}: {change}" for (item, _), change in sorted(grader.changes.items())],
        on_trust=[e.trusted_because for e in actions.episodes.values() if e.trusted_because],
    )


def misreported_candidate(archive: Archive, candidate: Candidate) -> str | None:
    """Describe the first figure in the candidate's result.json that its traces do not give."""
    if candidate.status != "scored":
        return None
    table = ScoreTable.on(archive, candidate, "search")
    if not table.complete:
        return f"result.json has a score, but the traces hold only {len(table.rows)} of {table.size} items"
    return _first_unequal(
        "result.json", candidate, with_totals(archive, candidate, table), set(dict(candidate))
    )


async def misreported_verdict(archive: Archive) -> str | None:
    """Describe the first wrong figure in the result of any opening, or in the current result."""
    stored: list[tuple[Pick | None, Result | None]] = [(p, archive.result_of(p)) for p in archive.picks()]
    if (current := (archive.pick(), archive.result())) not in stored:
        stored.append(current)
    for pick, result in stored:
        if not (pick and result and result.winner) or _was_regraded_since(archive, result):
            continue
        if wrong := await _misreported_result(archive, pick, result):
            return wrong
    return None


def _was_regraded_since(archive: Archive, result: Result) -> bool:
    """An earlier opening's result is left as it was when the search scores are worked out again."""
    versions = archive.manifest.scorer_versions
    is_older = any(result.scorer_versions.get(task, 1) != version for task, version in versions.items())
    return is_older and result != archive.result()


async def _misreported_result(archive: Archive, pick: Pick, result: Result) -> str | None:
    derived = result_for(archive, pick)
    # A later opening may have run more of the frontier, and a later release may word things otherwise.
    heldout = {name: measured for name, measured in derived.heldout.items() if name in result.heldout}
    checked = {"winner", "baseline", "gain", "interval", "verdict", "exploratory", "heldout", "gap"}
    checked |= {"items", "groups", "margin", "saving"}
    if result.worse_slices:  # A result of an earlier release names none.
        checked.add("worse_slices")
    derived = derived.model_copy(update={"heldout": heldout})
    if wrong := _first_unequal("the result", result, derived, checked):
        return wrong
    if wrong := _misreported_parser_gain(archive, result, derived.parser_gain):
        return wrong
    if invented := set(FIGURE.findall(result.summary)) - set(FIGURE.findall(derived.summary)):
        return f"the result's summary has the figure {min(invented)}, which the traces do not give"
    for control in (control for control in result.controls if control.figures):
        again = await recorded_control(archive, pick, control.name)
        if wrong := _first_unequal(f"the control {control.name!r}", control, again, {"figures"}):
            return wrong
    return None


def _misreported_parser_gain(archive: Archive, result: Result, derived: ParserGain | None) -> str | None:
    """Skip the check if the result has no parser's gain, or if other rules read or scored the replies then."""
    stored = result.parser_gain
    scorers = {task.spec.name: current_version(task.spec) for task in archive.tasks}
    if not stored or stored.version != READING_VERSION or result.scorer_versions != scorers:
        return None
    if not derived:
        return "the result gives a parser's gain, but the traces give none"
    return _first_unequal("the parser's gain", stored, derived, {"items", "gain", "rest"})


def _first_unequal(where: str, stored: Record, derived: Record, names: set[str]) -> str | None:
    stated, actual = stored.model_dump(include=names), derived.model_dump(include=names)
    for name in stated:
        if not _close(stated[name], actual[name]):
            return f"{where} gives {name} as {stated[name]}, but the traces give {actual[name]}"
    return None


def _close(a: object, b: object) -> bool:
    """Another machine's floating point may differ in the last places."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_close(a[key], b[key]) for key in a)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(_close, a, b))
    return math.isclose(a, b, abs_tol=1e-9) if isinstance(a, float) and isinstance(b, float) else a == b
