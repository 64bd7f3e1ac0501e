"""What a proposer is told about a task whose passages are a resource."""

from dataclasses import replace

import pytest

from meta_harness import Task
from meta_harness.proposers.digest.samples import is_small_open_book, passages_text, train_rows
from meta_harness.records.resource import PASSAGES, Resource
from tests.archive.written_sweep import task

FIRST_PASSAGE = """
import json


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        first = json.loads(open("passages.jsonl").readline())["text"]
        return self.ctx.model(f"{first} {problem}").text
"""


@pytest.fixture
def brief(lab):
    lab.provider.script = lambda seen: "nobody"
    keepers = {"Anchor": "Ada Pike", "Bell": "Bo Finch", "Cove": "Cy Marsh"}
    rows = [
        {"q": f"Who keeps the {inn}{now}?", "a": keeper, "p": f"The {inn} is kept by {keeper.upper()}."}
        for now in ("", " now", " today")
        for inn, keeper in keepers.items()
    ]
    splits = {"train": rows[3:], "search": rows[:3]}
    open_book = Task(splits, description="Answer.", input="q", target="a", passages="p", scorer="token_f1")
    (start := lab.folder / "start").mkdir()
    (start / "harness.py").write_text(FIRST_PASSAGE)
    return lab.optimize(open_book, start, proposer="external").ask()


def test_failures_to_find_the_passage_are_told_from_failures_to_read_it(brief):
    headings = [line for line in brief.text.splitlines() if line.startswith("**") and "item" in line]

    assert headings == ["**2 items: no prompt holds the target**", "**1 item: the answer is wrong**"]


def test_the_brief_quotes_passages_and_does_not_take_the_harness_for_existing_code(brief):
    assert "passages.jsonl has 3 lines" in brief.text and "The Anchor is kept by" in brief.text
    assert "this is the whole file" in brief.text and "The Cove is kept by" in brief.text
    assert "A try takes at most 3 rows" in brief.text
    assert "its folder also holds, read-only: passages.jsonl" in brief.text
    assert "somebody's existing code" not in brief.text and "seconds each" not in brief.text


@pytest.mark.parametrize(("length", "shown"), [(10, 12), (199, 6), (5000, 3)])
def test_more_train_rows_are_quoted_if_they_are_short(length, shown):
    plain = task(train=20)
    plain.splits["train"] = tuple(i.model_copy(update={"input": "x" * length}) for i in plain.splits["train"])

    assert len(train_rows(plain)) == shown


def test_groups_are_explained_only_where_there_are_any(lab, brief):
    grouped = lab.optimize("handbook", "open_book", proposer="external", splits={"search": 8}).ask()

    assert "Related items form a group" in grouped.text
    assert "Related items form a group" not in brief.text


@pytest.mark.parametrize(("length", "is_small"), [(100, True), (10_000, False)])
def test_only_a_small_task_is_quoted_whole(tmp_path, length, is_small):
    (file := tmp_path / PASSAGES).write_text(f"{'x' * length}\n" * 3)
    open_book = replace(task(), resources=(Resource(PASSAGES, "", file),))

    assert is_small_open_book(open_book) == is_small
    assert len(passages_text(open_book)) < 1400
