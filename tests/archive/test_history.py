import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from meta_harness.archive.history import History
from meta_harness.archive.reader import Archive
from meta_harness.archive.writer import Writer, create_sweep
from meta_harness.records.candidate import Proposal
from meta_harness.records.manifest import FrozenTask, Manifest
from meta_harness.records.settings import ModelSettings, ProposerSettings, Settings


def update_history(sweep):
    history = History(sweep)
    history.update()
    history.seal()


def git(sweep, *words):
    command = ["git", "--git-dir", sweep.root / "history.git", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def proposal(name, *parents, hypothesis="", files=None):
    return Proposal(name, files or {"harness.py": f"# {name}\n".encode()}, hypothesis, parents)


def score(sweep, name, value):
    sweep.save(sweep.find(name).model_copy(update={"status": "scored", "score": value}))


@pytest.fixture
def sweep(tmp_path):
    manifest = Manifest(
        id="ab",
        created="2026-01-01T00:00:00+00:00",
        command="run",
        settings=Settings(model=ModelSettings(kind="local", name="m"), proposer=ProposerSettings(kind="x")),
        tasks=(FrozenTask(name="t", hash="", direction="maximize", sizes={}),),
        blocks="",
        model="",
        versions={},
    )
    create_sweep(tmp_path / "sweep", manifest, [], [proposal("left"), proposal("right")], blocks={})
    with closing(Writer(tmp_path / "sweep")) as writer:
        writer.add_batch([proposal("both", "left", "right", hypothesis="Use both.")], None)
        score(writer, "both", 0.75)
        writer.history.update()
        writer.history.seal()
        yield writer


def test_a_candidate_is_a_commit_with_its_parents_hypothesis_and_score(sweep):
    assert git(sweep, "rev-list", "--all", "--count") == "3\n"
    assert git(sweep, "rev-parse", "0002-both^@") == git(sweep, "rev-parse", "0000-left", "0001-right")
    assert git(sweep, "log", "-1", "--format=%s") == "0002-both (0.75): Use both.\n"
    assert "-# left\n+# both\n" in git(sweep, "diff", "0000-left", "0002-both")


def test_awkward_names_and_text_make_a_sound_repository(sweep):
    files = dict.fromkeys(("a.py", "a/b.py", "a0", "é/ü", ".GIT/config"), b"\0\r\n")
    sweep.add_batch([proposal("提示", hypothesis="\x1b[2J\0\ud800 " + "long " * 30, files=files)], None)
    sweep.add_batch([Proposal("empty", {}, problem="too large")], None)
    update_history(sweep)
    git(sweep, "fsck", "--strict")
    assert git(sweep, "ls-tree", "-rz", "--name-only", "0003-提示") == "a.py\0a/b.py\0a0\0é/ü\0"
    assert r"\x1b[2J\x00\ud800 " + "long " * 29 in git(sweep, "log", "-1", "0003-提示")


def test_a_late_score_reaches_the_commit_and_its_children(sweep):
    score(sweep, "left", 0.5)
    update_history(sweep)
    assert git(sweep, "log", "-1", "--format=%s", "0002-both^") == "0000-left (0.5)\n"
    assert git(sweep, "rev-list", "--all", "--count") == "3\n"


def test_only_new_harnesses_are_read(sweep, monkeypatch):
    sweep.add_batch([proposal("new", "both")], None)
    read = []
    monkeypatch.setattr(sweep, "harness", lambda c: read.append(c.name) or Archive.harness(sweep, c))
    update_history(sweep)
    assert read == ["new"]


def an_object(folder):
    path = next(folder.glob("objects/??/*"))
    path.chmod(0o600)
    return path


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        lambda folder: an_object(folder).unlink(),
        lambda folder: an_object(folder).write_bytes(b""),
        lambda folder: (folder / "config").write_text("[broken"),
        lambda folder: (folder / "seal.json").write_text("{"),
        lambda folder: (folder / "refs").rmdir(),
        lambda folder: shutil.rmtree(folder) or folder.write_text("gitdir: elsewhere"),
    ],
)
def test_damage_is_repaired_with_the_same_commits(sweep, damage):
    before = git(sweep, "show-ref")
    damage(sweep.root / "history.git")
    update_history(sweep)
    git(sweep, "fsck", "--strict")
    assert git(sweep, "show-ref") == before


def test_a_kill_midway_is_repaired(sweep):
    sweep.add_batch([proposal("new", "both")], None)
    dying = (
        "import os, sys; from meta_harness.archive import history, reader\n"
        "os.rename = os.replace = lambda *paths: os.kill(os.getpid(), 9)\n"
        "history.History(reader.Archive(sys.argv[1])).update()"
    )
    assert subprocess.run([sys.executable, "-c", dying, sweep.root]).returncode == -signal.SIGKILL
    update_history(sweep)
    git(sweep, "fsck", "--strict")
    assert git(sweep, "rev-list", "--all", "--count") == "4\n"


def test_foreign_configuration_hooks_and_alternates_are_dropped(sweep):
    folder = sweep.root / "history.git"
    for name in ("hooks/reference-transaction", "objects/info/alternates", "config"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("# theirs")
    update_history(sweep)
    assert not [path for path in folder.rglob("*") if path.is_file() and b"theirs" in path.read_bytes()]


def test_a_link_is_replaced_and_not_followed(sweep, tmp_path):
    (sweep.root / "history.git").rename(tmp_path / "mine")
    (sweep.root / "history.git").symlink_to(tmp_path / "mine")
    before = sorted((tmp_path / "mine").rglob("*"))
    sweep.add_batch([proposal("new")], None)
    update_history(sweep)
    assert sorted((tmp_path / "mine").rglob("*")) == before
    assert git(sweep, "rev-list", "--all", "--count") == "4\n"


def test_it_needs_no_git_program(sweep):
    shutil.rmtree(sweep.root / "history.git")
    code = "import sys; from meta_harness.archive import history as h; h.History(h.Archive(sys.argv[1])).update()"
    subprocess.run([sys.executable, "-c", code, sweep.root], env={**os.environ, "PATH": ""}, check=True)
    assert git(sweep, "rev-list", "--all", "--count") == "3\n"


def test_a_failure_is_only_a_warning(sweep, caplog):
    (new,) = sweep.add_batch([proposal("new")], None)
    (sweep.root / "candidates" / new.id / "harness" / "link").symlink_to("harness.py")
    update_history(sweep)
    assert "history.git is out of date" in caplog.text
