"""The built-in metrics equal scikit-learn's and SciPy's, and a failure never scores above an answer."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import f1_score, matthews_corrcoef

from meta_harness import InputError
from meta_harness.stats.registry import with_checked_metric
from tests.metrics.rows import graded, prepared, score_of, task_of

LABELS = ("a", "b", "c", "d", "e")


def labelled(seed, classes, size):
    rng = np.random.default_rng(seed)
    labels = LABELS[:classes]
    targets = ["a", "b", *rng.choice(labels, size - 2, p=rng.dirichlet([0.7] * classes)).tolist()]
    skill = rng.random()
    return labels, targets, [t if rng.random() < skill else str(rng.choice(labels)) for t in targets]


def numbered(seed, size):
    rng = np.random.default_rng(seed)
    targets = np.append(rng.normal(0, 2, size - 2), (-1, 1)).round(seed % 3)
    return targets.tolist(), (targets * rng.normal(1, 1) + rng.normal(0, 1, size)).round(seed % 2).tolist()


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_label_metrics_equal_scikit_learn(classes):
    for seed in range(25):
        labels, targets, answers = labelled(seed, classes, 6 + seed)
        found = [
            score_of("macro_f1", targets, answers, labels=labels),
            score_of("mcc", targets, answers, labels=labels),
            score_of("f1", targets, answers, labels=labels, positive="b"),
        ]
        assert found == pytest.approx(
            [
                f1_score(targets, answers, average="macro"),
                matthews_corrcoef(targets, answers),
                f1_score(targets, answers, labels=["b"], average="macro"),
            ],
            abs=1e-12,
        )


@pytest.mark.parametrize(("metric", "average"), [("macro_f1", "macro"), ("f1", "micro")])
def test_sets_of_labels_equal_scikit_learn(metric, average):
    for seed in range(15):
        wanted, given = np.random.default_rng(seed).random((2, 20, 5)) < 0.3
        wanted[0] = True
        targets, answers = (
            [json.dumps(np.compress(row, LABELS).tolist()) for row in m] for m in (wanted, given)
        )
        found = score_of(metric, targets, answers, scorer="label_set", labels=LABELS)
        assert found == pytest.approx(f1_score(wanted, given, average=average), abs=1e-12)


@pytest.mark.parametrize(("metric", "reference"), [("pearson", pearsonr), ("spearman", spearmanr)])
def test_correlations_equal_scipy(metric, reference):
    for seed in range(40):
        targets, answers = numbered(seed, 8 + seed)
        found = score_of(metric, targets, answers, scorer="number")
        assert found == pytest.approx(reference(targets, answers).statistic, abs=1e-12)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_a_constant_answer_has_no_correlation_and_a_huge_one_does_no_harm(metric):
    assert score_of(metric, [1, 2, 3], [0.1] * 3) == 0
    assert score_of(metric, [1, 2, 3], ["1e300", "2e300", "3e300"]) == pytest.approx(1)


def test_answers_are_read_as_the_scorer_reads_them():
    answers = ["Label: A.", "<think>b?</think>Label: **a**", 'Label: "B"', "Label: b"]
    found = score_of("mcc", "abbb", answers, scorer_options={"prefix": "Label:"})
    assert found == pytest.approx(matthews_corrcoef(list("abbb"), list("aabb")))
    options = {"scorer": "number", "scorer_options": {"decimal": ","}}
    found = score_of("pearson", ["1,5", "2", "4"], ["It is 0,5.", "3", "3,5 points"], **options)
    assert found == pytest.approx(pearsonr([1.5, 2, 4], [0.5, 3, 3.5]).statistic)


def test_an_options_text_counts_as_its_letter():
    task = task_of("AABC", "macro_f1", scorer="choice", labels=tuple("ABC"))
    items = tuple(
        item.model_copy(update={"choices": ("owl", "bat", "cod")}) for item in task.splits["search"]
    )
    task = replace(task, splits={**task.splits, "search": items})
    found = prepared(task).score(graded(task, ["owl", "cod", "(B)", "C. cod"]))
    assert found == pytest.approx(f1_score(list("AABC"), list("ACBC"), average="macro"))


@pytest.mark.parametrize("no_answer", [None, "unsure"])
@pytest.mark.parametrize(("metric", "spec"), [("macro_f1", {}), ("mcc", {}), ("f1", {"positive": "b"})])
def test_no_label_scores_as_the_worst_of_all_possible_answers(metric, spec, no_answer):
    for seed in range(12):
        labels, targets, answers = labelled(seed, 2 + seed % 3, 14)
        task = task_of(targets, metric, labels=labels, **spec)
        score = prepared(task).score
        lowest = min(score(graded(task, [*answers[:-3], *rest])) for rest in product(labels, repeat=3))
        assert score(graded(task, answers[:-3] + [no_answer] * 3)) == pytest.approx(lowest, abs=1e-12)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_no_number_scores_below_any_answer_on_the_scale(metric):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        targets = rng.integers(0, 6, 20).tolist()
        answers = np.clip(targets + rng.integers(-2, 3, 20), min(targets), max(targets)).tolist()
        task = task_of(targets, metric)
        score, scale = prepared(task).score, range(min(targets), max(targets) + 1)
        lowest = min(score(graded(task, [*answers[:-2], *rest])) for rest in product(scale, repeat=2))
        assert score(graded(task, [*answers[:-2], None, "no idea"])) <= lowest + 1e-12


def test_a_failure_on_a_set_of_labels_gets_every_label_wrong():
    found = score_of("f1", ["a, b", "c"], ["a, b", None], scorer="label_set", labels=LABELS[:3])
    assert found == pytest.approx(f1_score([[1, 1, 0], [0, 0, 1]], [[1, 1, 0], [1, 1, 0]], average="micro"))


@pytest.mark.parametrize(
    ("targets", "positive"), [("0111", "1"), (["No", "Yes"] * 2, "Yes"), (["ham"] * 4 + ["spam"], "spam")]
)
def test_f1_takes_the_label_that_says_yes_or_else_the_rarer_and_says_so(targets, positive):
    task = with_checked_metric(task_of(targets, "f1", labels=tuple(set(targets))), "task.yaml")
    assert task.spec.positive == positive
    assert repr(positive) in task.notes[0]


@pytest.mark.parametrize(
    ("targets", "metric", "spec", "message"),
    [
        ("abab", "f1", {}, "Add a line such as `positive: a`"),
        ("aaabbc", "f1", {}, "which of its 3"),
        (["spam", "ham"] * 2, "f1", {"positive": "spm"}, "Did you mean 'spam'"),
        ("abab", "mcc", {"positive": "a"}, "only for `metric: f1`"),
        ("abab", "mcc", {"metric_direction": "minimize"}, "only for a metric of your own"),
        ("abab", "mcc", {"scorer": "label_set"}, "one label for each row"),
        ("aaaa", "macro_f1", {}, "at least two labels"),
        ("abcd", "macro_f1", {}, "4 different targets"),
        ("12a", "spearman", {}, "needs a number as the target, not 'a'"),
        ("111", "pearson", {}, "all the same"),
    ],
)
def test_a_task_that_does_not_suit_its_metric_is_refused(targets, metric, spec, message):
    with pytest.raises(InputError, match=message):
        prepared(task_of(targets, metric, **spec))


def test_pass_all_counts_the_items_that_pass_in_every_trial():
    task = task_of("aaaa", "pass_all")
    flaky, steady = graded(task, "aaab", "abab", ["a", "a", None, "b"]), graded(task, *["aabb"] * 3)
    metric = prepared(task, trials=3)
    assert (metric.score(flaky), metric.score(steady)) == (0.25, 0.5)
    assert metric.gain(steady, flaky).gain == 0.25
    assert metric.item_gains(steady, flaky) == [0, 1, 0, 0]


def test_further_trials_refine_pass_all_and_do_not_make_it_stricter():
    task = task_of("a", "pass_all")
    assert prepared(task, trials=2).score(graded(task, "a", "a", "a", "b")) == 0.5
