import shutil

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task

SCORER = "raise SystemExit('never run on load')\n\ndef score(answer, item):\n    return 1\n"


def test_yaml_does_not_retype_labels_or_columns(write):
    folder = write({"d.csv": "010,no\na,yes\nb,12:30\n"})
    lines = "description: 1.10\ndata: d.csv\ninput: 010\ntarget: no\n"
    lines += "labels: [yes, no, 010, 12:30, null]\nbatch_size: 4"
    (folder / "task.yaml").write_text(lines)
    spec = load_task(folder).spec
    assert (spec.description, spec.labels, spec.batch_size) == (
        "1.10",
        ("yes", "no", "010", "12:30", "null"),
        4,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scorrer": "exact"}, "unknown key 'scorrer'. Did you mean 'scorer'"),
        ({"data": {"held_out": "d.csv"}}, "Did you mean 'heldout'"),
        ({"data": {"heldout": "d.csv"}}, "neither a search split nor a train split"),
        ({"sizes": {"serch": 3}}, "Did you mean 'search'"),
        ({"sizes": {"search": "many"}}, "sizes.search should be a valid integer"),
        ({"scorer": "labelset"}, "Did you mean 'label_set'"),
        ({"scorer": "mine.py"}, r"Did you mean 'mine\.py:score'"),
        ({"scorer_options": {"case_sensitiv": True}}, "Did you mean 'case_sensitive'"),
        ({"scorer": "number"}, r"d\.csv, row 2: the target 'a' is not a number"),
        ({"labels": ["a", "b", "c"]}, r"d\.csv, row 8: 'd' is not among `labels:`"),
        ({"labels": ["a", "A"]}, "cannot tell the labels 'a' and 'A' apart"),
        ({"labels": "a, b"}, r"labels should be a list such as \[a, b\]"),
        ({"scorer": "s.py:score", "direction": "minimize"}, "needs `worst:`"),
        ({"direction": "minimize", "worst": 1}, "Remove `direction`"),
        ({"target": None}, "needs `target:`"),
        ({"target": "Text"}, "also an input"),
        ({"description": None}, "`description:` is missing"),
        ({"learning": "lazy"}, "'offline' or 'online'"),
        ({"must_pass": "team"}, "row 2: 'team' is 'a'. Write yes, no or nothing"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"files": ["absent.txt"]}, "has no such file"),
        ({"files": ["**.txt"]}, r"`files:` lists \*\*\.txt"),
        ({"files": ["../outside.txt"]}, "within the task's folder"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_fix(write, rows, settings, message):
    with pytest.raises(InputError, match=message):
        load_task(write({"d.csv": rows(8)}, **settings))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input: a\ninput: b", "line 2: 'input' is set twice"),
        ("input: a: b", "line 1: .*quote"),
        ("", "key: value"),
    ],
)
def test_broken_yaml_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "task.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_task(tmp_path)


@pytest.mark.parametrize("target", ["1,5", "5M", "(5)", "1 or 2", "nan"])
def test_a_target_that_could_be_misread_as_a_number_is_refused(write, target):
    with pytest.raises(InputError, match=r"row 2: .* is not a number"):
        load_task(write({"d.csv": [["text", "team"], ["a", target]]}, scorer="number"))


@pytest.mark.parametrize(
    ("scorer", "targets", "labels"),
    [
        ("exact", ["Tech", "Tech", "Tech", "tech", "（甲）"] * 8, ("Tech", "（甲）")),
        ("exact", [f"free text {n}" for n in range(40)], ()),
        ("label_set", ["a, b", "b", '["c"]', "[]"] * 10, ("a", "b", "c")),
        ("number", ["1", "2"] * 20, ()),
        ("s.py:score", ["1", "2"] * 20, ()),
        ("s.py:score", ["x", "X."] * 20, ("X.", "x")),
    ],
)
def test_labels_are_inferred_only_for_a_closed_set(write, scorer, targets, labels):
    files = {"d.csv": [["text", "team"], *enumerate(targets)], "s.py": SCORER}
    assert load_task(write(files, scorer=scorer), sizes={"train": 30}).spec.labels == labels


def test_the_hash_follows_the_content_and_not_the_place(write, rows, tmp_path):
    folder = write({"d.csv": rows(20), "s.py": SCORER}, "my task (v2)", scorer="s.py:score")
    moved = shutil.copytree(folder, tmp_path / "elsewhere" / folder.name)
    assert load_task(folder).spec.name == "my-task-v2"
    assert load_task(folder).grading_hash == load_task(moved).grading_hash
    (moved / "s.py").write_text(SCORER + "# changed\n")
    assert load_task(folder).grading_hash != load_task(moved).grading_hash


def test_code_holds_the_tasks_own_files_and_nothing_that_lies_beside_them(write, rows):
    own = {"s.py": SCORER, "lib/rules.py": "", "words/en.txt": "a"}
    beside = [
        "mine/harness.py",
        "mine/part.py",
        "runs/a/sweep.json",
        "runs/a/x.py",
        ".venv/x.py",
        "words/.env",
        "x.txt",
    ]
    folder = write(
        {"d.csv": rows(8)} | own | dict.fromkeys(beside, ""),
        scorer="./s.py:score",
        files="words",
        target=None,
    )
    task = load_task(folder)
    assert task.code == {name: text.encode() for name, text in own.items()}
    assert task.spec.scorer == "s.py:score"
    assert task.splits["search"][0].target is None


def test_a_pattern_takes_neither_droppings_nor_keys(write, rows):
    folder = write({"d.csv": rows(8), "lib/a.txt": "a", "lib/__pycache__/x.pyc": ""}, files="lib/**")
    assert list(load_task(folder).code) == ["lib/a.txt"]

    (folder / "lib/prod.env").write_text("KEY=1")
    with pytest.raises(InputError, match=r"prod\.env"):
        load_task(folder)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def scores(answer, item): ...", "Did you mean 'scores'"),
        ("class A:\n  def score(a, b): ...", "defines no 'score'"),
        ("def score(answer): ...", "two arguments"),
        ("def score(:", "not valid Python.*line 1"),
    ],
)
def test_an_unusable_scorer_is_found_without_running_it(write, rows, source, message):
    with pytest.raises(InputError, match=message):
        load_task(write({"d.csv": rows(8), "s.py": source}, scorer="s.py:score"))


def test_a_scorer_may_be_imported_and_may_minimize(write, rows):
    files = {"d.csv": rows(8), "s.py": "from rules import cost as score"}
    spec = load_task(
        write(files, scorer="s.py:score", direction="minimize", worst=10, learning="online")
    ).spec
    assert (spec.direction.sign, spec.worst, spec.learning) == (-1, 10, "online")
