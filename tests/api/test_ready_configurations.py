"""Each file in experiments/ at a tiny size, on made-up rows and scripted replies."""

import json
from pathlib import Path

import pytest

from tests.support.lab import asking, drafting, harness_source
from tests.support.machine import require_sandbox

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
TINY = ["splits.train=2", "splits.search=2", "splits.select=0", "splits.heldout=2"]
TINY += ["controls=false", "winner.finalists=1"]
COLUMNS = {
    "symptom2disease": ("question", "answer"),
    "uspto": ("question", "target"),
    "lawbench": ("question", "answer"),
    "gsm8k": ("question", "answer"),
    "banking77": ("text", "category"),
}
CLASSIFICATION = ["symptom2disease", "uspto", "lawbench"]


def data(lab, tasks):
    for task in tasks:
        rows = (dict(zip(COLUMNS[task], (f"{n}x {n}y {n}z", "7"), strict=True)) for n in range(12))
        (lab.folder / f"{task}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [word for task in tasks for word in ("--data", f"{task}.jsonl")]


@pytest.mark.parametrize(
    ("name", "tasks", "model", "sweeps"),
    [
        ("classification", CLASSIFICATION, "openai/gpt-oss-120b", 1),
        ("ablation", CLASSIFICATION, "openai/gpt-oss-120b", 3),
        ("math", ["gsm8k"], "openai/gpt-oss-20b", 1),
        ("terminal", [], "claude-haiku-5-5", 1),
    ],
)
def test_an_experiment_of_the_paper_runs_to_its_verdict(lab, name, tasks, model, sweeps):
    if name == "terminal":
        require_sandbox("bubblewrap")
    proposer = drafting(lambda n: {"careful": harness_source(asking("carefully"))})
    lab.provider.script = lambda seen: proposer(seen) if "This is iteration" in seen.prompt else "7"
    here = [f"model.base_url={lab.provider.url}/v1"] if tasks else []
    settings = [
        *TINY,
        *here,
        "stop.perfect=false",
        "proposer=agent",
        "iterations=1",
        "--harness",
        "zero_shot",
        "--out",
        "out",
    ]

    lab.cli("run", "--config", EXPERIMENTS / f"paper/{name}.yaml", *data(lab, tasks), *settings)

    results = [json.loads(path.read_text()) for path in lab.folder.glob("out/**/private/results/001.json")]
    assert [result["items"] for result in results] == [2 * max(len(tasks), 1)] * sweeps
    assert {seen.body["model"] for seen in lab.provider.seen} == {model, "claude-opus-5-6"}


def test_the_recorded_sweeps_configuration_starts(lab):
    tiny = [*TINY, "model=anthropic", "proposer=external", "--out", "out"]

    lab.cli("run", "--config", EXPERIMENTS / "open_book/handbook.yaml", *tiny)

    assert [candidate["id"] for candidate in lab.json("list", "out")] == ["0000-open_book"]
