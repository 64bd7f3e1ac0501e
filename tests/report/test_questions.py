"""What users come to the report for: items, wrong labels, the timeline, and charts for a paper."""

import csv
import shlex
import shutil
import tarfile
from xml.etree import ElementTree

import openpyxl
import pytest
from playwright.sync_api import expect

from meta_harness import Sweep
from meta_harness.archive.reader import Archive
from meta_harness.records.calls import Spend, dollars
from meta_harness.report.page.bundle import write_report
from meta_harness.verdict.slicing import slice_scores
from tests.format1 import record
from tests.report.chromium import cells, saved
from tests.report.kinds import FORMULA

SVG = "{http://www.w3.org/2000/svg}"


def records_in(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_of_items_filters_by_outcome_slice_and_text(view, larger):
    page = view("two", "0/items?id=0001-fragile")
    inputs, counts = page.locator("td[data-title=Input]"), page.locator(".switch button")
    expect(counts).to_have_text(["all 16", "wrong 1", "crashed 2", "fixed 4", "broken 2", "right 13"])
    for show, expected in (("wrong", [FORMULA]), ("broken", ["What colour is object 6002?"] * 2)):
        page.locator(f"#show-{show}").click()
        expect(inputs).to_have_text(expected)

    page.locator("#show-fixed").click()
    page.locator("#items-slice").select_option(label="region: north")
    expect(inputs).to_have_text(["What colour is object 6005?"] * 2)
    expected = slice_scores(Archive(larger / "two"), Archive(larger / "two").find(1), "region")
    assert [row[:3] for row in cells(page, "#slices tbody")] == [
        [s.value, str(s.items), f"{s.score:.3f}"] for s in expected if s.split == "search"
    ]

    page.locator("#items-slice").select_option(label="all")
    page.locator("#show-all").click()
    page.keyboard.press("/")
    page.keyboard.type("NO SUCH shade")
    expect(inputs).to_have_text(["What colour is object 6002?"] * 2)
    expect(page.locator("#filter")).to_have_value("NO SUCH shade")

    page.locator("#filter").fill("")
    page.locator("#items-id").select_option("0000-half")
    page.locator("#items-split").select_option("heldout")
    expect(counts.first).to_have_text("all 14")
    expect(counts.nth(1)).to_have_text("wrong 4")


def test_wrong_labels_go_from_the_page_through_a_spreadsheet_to_rescore(view, larger, lab):
    page = view("two", "0/labels")
    expect(page.locator("#suspects tbody tr")).to_have_count(1)
    expect(page.locator("#mending")).not_to_contain_text("hidden")
    assert [row["item"][:14] for row in records_in(saved(page, page.locator("#save-labels")))] == [
        "colours/search"
    ]

    page.locator("#label-rows").select_option("1")
    expect(page.locator("#mending .notice")).to_contain_text("This file holds 1 hidden row.")
    rows = records_in(saved(page, page.locator("#save-labels")))
    assert [(row["input"], row["target"], row["answered"]) for row in rows] == [
        (f"'{FORMULA}", "blue", "green"),
        ("What colour is object 12001?", "red", "green"),
    ]

    book = openpyxl.Workbook()
    for line in (rows[0].keys(), *({**row, "new_target": "Green"}.values() for row in rows)):
        book.active.append(list(line))
    book.save("mended.xlsx")
    shutil.copytree(larger / "two", "two")
    command = page.locator("#rescore").inner_text().replace("likely-wrong-labels.csv", "mended.xlsx")
    said = lab.cli(*shlex.split(command)[1:], "--yes")

    assert "2 of them have another target" in said.stderr and lab.provider.seen == []
    mended = Sweep("two-mended")
    assert mended.result.heldout[mended.result.winner].score == 1
    assert mended.candidates.score.max() == 1 > Sweep("two").candidates.score.max()
    write_report(mended.path, larger / "mended.html")
    expect(view("mended", "0/labels").locator("#suspects")).to_contain_text("No item is like that.")
    assert "Proposing" not in view("mended", "0/timeline").inner_text("main")


def test_items_that_go_wrong_in_different_ways_or_only_for_some_are_no_suspects(visit, report):
    expect(visit(f"{report}#/0/labels").locator("#suspects")).to_contain_text("No item is like that.")


def test_the_timeline_shows_proposers_at_once_and_adds_up_to_what_was_spent(view, larger):
    page = view("two", "0/timeline")
    spent = Archive(larger / "two").result().spent
    total = sum(spent.values(), Spend())
    rows = {row[0]: row for row in cells(page, "#activities")}
    assert (rows["Proposing"][4], rows["In all"][4]) == (dollars(spent["proposer"].usd), dollars(total.usd))
    one, other = (page.locator(f'[id="lane-Proposer {n}"] .stretch').bounding_box() for n in (1, 2))
    assert max(one["x"], other["x"]) < min(one["x"] + one["width"], other["x"] + other["width"])

    spans = records_in(saved(page, page.get_by_role("button", name="CSV")))
    assert sum(float(span["usd"]) for span in spans) == pytest.approx(total.usd)
    assert {span["activity"] for span in spans} == {"proposer", "search", "selection", "heldout"}


@pytest.mark.parametrize("name", ["judge-finished", "tools-interrupted"])
def test_a_sweep_of_format_1_has_a_timeline(visit, tmp_path, name):
    with tarfile.open(record.ARCHIVE) as stored:
        stored.extractall(tmp_path, [m for m in stored if m.name.startswith(name)], filter="data")
    write_report(tmp_path / name, out := tmp_path / "report.html")
    page = visit(f"{out.as_uri()}#/0/timeline")
    activities = [row[0] for row in cells(page, "#activities tbody")]
    assert activities[:2] == ["Proposing", "Scoring on search"]
    assert ("Judging" in activities) == (name == "judge-finished")
    assert ("Stopped" in page.inner_text("#marks")) == (name == "tools-interrupted")


def test_a_chart_is_saved_as_an_svg_that_stands_alone_and_its_data_as_csv(view, larger):
    page = view("two")
    page.emulate_media(color_scheme="dark")
    frontier = page.locator("#card-Frontier")
    picture = saved(page, frontier.get_by_role("button", name="SVG")).read_text()
    root = ElementTree.fromstring(picture)
    words = {text.text: text.get("fill") for text in root.iter(f"{SVG}text")}

    assert {"Tokens per item", "Search score (macro_f1)", "winner", "baseline", "0.9"} <= words.keys()
    assert set(words.values()) == {"rgb(26, 32, 48)"} and root.find(f"{SVG}rect").get("fill") == "white"
    assert "var(" not in picture and "class=" not in picture
    rows = records_in(saved(page, frontier.get_by_role("button", name="CSV")))
    assert {row["candidate"]: float(row["score"]) for row in rows} == {
        candidate.id: candidate.score for candidate in Archive(larger / "two").candidates()
    }


def test_a_users_text_stays_text_in_a_saved_chart(visit, grid, tmp_path):
    root = shutil.copytree(grid, tmp_path / "grid")
    listing = (root / "grid.json").read_text()
    (root / "grid.json").write_text(listing.replace('"feedback"', '"=1+<b>&\\u0001"'))
    write_report(root, out := tmp_path / "grid.html")
    page = visit(out.as_uri())

    for chart in page.locator(".saving").all():
        picture = ElementTree.parse(saved(page, chart.get_by_text("SVG")))
        assert "=1+<b>&\\u0001=traces" in [text.text for text in picture.iter(f"{SVG}text")]
        assert records_in(saved(page, chart.get_by_text("CSV")))[0]["sweep"] == "'=1+<b>&\x01=traces"
    assert page.locator(".saving").count() == 3
    texts = ["007", "1-2", "1e5", "TRUE", "@a", "'b", "-5", "0.25", "0001-careful"]
    assert page.evaluate("texts => texts.map(csvCell)", texts) == [
        *(f'"\'{text}"' for text in texts[:6]),
        *(f'"{text}"' for text in texts[6:]),
    ]
