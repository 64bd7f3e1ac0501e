"""The figures of the larger kinds of sweep say what they seem to say."""

import re

import pytest
from playwright.sync_api import expect

from meta_harness.archive.reader import Archive
from meta_harness.records.calls import dollars
from meta_harness.report.page import bundle
from tests.report.chromium import cells, drawn, serving


def tiles(page):
    read = "tiles => tiles.map(tile => [...tile.querySelectorAll('dt, strong, .note')].map(part => part.innerText))"
    return {name: rest for name, *rest in page.locator(".tile").evaluate_all(read)}


def test_each_tasks_scores_are_labelled_with_their_split(view, larger):
    page, archive = view("two"), Archive(larger / "two")
    result = archive.result()
    held, searched = result.heldout[result.winner].task_scores, archive.find(result.winner).task_scores
    head, *rows = cells(page, "#table")
    winner = dict(zip(head, next(row for row in rows if "winner" in row[0]), strict=True))

    assert held["colours"] != searched["colours"]
    assert winner["Search: colours"] == f"{searched['colours']:.3f}"
    assert winner["Held-out: colours"] == f"{held['colours']:.3f}"
    assert cells(page, "#tasks")[1][1:] == ["held-out", f"{held['colours']:.3f}", f"{held['shades']:.3f}"]
    expect(page.locator(".facts")).to_contain_text("Metricmacro_f1")
    expect(page.locator(".title.up").first).to_have_text("Search score (macro_f1)")


def test_a_crash_is_no_wrong_answer_and_the_crashes_can_be_listed(view):
    page = view("two", "0/candidate?id=0001-fragile")
    assert tiles(page)["Tokens per item"][1] == "A crashed item counts as the costliest one"
    expect(page.locator("#confusions .note")).to_have_text("On the search items: 1 wrong, 2 crashed")
    assert cells(page, "#confusions tbody") == [["colours", "blue", "green", "1"]]

    page.locator("#hypothesis").get_by_title("List them").click()
    expect(page.locator("#item-table td[data-title=Answer]")).to_have_text(
        ["exception: ValueError: no such shade"] * 2
    )
    page.locator("#item-table tbody a").first.click()
    expect(page.locator(".outcome .chip")).to_have_text(["Crashed, scored as 0", "Score 1"])


def test_a_tool_sweep_shows_its_steps_its_errors_and_each_call_once(view):
    head, row = cells(view("agent"), "#table")
    figures = dict(zip(head, row, strict=True))
    assert [figures[name] for name in ("Success", "Steps/item", "Interventions/item")] == ["0.0%", "3", "1"]

    page = view("agent", "0/item?n=0")
    expect(page.locator(".call > code")).to_have_text(["look", "look", "paint"])
    expect(page.locator(".passage.tool header")).to_have_text(["tool resultlook"])
    expect(page.locator(".passage.fault header")).to_have_text(["tool errorlook", "tool errorpaint"])
    expect(page.locator(".outcome")).to_contain_text("steps3interventions1")


def test_a_conversation_shows_who_said_what_and_what_the_user_was_told(view):
    page = view("agent", "0/item?n=0")
    expect(page.locator(".turn.assistant pre")).to_have_text(["How can I help?", "red"])
    expect(page.locator(".turn.user pre").last).to_have_text("I would like to know the colour.")
    expect(page.locator("#question")).to_contain_text("user's instructionsYou are in a hurry.")
    expect(page.locator(".outcome")).to_contain_text("simulated user2 calls")


def test_with_a_minimising_scorer_a_right_answer_is_no_confusion(view):
    page = view("agent", "0/candidate?id=0000-agent")
    assert sorted(cells(page, "#confusions tbody")) == [["blue", "red", "1"], ["green", "red", "1"]]
    expect(page.locator("#confusions .note")).to_contain_text("2 wrong")


def test_a_transfers_candidates_have_the_figures_of_the_held_out_items(view, larger):
    page = view("elsewhere", "0/candidate?id=0000-half")
    held = Archive(next((larger / "elsewhere").glob("00-*"))).result().heldout["0000-half"]
    shown = tiles(page)
    assert shown["Cost"][0] == dollars(held.usd_per_item * 14) and shown["Cost"][1].startswith("14 calls")
    assert shown["Tokens per item"][0] == f"{held.tokens_per_item:.0f}" and "Search score" not in str(shown)
    expect(page.locator("#confusions .note")).to_have_text("On the held-out items: 4 wrong, 0 crashed")


def test_figures_are_rounded_as_the_terminal_rounds_them(view):
    values = [0.0625, 0.5625, 0.1875, 0.0005, 0.0015, 0.125, 2 / 3, 2.5, 12.5, 13.5, 1234.5, 0.0, 0.00125]
    shown = view("two").evaluate(
        "all => all.map(n => [decimal(n), whole(n), dollars(n), percent(n)])", values
    )
    assert shown == [[f"{n:.3f}", f"{n:,.0f}", dollars(n), f"{n:.1%}"] for n in values]


def test_unseen_characters_are_spelled_out_and_backticks_mark_code(view, visit, report):
    expect(view("two", "0/items").locator("#item-table")).to_contain_text("a\\u200bb\\u{e0041} 👩\u200d💻")
    page = visit(f"{report}#/0/candidate?id=0003-muddled")
    expect(page.locator("#hypothesis .prose")).to_have_text("A tool helps.")
    expect(page.locator("#hypothesis .prose code")).to_have_text("tool")


@pytest.mark.parametrize("address", ["0/overview", "0/items", "0/labels", "0/timeline"])
def test_on_a_phone_nothing_is_wider_than_the_screen_and_the_grid_shows(view, address):
    page = view("two", address)
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    drawn(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    if address == "0/overview":
        grid = page.locator("#matrix canvas").first.bounding_box()
        assert grid["width"] > 160 and grid["x"] + grid["width"] <= 360


def test_a_cheaper_verdict_shows_the_saving_the_margin_and_the_cost_by_model(view):
    page = view("cheaper")
    expect(page.locator("#verdict h2")).to_have_text("Cheaper")
    expect(page.locator("#saving")).to_contain_text("from $0.0010 to $0.0001090.0%")
    expect(page.locator("#table")).to_contain_text("10% of the baseline's cost, within the margin")
    expect(page.locator(".three h2").first).to_have_text("Best saving by evaluations")
    expect(page.locator(".rule.guide")).to_have_count(1)

    page = view("cheaper", "0/candidate?id=0001-small")
    assert cells(page, "#models tbody") == [["claude-haiku-5-5", "1", "100", "$0.00010"]]
    spending = cells(view("cheaper", "0/timeline"), "#spending tbody")
    assert [(row[0], row[-1]) for row in spending] == [
        ("claude-haiku-5-5", "$0.0024"),
        ("claude-sonnet-5-6", "$0.024"),
    ]


def test_images_stand_in_the_place_of_their_tags_in_a_report_and_in_view(view, visit, larger):
    with serving(larger / "cheaper") as viewer:
        for page in (view("cheaper", "0/item?n=0"), visit(f"{viewer.url}#/0/item?n=0")):
            expect(page.locator("#question img, .passage.user img")).to_have_count(3)
            page.locator("#question img").click()
            expect(page.locator("#enlarged img")).to_have_js_property("naturalHeight", 30)


def test_a_report_has_no_more_images_than_fit_and_none_that_it_does_not_show(
    visit, larger, tmp_path, monkeypatch
):
    page = (larger / "cheaper.html").read_text()
    assert len(re.findall('id="packed:image/', page)) == 3 + 18 < len(Archive(larger / "cheaper").images)

    monkeypatch.setitem(bundle.ALLOWANCES, "images", 0)
    written = bundle.write_report(larger / "cheaper", out := tmp_path / "small.html")
    assert "21 of 21 images" in written.note
    expect(visit(f"{out.as_uri()}#/0/item?n=0").locator("#question")).to_contain_text("<image ")
