"""A task's own metric runs in the sandbox, and only when the user has asked for the sweep's code to run."""

import textwrap

import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from meta_harness import InputError, MetaHarnessError
from meta_harness.metrics import permission
from meta_harness.metrics.function import require_working
from tests.metrics.rows import graded, prepared, task_of

ACCURACY = "def f(targets, answers): return sum(map(str.__eq__, targets, answers)) / len(targets)"
ERROR = "def f(answers, targets): return sum(abs(a - t) for a, t in zip(answers, targets)) / len(targets)"


@pytest.fixture(autouse=True)
def nothing_is_allowed(monkeypatch, tmp_path):
    monkeypatch.setattr(permission, "_allowed", {})
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


def own(source, targets, **spec):
    task = task_of(targets, "metric.py:f", code={"metric.py": textwrap.dedent(source).encode()}, **spec)
    permission.allow([task])
    return task


@pytest.mark.slow
def test_a_function_of_scikit_learn_works_as_it_is_and_gets_clean_labels():
    task = own("from sklearn.metrics import cohen_kappa_score as f", "AABBC", labels=("A", "B", "C"))
    found = prepared(task).score(graded(task, ["a.", "**b**", "B", "b", "c"]))
    assert found == pytest.approx(cohen_kappa_score(list("AABBC"), list("ABBBC")))


ORDERED = [
    ([1, 2, 9, 10, 10], [1, 10, 10, 9, 10]),
    ([-1.0, -2.0, 0.0, 1.0], [-2.0, 1.0, 0.0, 1.0]),
    (["01", "1", "1", "01"], ["1", "1", "01", "01"]),
]
BINARY = [([0, 1, 1, 0], [0, 1, 0, 0]), ([False, True, True, False], [False, True, False, False])]


@pytest.mark.parametrize(
    ("function", "options", "cases"),
    [(cohen_kappa_score, {"weights": "quadratic"}, ORDERED), (f1_score, {}, BINARY)],
)
@pytest.mark.slow
def test_labels_that_are_numbers_or_booleans_are_given_as_such(function, options, cases):
    """The cases of one function share its process, which is slow to import scikit-learn."""
    name = function.__name__
    source = f"from sklearn.metrics import {name}\ndef f(t, a): return {name}(t, a, **{options})"
    for targets, answers in cases:
        task = own(source, targets, labels=tuple(map(str, dict.fromkeys(targets))))
        expected = function(targets, answers, **options)
        assert prepared(task).score(graded(task, answers)) == pytest.approx(expected), targets


def test_numbers_that_are_no_labels_are_given_as_numbers_with_the_default_scorer_too():
    task = own(ERROR, [1.5, 10, -2], metric_direction="minimize")
    assert prepared(task).score(graded(task, [2, 9, -2])) == pytest.approx(0.5)


def test_its_interval_needs_many_wins_and_is_repeatable():
    task = own(ACCURACY, "ab" * 20, labels=("a", "b"))
    metric, right = prepared(task), graded(task, "ab" * 20)
    few, many = (metric.gain(right, graded(task, "ba" * n + "ab" * (20 - n))) for n in (1, 6))
    assert (few.gain, few.verdict) == (pytest.approx(0.05), "no evidence")
    assert (many.gain, many.verdict) == (pytest.approx(0.3), "better")
    assert many == prepared(task).gain(right, graded(task, "ba" * 6 + "ab" * 14))
    assert metric.standard_error(graded(task, "aa" * 20)) == pytest.approx(0.079, rel=0.25)


def test_a_failure_counts_as_the_wrong_answer_that_costs_most():
    costs = (
        "def f(y, answers): return -sum({'a': 1, 'b': 2, 'c': 7}[a] for t, a in zip(y, answers) if t != a)"
    )
    task = own(costs, "abc", labels=("a", "b", "c"))
    assert prepared(task).score(graded(task, [None, "b", "no idea"])) == -9


def test_an_error_is_minimised_only_if_the_task_says_so():
    with pytest.raises(InputError, match="Add `metric_direction: minimize`"):
        require_working([own(ERROR, [1, 2, 5], scorer="number")])
    task = own(ERROR, [1, 2, 5], scorer="number", metric_direction="minimize")
    require_working([task])
    near, crashing = graded(task, ["about 2", 2, 5]), graded(task, [None, 2, 5])
    assert prepared(task).score(crashing) == pytest.approx(4 / 3)
    assert prepared(task).gain(near, crashing).gain == pytest.approx(1)


def test_it_can_take_the_scores_and_may_print():
    task = own("def f(scores):\n    print('noise')\n    return min(scores) + len(scores)", ["one", "two"])
    assert prepared(task).score(graded(task, ["one", "three"])) == 2


def test_where_it_has_no_value_nothing_is_earned():
    source = "def f(targets, answers): return float('nan') if len(set(answers)) == 1 else (targets == answers) - 0.5"
    task = own(source, "ab", labels=("a", "b"))
    assert [prepared(task).score(graded(task, answers)) for answers in ("ab", "aa")] == [0.5, -0.5]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import missing_library", "cannot be loaded: ModuleNotFoundError in metric.py, line 1"),
        ("def g(targets, answers): ...", "has no attribute 'f'"),
        ("def f(targets, answers, weights): ...", "takes 'weights'"),
        ("def f(targets, answers): return {'f1': 1}", "returned dict, not a number"),
        ("def f(targets, answers):\n    return 1 / 0", "raised ZeroDivisionError in metric.py, line 2"),
        ("import os\ndef f(targets, answers): os._exit(0)", "ended its own process"),
    ],
)
def test_a_broken_function_is_found_before_anything_runs(source, message):
    with pytest.raises(MetaHarnessError, match=message):
        require_working([own(source, "ab", labels=("a", "b"))])


def test_an_error_on_a_whole_split_is_never_turned_into_a_score():
    task = own("def f(targets, answers): return 1 / (len(answers[0]) - 1)", ["one", "two"])
    with pytest.raises(MetaHarnessError, match=r"ZeroDivisionError.*`rescore`"):
        prepared(task).score(graded(task, "xy"))


def test_it_cannot_read_the_users_files(tmp_path):
    (secret := tmp_path / "notes.txt").write_text("1")
    with pytest.raises(InputError, match=r"FileNotFoundError|PermissionError"):
        require_working([own(f"def f(scores): return float(open({str(secret)!r}).read())", "ab")])


def test_it_does_not_run_until_it_is_allowed_and_only_the_same_code_is_remembered():
    task, changed = own(ACCURACY, "ab"), own(ACCURACY + " + 1", "ab")
    permission.allow([task], remember=True)
    permission._allowed.clear()
    assert prepared(task).score(graded(task, "aa")) == 0.5
    with pytest.raises(permission.MetricNotAllowed, match="--yes"):
        prepared(changed).score(graded(changed, "aa"))


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"metric's file other\.py is not in"):
        prepared(task_of("ab", "other.py:f"))
