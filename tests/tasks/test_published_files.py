"""Files as people publish them: nested, gzipped, without a header, or with rows that are no items."""

import gzip
import io
import json

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task

PAIRS = [("first", "a"), ("second", "b"), ("third", "c")]
OBJECTS = [{"text": text, "team": team} for text, team in PAIRS]
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)
TABLE = "text,team\nfirst,a\nsecond,b\nthird,c\n"
NAMED = {"columns": ["text", "team"]}


def items(task):
    return sorted((item for split in task.splits.values() for item in split), key=lambda item: item.input)


def pairs(task):
    return [(item.input, item.target) for item in items(task)]


def articles(count=3):
    def paragraph(a, p):
        questions = [
            {"question": f"q{a}.{p}.{q}", "answers": [{"text": f"x{a}{p}{q}"}, {"text": "y"}]} for q in (0, 1)
        ]
        return {"context": f"passage {a}.{p}", "qas": questions}

    return [{"title": f"t{a}", "paragraphs": [paragraph(a, 0), paragraph(a, 1)]} for a in range(count)]


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("d.csv.gz", gzip.compress(TABLE.encode()), {}),
        ("d.jsonl", gzip.compress(LINES.encode()), {}),
        ("unpacked.jsonl.GZ", LINES, {}),
        ("d.csv", "first;a\nsecond;b\nthird;c\n", NAMED),
        ("d.csv", TABLE.replace("text,team", "sentence,Team"), NAMED),
        ("d.json", json.dumps(PAIRS), NAMED),
        ("d.json", json.dumps({"version": 1, "rows": PAIRS}), NAMED),
        ("d.json", json.dumps([["text", "team"], *PAIRS]), {}),
        ("d.json", json.dumps(pandas.DataFrame(OBJECTS).to_dict("list")), {}),
        *(
            ("d.json", pandas.DataFrame(OBJECTS).to_json(orient=way), {})
            for way in ("columns", "index", "split", "table")
        ),
        ("d.json", json.dumps({"text": "About this file", "team": "us", "examples": OBJECTS}), {}),
        ("d.json", json.dumps({"result": {"items": OBJECTS}, "links": [{"next": 1}, {"last": 2}]}), {}),
        ("d.json", json.dumps({"old": [{"text": "x", "team": "y"}] * 2, "new": OBJECTS}), {"rows": "new"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_each_layout_gives_the_same_items(write, name, content, settings):
    assert pairs(load_task(write({name: content}, **settings))) == PAIRS


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_a_dotted_name_reaches_into_a_cell(write, kind):
    frame = pandas.DataFrame({"q": {"Text": text}, "answers": {"text": [team, "z"]}} for text, team in PAIRS)
    folder = write({}, data=f"d.{kind}", input="q.text", target="answers.text")
    if kind == "jsonl":
        frame.to_json(folder / "d.jsonl", orient="records", lines=True)
    else:
        getattr(frame, f"to_{kind}")(folder / f"d.{kind}")
    assert [(item.input, item.right_answers) for item in items(load_task(folder))] == [
        (t, (a, "z")) for t, a in PAIRS
    ]


@pytest.mark.parametrize("name", ["d.json", "d.jsonl"])
def test_rows_in_nested_lists_keep_what_is_around_them_but_not_each_other(write, name):
    content = json.dumps({"data": articles()}) if name == "d.json" else "\n".join(map(json.dumps, articles()))
    task = load_task(
        write({name: content}, input=["context", "question"], target="answers.text", group="title")
    )
    first = items(task)[0]
    assert (first.input, first.right_answers) == ("context: passage 0.0\nquestion: q0.0.0", ("x000", "y"))
    assert first.source.endswith("paragraphs[0].qas[0]") and "x001" not in json.dumps(first.row)
    assert [len({item.row["title"] for item in split}) for split in task.splits.values() if split] == [
        1,
        1,
        1,
    ]
    assert len(items(task)) == 12


def test_keys_and_sheets_that_name_splits_are_kept(write):
    parts = dict(zip(("train", "dev", "test"), ([row] for row in OBJECTS), strict=True))
    folder = write({"d.json": json.dumps(parts | {"oos_test": OBJECTS})})
    with pandas.ExcelWriter(folder / "d.xlsx") as book:
        for name, rows in parts.items():
            pandas.DataFrame(rows).to_excel(book, sheet_name=name, index=False)
    for task in (load_task(folder, data=folder / "d.xlsx"), load_task(folder)):
        assert [[item.input for item in split] for split in task.splits.values()] == [
            ["first"],
            ["second"],
            [],
            ["third"],
        ]
    assert "'oos_test' is not used" in task.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("d.csv", f"```csv\n{TABLE}```", "the Markdown fence"),
        ("d.jsonl", f"```\n{LINES}```\n", "the Markdown fence"),
        ("d.jsonl", f"// exported today\n{LINES}", "line 1 is a comment line"),
        ("d.csv", f"# exported today\n{TABLE}", "taken as comment lines"),
        ("d.csv", TABLE.replace("second", "# more below\nsecond"), "row 3 is a comment line"),
        ("d.csv", "text,team,kg\nfirst,a,1\nsecond,b,2\nthird,c,3\nTotal,,6\n", "row 5 is a Total row"),
        ("d.csv", "text,team,mass\n,,kg\nfirst,a,1\nsecond,b,2\nthird,c,3\n", "row 2 is a units row"),
        (
            "d.txt",
            "| text | team |\n|---|---|\n| first | a |\n| second | b |\n| third | c |\n",
            "row 2 is a ruled line",
        ),
    ],
)
def test_what_is_no_item_is_named_and_left_out(write, name, content, said):
    task = load_task(write({name: content}))
    assert pairs(task) == PAIRS
    assert said in " ".join(task.notes)


@pytest.mark.parametrize(
    ("table", "inputs"),
    [
        ("(text),(kg)\nx,2\ny,3\nTotal,5\n", ["x", "y"]),
        ("x,1\ny,0\nz,1\ntotal,1\n", ["total", "x", "y", "z"]),
        ("#happy day,1\nx,0\n", ["#happy day", "x"]),
    ],
)
def test_a_full_row_is_left_out_only_if_it_cannot_be_an_item(write, table, inputs):
    assert [item.input for item in items(load_task(write({"d.csv": f"text,team\n{table}"})))] == inputs


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("d.csv", "first,a\nsecond,b\n", {}, "If the file has no header.*--columns"),
        ("d.csv", "first,a\nsecond,b,c\n", NAMED, "row 2 has 3 cells, but `columns` names 2"),
        ("d.csv", f"```csv\n{TABLE}", {}, "opens with a Markdown fence"),
        ("d.json", '[\n// first\n{"text": "a"}]', {}, "line 2, .*comment line"),
        ("d.json", '[{"text": "a"},\n]', {}, "a comma follows the last entry"),
        ("d.csv.gz", gzip.compress(TABLE.encode())[:-9], {}, "incomplete gzip file"),
        ("d.json", json.dumps({"a": OBJECTS, "b": OBJECTS}), {}, "both 'a' and 'b'.*--rows a"),
        (
            "d.json",
            json.dumps({"v": 1, "data": articles()}),
            {"input": "data", "target": "v"},
            "only row.*'data.paragraphs.qas'",
        ),
        ("d.json", json.dumps({"text": ["a", "b"], "team": "x"}), {}, "only row.*2 entries of 'text'"),
        (
            "d.jsonl",
            '{"text": "a", "m": {"team": "b"}}\n' * 2,
            {"target": "m.teams"},
            "Did you mean 'm.team'",
        ),
        (
            "d.jsonl",
            '{"text": {"q": "a", "team": "b"}}\n' * 2,
            {"target": "text.team"},
            "lies inside the input",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_an_unusable_file_is_refused_with_its_cause(write, name, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_task(write({name: content}, **settings))


def test_limits_apply_to_what_a_file_unpacks_to(write, monkeypatch):
    monkeypatch.setattr("meta_harness.tasks.formats.files.MOST_FILE_BYTES", 100_000)
    monkeypatch.setattr("meta_harness.tasks.formats.files.MOST_UNPACKED_BYTES", 100_000)
    # What follows the limit is not gzip, so reading on would give another error.
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load_task(write({"d.csv.gz": gzip.compress(b"a" * 500_000) + b"damaged"}))
    pyarrow.parquet.write_table(
        pyarrow.table({"text": ["a" * 1000] * 500, "team": ["x"] * 500}), packed := io.BytesIO()
    )
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load_task(write({"d.parquet": packed.getvalue()}))


def test_a_folder_and_a_corpus_may_be_gzipped(write):
    files = {"parts/train.csv.gz": gzip.compress(TABLE.encode()), "parts/test.csv": "text,team\nlast,a\n"}
    files["more.jsonl.gz"] = gzip.compress(b'{"text": "other", "team": "a"}\n{"text": "last", "team": "a"}')
    task = load_task(write(files, data="parts", corpus="more.jsonl.gz"))
    assert [item.input for item in task.splits["heldout"]] == ["last"]
    assert "has 1 problem. Left out: 1 copy and" in task.notes[-1]


@pytest.mark.parametrize(
    ("cells", "choices"),
    [
        (lambda right: {"o": ["x", "y", "z"], "team": right}, "o"),
        (lambda right: {"o": "['x', 'y', 'z']", "team": right + 1}, "o"),
        (lambda right: {"o": ["A) x", "B) y", "C) z"], "team": "abc"[right]}, "o"),
        (lambda right: {"o": {"A": "x", "B": "y", "C": "z"}, "team": "xyz"[right]}, "o"),
        (
            lambda right: {"o": {"text": ["x", "y", "z"], "label": ["1", "2", "3"]}, "team": str(right + 1)},
            "o",
        ),
        (
            lambda right: {"a": "x", "b": "y", "c": "z", "d": "", "team": f"({'ABC'[right]})"},
            ["a", "b", "c", "d"],
        ),
    ],
)
def test_options_are_lettered_and_the_target_becomes_a_letter(write, cells, choices):
    lines = "\n".join(json.dumps({"text": f"q{right}", **cells(right)}) for right in (0, 2))
    task = load_task(write({"d.jsonl": lines}, choices=choices))
    assert pairs(task) == [("q0\nA. x\nB. y\nC. z", "A"), ("q2\nA. x\nB. y\nC. z", "C")]
    assert (task.spec.scorer, task.spec.labels) == ("choice", ("A", "B", "C"))


def test_a_target_that_could_name_two_options_needs_a_choice(write):
    files = {"d.jsonl": "\n".join(json.dumps({"text": f"q{n}", "o": list("xyz"), "team": n}) for n in (1, 2))}
    with pytest.raises(InputError, match=r"line 1: .*could name two options.*--choice-target index_from_1"):
        load_task(write(files, choices="o"))
    assert [item.target for item in items(load_task(write(files, choices="o", choice_target="index")))] == [
        "B",
        "C",
    ]


def test_options_are_shuffled_if_the_right_one_is_always_first(write):
    rows = [["text", "team", "wrong"], *([f"q{n}", "yes", "no"] for n in range(20))]
    loaded = items(load_task(write({"d.csv": rows}, choices=["team", "wrong"])))
    assert {item.target for item in loaded} == {"A", "B"}
    assert all(f"{item.target}. yes" in item.input for item in loaded)


def test_a_schema_in_task_yaml_keeps_its_types(write):
    folder = write(
        {"d.jsonl": '{"text": "a", "team": {"n": 1}}\n{"text": "b", "team": {"n": -1}}'}, scorer="json"
    )
    with (folder / "task.yaml").open("a") as file:
        file.write(
            "scorer_options:\n  schema: {properties: {n: {minimum: 0}}, additionalProperties: false}\n"
        )
    with pytest.raises(InputError, match="line 2: the target breaks the schema: at n, -1 is less than"):
        load_task(folder)


def test_tests_are_found_and_never_become_the_target(write):
    row = {"team": "def check(f):\n    assert f() == 1", "entry_point": "one"}
    lines = "\n".join(json.dumps({"text": text, **row}) for text in "ab")
    item = items(load_task(write({"d.jsonl": lines}, scorer="python_tests")))[0]
    assert (item.target, item.tests.split()[-1]) == (None, "check(one)")


def test_a_corpus_loses_a_question_that_is_scored_with_options(write):
    lines = "\n".join(
        json.dumps({"text": text, "o": ["one two", "three four"], "team": "A"}) for text in ("Why?", "How?")
    )
    files = {"d.jsonl": lines, "more.csv": "text,team\nWhy?,one two\nWhen?,never\n"}
    assert load_task(write(files, choices="o", corpus="more.csv")).spec.corpus == 1
