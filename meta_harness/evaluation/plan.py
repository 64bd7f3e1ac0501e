"""Estimates what a sweep will cost, and fits it to its budget before the first call.

What a judge costs is in the ledger but in no candidate's figures, so it is estimated apart.
"""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from meta_harness.archive.images import hashes_of
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.power import outlook
from meta_harness.models.images import typical_tokens
from meta_harness.models.prices import Prices
from meta_harness.records.base import Record, to_json
from meta_harness.records.calls import Spend, Usage, in_words
from meta_harness.records.events import Replied
from meta_harness.records.manifest import Command
from meta_harness.records.plain import counted
from meta_harness.records.settings import Budget, Settings
from meta_harness.records.task import Split, Task
from meta_harness.scorers.registry import uses_judge
from meta_harness.settings import groups

EXTRAS_SHARE = 0.15
"""The most of a cap that is kept back for what a verdict can do without: selection, frontier, controls."""
TURN = Usage(input_tokens=38_000, cache_read_tokens=35_600, cache_write_tokens=2_400, output_tokens=600)
"""A guess at one turn of a coding agent, used until the sweep has figures of its own."""
SINGLE_CALL = Usage(input_tokens=6_000, output_tokens=1_500)
"""The same for a proposal that takes one call."""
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
ROWS_WITH_IMAGES = 5
"""A typical prompt shows the images of the item and of four examples."""
TOOL_TURNS, TOOL_TURN = 6, Usage(input_tokens=3_000, output_tokens=150)
"""The same for one item of a task with tools."""
UNITS = ("usd", "tokens", "calls")

INSTRUCTIONS, ANSWER, GRADE = 300, 300, 60
"""Guesses in tokens: the judge's fixed prompt, an answer with its logs, and one criterion's grade."""
BYTES_PER_TOKEN = 5


class Plan(Record):
    iterations: int | None
    parallel: int = 1
    tuning: int = 0
    proposing: Spend
    scoring: Spend
    verdict: Spend
    budget: Budget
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
        return f"Estimated plan for {caps or 'no budget'}: {extent}{shares}.\n{self.power}".strip()


def make_plan(settings: Settings, tasks: Sequence[Task], starting: int, command: Command = "run") -> Plan:
    """Assumes that a harness makes one call an item, with eight examples in its prompt, or several with tools."""
    on = partial(guess_scoring, settings, tasks)
    first, nothing = on("heldout" if command == "transfer" else "search") * starting, Spend()
    power = outlook(settings, tasks) if settings.goal == "cheaper" and command != "evaluate" else ""
    if command != "run":
        return Plan(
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
        shortfall=shortfall,
        power=power,
        iterations=iterations,
        parallel=_parallel_for(settings, iterations),
        tuning=tuning(settings, tasks),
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


def parallel(settings: Settings, tasks: Sequence[Task]) -> int:
    """Return how many iterations are proposed at once."""
    return make_plan(settings, tasks, starting=1).parallel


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
    return any(model.kind == "local" for model in settings.all_models().values())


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


def guess_scoring(settings: Settings, tasks: Sequence[Task], split: Split) -> Spend:
    """For one candidate in all trials, before any call has been made."""
    prices = Prices(settings.model)
    costs = (_typical_item(task, settings, prices) * len(task.splits[split]) for task in tasks)
    return sum(costs, guess_judging(settings, tasks, split)) * settings.trials


def _typical_item(task: Task, settings: Settings, prices: Prices) -> Spend:
    acts = environment_class(task) is not None
    return prices.cost(TOOL_TURN) * TOOL_TURNS if acts else prices.cost(_typical_call(task, settings))


def _typical_call(task: Task, settings: Settings) -> Usage:
    items = task.splits["search"]
    row = fmean([len(f"{item.input}{item.target or ''}".encode()) for item in items] or [0])
    fixed = len(" ".join((task.spec.description, *task.spec.labels)).encode())
    prompt = int((fixed + 9 * row) / 3) + ROWS_WITH_IMAGES * _image_tokens(task)
    return Usage(input_tokens=prompt, output_tokens=min(settings.model.max_tokens, 300))


def _image_tokens(task: Task) -> int:
    """Estimate the tokens of one item's images, from the first few items."""
    items = task.splits["search"][:10] if task.images else ()
    return round(fmean([sum(typical_tokens(task.images[h]) for h in hashes_of([i])) for i in items] or [0]))


def guess_proposing(settings: Settings) -> Spend:
    model, traits = settings.proposer.model, groups.proposer_traits(settings.proposer.kind)
    if not model or not traits.uses_model:
        return Spend()
    if traits.single_call:
        typical = Prices(model).cost(SINGLE_CALL) * settings.proposals
    else:
        typical = Prices(model).cost(TURN) * min(traits.turns, settings.proposer.turns)
    limit = settings.proposer.usd
    return typical * (limit / typical.usd) if limit and limit < typical.usd else typical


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


def guess_judging(settings: Settings, tasks: Sequence[Task], split: Split) -> Spend:
    """For one candidate in one trial, before any call has been made."""
    if not (model := settings.judge_on(split)):
        return Spend()
    prices = Prices(model)
    return sum((prices.cost(_guess(task)) * len(task.splits[split]) for task in _judged(tasks)), Spend())


class JudgingCosts:
    """Goes by the dearest calls so far, one for each search item: no candidate has cost more than those."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._settings = archive.manifest.settings
        self._measured: dict[str, tuple[int, Usage]] = {}

    def on(self, split: Split) -> Spend:
        """For one candidate, in all trials."""
        if not (model := self._settings.judge_on(split)):
            return Spend()
        prices, tasks = Prices(model), _judged(self._archive.tasks)
        costs = (prices.cost(self._usage(task)) * len(task.splits[split]) for task in tasks)
        return sum(costs, Spend()) * self._settings.trials

    def reservation(self) -> Spend:
        """What has to be free for the last held-out grade to be asked for."""
        if not (model := self._settings.judge_on("heldout")):
            return Spend()
        prompt = max(self._usage(task).input_tokens for task in _judged(self._archive.tasks))
        return Prices(model).at_most(prompt * BYTES_PER_TOKEN, model.max_tokens)

    def _usage(self, task: Task) -> Usage:
        name = task.spec.name
        trace = self._archive.judge_trace(name)
        size = trace.stat().st_size if trace.exists() else 0
        # Read again only once it has grown by a tenth, or a long sweep would spend its time here.
        if name not in self._measured or size > 1.1 * self._measured[name][0]:
            usages = sorted((e.reply.usage for e in read_events(trace, Replied)), key=lambda u: -u.tokens)
            dearest = usages[: len(task.splits["search"])] or [_guess(task)]
            self._measured[name] = (
                size,
                Usage(
                    input_tokens=round(fmean(usage.input_tokens for usage in dearest)),
                    output_tokens=round(fmean(usage.output_tokens for usage in dearest)),
                ),
            )
        return self._measured[name][1]


def _judged(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if uses_judge(task)]


def _guess(task: Task) -> Usage:
    row = fmean([len(f"{item.input}{item.target or ''}".encode()) for item in task.splits["search"]] or [0])
    fixed = len(task.spec.description.encode()) + len(to_json(task.spec.scorer_options))
    criteria = task.spec.scorer_options["criteria"]
    return Usage(
        input_tokens=INSTRUCTIONS + ANSWER + int((fixed + row) / 3) + _image_tokens(task),
        output_tokens=GRADE * (len(criteria) if isinstance(criteria, list) else 1),
    )
