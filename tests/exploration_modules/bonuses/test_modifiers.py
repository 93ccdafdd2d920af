import numpy as np
import pytest

from exploration_modules import Bonus, make_bonus
from exploration_modules.bonuses import bonus_class
from exploration_modules.bonuses.normalisers import Moments, discounted_sums
from tests.exploration_modules.bonuses.walks import ACTIONS, STATES, arriving, column, unscaled


class PaysTheState(Bonus):
    def reward(self, steps):
        return steps.next_observations


@pytest.mark.parametrize(
    ("gate", "expected"),
    [("first-visit", [4, 0, 9, 0, 4]), ("inverse-sqrt", [4, 4 / 2**0.5, 9, 4 / 3**0.5, 4])],
)
def test_gates_multiply_the_bonus_and_reopen_with_each_episode(gate, expected):
    bonus = unscaled(PaysTheState, gate=gate)
    first = bonus.observe(arriving([[4, 4], [4, 4]]))
    second = bonus.observe(arriving([[9, 9], [4, 4], [4, 4]], [[0, 0], [1, 1], [0, 0]]))
    np.testing.assert_allclose(np.concatenate([first, second]).T, [expected, expected])


def test_a_gate_can_read_infos():
    bonus = unscaled(PaysTheState, gate="first-visit", gate_info="x")
    batch = arriving(column([1, 2, 3]), infos={"x": column([0.51, 0.9, 0.52])})
    assert bonus.observe(batch).ravel().tolist() == [1, 2, 0]


def test_return_normalisation_discounts_along_time_and_across_episodes():
    rng, bonus = np.random.default_rng(0), unscaled(PaysTheState, normalise="return")
    running, returns = np.zeros(3), []
    for _ in range(3):
        states = rng.integers([5, 20, 99], size=(60, 3))
        valid = rng.random((60, 3)) < 0.9
        for time, env in np.argwhere(valid):
            running[env] = 0.99 * running[env] + states[time, env]
            returns.append(running[env])
        batch = arriving(states, rng.random((60, 3)) < 0.1, valid=valid)
        np.testing.assert_allclose(bonus.observe(batch), states * valid / np.std(returns))
    np.testing.assert_allclose(bonus.score(batch), states * valid / np.std(returns))


def test_discounted_sums_do_not_overflow_on_long_batches():
    sums = discounted_sums(np.ones((5000, 1)), np.ones((5000, 1), bool), np.zeros(1), 0.5)
    np.testing.assert_allclose(sums.ravel(), 2 - 0.5 ** np.arange(5000.0))


def test_std_normalisation_divides_by_the_spread_of_the_bonus():
    states = np.random.default_rng(0).integers(100, size=(50, 4))
    paid = unscaled(PaysTheState, normalise="std").observe(arriving(states))
    np.testing.assert_allclose(paid, states / states.std())


@pytest.mark.parametrize(("states", "paid"), [([7], 1), ([7] * 500, 1), ([0] * 500, 0)])
def test_a_bonus_without_spread_is_not_blown_up(states, paid):
    bonus = unscaled(PaysTheState, normalise="std")
    np.testing.assert_allclose(bonus.observe(arriving(column(states))), paid)


def test_moments_match_numpy_far_from_zero():
    values, moments = np.random.default_rng(0).normal(1e6, [1, 3], (300, 2)), Moments()
    for part in np.split(values, [1, 40]):
        moments.update(part)
    np.testing.assert_allclose([moments.mean, moments.variance], [values.mean(0), values.var(0)])


@pytest.mark.parametrize(
    ("schedule", "quarter"),
    [
        ("linear", 1 - 0.9 / 4),
        ("cosine", 0.1 + 0.9 * (1 + 0.5**0.5) / 2),
        ("exponential", 0.1**0.25),
    ],
)
def test_schedules_run_over_the_steps_of_all_environments(schedule, quarter):
    bonus = unscaled(PaysTheState, schedule=schedule, schedule_end=0.1, total_steps=8, scale=2)
    paid = np.ravel([bonus.observe(arriving(np.ones((3, 2), int))) for _ in range(2)])
    np.testing.assert_allclose(paid[[0, 2, 8, 11]], [2, 2 * quarter, 0.2, 0.2])


def test_a_schedule_needs_a_length():
    with pytest.raises(ValueError, match="schedule_steps"):
        unscaled("count", schedule="linear")


def test_sums_and_products_combine_parts_with_their_own_settings():
    batch = arriving(column([1, 1, 1, 1]), column([0, 1, 0, 0]))
    parts = {"first_function": "beb", "second_memory": "episodic", "second_scale": 3}
    lifelong, episodic = 1 / np.array([1, 2, 3, 4]), 3 / np.sqrt([1, 2, 1, 2])
    added = make_bonus("count + simhash", STATES, ACTIONS, **parts)
    multiplied = make_bonus("count*simhash", STATES, ACTIONS, scale=2, **parts)
    np.testing.assert_allclose(added.observe(batch).ravel(), 0.1 * lifelong + episodic)
    np.testing.assert_allclose(multiplied.observe(batch).ravel(), 2 * lifelong * episodic)
    assert added.diagnostics()["second_cells"] == 1


def test_a_parts_settings_are_checked_as_its_own():
    with pytest.raises(ValueError, match="did you mean 'mbie-eb'"):
        bonus_class("rnd+count").Settings(second_function="mbie")
    with pytest.raises(ValueError, match="one image"):
        unscaled("count*pseudo-count", second_density="cts")
