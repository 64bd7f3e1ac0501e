"""Puts a result into a few sentences."""

import math
from collections.abc import Iterator

from meta_harness.records.calls import dollars
from meta_harness.records.candidate import Difference, Verdict, cost_in_words
from meta_harness.records.plain import counted
from meta_harness.records.result import Measured, Result, Saving

CONCLUSIONS: dict[Verdict, str] = {
    "better": "so it is better",
    "worse": "so it is worse",
    "no evidence": "which is no evidence of a difference",
}


def summary_of(result: Result, measured: Difference, winner: Measured, baseline: Measured) -> str:
    if result.saving:
        return " ".join(_sentences_on_saving(result, result.saving, measured, winner, baseline))
    return f"{_sentence_on_gain(result, measured, winner, baseline)} {_sentence_on_cost(result, winner, baseline)}"


def _score_and_items(result: Result, winner: Measured) -> str:
    noun = "held-out item" if result.split == "heldout" else "search item"
    return f"{winner.score:.3f} on {counted(result.items, noun)}"


def _against_baseline(result: Result, measured: Difference, winner: Measured, baseline: Measured) -> str:
    prefix = "Exploratory: " if result.exploratory else ""
    return (
        f"{prefix}{result.winner} scored {_score_and_items(result, winner)} against {baseline.score:.3f} for "
        f"the baseline {result.baseline}, a gain of {measured}"
    )


def _sentence_on_gain(result: Result, measured: Difference, winner: Measured, baseline: Measured) -> str:
    if result.winner == result.baseline:
        where = _score_and_items(result, winner)
        return f"The baseline {result.baseline} is still the winner, with {where}: there is no evidence of a gain."
    conclusion = CONCLUSIONS[result.verdict]
    if result.verdict != measured.verdict:
        conclusion = "but the items that stayed unscored could undo that, so it is no evidence"
    if result.split == "search":
        conclusion = "but those items chose it, so that is no evidence"
    return f"{_against_baseline(result, measured, winner, baseline)}, {conclusion}."


def _sentence_on_cost(result: Result, winner: Measured, baseline: Measured) -> str:
    ours, theirs = (f"{m.tokens_per_item:.0f} tokens ({dollars(m.usd_per_item)})" for m in (winner, baseline))
    cost = f"uses {ours} per item"
    if result.winner != result.baseline:
        cost += f" against the baseline's {theirs}"
    if result.gap is None:
        return f"It {cost}."
    return (
        f"Its search score was {winner.score + result.gap:.3f} (a gap of {result.gap:+.3f}), and it {cost}."
    )


def _sentences_on_saving(
    result: Result, saving: Saving, measured: Difference, winner: Measured, baseline: Measured
) -> Iterator[str]:
    ours, theirs = (cost_in_words(cost, saving.unit) for cost in (saving.winner, saving.baseline))
    if result.winner == result.baseline:
        yield (
            f"The baseline {result.baseline} is still the winner, with {_score_and_items(result, winner)} at "
            f"{theirs} per item: there is no evidence of a saving."
        )
        return
    yield f"{_against_baseline(result, measured, winner, baseline)}."
    yield f"It costs {ours} per item against {theirs}, a saving of {_share(saving.share, saving.interval)}."
    if billed := saving.as_billed:
        yield (
            "That leaves out the provider's cache; as the calls were billed, the saving is "
            f"{_share(billed.gain, billed.interval)}."
        )
    yield _conclusion_on_saving(result, saving, measured)
    if saving.learning > 0 and saving.share > 0:
        items = math.ceil(saving.learning / (saving.baseline - saving.winner))
        yield (
            f"Its learning costs {cost_in_words(saving.learning, saving.unit)} more than the baseline's, once, "
            f"which the saving repays after {items:,} item{'s' if items > 1 else ''}."
        )


def _conclusion_on_saving(result: Result, saving: Saving, measured: Difference) -> str:
    margin = result.margin or 0
    loss = f"loss beyond the margin of {margin:g}"
    if result.split == "search":
        return "Those items chose it, so that is no evidence."
    if result.verdict == "cheaper":
        return f"A {loss} is ruled out and the cost is clearly lower, so it is cheaper."
    if result.verdict == "worse":
        return f"That is a {loss}, so it is worse."
    if measured.low <= -margin <= measured.high:
        return f"A {loss} is not ruled out, so there is no evidence of the same quality for less."
    if measured.low > -margin and not saving.is_clear:
        return (
            f"A {loss} is ruled out, but the cost is not clearly lower, so there is no evidence of a saving."
        )
    return "The items that stayed unscored could undo that, so it is no evidence."


def _share(share: float, interval: tuple[float, float]) -> str:
    return f"{share:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"
