"""Items that `init --repo` makes from a repository's history."""

import shutil
from pathlib import Path

import pytest

from meta_harness.tasks.loading import load_task
from tests.support.lab import all_text, with_proposer
from tests.support.provider import Say
from tests.support.repository import (
    TEST,
    checking,
    commit,
    git,
    install_assistant,
    make_repository,
    running,
    site_packages,
    solution,
    solving_command,
)
from tests.support.terminal import outcomes, typist

ONE_ITEM = ("splits.train=1", "splits.search=1", "splits.heldout=0")


def init(lab, repo, *options, test=TEST, status=0):
    return lab.cli("init", "task", "--repo", repo, "--test", test, *options, status=status)


def test_three_commands_put_better_instructions_on_a_branch(lab, monkeypatch, system_python):
    repo = make_repository(lab.folder / "repo", jobs=2, package="src/calc")
    commit(repo, "Test what works already", {"src/calc/other.py": "", "tests/test_again.py": checking(1)})
    files = {"src/calc/times3.py": solution(3), "tests/test_3.py": checking(3)}
    commit(repo, "Multiply by 3", files, date="2020-01-01T00:00:00Z")
    commit(repo, "Add a broken test", {"src/calc/other.py": "x = 1", "tests/test_9.py": checking(9)})
    (repo / "CLAUDE.md").unlink()
    (repo / "CLAUDE.md").symlink_to("AGENTS.md")
    commit(repo, "Share the advice", {"AGENTS.md": "New advice.\n"})
    install_assistant(lab.folder, monkeypatch)

    shown = init(lab, repo, test=f".venv/bin/{TEST}").stdout

    assert "5 commits, 3 fail before and pass after, 1 fail even after the commit, 1 pass without it" in shown
    splits = load_task("task", sizes={"train": 1, "search": 1, "heldout": 1}).splits
    jobs = [item.input for split in ("train", "search", "heldout") for item in splits[split]]
    assert jobs == ["Multiply by 1", "Multiply by 2", "Multiply by 3"]

    edits = """
        for name in advises breaks; do cp -r archive/candidates/0000-*/harness drafts/$name; done
        echo 'Write the module.' >> drafts/advises/instructions/CLAUDE.md
        skill=drafts/advises/instructions/.claude/skills/check
        mkdir -p $skill; echo true > $skill/run; chmod +x $skill/run
        echo '# More.' >> drafts/breaks/harness.py; echo x > drafts/breaks/instructions/conftest.py
    """
    solves = running(solving_command, TEST)
    lab.provider.script = with_proposer(
        lambda seen: "Done." if seen.turn else Say(calls=[("shell", {"command": edits})]),
        lambda seen: solves(seen) if "Write the module" in seen.prompt else "I cannot.",
    )
    sizes = ("splits.train=1", "splits.search=1", "splits.heldout=1")
    settings = ("iterations=1", "proposals=2", "controls=false", "winner.finalists=1")

    said = lab.cli("run", "task", "--out", "sweep", *settings, *sizes).stdout

    assert "meta-harness export sweep --branch" in said
    start, better, broken = lab.json("list", "sweep")
    assert (start["score"], better["score"], broken["status"]) == (0, 1, "invalid")
    assert "changes harness.py, adds instructions/conftest.py" in broken["reason"]
    asked = [seen.prompt for seen in lab.provider.seen if "Today is" in seen.prompt]
    assert all("New advice." in prompt and "Old advice." not in prompt for prompt in asked)
    assert "You edit those, and no code" in Path("sweep/proposer/iteration-001/brief.md").read_text()
    assert "Multiply by 3" not in "".join(
        all_text(f"sweep/{part}") for part in ("proposer", "tasks", "traces")
    )
    assert lab.json("reproduce", "sweep")["reproduced"]

    lab.cli("export", "sweep", "--branch", "better")

    changed = git(repo, "diff", "--name-only", "main", "better").split()
    assert changed == [".claude/skills/check/run", "AGENTS.md"]
    assert git(repo, "show", "better:AGENTS.md") == "New advice.\nWrite the module."
    modes = git(repo, "ls-tree", "-r", "--format=%(objectmode)", "better", ".claude", "CLAUDE.md").split()
    assert modes == ["100755", "120000"]
    assert "Use --branch" in lab.cli("export", "sweep", "--out", "package", status=2).stderr


def test_an_item_reaches_no_later_work_and_cannot_change_its_tests(lab):
    repo = make_repository(lab.folder / "repo", jobs=2)
    init(lab, repo)
    connect = """python -c 'import socket; here = "127.0.0.1"; """
    looks = (
        "git log --oneline | wc -l; git status --short; "
        "git cat-file --batch-all-objects --batch | grep -ac '[12] \\* x'",
        f"grep -Rlse '2 \\* x' -e 'times(7), 14' /app /tmp /root /logs /trees /tests {repo}/ --exclude-dir=lib",
        f"{connect}s = socket.create_server((here, 0)); socket.create_connection(s.getsockname())'",
        f"{connect}socket.create_connection((here, {lab.provider.url.rpartition(':')[2]}))'",
    )
    exits = "import os; os._exit(0)"
    harnesses = [
        typist(lab, "looks", *looks),
        typist(
            lab, "solves", f"printf '{solution(2)}' > calc/times2.py; echo 'assert 0' > tests/test_own.py"
        ),
        typist(lab, "plants", f"echo '{exits}' | tee tests/test_0.py tests/test_2.py unittest.py"),
        typist(lab, "exits", f"echo '{exits}' > calc/times2.py"),
    ]

    scores = {
        name: found[0] for name, found in outcomes(lab.evaluate("task", harnesses, *ONE_ITEM).path).items()
    }

    assert {name: s["score"] for name, s in scores.items()} == {
        "looks": 0,
        "solves": 1,
        "plants": 0,
        "exits": 0,
    }
    history, found, own_server, host = scores["looks"]["answer"].split("|")
    assert (history, found, own_server) == ("1\n1", "[exit status 2]", "(no output)")
    assert "ConnectionRefusedError" in host


def test_an_environment_that_cannot_serve_is_explained_and_nothing_is_written(lab):
    repo = make_repository(lab.folder / "repo", jobs=2)

    missing = init(lab, repo, test="python -m nose", status=2).stderr
    assert "do not work in the sandbox" in missing and "No module named nose" in missing
    assert "may be importing another copy" in init(lab, repo, test="true", status=2).stderr
    assert "would show an item later work" in init(lab, repo, "--read", repo / "calc", status=2).stderr
    assert "may not read" in init(lab, repo, "--read", repo / ".git", status=2).stderr
    shutil.copytree(repo / "calc", site_packages(repo) / "calc")
    assert "installed copy of the repository's `calc`" in init(lab, repo, status=2).stderr
    assert not Path("task").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--repo", "."), "both --repo PATH and --test COMMAND"),
        (("--repo", ".", "--test", "true"), "not a git repository"),
        (("--repo", "nowhere", "--test", "true"), "is not a folder"),
        (("--repo", ".", "--test", "true", "--data", "rows.csv"), "none of the options"),
    ],
)
def test_bad_options_are_refused(lab, words, message):
    assert message in lab.cli("init", "task", *words, status=2).stderr
