import base64
import gzip
import json
import re

from playwright.sync_api import expect

from meta_harness.api.sharing import share
from meta_harness.archive.reader import Archive
from meta_harness.report.page import bundle
from meta_harness.report.page.bundle import write_report
from tests.report.chromium import drawn, serving
from tests.report.samples import CAREFUL, MARKUP


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_the_overview_tells_the_story_in_order_without_a_request(visit, report, sweep):
    page = visit(report)
    assert page.locator("main h2").all_inner_texts() == [
        *("Better", "Best score by evaluations", "Best score by cost", "Frontier", "Lineage", "Candidates"),
        "What each candidate fixed and broke",
    ]
    result, verdict = Archive(sweep).result(), page.locator("#verdict")
    for words in (result.summary, f"95% interval {result.interval[0]:+.3f}", "proposer $"):
        expect(verdict).to_contain_text(words)
    expect(verdict.locator(".remarks dd")).to_contain_text([control.finding for control in result.controls])
    expect(page.locator("#marks")).to_have_text("Holds hidden rows")
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    assert page.locator(".chart .title.across").all_inner_texts()[1] == "Dollars"
    assert page.locator(".node.lit .name").all_inner_texts() == ["plain", "careful"]
    assert page.locator(".matrix .count").all_inner_texts() == ["+6", "−0", "+0", "−9"]


def test_a_chart_puts_each_point_on_its_axes_and_opens_it_from_the_keyboard(visit, report):
    page = visit(report)
    chart = page.locator(".chart").first
    assert chart.locator(".rule.across span").all_inner_texts() == ["0", "1", "2", "3"]
    assert chart.locator(".rule.up span").all_inner_texts() == ["0", "0.2", "0.4", "0.6", "0.8", "1"]
    places = chart.locator(".dot").evaluate_all("dots => dots.map(dot => [dot.style.left, dot.style.bottom])")
    assert [[round(float(side[:-1])) for side in dot] for dot in places] == [[33, 33], [67, 100], [100, 0]]
    chart.locator(".dot").first.press("ArrowRight")
    expect(chart.locator(".tip:visible")).to_contain_text("0001-careful")
    press(page, "Enter")
    expect(page.locator("h1")).to_contain_text("0001-careful")


def test_the_table_sorts_filters_and_opens_from_the_keyboard(visit, report):
    page = visit(report)
    names = page.locator("#table tbody a")
    expect(names).to_have_text(["1careful", "0plain", "3muddled", "2broken"])
    page.get_by_role("button", name="Search score").press("Enter")
    expect(names).to_have_text(["3muddled", "0plain", "1careful", "2broken"])
    press(page, "/", *"helps")
    expect(names).to_have_text(["3muddled", "1careful"])
    press(page, "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("h1")).to_contain_text("0001-careful")
    press(page, "j")
    expect(page.locator("h1")).to_have_text("0002-brokeninvalid")
    press(page, "?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_grid_opens_an_item_beside_the_parent_from_the_keyboard(visit, report):
    page = visit(report)
    press(page, "i")
    expect(page.locator("#matrix")).to_be_focused()
    press(page, "ArrowDown", "End")
    expect(page.locator(".reading")).to_contain_text("0001-careful scored 1, 0000-plain 0")
    press(page, "Enter")
    expect(page.locator(".outcome .chip")).to_have_text(["Score 1", "Score 0"])
    expect(page.locator(".side .passage.user pre")).to_have_text(
        [re.compile("^Look care"), re.compile("^What")]
    )
    item = page.locator("h1").text_content()
    press(page, "d")
    expect(page.locator("h1")).not_to_have_text(item)
    expect(page.locator(".outcome .chip")).to_have_text(["Score 1", "Score 0"])
    page.get_by_label("Beside").select_option("0003-muddled")
    expect(page.locator(".call > code")).to_have_text("swatch")


def test_a_candidate_shows_its_code_its_changes_and_what_the_proposer_read(visit, report):
    page = visit(f"{report}#/0/candidate?id=0001-careful")
    assert page.locator("#source .line code").all_text_contents() == CAREFUL.splitlines()
    expect(page.locator("#source .keyword").first).to_have_text("class")
    expect(page.locator(".added").last).to_contain_text("Look carefully.")
    expect(page.locator("#effect h3")).to_have_text(["Fixed 6", "Broke 0"])
    expect(page.locator("#read")).to_contain_text("archive/candidates/0000-plain/harness/harness.py")
    press(page, "p")
    expect(page.locator(".call > code")).to_have_text(["read", "grep", "shell", "write", "write"])


def test_markup_from_a_model_a_harness_or_a_proposer_stays_text(visit, report):
    page = visit(report)
    views = {
        "overview": "sweep",
        "candidate?id=0001-careful": "0001-careful",
        "candidate?id=0003-muddled": "0003-muddled",
        "proposer?n=1": "The proposer",
        "item?a=0003-muddled": "search-",
    }
    for view, heading in views.items():
        page.goto(f"{report}#/0/{view}")
        expect(page.locator("h1")).to_contain_text(heading)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main b").count() == 0
    page.locator(".more").click()
    expect(page.locator(".passage.aside pre")).to_have_text("rule\n" * 99 + "a \\u202e b")
    assert page.evaluate("window.ran") is None


def test_the_theme_follows_the_system_until_it_is_switched(visit, report):
    page = visit(f"{report}#/0/learning?id=0003-muddled")
    expect(page.locator(".passage")).to_contain_text("log studied")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.reload()
    drawn(page)
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_report_says_where_it_left_something_out(visit, sweep, tmp_path, monkeypatch):
    monkeypatch.setitem(bundle.ALLOWANCES, "traces", 0)
    bundle.write_report(sweep, out := tmp_path / "short.html")
    page = visit(f"{out.as_uri()}#/0/item?a=0001-careful")
    expect(page.locator(".notice")).to_contain_text("leaves out the traces of 3 of 3 candidates")
    expect(page.locator(".side").first).to_contain_text("left that out")


def test_a_grid_is_compared_and_each_of_its_sweeps_opens(visit, grid, tmp_path):
    bundle.write_report(grid, out := tmp_path / "grid.html")
    page = visit(out.as_uri())
    expect(page.locator("#comparison tbody td:first-child")).to_have_text(["traces", "scores"])
    expect(page.locator(".heading")).to_contain_text("2 sweeps, with the seed 0")
    expect(page.locator("#sweeps .interval")).to_have_count(2)
    page.get_by_role("link", name="feedback=scores", exact=True).click()
    expect(page.locator("h1")).to_have_text("01-scores")
    expect(page.locator(".facts")).to_contain_text("In the gridfeedback=scoresSeed0")
    expect(page.locator("#table")).to_contain_text("Search: shades")
    page.locator("#matrix").press("End")
    press(page, "Enter")
    expect(page.locator("h1")).to_contain_text("shades/search-")


def test_the_view_follows_a_running_sweep_and_keeps_the_readers_place(visit, copy, tmp_path):
    late = [copy / "private/result.json", copy / "candidates/0003-muddled"]
    for path in late:
        path.rename(tmp_path / path.name)
    with serving(copy) as viewer:
        page = visit(viewer.url)
        expect(page.locator("#verdict h2")).to_have_text("No verdict yet")
        assert "/trace/" not in json.dumps(page.evaluate("performance.getEntriesByType('resource')"))
        page.locator("#filter").fill("help")
        for path in late:
            (tmp_path / path.name).rename(path)
        expect(page.locator("#verdict h2")).to_have_text("Better", timeout=20_000)
        expect(page.locator("#table tbody a")).to_have_text(["1careful", "3muddled"])
        press(page, "s")
        expect(page.locator("#filter")).to_have_value("helps")
        page.goto(f"{viewer.url}#/0/item?split=heldout&n=2")
        expect(page.locator("h1")).to_contain_text("hidden row")
        expect(page.locator(".outcome")).to_have_count(2)
    expect(page.locator("#marks")).to_contain_text("Disconnected", timeout=20_000)


def test_a_shared_copy_opens_and_says_what_it_lacks(sweep, visit, tmp_path):
    share(sweep, tmp_path / "public")
    write_report(tmp_path / "public", report := tmp_path / "report.html")

    for view, shown in (("", "0001-careful"), ("#/0/candidate?id=0001-careful", "Asking for care helps.")):
        text = visit(report.as_uri() + view).inner_text("main")

        assert shown in text and "This is a shared copy" in text
        assert "fixed and broke" not in text.lower()
    for view in ("items", "labels", "timeline"):
        text = visit(f"{report.as_uri()}#/0/{view}").inner_text("main")
        assert "This is a shared copy" in text and "object" not in text
    packed = re.findall(r'id="packed:[^>]+>([^<]+)', report.read_text())
    assert packed and not any(b"What colour" in gzip.decompress(base64.b64decode(part)) for part in packed)
