"""Guesses at what scoring and proposing cost, for use until a sweep has figures of its own."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from meta_harness.archive.images import hashes_of
from meta_harness.environments.registry import environment_class
from meta_harness.models.images import typical_tokens
from meta_harness.models.prices import Prices
from meta_harness.records.base import to_json
from meta_harness.records.calls import Spend, Usage
from meta_harness.records.settings import Settings
from meta_harness.records.task import Split, Task
from meta_harness.scorers.registry import uses_judge
from meta_harness.settings import groups

TURN = Usage(input_tokens=38_000, cache_read_tokens=35_600, cache_write_tokens=2_400, output_tokens=600)
"""A guess at one turn of a coding agent whose turns have not been measured."""
SINGLE_CALL = Usage(input_tokens=6_000, output_tokens=1_500)
"""The same for a proposal that takes one call."""
INSTRUCTIONS, ANSWER, GRADE = 300, 300, 60
"""Guesses in tokens: the judge's fixed prompt, an answer with its logs, and one criterion's grade."""
USER_TURN, USER_TURNS = Usage(input_tokens=700, output_tokens=60), 6
"""Guesses at one reply of a simulated user, without its instructions, and at how many an item has."""
ROWS_WITH_IMAGES = 5
"""A typical prompt shows the images of the item and of four examples."""


def guess_scoring(
    settings: Settings, tasks: Sequence[Task], split: Split, measured: Mapping[str, Spend] | None = None
) -> Spend:
    """For one candidate in all trials. `measured` has what one item has really cost, by the task's name."""
    item_costs = {task.spec.name: typical_item(task, settings) for task in tasks} | dict(measured or {})
    costs = (item_costs[task.spec.name] * len(task.splits[split]) for task in tasks)
    return sum(costs, guess_judging(settings, tasks, split)) * settings.trials


def typical_item(task: Task, settings: Settings) -> Spend:
    """A harness is taken to make one call with eight examples in its prompt, unless it acts in an environment."""
    prices = Prices(settings.model)
    if environment := environment_class(task):
        return prices.cost(environment.typical_turn) * environment.typical_turns + typical_user(
            task, settings
        )
    return prices.cost(_typical_call(task, settings))


def typical_user(task: Task, settings: Settings) -> Spend:
    """Return what the simulated user's side of one conversation costs."""
    if not (task.spec.has_user and settings.user):
        return Spend()
    instructions = fmean([len(item.user.encode()) for item in task.splits["search"]] or [0])
    turn = USER_TURN.model_copy(update={"input_tokens": USER_TURN.input_tokens + int(instructions / 3)})
    return Prices(settings.user).cost(turn) * min(USER_TURNS, settings.limits.user_turns)


def _typical_call(task: Task, settings: Settings) -> Usage:
    items = task.splits["search"]
    row = fmean([len(f"{item.input}{item.target or ''}".encode()) for item in items] or [0])
    fixed = len(" ".join((task.spec.description, *task.spec.labels)).encode())
    prompt = int((fixed + 9 * row) / 3) + ROWS_WITH_IMAGES * _image_tokens(task)
    return Usage(input_tokens=prompt, output_tokens=min(settings.model.max_tokens, 300))


def guess_proposing(settings: Settings) -> Spend:
    model, traits = settings.proposer.model, groups.proposer_traits(settings.proposer.kind)
    if not model or not traits.uses_model:
        return Spend()
    if traits.single_call:
        typical = Prices(model).cost(SINGLE_CALL) * settings.proposals
    else:
        turn = Usage(**traits.turn) if traits.turn else TURN
        typical = Prices(model).cost(turn) * min(traits.turns, settings.proposer.turns)
    limit = settings.proposer.usd
    return typical * (limit / typical.usd) if limit and limit < typical.usd else typical


def guess_judging(settings: Settings, tasks: Sequence[Task], split: Split) -> Spend:
    """For one candidate in one trial, before any call has been made."""
    if not (model := settings.judge_on(split)):
        return Spend()
    prices = Prices(model)
    return sum(
        (prices.cost(typical_grading(task)) * len(task.splits[split]) for task in judged(tasks)), Spend()
    )


def judged(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if uses_judge(task)]


def typical_grading(task: Task) -> Usage:
    row = fmean([len(f"{item.input}{item.target or ''}".encode()) for item in task.splits["search"]] or [0])
    fixed = len(task.spec.description.encode()) + len(to_json(task.spec.scorer_options))
    criteria = task.spec.scorer_options["criteria"]
    return Usage(
        input_tokens=INSTRUCTIONS + ANSWER + int((fixed + row) / 3) + _image_tokens(task),
        output_tokens=GRADE * (len(criteria) if isinstance(criteria, list) else 1),
    )


def _image_tokens(task: Task) -> int:
    """Estimate the tokens of one item's images, from the first few items."""
    items = task.splits["search"][:10] if task.images else ()
    return round(fmean([sum(typical_tokens(task.images[h]) for h in hashes_of([i])) for i in items] or [0]))
