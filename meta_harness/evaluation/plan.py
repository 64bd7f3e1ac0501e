"""Estimates what a sweep will cost, and fits it to its budget before the first call.

What a judge costs is in the ledger but in no candidate's figures, so it is estimated apart.
"""

from collections.abc import Sequence
from statistics import fmean

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.environments.registry import environment_class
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
TURNS, TURN = (
    25,
    Usage(input_tokens=38_000, cache_read_tokens=35_600, cache_write_tokens=2_400, output_tokens=600),
)
"""A guess at one iteration of a coding agent, used until the sweep has figures of its own."""
TOOL_TURNS, TOOL_TURN = 6, Usage(input_tokens=3_000, output_tokens=150)
"""The same for one item of a task with tools."""
UNITS = ("usd", "tokens", "calls")

INSTRUCTIONS, ANSWER, GRADE = 300, 300, 60
"""Guesses in tokens: the judge's fixed prompt, an answer with its logs, and one criterion's grade."""
BYTES_PER_TOKEN = 5


class Plan(Record):
    iterations: int | None
    proposing: Spend
    scoring: Spend
    verdict: Spend
    budget: Budget

    def __str__(self) -> str:
        caps = ", ".join(f"budget.{unit}={cap:.10g}" for unit, cap in self.budget if cap is not None)
        parts = {"proposing": self.proposing, "scoring": self.scoring, "the verdict": self.verdict}
        shares = "; ".join(f"{name} {in_words(spend)}" for name, spend in parts.items() if spend.calls)
        extent = "" if self.iterations is None else f"about {counted(self.iterations, 'iteration')}; "
        return f"Estimated plan for {caps or 'no budget'}: {extent}{shares}."


def make_plan(settings: Settings, tasks: Sequence[Task], starting: int, command: Command = "run") -> Plan:
    """Assumes that a harness makes one call an item, with eight examples in its prompt, or several with tools."""
    prices = Prices(settings.model)

    def on(split: Split) -> Spend:
        costs = (_typical_item(task, settings, prices) * len(task.splits[split]) for task in tasks)
        return sum(costs, guess_judging(settings, tasks, split)) * settings.trials

    first, nothing = on("heldout" if command == "transfer" else "search") * starting, Spend()
    if command != "run":
        return Plan(
            iterations=None, proposing=nothing, scoring=first, verdict=nothing, budget=settings.budget
        )
    choosing = (on("select") if on("select").calls else on("search")) * settings.winner.finalists
    verdict = kept_back(on("heldout") * 2, choosing + on("heldout") + on("search"), settings.budget)
    proposing, scoring = guess_proposing(settings), on("search") * settings.proposals
    iterations = settings.iterations
    for unit in UNITS:
        if (cap := getattr(settings.budget, unit)) is not None and (
            each := getattr(proposing + scoring, unit)
        ):
            iterations = max(0, min(iterations, int((cap - getattr(first + verdict, unit)) / each)))
    return Plan(
        iterations=iterations,
        proposing=proposing * iterations,
        scoring=first + scoring * iterations,
        verdict=verdict,
        budget=settings.budget,
    )


def _typical_item(task: Task, settings: Settings, prices: Prices) -> Spend:
    acts = environment_class(task) is not None
    return prices.cost(TOOL_TURN) * TOOL_TURNS if acts else prices.cost(_typical_call(task, settings))


def _typical_call(task: Task, settings: Settings) -> Usage:
    items = task.splits["search"]
    row = fmean([len(f"{item.input}{item.target or ''}".encode()) for item in items] or [0])
    fixed = len(" ".join((task.spec.description, *task.spec.labels)).encode())
    return Usage(input_tokens=int((fixed + 9 * row) / 3), output_tokens=min(settings.model.max_tokens, 300))


def guess_proposing(settings: Settings) -> Spend:
    model = settings.proposer.model
    if not model or not groups.proposer_traits(settings.proposer.kind).uses_model:
        return Spend()
    return Prices(model).cost(TURN) * min(TURNS, settings.proposer.turns)


def allowance(settings: Settings) -> float | None:
    """The cost limit for one iteration's proposing: as set, or else four times what a typical one costs."""
    if settings.proposer.usd or not settings.proposer.model:
        return settings.proposer.usd
    return 4 * TURNS * Prices(settings.proposer.model).cost(TURN).usd or None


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
        input_tokens=INSTRUCTIONS + ANSWER + int((fixed + row) / 3),
        output_tokens=GRADE * (len(criteria) if isinstance(criteria, list) else 1),
    )
