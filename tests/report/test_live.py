"""`view` follows a real sweep through a kill and a resume to its end."""

import threading

import pytest
from playwright.sync_api import expect

from meta_harness.archive.reader import Archive
from meta_harness.records.calls import Spend, dollars
from meta_harness.report.page.documents import ReportDocuments
from tests.report.chromium import cells, serving
from tests.support.lab import asking, harness_source, with_proposer
from tests.support.provider import Say

SOON = {"timeout": 60_000}
WATCH_COST = """() => {
    window.costs = [];
    const note = () => {
        const tile = [...document.querySelectorAll(".tile")].find(tile => tile.firstChild.textContent === "Cost");
        const shown = tile.querySelector("strong").textContent;
        if (shown.startsWith("$")) costs.push(Number(shown.slice(1)));
    };
    note();
    new MutationObserver(note).observe(document.querySelector("main"), { childList: true, subtree: true });
}"""


class SlowProposer:
    """The second request is not answered until the sweep has been killed."""

    def __init__(self):
        self.is_asked, self.is_killed = threading.Event(), False

    def __call__(self, seen):
        if not seen.turn:
            look = ("read", {"path": "archive/candidates/0000-plain/harness/harness.py"})
            return Say("A line.\n" * 90, calls=[look], thinking="What goes wrong?")
        if not self.is_killed:
            self.is_asked.set()
            return Say("Too late.", delay=300)
        draft = {"path": "drafts/careful/harness.py", "content": harness_source(asking("Look carefully."))}
        return Say(calls=[("write", draft)]) if seen.turn == 1 else "Done."


def top_of(page, selector):
    return page.locator(selector).evaluate("element => element.getBoundingClientRect().top")


def test_the_view_follows_a_sweep_through_a_kill_to_its_verdict(lab, visit):
    lab.provider.script = with_proposer(proposer := SlowProposer())
    words = [
        "--harness",
        lab.harness("plain"),
        "iterations=1",
        "proposals=1",
        "controls=false",
        "--out",
        "sweep",
    ]
    process = lab.fork("run", lab.task(), *words)
    try:
        assert proposer.is_asked.wait(120)
        with serving(lab.folder / "sweep") as viewer:
            follow(lab, visit, viewer.url, process, proposer)
    finally:
        if process.is_running:
            process.kill()


def follow(lab, visit, address, process, proposer):
    views = ("", "#/0/candidate?id=0000-plain", "#/0/proposer?n=1")
    overview, candidate, transcript = pages = [visit(address + view) for view in views]
    expect(overview.locator("#marks")).to_have_text("Live")
    expect(overview.locator("#verdict")).not_to_contain_text("Cut off")
    expect(candidate.locator("#places")).to_contain_text("Leader")

    overview.evaluate(WATCH_COST)
    overview.set_viewport_size({"width": 1400, "height": 350})
    overview.locator("#row-0000-plain").focus()
    overview.locator("#candidates").evaluate("card => card.scrollIntoView()")
    transcript.get_by_text("Thinking").click()
    transcript.locator(".passage.model .more").click()
    transcript.get_by_text("What goes wrong?").select_text()
    places = top_of(overview, "#candidates"), top_of(transcript, ".passage.model >> nth=0")
    assert overview.evaluate("scrollY") > 0

    process.kill()
    expect(overview.locator("#marks")).to_have_text("Stopped", **SOON)
    expect(overview.locator("#verdict")).to_contain_text("1 call with no reply, charged at the ceiling")
    proposer.is_killed = True
    lab.cli("resume", "sweep")

    for page in pages:
        expect(page.locator("#marks")).to_contain_text("Finished", **SOON)
        expect(page.get_by_role("link", name="Winner", exact=True)).to_have_attribute(
            "href", "#/0/candidate?id=0001-careful"
        )
    expect(overview.locator("#verdict h2")).to_have_text("Better")
    expect(candidate.locator("#hypothesis")).to_contain_text("Held-out score")
    expect(transcript.locator(".passage.model").last).to_contain_text("Done.")

    expect(overview.locator("#row-0000-plain")).to_be_focused()
    assert (top_of(overview, "#candidates"), top_of(transcript, ".passage.model >> nth=0")) == pytest.approx(
        places,
        abs=3,  # A page scrolls by whole pixels, so each update may be off by a part of one.
    )
    expect(transcript.get_by_text("What goes wrong?")).to_be_visible()
    expect(transcript.locator(".passage.model .more")).to_have_count(0)
    assert transcript.evaluate("getSelection().toString()") == "What goes wrong?"

    costs = overview.evaluate("costs")
    assert costs == sorted(costs) and costs[0] < costs[-1]
    charged = sum(Archive("sweep").result().spent.values(), Spend())
    expect(overview.locator("#verdict")).to_contain_text(f"which makes {dollars(charged.usd)} in all")

    timeline = visit(f"{address}#/0/timeline")
    rows = {row[0]: row for row in cells(timeline, "#activities")}
    assert rows["Calls cut off, at their ceiling"][2] == "1"
    assert (rows["Proposing"][2], rows["In all"][4]) == ("3", dollars(charged.usd))
    assert [row[0] for row in cells(timeline, "#lanes tbody")] == ["0plain", "Proposer 1", "1careful"]
    lanes = ReportDocuments(lab.folder / "sweep").document("0/timeline")["lanes"]
    spans = {lane["activity"]: lane["spans"] for lane in lanes if lane["iteration"] == 1}
    assert spans["proposer"][-1][1] <= spans["search"][0][0]
