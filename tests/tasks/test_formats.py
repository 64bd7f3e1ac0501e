import io
import json
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.formats.files import MOST_FILE_BYTES
from meta_harness.tasks.loading import load_task

CLEAN = 'text,team\n"Café, closed",010\nNA,no\n"two\nlines",1.10\n'
PAIRS = {("Café, closed", "010"), ("NA", "no"), ("two\nlines", "1.10")}
OBJECTS = [{"text": text, "team": team} for text, team in sorted(PAIRS)]


def items(task):
    return [item for split in task.splits.values() for item in split]


def pairs(folder):
    return {(item.input, item.target) for item in items(load_task(folder))}


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, number_format in formats:
            sheet[cell].number_format = number_format
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("windows.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("d [1] (é)*.csv", CLEAN),
        ("semicolons.csv", 'sep=;\ntext;team\nCafé, closed;010\nNA;no\n"two\nlines";1.10\n'),
        ("tabs.tsv", 'text\tteam\nCafé, closed\t010\nNA\tno\n"two\nlines"\t1.10'),
        ("titled.csv", "Tickets, 2024\n\n" + CLEAN + ",\n\n"),
        ("headers.csv", CLEAN.replace("text,team", " Text , TEAM,,")),
        ("joined.csv", CLEAN.replace("NA,no", "text,team\nNA,no")),
        ("array.json", json.dumps(OBJECTS, indent=1)),
        ("wrapped.json", json.dumps({"version": 2, "data": OBJECTS})),
        ("lines.jsonl", "\n\n".join(map(json.dumps, OBJECTS)).replace('"1.10"', "1.10")),
        ("lines.json", "\n".join(map(json.dumps, OBJECTS)).replace('"text"', '"Text"', 1)),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_items(write, name, content):
    assert pairs(write({name: content})) == PAIRS


def test_the_data_is_found_below_a_title_on_a_later_sheet(write):
    content = workbook(
        Notes=[["Read me"]], Data=[["Export"], [], [None, "Text", "Team"], *([None, *p] for p in PAIRS)]
    )
    assert pairs(write({"d.xlsx": content})) == PAIRS


def test_typed_workbook_cells_read_as_they_are_shown(write):
    rows = [["text", "team"], ["a", 7], ["b", 3.0], ["c", datetime(2024, 3, 1)], ["d", 1.1], ["e", 0.1 + 0.2]]
    content = workbook([("B2", "000"), ("B5", "0.00")], Data=rows)
    assert dict(pairs(write({"d.xlsx": content}))) == {
        "a": "007",
        "b": "3",
        "c": "2024-03-01",
        "d": "1.10",
        "e": "0.3",
    }


def test_two_fitting_sheets_need_a_choice(write):
    files = {"d.xlsx": workbook(Old=[["text", "team"], ["a", "x"]], New=[["text", "team"], ["b", "y"]])}
    with pytest.raises(InputError, match=r"init --sheet.*sheet: Old"):
        load_task(write(files))
    assert pairs(write(files, sheet="New")) == {("b", "y")}


def test_parquet_keeps_text_and_gives_a_row_of_strict_json(write):
    rows = [row | {"at": datetime(2024, 3, 1), "weight": float("nan"), "tags": [1]} for row in OBJECTS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer := io.BytesIO())
    folder = write({"d[1].parquet": buffer.getvalue()})
    assert pairs(folder) == PAIRS
    row = load_task(folder).splits["search"][0].row
    assert (row["at"], row["weight"], row["tags"]) == ("2024-03-01 00:00:00", None, [1])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(write, encoding):
    files = {"d.csv": CLEAN.encode(encoding)}
    with pytest.raises(InputError, match=r"d\.csv, line \d: this is not utf-8 text.*--encoding.*`encoding: "):
        load_task(write(files))
    assert pairs(write(files, encoding=encoding)) == PAIRS


def test_quotes_are_text_when_the_file_quotes_nothing(write):
    assert pairs(write({"d.tsv": 'text\tteam\n"Hi" he said\tx\n'}, quoted=False)) == {('"Hi" he said', "x")}


def test_rows_that_are_not_items_are_mentioned(write):
    notes = " ".join(load_task(write({"d.csv": "Export\n" + CLEAN + "text,team\n"})).notes)
    assert "the header is row 2" in notes
    assert "row 6 repeats the header" in notes


def test_several_input_columns_are_shown_under_their_names(write):
    task = load_task(
        write({"d.csv": "Mail Subject,body,team,id\nHi,Help,x,07\n"}, input=["mail_subject", "body"])
    )
    (item,) = items(task)
    assert item.input == "mail_subject: Hi\nbody: Help"
    assert (item.row["id"], item.source) == ("07", "d.csv, row 2")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "text,teams\na,b\n", "row 1: there is no column 'team'. Did you mean 'teams'"),
        ("d.csv", "text,team,team\na,b,c\n", "two columns are named 'team'"),
        ("d.csv", "text,team\na,b\nHi, there,b\n", "row 3 has 3 cells"),
        ("d.csv", 'text,team\na,b\n"open,b\nc,d\n', "row 3: a cell opens with a double quote"),
        ("d.csv", "text,team\na,b\n\nc,\n", "row 4: 'team' is empty"),
        ("d.csv", "text,team\na,\nb,c\nd, \ne,\n", r"row 2: 'team' is empty.* 2 other rows \(row 4, row 5\)"),
        ("d.csv", "text,team\n" + "a,\n" * 13, r"12 other rows \(row 3, .*row 12, \.\.\.\)"),
        ("d.csv", "text,team\n", "no rows"),
        pytest.param("d.csv", f"text,team\n{'x' * 1_000_001},b\n", "row 2: .*the limit is", id="long"),
        ("d.jsonl", '{"text": "a", "team": "b"}\n{"text": }\n', "line 2, column 10"),
        ("d.jsonl", '{"text": "a", "team": "b"}\n{"text": "c", "team": NaN}\n', "line 2: 'team' is empty"),
        ("d.jsonl", '{"text": "a", "team": "b", "team": "c"}\n', "two values for 'team'"),
        ("d.json", '["a"]', "row 1 is not an object"),
        ("d.json", '[{"text": "", "team": null}]', "no rows"),
        ("d.xlsx", CLEAN, "cannot be read as a workbook"),
        ("d.parquet", CLEAN, "cannot be read as Parquet"),
        ("d.xls", CLEAN, r"\.xlsx"),
    ],
)
def test_an_unusable_file_is_refused_with_place_and_cause(write, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_task(write({name: content}))
    assert name in str(refusal.value)


def test_an_oversized_file_is_refused_unread(write):
    folder = write({"d.csv": CLEAN})
    with (folder / "d.csv").open("ab") as file:
        file.truncate(MOST_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MB"):
        load_task(folder)
