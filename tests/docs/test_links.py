"""Every relative link leads to a file and a heading that exist."""

import os
import re

import pytest

from tests.docs.pages import MANUAL, ROOT, anchors_of, links_of

OTHER_PAGES = [
    *("CONTRIBUTING.md", "CHANGELOG.md"),
    *sorted(
        str(page.relative_to(ROOT))
        for pattern in ("*/README.md", "tasks/*/README.md", "experiments/*/**/*.md", "plugin/**/*.md")
        for page in ROOT.glob(pattern)
        if not page.parent.name.startswith(".")
    ),
]
SOURCE_FOLDERS = (
    "meta_harness",
    "candidates",
    "examples",
    "experiments",
    "plugin",
    "scripts",
    "tasks",
    "tests",
)
PAGE_NAMED = re.compile(rb"(?<![\w/])(?:\.\./)*(docs/[\w-]+\.(?:md|png)(?:#[\w-]+)?)")


def resolves(link, page="README.md"):
    path, _, anchor = link.partition("#")
    target = os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page
    return (ROOT / target).exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", [*MANUAL, *OTHER_PAGES])
def test_the_links_of_a_page_resolve(page):
    relative = [link for link in links_of(page) if "://" not in link]
    assert [link for link in relative if not resolves(link, page)] == []


def test_the_pages_that_code_and_configurations_name_exist():
    files = [
        ROOT / "CONTRIBUTING.md",
        *(file for name in SOURCE_FOLDERS for file in (ROOT / name).rglob("*")),
    ]
    named = {
        (str(file.relative_to(ROOT)), link.decode())
        for file in files
        if file.is_file() and "__pycache__" not in file.parts
        for link in PAGE_NAMED.findall(file.read_bytes())
    }
    assert ("meta_harness/tasks/definition.py", "docs/reference.md") in named
    assert sorted((file, link) for file, link in named if not resolves(link)) == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {link.partition("#")[0] for link in links_of("README.md")} == {"README.md"}
