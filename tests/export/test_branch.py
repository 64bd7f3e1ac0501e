import os
import shutil
import subprocess

import pytest

from meta_harness import InputError
from meta_harness.api.exporting import export_branch
from meta_harness.archive.files import read_folder, write_folder
from meta_harness.export.branch import write_branch
from tests.support.lab import asking, drafting, harness_source, with_proposer

START = {"harness.py": b"old\n", "gone.py": b"gone\n", "run.sh": b"true\n"}
BETTER = {"harness.py": b"new\n", "run.sh": b"false\n", "lib/a b.py": b"added\n"}


@pytest.fixture(autouse=True)
def no_git_identity(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def git(repo, *words):
    command = ["git", "-C", repo, "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(repo, files):
    write_folder(repo, files)
    git(repo, "init", "-q")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Work")


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "repo"
    write_folder(folder / "agent", {**START, "task/task.yaml": b"data\n"})
    (folder / "agent/run.sh").chmod(0o755)
    commit(folder, {"README.md": b"read me\n", ".gitignore": b"*.secret\n"})
    return folder


def changes(repo):
    return git(repo, "diff", "--name-status", "--no-renames", "won^", "won").splitlines()


def test_only_the_harness_changes_and_the_users_work_is_left_alone(repo):
    write_folder(repo, {"README.md": b"staged\n"})
    git(repo, "add", "README.md")
    write_folder(repo, {"agent/harness.py": b"unsaved\n", ".git/hooks/reference-transaction": b"exit 1"})
    (repo / ".git/hooks/reference-transaction").chmod(0o755)
    before = read_folder(repo)

    write_branch(repo / "agent", "won", START, BETTER, "Better\n")

    after = read_folder(repo)
    assert {path: after[path] for path in before} == before
    assert all(path.startswith(".git/") for path in after.keys() - before.keys())
    assert changes(repo) == [
        "D\tagent/gone.py",
        "M\tagent/harness.py",
        "A\tagent/lib/a b.py",
        "M\tagent/run.sh",
    ]
    assert git(repo, "ls-tree", "won", "agent/run.sh").startswith("100755")


def test_it_branches_from_where_the_sweep_began_so_a_merge_keeps_later_work(repo):
    began = git(repo, "rev-parse", "HEAD").strip()
    commit(repo, {"agent/run.sh": b"later\n"})
    made = write_branch(repo / "agent", "won", START, {**START, "harness.py": b"new\n"}, "Better\n")
    git(repo, "merge", "--no-edit", "won")
    assert made.base == began
    assert [(repo / "agent" / name).read_text() for name in ("run.sh", "harness.py")] == ["later\n", "new\n"]


def test_uncommitted_parts_of_the_snapshot_come_along_unless_git_ignores_them(repo):
    extra = {"draft.py": b"untracked\n", "api.secret": b"ignored\n"}
    made = write_branch(repo / "agent", "won", START | extra, START | extra, "Same\n")
    assert changes(repo) == ["A\tagent/draft.py"]
    assert "agent/draft.py" in made.notes[0]
    assert "agent/api.secret" in made.notes[1]


@pytest.mark.parametrize(
    ("name", "added", "message"),
    [
        ("won", {"task/task.yaml": b"mine\n"}, "would replace agent/task/task.yaml"),
        ("won", {"task": b"a file\n"}, "was not made"),
        ("won", {".git/config": b""}, "cannot hold"),
        ("taken", {}, "already exists"),
        ("two words", {}, "not a valid branch name"),
        ("--force", {}, "not a valid branch name"),
    ],
)
def test_nothing_of_the_repositorys_is_overwritten(repo, name, added, message):
    git(repo, "branch", "taken")
    before = git(repo, "show-ref")
    with pytest.raises(InputError, match=message):
        write_branch(repo / "agent", name, START, BETTER | added, "Better\n")
    assert git(repo, "show-ref") == before


def test_a_folder_with_no_repository_or_no_commit_is_refused(tmp_path):
    with pytest.raises(InputError, match="not in a git repository"):
        write_branch(tmp_path, "won", START, BETTER, "Better\n")
    git(tmp_path, "init", "-q")
    with pytest.raises(InputError, match="no commit to branch from"):
        write_branch(tmp_path, "won", START, BETTER, "Better\n")


def test_a_sweeps_winner_goes_to_the_repository_that_it_came_from(lab):
    better, repo = harness_source(asking("carefully")), lab.harness("mine")
    commit(repo, {})
    lab.provider.script = with_proposer(drafting(lambda iteration: {"careful": better}))
    sweep = lab.optimize(lab.task(), repo, "iterations=1", "proposals=1", "controls=false").path

    assert lab.json("export", sweep, "--branch", "won")["repository"] == str(repo)
    assert git(repo, "show", "won:harness.py") == better
    assert "Held-Out-Score: 1" in git(repo, "log", "-1", "won")

    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    with pytest.raises(InputError, match="--repo"):
        export_branch(sweep, branch="again")
    export_branch(sweep, branch="again", repo=repo)
    assert git(repo, "diff", "won", "again") == ""


def test_a_bundled_harness_has_no_repository_of_the_users(lab):
    with pytest.raises(InputError, match="bundled harnesses only"):
        export_branch(lab.evaluate(lab.task(), "zero_shot").path, branch="won")
