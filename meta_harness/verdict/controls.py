"""The controls test three other explanations of a gain: more sampling, code that needs no model, and noise."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from statistics import stdev
from typing import NamedTuple

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.session import Session, run_stage
from meta_harness.models.clients import BlankClient, SamplingClient, StandIn
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Control, ControlName, Pick
from meta_harness.records.stage import Stage
from meta_harness.records.task import TaskSpec
from meta_harness.scorers.grading import vote_of
from meta_harness.stats.metric import GradedItem
from meta_harness.verdict.result import verdict_tables

NOISE_TRIALS = 3
CONTROLS: tuple[ControlName, ...] = ("model use", "sampling", "noise")
STAND_INS: dict[str, StandIn] = {"blank": lambda client: BlankClient(client.settings), "vote": SamplingClient}
"""What answers in place of each model, by the name of the stage."""


class ControlFinding(NamedTuple):
    text: str
    figures: dict[str, float | list[float]]


class NothingScored(Exception):
    """None of a control's items could be scored."""


async def run_controls(session: Session, winner: Candidate, baseline: Candidate) -> tuple[Control, ...]:
    async def run(candidate: Candidate, stage: Stage) -> None:
        async with session.spending():
            await run_stage(session, [candidate], stage, STAND_INS.get(stage.name))

    controls = Controls(session.archive, winner, baseline, run)
    return tuple([await controls.measure(name) for name in CONTROLS])


async def recorded_control(archive: Archive, pick: Pick, name: ControlName) -> Control:
    """Work out a control again from the traces, without running anything."""

    async def already_run(candidate: Candidate, stage: Stage) -> None:
        return

    controls = Controls(archive, archive.find(pick.winner), archive.find(pick.baseline), already_run)
    return await controls.measure(name)


class Controls:
    """Measures the controls on the same items as the verdict."""

    def __init__(
        self,
        archive: Archive,
        winner: Candidate,
        baseline: Candidate,
        run: Callable[[Candidate, Stage], Awaitable[None]],
    ) -> None:
        self._archive = archive
        self._winner = winner
        self._baseline = baseline
        self._run_stage = run
        self._trials = archive.manifest.settings.trials
        tables = verdict_tables(archive, winner.id, baseline.id)
        assert tables
        self._stage = Stage.on(tables.split, self._trials)
        self._ours, self._theirs = tables.ours, tables.theirs

    async def measure(self, name: ControlName) -> Control:
        checks = {"model use": self.model_use, "sampling": self.sampling, "noise": self.noise}
        try:
            finding = await checks[name]()
        except CapReached as cap:
            finding = ControlFinding(f"Not measured: {cap} left no room.", {})
        except NothingScored:
            finding = ControlFinding("Not measured: its items could not be scored.", {})
        return Control(name=name, finding=finding.text, figures=finding.figures)

    async def _run(self, candidate: Candidate, stage: Stage) -> ScoreTable:
        await self._run_stage(candidate, stage)
        table = ScoreTable.read(self._archive, candidate, stage)
        if not (table.rows if stage.name == "recheck" else table.pairs(self._ours)):
            raise NothingScored
        return table

    async def model_use(self) -> ControlFinding:
        if not self._winner.calls and not self._ours.measured().calls_per_item:
            return ControlFinding(
                "The winner makes no model calls: its score is the code's alone.", {"calls": 0}
            )
        blank = (await self._run(self._winner, replace(self._stage, name="blank"))).only(self._ours.rows)
        added = self._ours.gain_over(blank)
        reading = f"the model adds {added}"
        if added.verdict != "better":
            reading = f"there is no evidence that the model helps it: {added}"
        if not added.gain and not any(self._ours.item_gains(blank).values()):
            reading = "it scores the same without the model"
        return ControlFinding(
            f"With every reply blanked the winner scores {blank.score:.3f}, so {reading}.",
            {"blanked": blank.score, "gain": added.gain, "interval": list(added.interval)},
        )

    async def sampling(self) -> ControlFinding:
        ours, theirs = (table.measured().calls_per_item for table in (self._ours, self._theirs))
        noun = "call" if ours == 1 else "calls"
        calls = f"The winner makes {ours:.3g} {noun} per item and the baseline {theirs:.3g}"
        if self._archive.goal.saves:
            return ControlFinding(f"{calls}. All of them are in the cost, and no gain is claimed.", {})
        if not theirs:
            return ControlFinding(f"{calls}, so the baseline has nothing to sample.", {})
        if (votes := int(ours / theirs + 0.5)) < 2:
            return ControlFinding(f"{calls}, so more sampling does not explain a gain.", {})
        specs = {task.spec.name: task.spec for task in self._archive.tasks}
        if any(vote_of("", spec) is None for spec in specs.values()):
            return ControlFinding(f"{calls}, but this scorer's answers cannot be voted on.", {})
        # A metric that needs every trial to pass must ask that of as many votes.
        rounds = self._trials if self._archive.metric.joins_trials else 1
        stage = Stage("vote", self._stage.split, range(votes * rounds))
        sampled = (await self._run(self._baseline, stage)).only(self._ours.rows)
        voted = replace(
            sampled, rows={n: _voted(row, specs[row.task], votes) for n, row in sampled.rows.items()}
        )
        lead = self._ours.gain_over(voted)
        reading = "is not just more sampling" if lead.verdict == "better" else "may be just more sampling"
        finding = (
            f"{calls}. A majority vote over {votes} runs of the baseline scores {voted.score:.3f}; "
            f"the winner leads it by {lead}, so its gain {reading}."
        )
        return ControlFinding(
            finding,
            {"votes": votes, "voted": voted.score, "gain": lead.gain, "interval": list(lead.interval)},
        )

    async def noise(self) -> ControlFinding:
        trials = self._trials
        tables = [ScoreTable.read(self._archive, self._winner, Stage.on("search", trials))]
        if trials < NOISE_TRIALS:
            tables.append(
                await self._run(self._winner, Stage("recheck", "search", range(trials, NOISE_TRIALS)))
            )
        scores = [score for table in tables for score in table.trial_scores()]
        finding = (
            f"In {len(scores)} trials on the search items the winner scored {min(scores):.3f} to "
            f"{max(scores):.3f} (standard deviation {stdev(scores):.3f})."
        )
        if self._archive.metric.joins_trials and trials > 1:
            finding += " Each of those is the share of items solved in one trial alone."
        return ControlFinding(finding, {"scores": scores, "stdev": stdev(scores)})


def _voted(row: GradedItem, spec: TaskSpec, votes: int) -> GradedItem:
    """Hold a vote among each `votes` trials of the row."""
    rounds = (
        replace(row, trials=row.trials[start : start + votes]) for start in range(0, len(row.trials), votes)
    )
    return replace(row, trials=tuple(majority_vote(one, spec).trials[0] for one in rounds))


def majority_vote(row: GradedItem, spec: TaskSpec) -> GradedItem:
    """Keep only one trial of the row: the first that gave the most common answer."""
    ballots = [(vote_of(trial.answer, spec), trial) for trial in row.trials if trial.answer is not None]
    counts = Counter(ballot for ballot, _ in ballots)
    _, chosen = max(ballots, key=lambda pair: counts[pair[0]], default=(None, row.trials[0]))
    return replace(row, trials=(chosen,))
