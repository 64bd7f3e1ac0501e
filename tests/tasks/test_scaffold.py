import json
import runpy

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import write_task


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "my data: #1.csv"
    path.write_text("yes,010\n" + "".join(f"message {n},{'ab'[n % 2]}\n" for n in range(20)))
    return path


def test_a_written_task_runs_as_it_is_even_after_a_move(tmp_path, data):
    task = write_task(
        tmp_path / "new", data=data, input=["yes"], target="010", description="Say: 'a' # or b\nOnly."
    )
    data.unlink()
    assert load_task((tmp_path / "new").rename(tmp_path / "renamed")).grading_hash == task.grading_hash
    assert (task.spec.labels, task.spec.description) == (("a", "b"), "Say: 'a' # or b\nOnly.")


@pytest.mark.parametrize(
    ("targets", "scorer"),
    [
        ([f"{n}.5" for n in range(20)], "number"),
        (['"1"', '"2"'] * 10, "exact"),
        ([f'"{n:03}"' for n in range(20)], "exact"),
        (['["a", "b"]', '["a"]'] * 10, "label_set"),
    ],
)
def test_the_scorer_is_chosen_from_the_targets(tmp_path, targets, scorer):
    (tmp_path / "d.jsonl").write_text("".join(f'{{"q": "q{n}", "a": {a}}}\n' for n, a in enumerate(targets)))
    assert write_task(tmp_path, data=tmp_path / "d.jsonl", input=["q"], target="a").spec.scorer == scorer


def test_without_a_target_a_working_scorer_is_written(tmp_path, data):
    task = write_task(tmp_path / "new", data=data, input=["yes"], target=None)
    score = runpy.run_path(tmp_path / "new/scorer.py")["score"]
    assert [score(answer, task.splits["search"][0])["score"] for answer in ("hello", " ")] == [1, 0]


@pytest.mark.parametrize("name", ["task.yaml", "my data: #1.csv"])
def test_nothing_is_overwritten(tmp_path, data, name):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / name).write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_task(tmp_path / "new", data=data, input=["yes"], target="010")
    assert {path.name: path.read_text() for path in (tmp_path / "new").iterdir()} == {name: "mine"}


@pytest.mark.parametrize("mistake", [{"target": "absent"}, {"target": "010", "scorer": "number"}])
def test_an_error_leaves_nothing_behind(tmp_path, data, mistake):
    with pytest.raises(InputError):
        write_task(tmp_path / "deep/new", data=data, input=["yes"], **mistake)
    assert list(tmp_path.iterdir()) == [data]


def init(tmp_path, targets, column="a", **keys):
    lines = (json.dumps({"q": f"q{n}", column: target}) for n, target in enumerate(targets))
    (tmp_path / "d.jsonl").write_text("\n".join(lines))
    return write_task(tmp_path / "new", data=tmp_path / "d.jsonl", input=["q"], target=column, **keys)


@pytest.mark.parametrize(
    ("targets", "column", "picked"),
    [
        (["ok"] * 36 + ["fraud"] * 4, "a", ("exact", {}, "macro_f1")),
        (["ok"] * 22 + ["fraud"] * 18, "a", ("exact", {}, "mean")),
        ([n / 8 for n in range(40)], "rating", ("number", {}, "spearman")),
        ([n / 8 for n in range(40)], "answer", ("number", {}, "mean")),
        ([f"2 * {n} is\n#### {2 * n}" for n in range(20)], "a", ("number", {"prefix": ["####"]}, "mean")),
        ([f"\\frac{{1}}{{{n}}}" for n in range(2, 9)], "a", ("math", {}, "mean")),
        (
            ["is: x;y", "is: y;z", "is: x", "is: z"] * 5,
            "a",
            ("label_set", {"separator": ";", "prefix": ["is:"]}, "mean"),
        ),
        (["Paris, France", "Lyon, France", "Rome, Italy"] * 7, "a", ("exact", {}, "mean")),
        ([f"the house at number {n}" for n in range(20)], "a", ("token_f1", {}, "mean")),
    ],
)
def test_init_says_what_it_picked_and_why(tmp_path, targets, column, picked):
    task = init(tmp_path, targets, column)
    assert (task.spec.scorer, task.spec.scorer_options, task.spec.metric) == picked
    assert task.notes[0].startswith(f"Picked `scorer: {picked[0]}`, because")
    assert task.notes[1].startswith(f"Picked `metric: {picked[2]}`, because")


@pytest.mark.parametrize(
    ("targets", "flag", "choice"),
    [
        ([f"{'a long reply ' * 9}{n}" for n in range(20)], "scorer", "token_f1"),
        ([n / 8 for n in range(40)], "metric", "spearman"),
    ],
)
def test_init_asks_for_a_flag_where_the_data_is_ambiguous(tmp_path, targets, flag, choice):
    with pytest.raises(InputError, match=f"--{flag} {choice}"):
        init(tmp_path, targets)
    assert getattr(init(tmp_path, targets, **{flag: choice}).spec, flag) == choice


@pytest.mark.parametrize(
    ("targets", "keys", "message"),
    [(["x", "y"], {"sheet": "Data"}, "is no workbook"), (["x"], {}, "is the only row")],
)
def test_init_refuses_what_cannot_be_meant(tmp_path, targets, keys, message):
    with pytest.raises(InputError, match=message):
        init(tmp_path, targets, **keys)


def test_init_groups_nested_rows_by_what_is_around_them(tmp_path):
    articles = [
        {"title": f"t{n}", "qas": [{"q": f"q{n}.{m}", "a": "xy"[m]} for m in (0, 1)]} for n in range(20)
    ]
    (tmp_path / "d.json").write_text(json.dumps({"data": articles}))
    task = write_task(tmp_path, data=tmp_path / "d.json", input=["q"], target="a")
    assert "Picked `group: title`" in task.notes[2]
    assert all(item.group for item in task.splits["heldout"])


def test_one_bad_target_does_not_hide_that_rows_have_options(tmp_path):
    (tmp_path / "d.csv").write_text("q,A,B,C,a\nq1,x,y,z,A\nq2,x,y,z,n/a\nq3,x,y,z,C\n")
    with pytest.raises(InputError, match="row 3: the target 'n/a' names none"):
        write_task(tmp_path, data=tmp_path / "d.csv", input=["q"], target="a")


def test_two_spellings_of_a_label_are_counted_once(tmp_path):
    teams = ["tech", "sales", "Tech"] * 10
    (tmp_path / "d.csv").write_text("q,a\n" + "".join(f"ticket {n},{team}\n" for n, team in enumerate(teams)))

    task = write_task(tmp_path, data=tmp_path / "d.csv", input=["q"], target="a")

    assert "the targets are 2 labels that repeat" in task.notes[0]


@pytest.mark.parametrize(("folder", "is_copied"), [("new", True), (".", False)])
def test_a_copy_of_the_data_is_mentioned(tmp_path, folder, is_copied):
    (tmp_path / "d.csv").write_text("q,a\n" + "".join(f"ticket {n},team {n % 2}\n" for n in range(30)))

    task = write_task(tmp_path / folder, data=tmp_path / "d.csv", input=["q"], target="a")

    assert any("its own copy of d.csv" in note for note in task.notes) == is_copied
