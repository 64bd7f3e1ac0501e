"""Checks that the figures stored in a sweep are those that its traces give."""

import math
import re

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.totals import with_totals
from meta_harness.records.base import Record
from meta_harness.records.candidate import Candidate
from meta_harness.records.result import ParserGain, Pick, Result
from meta_harness.scorers.rereading import READING_VERSION
from meta_harness.scorers.versions import current_version
from meta_harness.verdict.controls import recorded_control
from meta_harness.verdict.result import result_for

FIGURE = re.compile(r"\d\.\d{3}\b")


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
    checked |= {"items", "groups"}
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
