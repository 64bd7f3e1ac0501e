"""Targets as data files hold them, through `init` and through a task.yaml that a person wrote."""

import json
from pathlib import Path

import openpyxl
import pandas
import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import write_task
from tests.support.scoring import text_grade

FILES = Path(__file__).parent / "cases/files"
RUBRIC = {"criteria": [{"name": "right", "description": "It is right."}]}


@pytest.fixture(params=["init", "by hand"])
def load(request, tmp_path, write):
    def load(name, input, target, scorer, *, is_guessed=True):
        if request.param == "init":
            chosen = None if is_guessed else scorer
            task = write_task(
                tmp_path / "new", data=FILES / name, input=[input], target=target, scorer=chosen
            )
        else:
            task = load_task(write({}, data=str(FILES / name), input=input, target=target, scorer=scorer))
        assert task.spec.scorer == scorer
        return task

    return load


def items(task):
    return sorted((item for split in task.splits.values() for item in split), key=lambda item: item.source)


def score(task, item, answer):
    return text_grade(answer, item, task.spec).score


def lines(*targets):
    return "".join(json.dumps({"text": f"q{n}", "team": target}) + "\n" for n, target in enumerate(targets))


def first_answers(folder):
    return items(load_task(folder))[0].right_answers


@pytest.mark.parametrize(
    ("spellings", "told"),
    [
        (["Billing.", "Billing"], "Billing"),
        (["billing", "\uff42illing"], "billing"),
        (["BILLING", "Billing"], "Billing"),
        (["Billing", "Billing.", "Billing."], "Billing."),
    ],
)
def test_a_label_is_told_in_its_most_common_spelling_or_else_its_plainest(tmp_path, spellings, told):
    for split, targets in {"train": [*spellings, "tech", "tech"], "search": ["tech"]}.items():
        rows = [json.dumps({"q": f"{split} {n}", "a": target}) for n, target in enumerate(targets)]
        (tmp_path / f"{split}.jsonl").write_text("\n".join(rows))
    (tmp_path / "task.yaml").write_text(
        "description: Route it.\ndata: {train: train.jsonl, search: search.jsonl}\ninput: q\ntarget: a\n"
    )

    assert load_task(tmp_path).spec.labels == (told, "tech")


def test_any_entry_of_a_list_of_spellings_is_right(load):
    task = load("accepted.jsonl", "question", "answer", "exact")
    air = items(task)[1]
    assert (air.target, air.accepted) == ("nitrogen", ("N2",))
    assert [score(task, air, answer) for answer in ("nitrogen", "n2", "nitrogen, N2", "six")] == [1, 1, 0, 0]
    assert any("Any one entry" in note for note in task.notes)


@pytest.mark.parametrize(
    ("target", "settings", "answers"),
    [
        ([1969, 1970], {"scorer": "number"}, ("1969", "1970")),
        ([1.125, 2], {"scorer": "number", "scorer_options": {"decimal": ","}}, ("1,125", "2")),
        (["1/2", "\\pi"], {"scorer": "math"}, ("1/2", "\\pi")),
        ("[2, 7]", {"scorer": "math"}, ("[2, 7]",)),
        (["a", "", "a", None, "b"], {"scorer": "judge", "scorer_options": RUBRIC}, ("a", "b")),
        ("['a' 'b']", {}, ("a", "b")),
        ([3, 1, 2], {}, ("[3, 1, 2]",)),
        ([3, 1], {"list_target": "any"}, ("3", "1")),
        (["b", "a"], {"list_target": "whole"}, ('["b", "a"]',)),
        (["a", "b"], {"scorer": "scorer.py:score"}, ('["a", "b"]', "a", "b")),
        (["a", "b"], {"scorer": "scorer.py:score", "list_target": "any"}, ("a", "b")),
        ([{"role": "assistant", "content": "a"}], {}, ("a",)),
    ],
)
def test_what_a_list_means_depends_on_the_scorer(write, target, settings, answers):
    files = {"d.jsonl": lines(target, target), "scorer.py": "def score(answer, item): ..."}
    assert first_answers(write(files, **settings)) == answers


def test_a_text_that_only_looks_like_a_list_is_one_answer(write):
    assert first_answers(write({"d.jsonl": lines("['a', 'b']", "None")})) == ("['a', 'b']",)


@pytest.mark.parametrize(
    ("target", "scorer", "message"),
    [
        ([], "exact", "is empty"),
        (["6", "six"], "number", "'six' is not a number"),
        ("\\boxed{", "math", "no final"),
    ],
)
def test_a_target_that_cannot_be_read_names_its_row(write, target, scorer, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        load_task(write({"d.jsonl": lines(["1"], target)}, scorer=scorer))


def test_init_tells_a_users_scorer_of_accepted_answers(tmp_path):
    data = FILES / "accepted.jsonl"
    task = write_task(tmp_path, data=data, input=["question"], target="answer", scorer="scorer.py:score")
    assert items(task)[1].right_answers == ("nitrogen", "N2")


def test_objects_are_compared_as_json(load):
    task = load("objects.jsonl", "text", "fields", "exact", is_guessed=False)
    assert score(task, items(task)[0], '{"currency":"EUR","total":40.50,"number":"17"}') == 1
    assert score(task, items(task)[0], '{"currency":"EUR","total":40.51,"number":"17"}') == 0


def test_an_indented_solution_passes_its_test(load):
    for item in items(load("indented.jsonl", "prompt", "solution", "exact", is_guessed=False)):
        assert item.target == item.row["solution"]
        exec(item.input + item.target + item.row["test"], {})


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_tables_keep_indentation_too(write, kind):
    rows = [("def f(x):\n", "    return x"), ("def g(x):\n", "    y = x\n    return y\n")]
    folder = write({}, data=f"d.{kind}")
    frame = pandas.DataFrame(rows, columns=["text", "team"])
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[kind](folder / f"d.{kind}")
    assert [(item.input, item.target) for item in items(load_task(folder))] == rows


def test_spaces_that_align_columns_are_not_indentation(write):
    assert first_answers(write({"d.csv": "text,      team\nlonger text, a\nq,         b\n"})) == ("a",)


def test_the_last_turn_of_a_chat_is_its_target(load):
    chats = items(load("chat.jsonl", "messages", None, "exact"))
    assert [item.target for item in chats] == ["billing", "shipping"]
    assert [json.loads(item.input) for item in chats] == [item.row["messages"][:-1] for item in chats]


CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "sales"}]


@pytest.mark.parametrize(
    "chat",
    [
        CHAT,
        repr(CHAT),
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "sales"}],
        [CHAT[0], {"role": "assistant", "content": [{"type": "text", "text": "sales"}]}],
    ],
)
@pytest.mark.parametrize(("target", "is_shown"), [(None, False), ("team", False), ("rating", True)])
def test_the_last_turn_is_shown_only_if_the_target_is_something_else(write, chat, target, is_shown):
    row = json.dumps({"text": chat, "team": "Sales", "rating": "good"})
    (item,) = items(load_task(write({"d.jsonl": row}, target=target)))
    assert ("sales" in item.input) == is_shown
    assert item.target.lower() == ("good" if is_shown else "sales")


def test_a_chat_without_a_reply_is_refused(write):
    rows = "\n".join(json.dumps({"text": chat}) for chat in (CHAT, CHAT[:1]))
    with pytest.raises(InputError, match=r"line 2: .*needs `target:`"):
        load_task(write({"d.jsonl": rows}, target=None))


@pytest.mark.parametrize(
    ("name", "scorer"), [("saved_by_pandas.csv", "label_set"), ("percent.xlsx", "number")]
)
def test_the_answer_that_a_person_sees_in_the_cell_is_right(load, name, scorer):
    task = load(name, "q", "a", scorer)
    assert {score(task, item, item.input.partition("=> ")[2]) for item in items(task)} == {1}
    assert {score(task, item, "1.5%") for item in items(task)} == {0}


def test_a_typed_number_is_not_reread_with_a_decimal_comma(write):
    data = str(FILES / "decimal_comma.xlsx")
    task = load_task(
        write({}, data=data, input="q", target="a", scorer="number", scorer_options={"decimal": ","})
    )
    assert {score(task, item, item.input.partition("=> ")[2]) for item in items(task)} == {1}
    assert score(task, items(task)[0], "1125") == 0


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (0.07, "0%", "7%"),
        (0.15, "0.00%", "15.00%"),
        (0.1234, "0%", "12.34%"),
        (15, '0"%"', "15"),
        (-1, "0 %", "-100%"),
    ],
)
def test_a_percent_cell_reads_as_it_shows(write, value, form, text):
    folder, book = write({}, data="d.xlsx"), openpyxl.Workbook()
    book.active.append(["text", "team"])
    book.active.append(["q", value])
    book.active["B2"].number_format = form
    book.save(folder / "d.xlsx")
    assert first_answers(folder) == (text,)


def test_init_notices_decimal_commas(tmp_path):
    (tmp_path / "d.csv").write_text("q;a\nx;1,5\ny;1,125\nz;3\n")
    task = write_task(tmp_path, data=tmp_path / "d.csv", input=["q"], target="a")
    assert (task.spec.scorer, task.spec.scorer_options) == ("number", {"decimal": ","})


def test_init_reports_a_stray_text_among_numbers(tmp_path):
    (tmp_path / "d.csv").write_text("q,a\nw,1.5\nx,n/a\ny,12\nz,3\n")
    with pytest.raises(InputError, match=r"row 3: the target 'n/a' is not a number.*scorer exact"):
        write_task(tmp_path, data=tmp_path / "d.csv", input=["q"], target="a")
