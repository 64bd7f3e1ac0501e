"""Estimates what a sweep will cost, and fits it to its budget before the first call."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from meta_harness.evaluation.guesses import TURN, guess_proposing, guess_scoring
from meta_harness.evaluation.power import outlook
from meta_harness.models.prices import Prices
from meta_harness.records.base import Record
from meta_harness.records.calls import Spend, in_words
from meta_harness.records.manifest import Command
from meta_harness.records.plain import counted
from meta_harness.records.settings import Budget, Settings
from meta_harness.records.task import Split, Task
from meta_harness.settings import groups

EXTRAS_SHARE = 0.15
"""The most of a cap that is kept back for what a verdict can do without: selection, frontier, controls."""
ALLOWED_TURNS = 100
"""By default, an iteration's proposing may cost as much as this many typical turns."""
SHORTEST_ITERATION = 0.2
"""The first iteration is tried if the budget has room for this share of a typical one."""
CHECKED_SHARE = 0.5
"""A guess at the share of proposals whose lead is checked on the select items."""
LEANEST_HARNESS = 0.2
"""A sweep is refused only if it would not fit even with harnesses that cost this share of a typical one."""
MOST_PARALLEL, GENERATIONS = 4, 4
"""Iterations run at once only as far as this many generations are left, each able to build on the last."""
MOST_TUNED, TUNING_SHARE = 4, 0.25
"""By default, tuning a leader may cost this share of one iteration's proposing."""
NOTABLE_CHANGE = 1.5
"""A plan is shown again if the cost of scoring turns out to be this many times higher or lower."""
UNITS = ("usd", "tokens", "calls")


class Plan(Record):
    iterations: int | None
    parallel: int = 1
    tuning: int = 0
    proposing: Spend
    scoring: Spend
    verdict: Spend
    budget: Budget
    basis: str
    shortfall: str = ""
    """Why the budget buys no iteration, if it buys none."""
    power: str = ""
    """With `goal=cheaper`, what a cost is, and whether the held-out items are enough for the verdict."""

    def __str__(self) -> str:
        caps = ", ".join(f"budget.{unit}={cap:.10g}" for unit, cap in self.budget if cap is not None)
        parts = {"proposing": self.proposing, "scoring": self.scoring, "the verdict": self.verdict}
        shares = "; ".join(f"{name} {in_words(spend)}" for name, spend in parts.items() if spend.calls)
        extent = ""
        if self.iterations is not None:
            at_once = f", {self.parallel} at once" if self.parallel > 1 else ""
            tuned = f", {counted(self.tuning, 'setting')} tried for each new leader" if self.tuning else ""
            extent = f"about {counted(self.iterations, 'iteration')}{at_once}{tuned}; "
        plan = f"Estimated plan for {caps or 'no budget'}: {extent}{shares}. It rests on {self.basis}."
        return f"{plan}\n{self.power}".strip()

    def differs_from(self, other: "Plan") -> bool:
        """Whether somebody who has read the other plan should be shown this one."""
        if (self.iterations, self.parallel) != (other.iterations, other.parallel):
            return True
        unit = "usd" if self.scoring.usd or other.scoring.usd else "tokens"
        low, high = sorted(getattr(plan.scoring, unit) for plan in (self, other))
        return bool(high > NOTABLE_CHANGE * low)


class MeasuredCosts(NamedTuple):
    on: Callable[[Split], Spend]
    """What scoring one candidate on a split costs."""
    basis: str
    """Where the figures come from, in words."""


def make_plan(
    settings: Settings,
    tasks: Sequence[Task],
    starting: int,
    command: Command = "run",
    measured: MeasuredCosts | None = None,
) -> Plan:
    """`starting` is the number of starting harnesses. Without `measured` costs, those of scoring are guessed."""
    on, basis = measured or MeasuredCosts(
        partial(guess_scoring, settings, tasks), "a guess at an item's cost"
    )
    first, nothing = on("heldout" if command == "transfer" else "search") * starting, Spend()
    power = outlook(settings, tasks) if settings.goal == "cheaper" and command != "evaluate" else ""
    if command != "run":
        return Plan(
            basis=basis,
            power=power,
            iterations=None,
            proposing=nothing,
            scoring=first,
            verdict=nothing,
            budget=settings.budget,
        )
    choosing = (on("select") if on("select").calls else on("search")) * settings.winner.finalists
    verdict = kept_back(on("heldout") * 2, choosing + on("heldout") + on("search"), settings.budget)
    proposing = guess_proposing(settings)
    scoring = (on("search") + on("select") * CHECKED_SHARE) * settings.proposals
    iterations = settings.iterations
    for unit in UNITS:
        if (cap := getattr(settings.budget, unit)) is not None and (
            each := getattr(proposing + scoring, unit)
        ):
            iterations = max(0, min(iterations, int((cap - getattr(first + verdict, unit)) / each)))
    shortfall = _shortfall(settings, first + on("search") + on("heldout") * 2)
    if not shortfall:
        iterations = max(iterations, min(settings.iterations, 1))
    return Plan(
        basis=basis,
        shortfall=shortfall,
        power=power,
        iterations=iterations,
        parallel=_parallel_for(settings, iterations),
        tuning=tuning(settings, tasks, on("search")),
        proposing=proposing * iterations,
        scoring=first + scoring * iterations,
        verdict=verdict,
        budget=settings.budget,
    )


def _shortfall(settings: Settings, scoring: Spend) -> str:
    """A harness may cost far less than is guessed, so only a share of `scoring` is counted."""
    proposing = guess_proposing(settings)
    least = proposing + scoring * LEANEST_HARNESS
    for unit in UNITS if settings.iterations and proposing.calls else ():
        if (cap := getattr(settings.budget, unit)) is not None and getattr(least, unit) > cap:
            return (
                f"budget.{unit}={cap:.10g} buys no iteration, so nothing was spent. One iteration and the verdict "
                f"need about {in_words(proposing + scoring)}. Raise the cap, or choose a cheaper proposer, such as "
                "proposer=reflect or a lower proposer.turns."
            )
    return ""


def _parallel_for(settings: Settings, iterations: int) -> int:
    if settings.proposer.parallel:
        return settings.proposer.parallel
    if not groups.proposer_traits(settings.proposer.kind).parallel or _uses_own_cores(settings):
        return 1
    if settings.stop.target is not None or settings.stop.plateau:
        return (
            1  # The search may end after any iteration, and those begun beside it would be paid for in vain.
        )
    return max(1, min(MOST_PARALLEL, iterations // GENERATIONS))


def _uses_own_cores(settings: Settings) -> bool:
    """A local model costs nothing, but it is slow, and more calls at once do not make it faster."""
    return any(model.is_local for model in settings.all_models().values())


def tuning(settings: Settings, tasks: Sequence[Task], scoring: Spend | None = None) -> int:
    """Return how many settings of a new leader's options are tried. `scoring` is what one of them would cost."""
    if settings.tune is not None:
        return settings.tune
    proposing, scoring = guess_proposing(settings), scoring or guess_scoring(settings, tasks, "search")
    if not proposing.usd or not Prices(settings.model).known or _uses_own_cores(settings):
        return 0
    units = [unit for unit in UNITS if unit == "usd" or getattr(settings.budget, unit) is not None]
    counts = [TUNING_SHARE * getattr(proposing, u) / each for u in units if (each := getattr(scoring, u))]
    return int(min([MOST_TUNED, *counts]))


def allowance(settings: Settings) -> float | None:
    """The cost limit for one iteration's proposing: as set, or else far more than a typical one costs."""
    if settings.proposer.usd or not settings.proposer.model:
        return settings.proposer.usd
    return ALLOWED_TURNS * Prices(settings.proposer.model).cost(TURN).usd or None


def kept_back(needed: Spend, extras: Spend, budget: Budget) -> Spend:
    caps = [(getattr(budget, unit), getattr(extras, unit)) for unit in UNITS]
    return needed + extras * min(
        [1, *(EXTRAS_SHARE * cap / cost for cap, cost in caps if cap is not None and cost)]
    )
