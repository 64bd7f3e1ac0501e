"""Says beforehand whether the held-out items are enough for the verdict `cheaper`."""

from collections.abc import Sequence

from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task
from meta_harness.scorers.registry import scorer_class
from meta_harness.settings.composing import cost_unit

DISAGREEMENT = 0.1
"""The share of items on which a harness that is as good as the baseline is assumed to differ from it."""


def outlook(settings: Settings, tasks: Sequence[Task]) -> str:
    """Raises InputError for a margin that every harness would be within."""
    if settings.margin >= 1 and all(scorer_class(task.spec.scorer).scores_zero_to_one for task in tasks):
        raise InputError(
            f"margin={settings.margin:g} would allow any loss, since scores run from 0 to 1. "
            "For two points in a hundred, write margin=0.02."
        )
    power = power_to_show_margin(settings, tasks)
    if cost_unit(settings) == "usd":
        return power
    return (
        "Cost is counted in tokens, of whichever model. To count dollars, give every model a price above zero, as "
        f"in model.price.input= and model.price.output=.\n{power}"
    )


def power_to_show_margin(settings: Settings, tasks: Sequence[Task]) -> str:
    from meta_harness.stats.paired import Groups, provable_margin, scale_for_margin  # They load NumPy.

    splits = [task.splits["heldout"] for task in tasks if task.splits["heldout"]]
    if not splits:
        return "There is no held-out split, so the verdict will be `no evidence`."
    if not settings.margin:
        return "With margin=0, the verdict is `cheaper` only for a harness that also scores clearly better."
    grouped = [Groups.named([item.group for item in split]) for split in splits]
    sizes = [groups.effective_count for groups in grouped]
    items, count = sum(map(len, splits)), sum(groups.count for groups in grouped)
    held = counted(items, "held-out item") + (f" in {counted(count, 'group')}" if count < items else "")
    aim = f"to reliably rule out a loss beyond margin={settings.margin:g} in a right-or-wrong score"
    if tasks[0].spec.metric != "mean":
        aim += f" (that is for a mean; {tasks[0].spec.metric} may need more)"
    usual, least = (
        round(items * scale_for_margin(sizes, settings.margin, d) + 0.5) for d in (DISAGREEMENT, 0)
    )
    if items >= usual:
        return f"{held} are enough {aim}."
    alike = ", in groups like these," if count < items else ""
    advice = "Add rows and raise splits.heldout"
    if (margin := provable_margin(sizes, DISAGREEMENT)) < 0.5:
        advice += f", or set margin={margin + 0.005:.2f}"
    return (
        f"{held} {'is' if items == 1 else 'are'} too few {aim}{'' if items >= least else ', so expect `no evidence`'}. "
        f"It takes about {usual:,}{alike} for a harness that is as good as the baseline and differs "
        f"from it on one item in ten, and {least:,} if the two never differ. {advice}."
    )
