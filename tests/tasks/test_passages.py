"""Open-book tasks: the question is the input, and the passages of all rows are one resource."""

import json

import pytest

from meta_harness import InputError, Task
from meta_harness.tasks.loading import load_task


def test_the_handbook_keeps_articles_whole_and_shows_no_passage_with_its_question():
    task = load_task("handbook")
    (resource,) = task.resources
    passages = [json.loads(line)["text"] for line in resource.path.read_text().splitlines()]
    items = [item for split in task.splits.values() for item in split]
    articles = [{item.row["article"] for item in split} for split in task.splits.values()]

    assert [len(split) for split in task.splits.values()] == [48, 56, 32, 96]
    assert sum(map(len, articles)) == len(set().union(*articles))
    assert passages == sorted({item.row["passage"] for item in items})
    assert all(item.target in item.row["passage"] and item.input == item.row["question"] for item in items)


def test_the_starting_harness_shows_the_model_the_passage(lab):
    lab.provider.script = lambda seen: "Old Bertram" if "nicknamed Old Bertram" in seen.last else "no idea"
    rows = [item.row for split in load_task("handbook").splits.values() for item in split]
    asked = [row for row in rows if row["answer"] in ("Old Bertram", "Biscuit")]
    keys = {"input": "question", "target": "answer", "passages": "passage", "scorer": "token_f1"}

    sweep = lab.evaluate(Task({"search": asked}, description="Answer.", **keys), "open_book")

    assert dict(zip(sweep.items.target, sweep.items.score, strict=True)) == {"Old Bertram": 1, "Biscuit": 0}
    assert lab.json("reproduce", sweep.path)["reproduced"]


@pytest.mark.parametrize(
    ("column", "words"), [("a", "could read every answer"), ("context", "no column 'context'")]
)
def test_a_wrong_column_of_passages_is_refused(column, words):
    with pytest.raises(InputError, match=words):
        Task([{"q": "Who?", "a": "I"}] * 2, description="Answer.", input="q", target="a", passages=column)


def test_a_resource_cannot_take_the_name_of_the_passages(lab):
    extra = "passages: text\nresources: {passages.jsonl: notes.txt}"
    with pytest.raises(InputError, match="overlaps another resource"):
        load_task(lab.task(extra=extra, files={"notes.txt": "Mine."}))
