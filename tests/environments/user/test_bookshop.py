"""The bundled task. Its tools and scorer run in this process, so that every item can be tried."""

import json
import runpy
from types import SimpleNamespace

import pytest

from meta_harness.tasks.bundled import bundled_root
from meta_harness.tasks.loading import load_task
from tests.environments.user.conftest import is_user
from tests.support.provider import Say

FOLDER = bundled_root("tasks") / "bookshop"


@pytest.fixture(scope="module")
def task():
    return load_task("bookshop")


@pytest.fixture
def scores(task, tmp_path, monkeypatch):
    """Score every item for an agent that makes `actions(row)` and says `words(row)`."""
    monkeypatch.chdir(tmp_path)
    tools, score = runpy.run_path(FOLDER / "tools.py"), runpy.run_path(FOLDER / "score.py")["score"]

    def one(item, actions, words):
        database = tmp_path / "shop.json"
        database.write_bytes(task.item_files[item.id]["shop.json"])
        for action in actions(item.row):
            tools[action["name"]](**action["arguments"])
        said = [{"role": "assistant", "content": words(item.row)}]
        final = SimpleNamespace(row=item.row, files={"shop.json": database.read_bytes()}, conversation=said)
        return score("", final)["score"]

    return lambda actions, words: [
        one(item, actions, words) for items in task.splits.values() for item in items
    ]


def right_words(row):
    return f"That is ${' and '.join(row['must_say'])}."


def test_the_rows_are_those_of_the_script_and_fill_the_splits(task):
    script = runpy.run_path(FOLDER.parents[1] / "scripts/make_bookshop.py")
    assert script["rows_as_text"]() == (FOLDER / "conversations.jsonl").read_text()
    assert [len(items) for items in task.splits.values()] == [14, 40, 0, 100]
    assert task.notes == ()


def test_the_gold_actions_score_one_and_doing_nothing_scores_zero(scores):
    assert set(scores(lambda row: row["actions"], right_words)) == {1}
    assert set(scores(lambda row: [], lambda row: "Sorry, I cannot help.")) == {0}


def test_both_the_database_and_the_words_count(scores):
    assert sum(scores(lambda row: row["actions"], lambda row: "Done.")) == 22
    assert sum(scores(lambda row: [], right_words)) == 33

    def one_voucher_too_many(row):
        kept = next(name for name, order in row["final_orders"].items() if order["status"] != "cancelled")
        return [*row["actions"], {"name": "give_voucher", "arguments": {"order_id": kept}}]

    assert set(scores(one_voucher_too_many, right_words)) == {0}


def test_the_starting_harness_talks_and_uses_the_tools(lab):
    rows = [json.loads(line) for line in (FOLDER / "conversations.jsonl").read_text().splitlines()]

    def script(seen):
        if is_user(seen):
            number = next(n for n, row in enumerate(rows) if row["instructions"] in seen.system)
            return f"I am case {number}." if seen.last == "Who are you?" else "[END]"
        if not seen.turn:
            return "Who are you?"
        row = rows[int(seen.prompt.partition("I am case ")[2].partition(".")[0])]
        calls = [(action["name"], action["arguments"]) for action in row["actions"]]
        return Say(calls=calls) if calls and seen.turn == 1 else right_words(row)

    lab.provider.script = script
    sweep = lab.evaluate("bookshop", [], "splits.search=4")
    assert list(sweep.candidates.score) == [1]
