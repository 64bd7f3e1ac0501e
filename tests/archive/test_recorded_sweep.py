"""The committed sweep guards the format: every release has to open and replay it, unchanged."""

from pathlib import Path

from meta_harness import Sweep

RECORDED = Path(__file__).parents[2] / "traces/handbook"


def test_it_opens_whole_and_reproduces(lab):
    sweep = Sweep(RECORDED)

    checked = lab.json("reproduce", RECORDED)

    assert checked["reproduced"] and not lab.provider.seen
    assert sum(candidate["items"] for candidate in checked["candidates"]) == len(sweep.items) == 792
    assert sweep.result.winner == "0003-glossary"


def test_the_readme_quotes_its_verdict():
    readme = " ".join((RECORDED.parents[1] / "README.md").read_text().split())
    result = Sweep(RECORDED).result

    assert f"Verdict: {result.verdict} {result.summary.partition(' Its search score')[0]}" in readme
