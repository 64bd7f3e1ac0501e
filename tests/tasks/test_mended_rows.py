"""A row keeps its split when a part of its input is mended, so that no seen row becomes a held-out one."""

import os

import pytest
from PIL import Image

from meta_harness import Task
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory, placed_items

QUESTIONS = [
    {"n": n, "q": f"Question {n}?", "options": [f"a{n}", f"b{n}", f"c{n}"], "y": n % 3} for n in range(60)
]
CHOICES = {"choices": "options", "choice_target": "index"}


def moved_rows(rows, mend, **keys):
    def load(rows, **options):
        task = Task(rows, description="Answer.", input="q", target="y", **keys)
        return load_task(os.fspath(task), **options)

    before = load(rows)
    history = RowHistory(tuple(placed_items([before])))
    after = load([row | mend(row) for row in reversed(rows)], history=history, seed=1)
    old, new = ({item.row["n"]: split for split, item in placed_items([task])} for task in (before, after))
    return {n for n in old if old[n] != new.get(n)}


@pytest.mark.parametrize(
    "mend",
    [
        lambda row: {"options": row["options"][::-1], "y": 2 - row["y"]},
        lambda row: {"options": ["mended", *row["options"][1:]]},
    ],
)
def test_a_question_keeps_its_split_when_its_options_change(mend):
    assert not moved_rows(QUESTIONS, mend, **CHOICES)


def test_rows_with_one_question_are_told_apart_by_their_options():
    rows = [row | {"q": "Which is true?"} for row in QUESTIONS]
    assert not moved_rows(rows, lambda row: {"options": row["options"][::-1]}, **CHOICES)


def test_an_image_keeps_its_split_when_its_question_is_reworded():
    rows = [
        {"n": n, "q": "Total?", "scan": Image.new("RGB", (4, 4), (n, 0, 0)), "y": n % 2} for n in range(60)
    ]
    assert not moved_rows(rows, lambda row: {"q": "How much is due?"}, images="scan")
