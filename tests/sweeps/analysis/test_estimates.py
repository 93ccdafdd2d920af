import math

import numpy as np
import pytest
from scipy import stats

from sweeps.analysis import estimates
from sweeps.analysis.effects import importance, quantile_groups

SPARSE = np.array([0, 0, 0, 0, 0, 0.2, 0.55, 0.8, 0.93, 1, 0, 0.4, 0.71])
OTHER = np.array([0, 0, 0.1, 0, 0, 0, 0.55, 0, 0.3])


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("size", range(1, 14))
def test_iqm_is_scipys_trimmed_mean(size):
    scores = SPARSE[::-1][:size]
    assert estimates.iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25))


@pytest.mark.parametrize("statistic", [estimates.mean, estimates.median, estimates.iqm])
def test_stratified_bootstrap_agrees_with_scipy(statistic):
    strata = [rng().normal(size=15), 1 + rng().exponential(size=12)]
    expected = stats.bootstrap(
        strata,  # SciPy resamples each sample by itself, which is stratifying
        lambda first, second, axis: statistic(np.concatenate([first, second], axis)),
        method="percentile",
        n_resamples=20_000,
        rng=np.random.default_rng(1),
    ).confidence_interval
    found = estimates.bootstrap(statistic, strata, rng(), 20_000)
    assert found.value == pytest.approx(statistic(np.concatenate(strata)))
    assert found[1:] == pytest.approx(tuple(expected), abs=0.02)


def test_resampling_keeps_each_tasks_share():
    tasks = [np.zeros(5), np.ones(5)]
    assert estimates.bootstrap(estimates.mean, tasks, rng()) == (0.5, 0.5, 0.5)
    assert estimates.bootstrap(estimates.mean, [np.hstack(tasks)], rng()).low < 0.3


def test_the_order_of_seeds_changes_nothing():
    forward, backward = (
        estimates.bootstrap(estimates.iqm, [scores], rng()) for scores in (SPARSE, SPARSE[::-1])
    )
    assert forward == backward


def test_one_seed_gives_no_interval_and_none_gives_no_value():
    value, low, high = estimates.bootstrap(estimates.mean, [[3.0]], rng())
    assert value == 3 and math.isnan(low) and math.isnan(high)
    assert math.isnan(estimates.bootstrap(estimates.mean, [[]], rng()).value)


def test_probability_of_improvement_is_the_mann_whitney_statistic():
    def share(ours, theirs, axis=-1):
        return stats.mannwhitneyu(ours, theirs, axis=axis).statistic / SPARSE.size / OTHER.size

    expected = stats.bootstrap((SPARSE, OTHER), share, method="percentile", rng=rng())
    found = estimates.probability_of_improvement([SPARSE], [OTHER], rng(), 10_000)
    assert found.value == pytest.approx(share(SPARSE, OTHER))
    assert found[1:] == pytest.approx(tuple(expected.confidence_interval), abs=0.015)


def test_probability_of_improvement_weighs_tasks_alike():
    found = estimates.probability_of_improvement([[1, 1], [0] * 9], [[0, 0], [0] * 9], rng())
    assert found.value == (1 + 0.5) / 2


@pytest.mark.parametrize(("solved", "runs"), [(0, 5), (1, 1), (3, 10), (20, 20), (1200, 5000)])
def test_rate_is_scipys_exact_interval(solved, runs):
    expected = stats.binomtest(solved, runs).proportion_ci(method="exact")
    assert estimates.rate(solved, runs) == pytest.approx((solved / runs, *expected), abs=1e-9)


@pytest.mark.parametrize("size", [6, 10, 21])
def test_median_time_has_scipys_order_statistic_interval(size):
    times = rng().exponential(size=size)
    expected = stats.quantile_test(times).confidence_interval()
    assert estimates.median_time(times) == pytest.approx((np.median(times), *expected))


def test_unrewarded_runs_are_censored_not_dropped():
    times = np.array([10, 30, 20, np.inf, np.inf, np.inf, np.inf])
    censored = stats.CensoredData.right_censored(np.minimum(times, 100), np.isinf(times))
    steps = [0, 10, 25, 100]
    kaplan_meier = stats.ecdf(censored).cdf.evaluate(steps)
    assert estimates.share_reached(times, steps) == pytest.approx(kaplan_meier)
    assert estimates.median_time(times) == (np.inf, 10, np.inf)
    assert estimates.median_time(times[:5]) == (30, 0, np.inf)  # five seeds cannot give 95%


def test_band_at_each_point_is_the_bootstrap_of_that_point():
    curves = rng().normal(size=(12, 3))
    band = estimates.mean_band([curves], rng(), 20_000)
    for point in range(3):
        expected = estimates.bootstrap(estimates.mean, [curves[:, point]], rng(), 20_000)
        assert band[:, point] == pytest.approx(tuple(expected), abs=0.02)


def test_profile_is_the_survival_function_averaged_over_tasks():
    thresholds = [0, 0.3, 0.55, 1]
    expected = np.mean([stats.ecdf(s).sf.evaluate(thresholds) for s in (SPARSE, OTHER)], axis=0)
    centre, low, high = estimates.performance_profile([SPARSE, OTHER], thresholds, rng())
    assert centre == pytest.approx(expected)
    assert all(low[:3] < centre[:3]) and all(centre[:3] < high[:3])


def test_normalise_handles_negative_and_equal_scores():
    assert estimates.normalise([-200, -150], [-200, -100]).tolist() == [0, 0.5]
    assert estimates.normalise([7, 7], [7]).tolist() == [0, 0]


def test_importance_is_epsilon_squared_of_an_anova():
    groups = np.repeat([0, 1, 2], 8)
    scores = groups + rng().normal(size=24)
    f = stats.f_oneway(*scores.reshape(3, 8)).statistic
    assert importance(groups, scores) == pytest.approx((f - 1) / (f + 21 / 2))
    assert importance(np.tile([0, 1], 12), groups) == 0
    assert math.isnan(importance(groups, np.zeros(24)))
    assert math.isnan(importance(range(24), scores))


def test_quantile_groups_keep_equal_values_together():
    assert quantile_groups([5, 1, 5], 4).tolist() == [1, 0, 1]
    assert quantile_groups([1, 2, 3, 4, 4, 4], 2).tolist() == [0, 0, 1, 1, 1, 1]
