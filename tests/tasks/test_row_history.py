"""Rows with files of their own keep their splits when a task is loaded again, as `rescore` and `--from` load it."""

import os

import pytest

from meta_harness import Task
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory, placed_items


def reloaded(task, earlier):
    return load_task(task, seed=7, history=RowHistory(tuple(placed_items([earlier])), keeps_ids=True))


@pytest.mark.slow
def test_the_bundled_logs_keep_their_places_under_another_seed():
    before = load_task("logs")
    after = reloaded("logs", before)
    assert (after.splits, after.item_files) == (before.splits, before.item_files)


@pytest.mark.parametrize("inline", [True, False])
def test_one_question_about_many_files_is_followed_by_the_files(inline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(30):
        (tmp_path / f"{number}.txt").write_text(f"log {number}")
    files = [{"a.txt": f"log {n}"} if inline else f"{n}.txt" for n in range(30)]
    rows = [{"q": "Is there an error?", "a": "no", "files": own} for own in files]
    keys = {"description": "Look.", "input": "q", "target": "a", "item_files": "files"}
    first = Task(rows, **keys)
    mended = Task([row | {"a": "yes"} for row in reversed(rows)], **keys)

    before = load_task(os.fspath(first))

    assert before.splits["heldout"]
    assert reloaded(os.fspath(mended), before).item_files == before.item_files
