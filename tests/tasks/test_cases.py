"""Each sample file goes from `init` to a score with no code written."""

import gzip
import json
from pathlib import Path

import pytest

from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import write_task

FILES = Path(__file__).parent / "cases/files"
NAMED = {"input": ["text"], "target": "label", "columns": ["text", "label"]}
CASES = {
    "accepted.jsonl": ({"input": ["question"], "target": "answer"}, "exact"),
    "by_split.json": (NAMED, "exact"),
    "chat.jsonl": ({"input": ["messages"], "target": None}, "exact"),
    "choices.jsonl": ({"input": ["question"], "target": "answer"}, "choice"),
    "decimal_comma.xlsx": ({"input": ["q"], "target": "a"}, "number"),
    "indented.jsonl": ({"input": ["prompt"], "target": "solution"}, "python_tests"),
    "lettered.json": ({"input": ["input"], "target": "target"}, "choice"),
    "nested.jsonl": ({"input": ["context", "question"], "target": "answers.text"}, "token_f1"),
    "no_header.tsv": (NAMED, "exact"),
    "objects.jsonl": ({"input": ["text"], "target": "fields"}, "json"),
    "percent.xlsx": ({"input": ["q"], "target": "a"}, "number"),
    "saved_by_pandas.csv": ({"input": ["q"], "target": "a"}, "label_set"),
    "similarity.csv": ({"input": ["first", "second"], "target": "score"}, "number"),
}


def test_every_file_is_a_case():
    assert {path.name for path in FILES.iterdir()} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_a_gzipped_file_gives_the_same_task(tmp_path, name):
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress((FILES / name).read_bytes()))
    plain, unpacked = (
        write_task(tmp_path / place / "t", data=data, **CASES[name][0])
        for place, data in (("a", FILES / name), ("b", packed))
    )
    assert (plain.spec.scorer, plain.spec) == (CASES[name][1], unpacked.spec)
    assert repr(plain.splits) == repr(unpacked.splits).replace(".gz", "")


@pytest.mark.parametrize("name", CASES)
def test_a_model_that_knows_the_answers_gets_full_marks(lab, name):
    keys, scorer = CASES[name]
    flags = [word for column in keys["input"] for word in ("--input", column)]
    flags += ["--target", keys["target"]] if keys["target"] else []
    flags += ["--columns", ",".join(keys["columns"])] if "columns" in keys else []
    said = lab.cli("init", "task", "--data", FILES / name, *flags).stdout
    assert f"Picked `scorer: {scorer}`, because" in said
    assert ("`metric: spearman`" in said) == (name == "similarity.csv")

    search = load_task("task").splits["search"]

    def knows(seen):
        if name == "chat.jsonl":
            (item,) = search
            turns = [turn["content"] for turn in json.loads(item.input) if turn["role"] != "system"]
            return item.target if seen.prompt == "\n".join(turns) else "The turns did not arrive."
        return "Answer: " + next((item.right_answers[-1] for item in search if item.input in seen.last), "?")

    lab.provider.script = knows
    assert lab.evaluate("task", "zero_shot").candidates.score[0] == pytest.approx(1)
