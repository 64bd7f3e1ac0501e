"""Real sweeps, made once. Tests that change one work on a copy."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from meta_harness.report.page.bundle import write_report
from tests.report import kinds
from tests.report.chromium import PROGRAM, chromium, drawn
from tests.report.samples import CAREFUL, MARKUP, MUDDLED
from tests.support.lab import Lab, knows_when_told, with_proposer
from tests.support.provider import Provider, Say

DRAFTS = {
    1: {"careful": (CAREFUL, "0000-plain", f"Asking for care helps. {MARKUP}")},
    2: {
        "muddled": (MUDDLED, "0001-careful", "A `tool` helps."),
        "broken": ("def (", "0001-careful", "A slip."),
    },
}


def proposer(seen):
    if seen.turn == 0:
        looks = [
            ("read", {"path": "archive/candidates/0000-plain/harness/harness.py"}),
            ("grep", {"pattern": '"score"', "path": "archive/traces"}),
            ("shell", {"command": "wc -l archive/traces/0000-plain/colours.jsonl"}),
        ]
        return Say("First the traces.", calls=looks, thinking="What goes wrong?")
    if seen.turn > 1:
        return "Done."
    files = {}
    for name, (source, parent, why) in DRAFTS[
        int(re.search(r"This is iteration (\d+)", seen.prompt)[1])
    ].items():
        files |= {
            f"drafts/{name}/harness.py": source,
            f"drafts/{name}/proposal.md": f"Parents: {parent}\n{why}",
        }
    return Say(calls=[("write", {"path": path, "content": content}) for path, content in files.items()])


def model(seen):
    return (
        Say(MARKUP, calls=[("swatch", {"of": MARKUP})]) if seen.body.get("tools") else knows_when_told(seen)
    )


@contextmanager
def own_lab(folder):
    with Provider(with_proposer(proposer, model)) as provider, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("ANTHROPIC_BASE_URL", provider.url)
        patch.setenv("ANTHROPIC_API_KEY", "sk-test-not-a-real-key")
        for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
            patch.setenv(name, str(folder / "home"))
        yield Lab(folder, provider)


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    """0000-plain always says red, 0001-careful is always right, 0002-broken is invalid, 0003-muddled errs."""
    with own_lab(tmp_path_factory.mktemp("report")) as lab:
        start = ("--harness", lab.harness("plain"), "--out", "sweep")
        lab.cli("run", lab.task(heldout=24), *start, "iterations=2", "race=false")
        return lab.folder / "sweep"


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    with own_lab(tmp_path_factory.mktemp("grid")) as lab:
        tasks = [lab.task(name, search=6, heldout=9) for name in ("colours", "shades")]
        start = ("--harness", lab.harness("plain"), "--out", "grid")
        lab.cli(
            "run",
            "-m",
            *tasks,
            *start,
            "iterations=1",
            "proposals=1",
            "controls=false",
            "winner.finalists=1",
            "feedback=traces,scores",
        )
        return lab.folder / "grid"


@pytest.fixture(scope="session")
def larger(tmp_path_factory):
    """A folder with the sweeps of `kinds`, and beside each its report, as NAME.html."""
    with own_lab(tmp_path_factory.mktemp("larger")) as lab:
        for make in (kinds.two_tasks, kinds.agent, kinds.cheaper):
            make(lab)
        for name in ("two", "elsewhere", "agent", "cheaper"):
            write_report(Path(name), lab.folder / f"{name}.html")
        return lab.folder


@pytest.fixture
def view(larger, visit):
    """Opens a view of one of the larger sweeps."""
    return lambda name, address="": visit(f"{(larger / f'{name}.html').as_uri()}#/{address}")


@pytest.fixture
def copy(sweep, tmp_path):
    return shutil.copytree(sweep, tmp_path / "sweep")


@pytest.fixture(scope="session")
def report(sweep):
    write_report(sweep, path := sweep.parent / "report.html")
    return path.as_uri()


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it ends with the module."""
    if not PROGRAM:
        pytest.skip("there is no browser: install chromium, and put it on the PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if a script errs or the page's policy has to block anything."""
    context, errors = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.on("weberror", lambda event: errors.append(event.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))

    def open_page(address):
        page = context.new_page()
        page.goto(address)
        drawn(page)
        return page

    yield open_page
    context.close()
    assert not errors
