import numpy as np
import pytest
from numpy.typing import ArrayLike
from scipy.special import expit

from meta_harness.stats.racing import CHECK_EVERY, Race, RaceToSave, Run, item_order
from meta_harness.stats.rasch import fit_rasch
from scripts.benchmarks import racing, racing_replay

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STRONG = np.arange(50) % 5 != 4
WEAK = np.arange(50) % 5 == 0


def run(scores: ArrayLike, tokens: float = 100) -> Run:
    values = np.array(scores, dtype=np.float64)
    return Run(values, np.full(len(values), float(tokens)))


def first(count: int, complete: Run) -> Run:
    done = np.arange(len(complete.scores)) < count
    return Run(np.where(done, complete.scores, np.nan), np.where(done, complete.costs, np.nan))


def decision(candidate: Run, **rivals: Run) -> tuple[int, str] | None:
    """The checkpoint at which the candidate stops, and the rival that stops it."""
    race = Race([len(candidate.scores)], rivals, list(rivals.values()))
    for count in range(CHECK_EVERY, len(candidate.scores) + 1, CHECK_EVERY):
        if rival := race.beaten_by(first(count, candidate)):
            return count, rival
    return None


def test_the_order_is_a_permutation_fixed_by_seed_and_batch() -> None:
    order = item_order([30, 0, 20], seed=-1, batch=2)
    assert sorted(order) == list(range(50))
    assert order == item_order([30, 0, 20], seed=-1, batch=2)
    assert item_order([30, 0, 20], seed=-1, batch=3) != order != item_order([30, 0, 20], seed=1, batch=2)


def test_every_prefix_of_the_order_has_its_share_of_each_task() -> None:
    from_small = np.cumsum(np.array(item_order([20, 60], seed=0, batch=0)) < 20)
    assert np.abs(from_small - np.arange(1, 81) / 4).max() <= 1


def test_items_on_which_earlier_runs_disagreed_come_first_after_three_random_ones() -> None:
    disputed = np.arange(50) % 5 == 1
    history = [run(STRONG & ~(disputed & (number % 2 == 0))) for number in range(6)]
    shuffled = item_order([50], seed=0, batch=1)

    order = Race([50], {"best": history[1]}, history).order(shuffled)

    assert sorted(order) == list(range(50)) and order[:3] == shuffled[:3]
    rest = [item for item in shuffled[3:] if disputed[item]]
    assert order[3 : 3 + len(rest)] == rest
    assert Race([50], {"best": history[1]}, history[1:2]).order(shuffled) == shuffled


def test_the_order_by_disagreement_keeps_each_tasks_share_on_any_scale() -> None:
    rng = np.random.default_rng(0)
    history = [run([*np.ones(20), *rng.normal(0, 1e6, 60)]) for _ in range(4)]
    order = Race([20, 0, 60], {"best": history[0]}, history).order(item_order([20, 0, 60], seed=0, batch=0))
    assert np.abs(np.cumsum(np.array(order) < 20) - np.arange(1, 81) / 4).max() <= 1


def test_a_candidate_that_is_a_little_behind_is_not_hopeless() -> None:
    race = Race([50], {"best": run(STRONG)}, [])
    behind = first(40, run(STRONG & (np.arange(50) > 2)))
    assert race.beaten_by(behind) == "best"
    assert race.beaten_by(behind, only_hopeless=True) is None
    assert race.beaten_by(first(16, run(WEAK)), only_hopeless=True) == "best"


def test_asking_disagreements_first_saves_items_where_most_are_solved_by_all_or_none() -> None:
    rng = np.random.default_rng(0)
    results = 1.0 * (rng.random((40, 300)) < expit(rng.normal(0, 0.5, (40, 1)) - rng.normal(0, 6, 300)))
    ordered, shuffled = (
        racing_replay.replay(results, racing_replay.REPLAYED[name], 2) for name in ("hard", "hard-shuffled")
    )
    assert ordered.saving > 1.2 * shuffled.saving


def test_a_clearly_weaker_candidate_stops_at_the_first_checkpoint() -> None:
    assert decision(run(WEAK), best=run(STRONG)) == (8, "best")


def test_a_weaker_candidate_runs_on_if_it_is_clearly_cheaper() -> None:
    assert decision(run(WEAK, tokens=60), best=run(STRONG)) is None
    assert decision(run(WEAK, tokens=99), best=run(STRONG)) == (8, "best")


def test_a_cheap_candidate_races_against_the_rival_in_its_own_price_range() -> None:
    rivals = {"best": run(np.ones(50), tokens=1000), "cheap": run(STRONG, tokens=50)}
    assert decision(run(WEAK, tokens=60), **rivals) == (8, "cheap")
    assert decision(run(np.arange(50) % 10 != 4, tokens=60), **rivals) is None


def test_a_candidate_that_fails_everything_stops_although_it_costs_nothing() -> None:
    assert decision(run(np.zeros(50), tokens=0), best=run(STRONG)) == (8, "best")


def test_a_candidate_that_keeps_up_is_not_stopped_by_a_hard_start() -> None:
    hard_start = np.arange(50) >= 24
    assert decision(run(hard_start, tokens=500), best=run(hard_start)) is None


def test_nothing_stops_without_a_rival_or_before_the_first_item_or_after_the_last() -> None:
    assert decision(run(WEAK)) is None
    race = Race([50], {"best": run(STRONG)}, [])
    assert race.beaten_by(first(0, run(WEAK))) is None
    assert race.beaten_by(run(WEAK)) is None


@pytest.mark.parametrize("score", [0.0, 1.0, -3.5])
def test_a_rival_with_the_same_score_everywhere_stops_only_worse_candidates(score: float) -> None:
    rival = run(np.full(50, score))
    assert decision(run(score + STRONG), flat=rival) is None
    assert decision(run(score - STRONG), flat=rival) == (8, "flat")


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1e6, -1e9)])
def test_continuous_scores_race_alike_on_any_scale(scale: float, shift: float) -> None:
    rng = np.random.default_rng(0)
    items = rng.normal(0, 1, 100)
    rival, worse, better = (run((rng.normal(items + lead, 0.3)) * scale + shift) for lead in (0, -0.6, 0.6))
    assert decision(worse, best=rival) == (8, "best")
    assert decision(better, best=rival) is None


def test_a_lead_on_a_small_task_outweighs_more_losses_on_a_large_one() -> None:
    sizes = [20, 100]
    rival = run([*np.zeros(20), *np.ones(100)])
    candidate = run([*np.ones(20), *(np.arange(100) % 3 > 0)])
    race = Race(sizes, {"best": rival}, [])
    order = np.array(item_order(sizes, seed=0, batch=0))
    assert racing.run_until_stopped(candidate, order, race.beaten_by) is candidate


def test_difficulties_are_learned_from_complete_and_stopped_runs() -> None:
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(0, 0.5, (40, 1)) - rng.normal(0, 1.5, 100))
    scores = (rng.random(chances.shape) < chances).astype(np.float64)
    scores[1:][rng.random((39, 100)) < 0.5] = np.nan
    assert np.abs(fit_rasch(scores).expected - chances).mean() < 0.1


@pytest.mark.slow
def test_racing_saves_most_items_of_a_simulated_sweep_and_loses_little() -> None:
    result = racing.measure(racing.SCENARIOS["standard"], racing.METHODS["hard"], range(20))
    assert result.savings[0] > 3.2
    assert result.loss < 1


@pytest.mark.slow
def test_racing_keeps_the_cheap_end_of_a_simulated_frontier() -> None:
    result = racing.measure(racing.SCENARIOS["costs"], racing.METHODS["hard"], range(8))
    assert result.savings[0] > 1.5
    assert result.budget_loss < 2


@pytest.mark.parametrize(
    ("candidate", "stops"),
    [
        (run(STRONG & (np.arange(50) % 12 != 0), tokens=10), False),
        (run(STRONG, tokens=98), False),
        (run(np.ones(50), tokens=100), True),
        (run(WEAK, tokens=10), True),
    ],
    ids=["weaker and much cheaper", "a little cheaper", "better but no cheaper", "far weaker"],
)
def test_a_race_to_save_stops_only_what_is_no_cheaper_or_clearly_too_weak(
    candidate: Run, stops: bool
) -> None:
    baseline = run(STRONG)
    race = RaceToSave([50], {"base": baseline}, [baseline], (), baseline=("base", baseline), margin=0.02)
    assert any(race.beaten_by(first(count, candidate)) for count in range(8, 50, 8)) == stops
