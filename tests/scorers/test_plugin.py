"""A scorer that comes from outside the package."""

import subprocess
import sys

import pytest

from meta_harness import Grade, InputError, TextScorer, register_scorer
from meta_harness.records.errors import Outage
from meta_harness.scorers import registry
from meta_harness.tasks.loading import load_task
from tests.support.terminal import outcomes

PLUG_IN = """
from meta_harness import Grade, ScorerOptions, TextScorer


class PrefixOptions(ScorerOptions):
    letters: int = 3


class PrefixScorer(TextScorer):
    version = 7
    options_type = PrefixOptions
    description = "Only the first letters of an answer count."

    def compare(self, answer, target):
        letters = self.options.letters
        return Grade(score=float(answer[:letters] == target[:letters]))
"""
PREFIX = "scorer: prefix\nscorer_options: {letters: 2}"


class Contains(TextScorer):
    def compare(self, answer, target):
        return Grade(score=float(target in answer))


class Crashes(TextScorer):
    def compare(self, answer, target):
        return Grade(score=1 / 0)


@pytest.fixture(autouse=True)
def no_plug_ins(monkeypatch):
    monkeypatch.setattr(registry, "_plug_ins", {})


@pytest.fixture
def entry_points(tmp_path, monkeypatch):
    """Install a package as pip would, and return the file that declares its scorer."""
    metadata = tmp_path / "site/prefix_scorer-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata.parent / "prefix_scorer.py").write_text(PLUG_IN)
    (metadata / "METADATA").write_text("Name: prefix-scorer\nVersion: 1.0\n")
    declared = metadata / "entry_points.txt"
    declared.write_text("[meta_harness.scorers]\nprefix = prefix_scorer:PrefixScorer\n")
    monkeypatch.syspath_prepend(metadata.parent)
    return declared


def test_an_installed_scorer_grades_checks_and_reproduces(lab, entry_points):
    task = lab.task(train=3, search=3, heldout=0, extra=PREFIX)
    lab.cli("evaluate", task, "--harness", lab.harness("guess", "return 'grey'"), "--out", "sweep")

    scores = outcomes(lab.folder / "sweep")["guess"]
    assert {score["target"]: score["score"] for score in scores} == {"red": 0, "green": 1, "blue": 0}
    assert {score["scorer_version"] for score in scores} == {7}
    assert "on 6 items, the targets score 1 and empty answers score 0" in lab.cli("check", task).stdout
    assert lab.json("reproduce", "sweep")["reproduced"]


def test_a_sweep_stays_readable_without_its_plug_in(lab, entry_points):
    task = lab.task(train=0, search=3, heldout=0, extra=PREFIX)
    lab.evaluate(task, [lab.harness("guess", "return 'grey'")], out=lab.folder / "sweep")
    entry_points.unlink()

    assert "0.333" in lab.cli("list", "sweep").stdout
    assert "guess" in lab.cli("show", "sweep", "guess").stdout
    lab.cli("report", "sweep")
    error = " ".join(lab.cli("reproduce", "sweep", status=2).stderr.split())
    assert "There is no scorer 'prefix'" in error and "install that package" in error


def test_a_plug_in_that_cannot_be_imported_is_named(lab, entry_points):
    entry_points.write_text("[meta_harness.scorers]\nprefix = mislaid:PrefixScorer\n")
    with pytest.raises(InputError, match=r"mislaid:PrefixScorer .* cannot be loaded \(ModuleNotFoundError"):
        load_task(lab.task(extra=PREFIX))


def test_the_options_of_a_plug_in_are_checked(lab, entry_points):
    with pytest.raises(InputError, match=r"unknown key 'leters'\. Did you mean 'letters'"):
        load_task(lab.task(extra="scorer: prefix\nscorer_options: {leters: 2}"))


def test_a_registered_scorer_grades(lab):
    register_scorer("plugin_contains", Contains)
    task = lab.task(train=0, search=3, heldout=0, extra="scorer: plugin_contains")
    lab.evaluate(task, [lab.harness("two", "return 'red or blue'")], out=lab.folder / "sweep")
    assert sorted(score["score"] for score in outcomes(lab.folder / "sweep")["two"]) == [0, 1, 1]


def test_a_scorer_that_crashes_leaves_items_unscored(lab):
    register_scorer("crashes", Crashes)
    task = lab.task(train=0, search=3, heldout=0, extra="scorer: crashes")
    with pytest.raises(Outage, match="3 items are unscored through the scorer's fault"):
        lab.evaluate(task, [lab.harness("guess", "return 'red'")])


@pytest.mark.parametrize(
    ("name", "cls", "message"),
    [
        ("exact", Contains, "is built in"),
        ("mine.py:score", Contains, "cannot name a scorer"),
        ("mine", len, "must be a subclass of Scorer"),
        ("mine", TextScorer, "has no method `compare`"),
    ],
)
def test_a_wrong_registration_is_refused(name, cls, message):
    with pytest.raises(InputError, match=message):
        register_scorer(name, cls)


def test_only_the_scorer_that_is_named_is_imported():
    script = "import sys, meta_harness.scorers.registry as r; r.scorer_class('exact'); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    built_in = {location.partition(":")[0] for location in registry.BUILT_IN.values()}
    assert built_in.intersection(imported) == {"meta_harness.scorers.exact"}
