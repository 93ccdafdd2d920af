import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.intervals import claim_rates, power_at_advised_seeds, runs
from sweeps.analysis.ranks import rank_test, seeds_needed
from sweeps.analysis.verdict import RISK, Contest, Entrant, judge

ZEROS, ONES = np.zeros(10), np.ones(10)


def contest(baseline, **others):
    entrants = {name: Entrant([np.array(s, float)], ["baseline"]) for name, s in others.items()}
    return Contest({"baseline": Entrant([np.array(baseline, float)]), **entrants})


@pytest.mark.parametrize("seed", range(8))
def test_rank_test_with_ties_is_scipys_permutation_test(seed):
    rng = np.random.default_rng(seed)
    ours, theirs = rng.integers(-1, 3, 6), rng.integers(-2, 2, 5)
    everything = stats.PermutationMethod(n_resamples=np.inf)
    expected = stats.mannwhitneyu(ours, theirs, alternative="greater", method=everything)
    assert rank_test([ours], [theirs]) == pytest.approx(expected.pvalue)


def test_rare_successes_among_many_seeds_are_still_exact():
    expected = stats.fisher_exact([[9, 491], [2, 498]], alternative="greater").pvalue
    assert rank_test([np.arange(500) < 9], [np.arange(500) < 2]) == pytest.approx(expected)


def test_large_samples_use_scipys_normal_approximation():
    rng = np.random.default_rng(0)
    ours, theirs = runs(rng, 0.6, 100)[0], runs(rng, 0.4, 90)[0]
    expected = stats.mannwhitneyu(ours, theirs, alternative="greater", method="asymptotic")
    assert rank_test([ours], [theirs]) == pytest.approx(expected.pvalue)


def test_labels_are_permuted_within_tasks():
    """One of the 6 splits on the first task and 1 of the 20 on the second is this extreme."""
    ours, theirs = [[3, 4], [900, 800, 700]], [[1, 2], [100, 200, 300]]
    assert rank_test(ours, theirs) == pytest.approx(1 / 6 / 20)
    assert rank_test([ZEROS], [ZEROS]) == 1


def test_a_clear_lead_wins_and_so_can_the_baseline():
    assert judge([contest(ZEROS, a=ONES, b=ZEROS)])[0].winner == "a"
    assert judge([contest(ONES, a=ZEROS)])[0].winner == "baseline"


def test_among_rivals_that_never_come_close_the_runner_up_has_the_best_mean():
    assert judge([contest(ZEROS, a=ONES / 4, b=ONES / 2, c=ONES)])[0].runner_up == "b"


def test_methods_that_tie_at_the_top_still_beat_the_baseline():
    (finding,) = judge([contest(ZEROS, a=ONES, b=ONES)])
    assert (finding.winner, finding.beat_baseline) == (None, ["a", "b"])
    assert finding.seeds_to_win == math.inf


def test_equal_scores_of_few_seeds_are_not_certainty():
    """A bootstrap gives [1, 1] against [0, 0], yet luck splits them so 1 time in 20."""
    (finding,) = judge([contest(ZEROS[:3], a=ONES[:3])])
    assert finding.winner is None and not finding.beat_baseline
    assert finding.seeds_to_win == 4
    assert judge([contest(ZEROS[:4], a=ONES[:4])])[0].winner == "a"


def test_more_comparisons_need_more_evidence():
    close = contest(ZEROS[:4], a=ONES[:4])
    assert judge([close])[0].winner == "a"
    assert not any(finding.winner for finding in judge([close] * 3))


def test_risk_freed_by_a_settled_claim_passes_to_the_others():
    close, clear = contest(ZEROS[:4], a=ONES[:4]), contest(ZEROS, a=ONES)
    assert judge([close, contest(ZEROS, a=ZEROS)])[0].level == RISK / 4  # p = 1/70 misses this
    assert judge([close, clear])[0].winner == "a"


def test_a_failed_seed_bars_its_method_and_helps_no_rival():
    (finding,) = judge([contest(ZEROS, a=[*ONES, np.nan])])
    assert finding.winner is None and not finding.beat_baseline
    assert judge([contest([0, 0, 0, 0, 0], a=ONES)])[0].winner == "a"
    assert judge([contest([0, 0, 0, 0, 0, *[np.nan] * 5], a=ONES)])[0].winner is None


def test_narrow_wins_do_not_outweigh_a_lower_mean():
    collapses = [*ONES, *ONES, 0]
    assert rank_test([collapses], [np.full(20, 0.99)]) < 1e-6
    assert judge([contest(np.full(20, 0.99), a=collapses)])[0].winner is None


def test_the_best_of_many_settings_pays_for_being_picked():
    def winner(picked_from):
        entrants = {"a": Entrant([ONES[:5]], picked_from=picked_from), "b": Entrant([ZEROS[:5]])}
        return judge([Contest(entrants)])[0].winner

    assert (winner(1), winner(20)) == ("a", None)


@pytest.mark.parametrize(("methods", "seeds", "tasks"), [(2, 10, 1), (5, 5, 1), (3, 5, 2)])
def test_identical_methods_rarely_get_any_claim(methods, seeds, tasks):
    assert claim_rates([0.3] * methods, seeds, 300, tasks)[1] <= RISK


def test_control_a_real_gap_is_found():
    assert claim_rates([0.1, 0.9], 10, 100)[0] > 0.8


def test_advised_seeds_settle_it_about_four_times_in_five():
    assert 0.7 < power_at_advised_seeds(0.7, 0.3, 0.01, 300)[1] < 0.9
    assert seeds_needed([ZEROS], [ONES], 0.01) == math.inf
