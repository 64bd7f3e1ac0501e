"""A hidden row is recognised by its question, its options, its user's turn or its tests alone."""

import os
import random

import pytest

from meta_harness import Task
from meta_harness.leakage.scan import Scan
from meta_harness.tasks.loading import load_task


def sentence(*seed):
    rng = random.Random(str(seed))
    return " ".join("".join(rng.choices("abcdefghiklmnoprstu", k=6)) for _ in range(7))


def row(n):
    turns = {"system": "Be brief and kind. " * 20, "user": sentence(n), "assistant": "ab"[n % 2]}
    return {
        "n": n,
        "question": sentence(n),
        "options": [sentence(n, place) for place in range(4)],
        "right": n % 4,
        "chat": [{"role": role, "content": text} for role, text in turns.items()],
        "test": f"assert f({sentence(n, 'given')!r})",
    }


CHOICES = {"input": "question", "target": "right", "choices": "options"}


@pytest.mark.parametrize(
    ("keys", "column"),
    [
        (CHOICES, "question"),
        (CHOICES, "options"),
        ({"input": "chat"}, "question"),
        ({"input": "question", "scorer": "python_tests"}, "test"),
    ],
)
def test_a_part_of_the_hidden_rows_is_refused_and_one_of_the_train_rows_is_not(keys, column):
    made = Task([row(n) for n in range(40)], description="Answer.", **keys)
    task = load_task(os.fspath(made))

    def finding(split):
        table = [row(item.row["n"])[column] for item in task.splits[split]]
        return Scan([task]).hidden_rows({"harness.py": f"TABLE = {table!r}".encode()})

    assert "from the select or heldout split" in finding("heldout")
    assert finding("train") is None
