import asyncio

import pytest

from meta_harness.archive.reader import Archive
from scripts.benchmarks.side_by_side.arms import ARMS, Experiment
from scripts.benchmarks.side_by_side.report import best_scores, curves_in, markdown_table
from tests.support.lab import asking, drafting, harness_source, with_proposer

CAREFUL, CARELESS = harness_source(asking("carefully")), harness_source(asking("quickly"))


def proposing(seen):
    """`agent` and GEPA find the harness that is always right, and `reflect` does not."""
    if seen.body.get("tools"):
        return drafting(lambda iteration: {"careful": CAREFUL})(seen)
    if "Current Component" in seen.prompt:
        return f"```python\n{CAREFUL}```"
    return f"Name: quick\nHypothesis: Hurry.\n\nFile: harness.py\n```python\n{CARELESS}```"


def test_the_arms_share_splits_count_calls_alike_and_cannot_run_once_heldout_is_open(lab):
    lab.provider.script = with_proposer(proposing)
    config, folder = lab.folder / "config.yaml", lab.folder / "experiment"
    sources = f"tasks: [{lab.task(select=6)}]\nharnesses: [{lab.harness('relay')}]\n"
    config.write_text(f"{sources}iterations: 1\nproposals: 1\ncontrols: false\nrace: false\n")
    experiment = Experiment(folder, config, [])

    with pytest.raises(SystemExit, match="have not ended"):
        asyncio.run(experiment.open_heldout())
    for name in ARMS:
        before = len(lab.provider.seen)
        asyncio.run(experiment.run_arm(name, None))
        calls = sum("opus" not in seen.body["model"] for seen in lab.provider.seen[before:])
        assert not Archive(folder / name).tasks[0].splits["heldout"]
        assert calls >= 18 and _final_calls(folder, name) == calls
    assert not any("object 120" in seen.prompt for seen in lab.provider.seen)
    assert not any("object 900" in seen.prompt for seen in lab.provider.seen if "opus" in seen.body["model"])
    asyncio.run(experiment.open_heldout())

    table = markdown_table(folder)
    assert "| Held-out score | 1.000 | 0.333 | 1.000 |" in table
    assert "| Held-out score with blank replies | 0.000 | 0.000 | 0.000 |" in table
    assert "| +0.000 (" in table and "| -0.667 (" in table
    # GEPA: six select items for each harness, and three search items for each in between.
    assert curves_in(folder)["gepa"] == [(6, pytest.approx(1 / 3)), (18, 1), (18, 1)]
    with pytest.raises(SystemExit, match="no arm may run again"):
        asyncio.run(experiment.run_arm("agent", None))


def _final_calls(folder, name):
    return best_scores(Archive(folder / name))[-1].calls
