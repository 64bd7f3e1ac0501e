"""A whole sweep with `goal=cheaper`, on two priced models."""

import re

import pytest

from meta_harness.archive.reader import Archive
from tests.support.lab import colour_of, with_proposer
from tests.support.provider import Say

MODELS = ("model.name=claude-sonnet-5-6", "models.cheap.name=claude-haiku-5-5")
PRICES = ("model.price.input=10", "model.price.output=10", "model.price.cache_read=5")
PRICES += ("models.cheap.price.input=1", "models.cheap.price.output=1")
ONLY_CHEAP = """Name: only-cheap
Hypothesis: the cheap model will do.

File: harness.py
```python
class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        return self.ctx.model(problem, model="cheap").text
```
"""


def model(seen):
    """The cheap one is always right on the search items, and elsewhere only when it has examples."""
    number = int(re.findall(r"object (\d+)", seen.last or "object 0")[-1])
    is_cheap = "haiku" in seen.body["model"]
    is_lost = is_cheap and not seen.turn and number // 3000 != 2
    usage = {"input_tokens": 90, "output_tokens": 10}
    if not is_cheap:
        usage |= {"input_tokens": 50, "cache_read_input_tokens": 40}
    return Say("no idea" if is_lost else colour_of(number), usage=usage)


def test_a_cascade_is_confirmed_and_a_proposal_that_fits_the_search_items_is_not_picked(lab):
    lab.provider.script = with_proposer(lambda seen: ONLY_CHEAP, model)
    task = lab.task(search=4, select=4, heldout=12)
    words = [*MODELS, *PRICES, "goal=cheaper", "margin=0.4", "controls=false"]
    words += [
        "proposer=reflect",
        "proposer.model.name=claude-opus-5-6",
        "iterations=1",
        "proposals=1",
        "tune=0",
    ]

    said = lab.cli("run", task, "--harness", "cascade", "--harness", "few_shot", *words, "--out", "sweep")

    archive = Archive("sweep")
    result = archive.result()
    assert "12 held-out items are too few" in said.stderr and "Verdict: cheaper" in said.stdout
    assert (result.winner, result.baseline) == ("0000-cascade", "0001-few_shot")
    assert [c.lead for c in archive.candidates()] == ["held", None, "lost"]
    assert (result.saving.share, result.saving.as_billed.gain) == pytest.approx((0.8, 0.75))
    asked = next(seen for seen in lab.provider.seen if "opus" in seen.body["model"])
    assert "scores 1 at $0.0010 per item" in asked.system and "at least 0.6" in asked.system
    assert "20% of the baseline's cost" in asked.prompt and "lower its cost" in asked.prompt
    assert lab.json("reproduce", "sweep")["reproduced"]
    assert "frozen" in lab.cli("resume", "sweep", "goal=higher", status=2).stderr

    (moved,) = lab.json("transfer", "sweep", "models.cheap.price.input=20", "--out", "moved")
    assert moved["saving"] < 0 and moved["verdict"] == "no evidence"
