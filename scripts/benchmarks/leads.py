"""What checking leads on `select` does for the true score and the cost of the pick, on simulated sweeps.

    python scripts/benchmarks/leads.py [--sweeps 400] [--seed 0] [--scenario NAME]...

A harness solves an item if its skill, minus the item's difficulty N(0, 1.5), plus its own bent for that item
N(0, 1), plus the trial's noise N(0, 0.5), is above zero. Each of 30 proposals changes the leader, whose bents it
mostly keeps. An honest change adds N(-0.1, 0.25) to the skill. A fitted one gets about three more search items
right for good, adds N(-0.05, 0.08) to the skill, and uses a quarter more tokens. Every method sees the same random
draws, and nothing is raced. The simulated proposer learns nothing from a lost lead, but builds on the leader.
"""

import argparse
import math
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from meta_harness.records.candidate import Difference
from meta_harness.stats.paired import paired_gain
from meta_harness.stats.selection import (
    Alternative,
    best_finalist,
    cheaper_equal,
    final_gains,
    is_close,
    lead_holds,
)

PROPOSALS, FINALISTS, HELDOUT = 30, 3, 100
DIFFICULTY, NOISE, KEPT_BENT = 1.5, 0.5, 0.9
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Scenario:
    search: int = 50
    select: int = 40
    fitted: float = 0.5
    """The share of proposals that fit the search items."""
    has_gains: bool = True
    """If not, every candidate has the baseline's skill, so any verdict of `better` is false."""
    tuned: int = 0
    """How many more changes, of a third of the size, are tried on each proposal that takes the lead."""
    price_of_skill: float = 0
    """A change that adds `step` to the skill multiplies the tokens by `exp(price_of_skill * step)`."""


SCENARIOS = {
    "fitting": Scenario(),
    "smallest": Scenario(select=20),
    "large": Scenario(search=200, select=125),
    "honest": Scenario(fitted=0),
    "costly": Scenario(select=24, fitted=0, price_of_skill=2),
    "no-gains": Scenario(has_gains=False, tuned=4),
}


@dataclass(frozen=True)
class Method:
    checks_leads: bool
    spares_trials: bool = False
    """Whether close contenders are checked too, and close checks get a second trial, as where scoring is cheap."""


METHODS = {"no select": Method(False), "checked": Method(True), "checked, cheap": Method(True, True)}


@dataclass(frozen=True, eq=False)
class Harness:
    skill: float
    tokens: float
    bents: Scores
    memorised: NDArray[np.bool_]
    search: Scores
    select: Scores
    """This and `search` have a row for each of two trials."""
    heldout: Scores

    @property
    def true_score(self) -> float:
        return float(ndtr(self.skill / math.hypot(DIFFICULTY, 1, NOISE)))

    @property
    def rank(self) -> tuple[float, float]:
        return float(self.search[0].mean()), -self.tokens


def gain(ours: Scores, theirs: Scores) -> Difference:
    return paired_gain({"task": np.column_stack([ours, theirs]).tolist()})


class Sweep:
    def __init__(self, scenario: Scenario, method: Method, seed: int) -> None:
        self.scenario, self.method = scenario, method
        self.rng = np.random.default_rng(seed)
        self.difficulty = self.rng.normal(0, DIFFICULTY, scenario.search + scenario.select + HELDOUT)
        bents = self.rng.standard_normal(len(self.difficulty))
        self.baseline = self.leader = self.scored(-0.5, 1, bents, np.zeros(scenario.search, dtype=bool))
        self.candidates, self.leaders = [self.baseline], [self.baseline]

    def scored(self, skill: float, tokens: float, bents: Scores, memorised: NDArray[np.bool_]) -> Harness:
        solved = skill - self.difficulty + bents + self.rng.normal(0, NOISE, (2, len(bents))) > 0
        search, select, heldout = np.split(solved, [len(memorised), -HELDOUT], axis=1)
        return Harness(
            skill, tokens, bents, memorised, 1.0 * (search | memorised), 1.0 * select, 1.0 * heldout[0]
        )

    def changed(self, parent: Harness, size: float = 1) -> Harness:
        rng, failed = self.rng, parent.search[0] == 0
        fits, step = rng.random() < self.scenario.fitted, rng.standard_normal()
        step = -0.05 + 0.08 * step if fits else -0.1 + 0.25 * step
        mended = failed & (rng.random(len(failed)) < 3 * size / max(failed.sum(), 1))
        added_skill = size * step * self.scenario.has_gains
        growth = size * rng.normal(0, 0.1) + self.scenario.price_of_skill * added_skill
        return self.scored(
            parent.skill + added_skill,
            parent.tokens * math.exp(growth) * (1.25**size if fits else 1),
            KEPT_BENT * parent.bents + math.sqrt(1 - KEPT_BENT**2) * rng.standard_normal(len(parent.bents)),
            parent.memorised | (mended & fits),
        )

    def run(self) -> Harness:
        for _ in range(PROPOSALS):
            proposal = self.changed(self.leader)
            self.tell(proposal)
            for _ in range(self.scenario.tuned if self.leader is proposal else 0):
                self.tell(self.changed(proposal, size=1 / 3))
        return self.pick()

    def tell(self, candidate: Harness) -> None:
        self.candidates.append(candidate)
        leads = candidate.rank > self.leader.rank
        if leads:
            self.leaders.append(candidate)
        if self.method.checks_leads and (leads or self.method.spares_trials):
            on_search = gain(candidate.search[0], self.leader.search[0])
            leads = (leads or is_close(on_search)) and self.holds(candidate, on_search)
        if leads:
            self.leader = candidate
            self.leaders.append(candidate)

    def holds(self, candidate: Harness, on_search: Difference) -> bool:
        on_select = gain(candidate.select[0], self.leader.select[0])
        if self.method.spares_trials and is_close(on_select):
            on_select = gain(candidate.select.mean(axis=0), self.leader.select.mean(axis=0))
        return lead_holds(on_search, on_select, is_cheaper=candidate.tokens < self.leader.tokens)

    def pick(self) -> Harness:
        ranked = sorted(self.candidates, key=lambda c: c.rank, reverse=True)
        if not self.method.checks_leads:
            return max(ranked[:FINALISTS], key=lambda c: c.search[1].mean())
        scores = {c: c.select[0] for rank, c in enumerate(ranked) if rank < FINALISTS or c in self.leaders}
        top = max(scores, key=lambda c: scores[c].mean())
        if self.method.spares_trials:
            scores = {c: c.select.mean(axis=0) for c in scores if is_close(gain(scores[c], scores[top]))}
            top = max(scores, key=lambda c: scores[c].mean())
        return self.counting_search(scores, top)

    def counting_search(self, on_select: dict[Harness, Scores], top: Harness) -> Harness:
        finalists = {str(id(c)): c for c in on_select}
        gains = final_gains(
            {name: gain(c.search[0], top.search[0]) for name, c in finalists.items()},
            {name: gain(on_select[c], on_select[top]) for name, c in finalists.items()},
        )
        best = finalists[best_finalist(gains, str(id(top)))]
        alternatives = {
            name: Alternative(
                gain(on_select[c], on_select[best]), max(gains.values()) - gains[name], c.tokens / best.tokens
            )
            for name, c in finalists.items()
            if c.rank[0] > self.baseline.rank[0]
        }
        cheaper = cheaper_equal(alternatives, best.rank[0] - self.baseline.rank[0])
        return finalists[cheaper] if cheaper else best


class Result(NamedTuple):
    true_scores: Scores
    """The pick's true score in each sweep, in points."""
    tokens: float
    """The geometric mean of the pick's tokens, where the baseline uses 1."""
    called_better: float


def measure(scenario: Scenario, method: Method, seeds: range) -> Result:
    sweeps = [Sweep(scenario, method, seed) for seed in seeds]
    picks = [sweep.run() for sweep in sweeps]
    verdicts = [gain(p.heldout, s.baseline.heldout).verdict for p, s in zip(picks, sweeps, strict=True)]
    return Result(
        100 * np.array([pick.true_score for pick in picks]),
        geometric_mean(pick.tokens for pick in picks),
        fmean(verdict == "better" for verdict in verdicts),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0, help="the first sweep's seed")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.sweeps)
    print("| Scenario | Method | True score | Tokens | Called `better` |")
    print("| --- " * 5 + "|")
    for name in arguments.scenario or SCENARIOS:
        for label, method in METHODS.items():
            scores, tokens, better = measure(SCENARIOS[name], method, seeds)
            score = f"{scores.mean():.1f} ± {scores.std() / math.sqrt(len(seeds)):.1f}"
            print(f"| {name} | {label} | {score} | {tokens:.2f} | {better:.1%} |", flush=True)


if __name__ == "__main__":
    main()
