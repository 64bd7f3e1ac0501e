import json

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.bundled import bundled_root, locate
from meta_harness.tasks.loading import load_task
from tests.support.scoring import text_grade


def test_a_path_wins_over_a_bundled_name(tmp_path):
    (tmp_path / "tickets").mkdir()
    assert locate("tasks", "tickets", base=tmp_path) == bundled_root("tasks") / "tickets"
    (tmp_path / "tickets/task.yaml").touch()
    assert locate("tasks", "tickets", base=tmp_path) == tmp_path / "tickets"


def test_the_marker_file_stands_for_its_folder(tmp_path):
    (tmp_path / "harness.py").touch()
    assert locate("candidates", tmp_path / "harness.py") == tmp_path
    with pytest.raises(InputError, match=r"has no task\.yaml"):
        locate("tasks", tmp_path)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'tickets'"):
        locate("tasks", "tikets")


def test_tickets_is_ready_to_run():
    task = load_task("tickets")
    assert [len(items) for items in task.splits.values()] == [66, 50, 24, 100]
    assert len(task.spec.labels) == 8
    assert task.notes == ()


def test_a_task_without_data_asks_for_a_copy():
    with pytest.raises(InputError, match="--data PATH"):
        load_task("uspto")


@pytest.mark.parametrize(
    ("name", "row", "right", "wrong"),
    [
        ("symptom2disease", {"question": "Achoo.", "answer": "sniffles"}, "Sniffles.", "flu"),
        ("symptom2disease", {"input_text": "Achoo.", "output_text": "sniffles"}, "sniffles", "flu"),
        ("banking77", {"text": "Gone!", "category": "money_gone?"}, "money gone", "money"),
        ("uspto", {"question": "CCOC", "target": "CCO.CI"}, "CI.CCO", "ci.cco"),
        ("lawbench", {"question": "事实:略", "answer": "罪名:甲、乙;丙"}, "[罪名]丙;甲、乙<eoa>", "丙"),
    ],
)
def test_a_bundled_definition_reads_its_columns_and_scores_its_answers(tmp_path, name, row, right, wrong):
    (tmp_path / "d.jsonl").write_text(json.dumps(row))
    task = load_task(name, data=tmp_path / "d.jsonl")
    (item,) = task.splits["search"]
    assert [text_grade(answer, item, task.spec).score for answer in (right, wrong)] == [1, 0]
