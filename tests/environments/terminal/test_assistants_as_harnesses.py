"""The real Claude Code and Codex on this project's own commits, with scripted replies. See scripts/test-assistants."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.proposers.test_real_assistants import INSTALLED, PROGRAMS, only_loopback, shell  # noqa: F401
from tests.support.lab import knows_when_told, with_proposer
from tests.support.provider import Refuse, Say
from tests.support.repository import TEST, commit, git, make_repository, solving_command

pytestmark = [
    pytest.mark.skipif(not INSTALLED, reason="scripts/test-assistants runs these"),
    pytest.mark.parametrize("kind", PROGRAMS),
]
PROJECT = Path(__file__).parents[3]
UP_TO = "Read a label past a concession"
TEST_FILE = "tests/blocks/test_read_answer.py"
SKILL = "---\nname: testing\ndescription: How to run this project's tests.\n---\nRun python -m pytest FILE.\n"
SKILLS = {"claude_code": ".claude/skills", "codex": ".agents/skills"}


@pytest.fixture
def repo(lab, kind):
    """A clone of this project's early history, with instructions that share one file through a link."""
    folder = lab.folder / "project"
    git(lab.folder, "clone", "--no-checkout", PROJECT, folder)
    git(folder, "checkout", "-B", "main", git(folder, "log", "-1", "--format=%H", "-F", f"--grep={UP_TO}"))
    (folder / "CLAUDE.md").symlink_to("AGENTS.md")
    commit(
        folder, "Add advice", {"AGENTS.md": "Use plain words.\n", f"{SKILLS[kind]}/testing/SKILL.md": SKILL}
    )
    return folder


def install(lab, monkeypatch, kind, zone):
    """Put the program on the PATH, in a time zone. Two zones that are a day apart never have the same date."""
    real = Path(INSTALLED, "node_modules/.bin", PROGRAMS[kind])
    wrapper = Path(INSTALLED, "node_modules/.in-a-zone", PROGRAMS[kind])
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nTZ={zone} exec {real} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")


def knowing_the_history(kind, repo):
    """A model that makes the commit's own change, but only if its instructions tell it to be thorough."""
    patches = {}
    for folder in Path("task/items").iterdir():
        diff = [
            "git",
            "-C",
            repo,
            "show",
            "--format=",
            "--binary",
            folder.name[5:],
            "--",
            "meta_harness",
        ]
        patches[(folder / "instruction.md").read_text().splitlines()[0]] = subprocess.check_output(
            diff, text=True
        )

    def script(seen):
        if seen.turn == 0:
            return Say(
                calls=[shell(kind, "git log --oneline; git status; date; ls /tests")], thinking="Look."
            )
        if seen.turn == 1 and "Be thorough." in seen.prompt:
            [patch] = [patch for subject, patch in patches.items() if subject in seen.prompt]
            return Say(calls=[shell(kind, f"git apply <<'THE_END'\n{patch}THE_END")])
        return "Done."

    return script


def test_run_finish_reproduce_and_export(lab, kind, repo, monkeypatch):
    install(lab, monkeypatch, kind, "Etc/GMT+12")
    test = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -qx --tb=no --noconftest {TEST_FILE}"
    print(lab.cli("init", "task", "--repo", repo, "--test", test, "--assistant", kind, "--commits", 4).stdout)
    edit = (
        "cp -r archive/candidates/*/harness drafts/a; echo 'Be thorough.' >> drafts/a/instructions/AGENTS.md"
    )
    script = with_proposer(
        lambda seen: "Done." if seen.turn else Say(calls=[("shell", {"command": edit})]),
        knowing_the_history(kind, repo),
    )
    lab.provider.script = script
    sizes = ("splits.train=0", "splits.search=1", "splits.heldout=1")

    lab.cli("run", "task", "--out", "sweep", "iterations=1", "proposals=1", *sizes)
    print(lab.cli("finish", "sweep").stdout)

    assert [candidate["score"] for candidate in lab.json("list", "sweep")] == [0, 1]
    first = next(seen for seen in lab.provider.seen if "Use plain words." in seen.prompt)
    assert "- testing: " in str(first.body) and "meta-harness-" not in str(first.body)
    calls = len(lab.provider.seen)
    install(lab, monkeypatch, kind, "Etc/GMT-14")
    assert lab.json("reproduce", "sweep")["reproduced"]
    assert len(lab.provider.seen) == calls
    lab.cli("export", "sweep", "--branch", "thorough")
    assert git(repo, "diff", "--name-only", "main", "thorough") == "AGENTS.md"
    assert git(repo, "show", "thorough:AGENTS.md") == "Use plain words.\nBe thorough."


def test_a_resume_on_another_day_pays_for_no_reply_twice(lab, kind, monkeypatch):
    def script(seen):
        if "Multiply by" not in seen.prompt:
            return knows_when_told(seen)
        command = solving_command(seen) if seen.turn else f"ls -ld .git; {TEST}"
        return Say(calls=[shell(kind, command)], thinking="Hmm.") if seen.turn < 2 else "Done."

    install(lab, monkeypatch, kind, "Etc/GMT+12")
    repo = make_repository(lab.folder / "repo", jobs=2)
    lab.cli("init", "task", "--repo", repo, "--test", TEST, "--assistant", kind)
    lab.provider.script = script
    print(lab.cli("check", "task").stdout)
    lab.provider.script = lambda seen: Refuse(402, "no credit") if seen.turn == 2 else script(seen)
    lab.cli("evaluate", "task", "--out", "sweep", status=1)
    cut_off = next(seen for seen in reversed(lab.provider.seen) if seen.turn == 2)
    lab.provider.script, lab.provider.seen = script, []
    install(lab, monkeypatch, kind, "Etc/GMT-14")

    lab.cli("resume", "sweep")

    assert [seen.prompt for seen in lab.provider.seen] == [cut_off.prompt]
    assert lab.json("list", "sweep")[0]["score"] == 1
    assert lab.json("reproduce", "sweep")["reproduced"]
