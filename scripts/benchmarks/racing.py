"""How many items racing saves on simulated sweeps, and how much true score that costs.

    python scripts/benchmarks/racing.py [--sweeps 1000] [--seed 0] [--scenario NAME]... [--method NAME]...

A sweep has 60 candidates and 250 items of difficulty N(0, 1.5). The chance of success is logistic in skill
minus difficulty. The first skill is -1, and each later one is the best so far plus N(-0.45, 0.45). Every
method sees the same candidates, outcomes and seeded orders, and picks its best complete run. The loss is the
true score of the pick without racing minus that of the method's pick.
"""

import argparse
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from meta_harness.search.racing import HISTORY
from meta_harness.stats.frontier import frontier
from meta_harness.stats.racing import CHECK_EVERY, Race, Run, item_order

CANDIDATES = 60
WINDOWS = (8, 32)
"""How many items may be started past the last checkpoint that was decided."""

Rule = Callable[[Run], object]
"""It is true for a partial run that should stop."""


Method = Callable[[Run, Sequence[int], Mapping[str, Run], Sequence[Run], Sequence[str]], Run]
"""Given a complete run, a seeded order, the rivals, the history and the groups, it returns what it would pay for."""


@dataclass(frozen=True)
class Scenario:
    items: int = 250
    cost_spread: float = 0.0
    """The standard deviation of a candidate's log tokens. Half of it is also added to the skill."""
    kind_spread: float = 0.0
    """The standard deviation of a candidate's extra skill on each of five kinds of item."""
    builds_on_pick: bool = False
    """Whether "the best so far" is the method's own pick, so a wrong stop also sets later skills back."""
    groups: int = 0
    """If there are any, they take the place of the five kinds, and the race is told of them."""

    @property
    def group_names(self) -> list[str]:
        return [str(item % self.groups) for item in range(self.items)] if self.groups else []


SCENARIOS = {
    "standard": Scenario(),
    "costs": Scenario(cost_spread=0.5),
    "kinds": Scenario(kind_spread=0.7),
    "small": Scenario(items=50),
    "compounding": Scenario(builds_on_pick=True),
    "groups": Scenario(kind_spread=0.7, groups=25),
}


@dataclass(frozen=True)
class World:
    """Everything random about one sweep. The arrays are candidates by items, but for `steps`."""

    scenario: Scenario
    steps: NDArray[np.float64]
    offsets: NDArray[np.float64]
    draws: NDArray[np.float64]
    tokens: NDArray[np.float64]
    orders: NDArray[np.int64]


@dataclass(frozen=True)
class Outcome:
    started: tuple[int, ...]
    """Items started, for each of the windows."""
    frontier: list[tuple[float, float]]
    """True score and tokens per item, the pick first."""
    leaps_stopped: list[bool]
    """For each candidate truly 10 points above the best rival, whether it was stopped."""


def draw_world(scenario: Scenario, seed: int) -> World:
    rng = np.random.default_rng(seed)
    shape = (CANDIDATES, scenario.items)
    difficulty = rng.normal(0, 1.5, scenario.items)
    steps = np.concatenate([[0], rng.normal(-0.45, 0.45, CANDIDATES - 1)])
    talents = rng.normal(0, scenario.kind_spread, (CANDIDATES, scenario.groups or 5))
    talents -= talents.mean(axis=1, keepdims=True)
    cost = rng.normal(0, scenario.cost_spread, (CANDIDATES, 1))
    lengths = rng.normal(0, scenario.cost_spread, scenario.items)
    tokens = 1000 * np.exp(cost + lengths + rng.normal(0, scenario.cost_spread / 2, shape))
    kinds = (
        np.arange(scenario.items) % scenario.groups
        if scenario.groups
        else rng.integers(5, size=scenario.items)
    )
    offsets = talents[:, kinds] + cost / 2 - difficulty
    orders = np.array([item_order([scenario.items], seed, batch) for batch in range(CANDIDATES)])
    return World(scenario, steps, offsets, rng.random(shape), tokens, orders)


def sweep(world: World, method: Method | None) -> Outcome:
    """Score the candidates one to a batch, against the frontier of those that were not stopped."""
    history: list[Run] = []
    points: dict[str, tuple[float, float]] = {}
    skills, truths, leaps_stopped = [], [], []
    started = np.zeros(len(WINDOWS), dtype=int)
    best = -1.0
    for number, step in enumerate(world.steps):
        skills.append(best + step)
        chances = expit(skills[-1] + world.offsets[number])
        truths.append(float(chances.mean()))
        run = Run((world.draws[number] < chances).astype(np.float64), world.tokens[number])
        if method and points:
            rivals = {name: history[int(name)] for name in frontier(points)}
            run = method(run, world.orders[number].tolist(), rivals, history, world.scenario.group_names)
        history.append(run)
        done = np.count_nonzero(~np.isnan(run.scores))
        started += np.minimum(done - CHECK_EVERY + np.array(WINDOWS), len(chances))
        if points and truths[-1] > truths[int(frontier(points)[0])] + 0.1:
            leaps_stopped.append(bool(done < len(chances)))
        if done == len(chances):
            points[str(number)] = (float(run.scores.mean()), float(run.costs.mean()))
        best = skills[int(frontier(points)[0])] if world.scenario.builds_on_pick else max(skills)
    kept = [(truths[int(name)], points[name][1]) for name in frontier(points)]
    return Outcome(tuple(started), kept, leaps_stopped)


def run_until_stopped(complete: Run, order: NDArray[np.int64], should_stop: Rule) -> Run:
    run = Run(np.full(len(order), np.nan), np.full(len(order), np.nan))
    for checkpoint in range(CHECK_EVERY, len(order), CHECK_EVERY):
        items = order[checkpoint - CHECK_EVERY : checkpoint]
        run.scores[items], run.costs[items] = complete.scores[items], complete.costs[items]
        if should_stop(run):
            return run
    return complete


@dataclass(frozen=True)
class Racing:
    reorders: bool = False
    only_hopeless: bool = False

    def __call__(
        self,
        complete: Run,
        shuffled: Sequence[int],
        rivals: Mapping[str, Run],
        history: Sequence[Run],
        groups: Sequence[str] = (),
    ) -> Run:
        race = Race([len(shuffled)], rivals, history[-HISTORY:], groups)
        order = race.order(shuffled) if self.reorders else shuffled
        return run_until_stopped(
            complete, np.array(order), partial(race.beaten_by, only_hopeless=self.only_hopeless)
        )


METHODS = {"hard": Racing(reorders=True), "hopeless": Racing(only_hopeless=True)}
"""`race=true` races hard. So does `race=auto`, except where scoring is cheap."""


class Wilcoxon:
    """Optuna's WilcoxonPruner at its default p = 0.1, against the best complete run, at the same checkpoints.

    On 0/1 scores its decision depends only on the wins, losses and ties, and on which mean is higher, so
    Optuna is asked once for each combination.
    """

    def __init__(self) -> None:
        self.decisions: dict[tuple[int, int, int, bool], bool] = {}

    def __call__(
        self, complete: Run, shuffled: Sequence[int], rivals: Mapping[str, Run], *unused: object
    ) -> Run:
        best = next(iter(rivals.values()))
        return run_until_stopped(
            complete, np.array(shuffled), lambda run: self.should_stop(run.scores, best.scores)
        )

    def should_stop(self, scores: NDArray[np.float64], best: NDArray[np.float64]) -> bool:
        seen = scores[~np.isnan(scores)]
        wins, losses = int(np.count_nonzero(scores > best)), int(np.count_nonzero(scores < best))
        key = (wins, losses, len(seen), bool(best.sum() / len(best) <= seen.sum() / len(seen)))
        if key not in self.decisions:
            self.decisions[key] = self.ask_optuna(scores, best)
        return self.decisions[key]

    @staticmethod
    def ask_optuna(scores: NDArray[np.float64], best: NDArray[np.float64]) -> bool:
        import optuna

        def trial(values: NDArray[np.float64]) -> optuna.trial.FrozenTrial:
            steps = {item: value for item, value in enumerate(values.tolist()) if not np.isnan(value)}
            return optuna.trial.create_trial(value=float(np.nanmean(values)), intermediate_values=steps)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler())
            study.add_trial(trial(best))
            return bool(optuna.pruners.WilcoxonPruner(p_threshold=0.1).prune(study, trial(scores)))


@dataclass(frozen=True)
class Result:
    savings: tuple[float, ...]
    """How many times fewer items were started, for each of the windows."""
    loss: float
    loss_error: float
    budget_loss: float
    """The loss of someone who takes the best candidate within the median candidate's tokens."""
    leaps_stopped: float


def measure(scenario: Scenario, method: Method, seeds: range) -> Result:
    started, losses, budget_losses, leaps = [], [], [], []
    for seed in seeds:
        world = draw_world(scenario, seed)
        full, raced = sweep(world, None), sweep(world, method)
        budget = float(np.median(world.tokens.mean(axis=1)))
        started.append(raced.started)
        leaps += raced.leaps_stopped
        losses.append(100 * (full.frontier[0][0] - raced.frontier[0][0]))
        budget_losses.append(100 * (best_within(full, budget) - best_within(raced, budget)))
    savings = CANDIDATES * scenario.items / np.mean(started, axis=0)
    error = float(np.std(losses) / np.sqrt(len(seeds)))
    stopped = sum(leaps) / max(len(leaps), 1)
    return Result(tuple(savings), float(np.mean(losses)), error, float(np.mean(budget_losses)), stopped)


def best_within(outcome: Outcome, budget: float) -> float:
    """The true score of the first frontier member within the budget, or else of the cheapest."""
    return next((score for score, tokens in outcome.frontier if tokens <= budget), outcome.frontier[-1][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first sweep's seed")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS)
    parser.add_argument("--method", action="append", choices=[*METHODS, "optuna"])
    arguments = parser.parse_args()
    methods: dict[str, Method] = {**METHODS, "optuna": Wilcoxon()}
    chosen = arguments.method or list(methods)
    if "optuna" in chosen and not find_spec("optuna"):
        chosen.remove("optuna")
        print("Install the `bench` extra to compare with Optuna's WilcoxonPruner.\n")
    print("| Scenario | Method | Saving | Window 32 | Points lost | Lost on a budget | Leaps stopped |")
    print("| --- " * 7 + "|")
    seeds = range(arguments.seed, arguments.seed + arguments.sweeps)
    for name in arguments.scenario or SCENARIOS:
        for label in chosen:
            result = measure(SCENARIOS[name], methods[label], seeds)
            savings = " | ".join(f"{saving:.2f}" for saving in result.savings)
            loss = f"{result.loss:.2f} ± {result.loss_error:.2f}"
            budget_loss = f"{result.budget_loss:.2f}" if SCENARIOS[name].cost_spread else ""
            print(
                f"| {name} | {label} | {savings} | {loss} | {budget_loss} | {result.leaps_stopped:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
