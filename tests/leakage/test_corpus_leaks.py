import pytest

from meta_harness.api.launching.earlier import carry_over
from meta_harness.api.launching.launch import Launch, load_tasks
from meta_harness.archive.reader import Archive
from meta_harness.records.errors import InputError
from meta_harness.settings.composing import compose
from meta_harness.tasks.loading import load_task
from tests.tasks.test_corpus import solved, write


def task_with(lab, name, rows, corpus, columns="question"):
    (folder := lab.folder / name).mkdir()
    write(folder / "rows.jsonl", rows)
    write(folder / "corpus.jsonl", corpus)
    (folder / "task.yaml").write_text(
        f"description: Solve.\ndata: rows.jsonl\ninput: {columns}\ntarget: answer\nlabels: []\n"
        "corpus: corpus.jsonl\nsizes: {train: 0, search: 1, heldout: 3}\n"
    )
    return folder


def overlapping(lab):
    corpus = list(map(solved, range(10)))
    return task_with(lab, "a", corpus[:4], corpus), task_with(lab, "b", corpus[4:8], corpus)


def test_a_copy_of_one_input_column_is_left_out(lab):
    rows = [
        {**solved(n), "choices": solved(50 + n)["question"] * 2, "topic": "what is twice"} for n in range(4)
    ]
    wrapped = {**solved(0), "question": f"Solve this. {solved(0)['question']}"}
    task = task_with(lab, "t", rows, [*rows, wrapped, solved(9)], "[question, choices, topic]")
    assert load_task(task).spec.corpus == 1


def test_each_corpus_is_cleaned_against_every_task_and_a_frozen_one_is_refused(lab):
    folders, settings = overlapping(lab), compose({})
    tasks = load_tasks(Launch(folders), settings)
    assert [len(task.resources[0].path.read_text().splitlines()) for task in tasks] == [2, 2]
    assert [task.grading_hash for task in load_tasks(Launch(tasks), settings)] == [
        task.grading_hash for task in tasks
    ]
    with pytest.raises(InputError, match="frozen corpus of a holds 4"):
        load_tasks(Launch(list(map(load_task, folders))), settings)


def test_an_earlier_sweep_whose_corpus_holds_hidden_rows_is_refused(lab):
    a, b = overlapping(lab)
    earlier = Archive(lab.evaluate(a, lab.harness("idle", "return ''")).path)
    assert carry_over([earlier], [load_task(a)])[0]
    with pytest.raises(InputError, match="holds 3 of these hidden problems"):
        carry_over([earlier], [load_task(b)])
