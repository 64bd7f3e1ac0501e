"""The proposer's model answers the brief with a refusal."""

import pytest

from meta_harness import MetaHarnessError, resume
from tests.support.lab import asking, drafting, harness_source, with_proposer
from tests.support.provider import Say

CAREFUL = harness_source(asking("carefully"))
WILLING = {
    "agent": drafting(lambda iteration: {"careful": CAREFUL}),
    "reflect": lambda seen: f"Name: careful\nHypothesis: It helps.\n```python\n{CAREFUL}```",
}
REFUSAL = Say(stop="refusal", edit=lambda body: body.update(stop_details={"category": "frontier_llm"}))
SMALL = {"iterations": 1, "proposals": 1, "controls": False, "out": "sweep"}


@pytest.mark.parametrize(
    ("proposer", "change"), [("agent", ["proposer.model.name=claude-opus-5-5"]), ("reflect", [])]
)
def test_the_sweep_fails_by_name_and_a_resume_asks_again_or_asks_another_model(lab, proposer, change):
    lab.provider.script = with_proposer(lambda seen: REFUSAL)

    with pytest.raises(
        MetaHarnessError, match=r"(?s)a refusal\. frontier_llm.*proposer.model.name="
    ) as raised:
        lab.optimize(lab.task(search=3, heldout=0), lab.harness("relay"), proposer=proposer, **SMALL)

    assert raised.value.exit_status == 1
    assert sum("opus" in seen.body["model"] for seen in lab.provider.seen) == 1
    lab.provider.script = with_proposer(WILLING[proposer])
    assert resume("sweep", overrides=change).candidates.score.max() == 1
