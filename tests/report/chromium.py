"""Headless Chromium, for the tests, the benchmark and the screenshot. `CHROMIUM` may name the program."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from meta_harness.report.page.server import Viewer

NAMES = (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, filter(None, NAMES))), None)
WATCH = """selector => new Promise((found, failed) => {
    const look = () => document.querySelector(selector) ? found() : requestAnimationFrame(look);
    look();
    setTimeout(() => failed(new Error(`${selector} did not appear`)), 90000);
})"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=PROGRAM, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def serving(root: Path) -> Iterator[Viewer]:
    with Viewer(root) as viewer:
        threading.Thread(target=viewer.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield viewer
        finally:
            viewer.shutdown()


def appears(page: Page, selector: str) -> None:
    """Looks at every frame. A locator waits up to half a second between looks, which would blur a timing."""
    page.evaluate(WATCH, selector)


def cells(page: Page, table: str) -> list[list[str]]:
    """The text of a table's cells, with the heading first."""
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    rows: list[list[str]] = page.locator(f"{table} tr").evaluate_all(read)
    return rows


def saved(page: Page, button: Locator) -> Path:
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def drawn(page: Page) -> None:
    """Waits for the view and its grid of items."""
    appears(page, "main:not([aria-busy]):not(:has(.pending)):has(.card)")
