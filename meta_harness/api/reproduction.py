"""Checks a sweep's scores: offline against its recorded replies, or live against the model."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TypeVar

from meta_harness.api import wiring
from meta_harness.api.this_machine import own_python
from meta_harness.archive.inheritance import inherited_private_replies
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import Recording, read_outcomes
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.evaluation import needs_live_environment
from meta_harness.models.clients import ModelClients
from meta_harness.models.private_calls import PrivateCalls
from meta_harness.models.recorder import CallStore
from meta_harness.records.base import Record
from meta_harness.records.candidate import Candidate, Difference
from meta_harness.records.errors import InputError
from meta_harness.records.stage import Stage
from meta_harness.scorers.judge import Judges
from meta_harness.settings import groups
from meta_harness.verdict.regrading import current_table
from meta_harness.verdict.replay import Replayed, misreported_verdict, replay
from meta_harness.workers.executor import gather_all

Calls = TypeVar("Calls", bound=PrivateCalls)
AT_ONCE = 3
LIVE_TRIALS = 1_000_000
"""Each live run takes its trial numbers from a range of its own, so that no reply is reused."""


class Reproduction(Record):
    reproduced: bool
    difference: str | None
    """The first one."""
    candidates: tuple[Replayed, ...]


class LiveScore(Record):
    id: str
    split: str
    recorded: float
    live: float
    difference: Difference


async def reproduce(root: Path, reference: str | None, options: wiring.OpenOptions) -> Reproduction:
    """Reads the sweep and writes nothing to it. It needs no key, model or network."""
    archive, progress = Archive(root), options.progress
    if others := sorted(options.overrides.keys() - {"sandbox", "executor", "python"}):
        raise InputError(f"{others[0]} has no effect on a replay. Add --live to call the model again.")
    python = own_python.named(archive.manifest, options.overrides)
    changed = own_python.changes(archive.manifest, python)
    candidates = [archive.find(reference)] if reference else archive.candidates()
    # Where the code runs is for this user to say, since the sweep may be somebody else's.
    where = {key: str(options.overrides.get(key, groups.DEFAULTS[key])) for key in ("sandbox", "executor")}
    settings = archive.manifest.settings.model_copy(update={**where, "python": python})
    with wiring.scratch_folder("replay") as scratch:
        sandbox_config = wiring.sandbox_config_for(archive, wiring.working_sandbox(settings.sandbox), scratch)
        calls, running = CallStore(Recording()), asyncio.Semaphore(AT_ONCE)
        done: list[str] = []

        async def check(candidate: Candidate) -> Replayed:
            async with running:
                replayed = await replay(archive, evaluator, candidate, scratch / "traces")
            done.append(candidate.id)
            progress.working("replaying", len(done), len(candidates))
            return replayed

        async with wiring.open_evaluator(
            settings,
            archive.tasks,
            sandbox_config,
            calls,
            ModelClients.offline(settings.all_models(), archive.manifest.named_models),
            _recorded(Judges, archive, archive.judge_trace, scratch / "judge"),
            progress.say,
            _recorded(PrivateCalls, archive, archive.user_trace, scratch / "user"),
        ) as evaluator:
            replayed = await gather_all(map(check, candidates))
    progress.finished("replaying")
    for task in archive.tasks:
        if needs_live_environment(task) and not (task.tools or task.spec.has_user):
            progress.say(f"{task.spec.name}: scores that need Harbor are taken from the traces, unchecked.")
    found = [f"{r.id}: {r.difference}." for r in replayed if r.difference][:1]
    found += [f"Changed since the sweep began: {part}." for part in archive.altered()]
    if not found and (wrong := await misreported_verdict(archive)):
        found.append(f"{wrong[0].upper()}{wrong[1:]}.")
    if found:
        found += _other_versions(archive)
        found += [f"In its Python, {change}." for change in changed[:5]]
    return Reproduction(reproduced=not found, difference=" ".join(found) or None, candidates=tuple(replayed))


def _recorded(kind: type[Calls], archive: Archive, trace_of: Callable[[str], Path], scratch: Path) -> Calls:
    traces = [trace_of(task.spec.name) for task in archive.tasks]
    outcomes = [outcome for trace in traces for outcome in read_outcomes(trace)]
    calls = CallStore(Recording([*inherited_private_replies(archive), *outcomes]))
    clients = ModelClients.offline(archive.manifest.settings.all_models())
    return kind(calls, clients, lambda task: scratch / f"{task}.jsonl")


def _other_versions(archive: Archive) -> list[str]:
    recorded = {
        name: archive.manifest.versions.get(name)
        for name in ("numpy", "scipy", "scikit-learn", "math-verify", "sympy")
    }
    return [
        f"It ran with {name} {was}."
        for name, was in recorded.items()
        if was and was != metadata.version(name)
    ]


async def reproduce_live(root: Path, reference: str | None, options: wiring.OpenOptions) -> LiveScore:
    """On the held-out items if the candidate has run on them, otherwise on the search items."""
    async with wiring.open_session(root, options) as session, session.spending():
        archive, trials = session.archive, session.settings.trials
        candidate = archive.find(reference or "best")
        stages = (Stage.on("heldout", trials), Stage.on("search", trials))
        tables = {stage.split: ScoreTable.read(archive, candidate, stage) for stage in stages}
        split = next((split for split, table in tables.items() if table.rows and table.complete), None)
        if not split:
            raise InputError(f"{candidate.id} is {candidate.status}, so it has no score to reproduce.")
        number = 1 + sum(n.startswith("live") for c in archive.candidates() for n in archive.stages(c))
        stage = Stage(f"live-{number}", split, range(number * LIVE_TRIALS, number * LIVE_TRIALS + trials))
        # Both sides are graded by this release's scorer, whichever version the sweep began with.
        recorded = await current_table(session, candidate, Stage.on(split, trials))
        live = await current_table(session, candidate, stage)
        change = live.gain_over(recorded)
        return LiveScore(
            id=candidate.id, split=split, recorded=recorded.score, live=live.score, difference=change
        )
