import numpy as np
import pytest
from gymnasium import spaces
from scipy import special, stats

from exploration_modules.rllib.ppo import objective
from exploration_modules.rllib.ppo.actions import Actions

GAMMA, LAMBDA = 0.9, 0.8


def rollout(seed, horizon=40, envs=5):
    rng = np.random.default_rng(seed)
    ended = np.zeros((horizon + 1, envs), bool)
    for t in range(horizon + 1):
        ended[t] = (rng.random(envs) < 0.2) & ~ended[t - 1]
    filler, dones = ended[:-1], ended[1:]
    valid = ~filler & (np.arange(horizon * envs).reshape(horizon, envs) < horizon * envs - 13)
    rewards = rng.normal(size=(horizon, envs)).astype(np.float32)
    values = rng.normal(size=(horizon + 1, envs)).astype(np.float32)
    return rewards, values, dones & (rng.random(dones.shape) < 0.5), dones, valid, filler


@pytest.mark.parametrize("seed", range(5))
def test_advantages_match_a_plain_sum_across_episode_ends(seed):
    rewards, values, terminated, dones, valid, _ = rollout(seed)
    expected = np.zeros(rewards.shape)
    for start, env in np.argwhere(valid):
        for t in range(start, len(rewards)):
            if not valid[t, env]:
                break
            following = 0 if terminated[t, env] else values[t + 1, env]
            error = rewards[t, env] + GAMMA * following - values[t, env]
            expected[start, env] += (GAMMA * LAMBDA) ** (t - start) * error
            if dones[t, env]:
                break
    never = np.zeros_like(valid)

    found = objective.advantages(rewards, values, terminated, dones, valid, never, GAMMA, LAMBDA)

    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_advantages_that_run_on_equal_those_of_one_episode_without_the_filler(seed):
    rewards, values, _, _, valid, filler = rollout(seed)
    never = np.zeros_like(valid)

    found = objective.advantages(rewards, values, never, never, valid, filler, GAMMA, LAMBDA)

    for env in range(rewards.shape[1]):
        times = np.append(np.flatnonzero(~filler[:, env]), len(rewards))
        errors = rewards[times[:-1], env] + GAMMA * values[times[1:], env] - values[times[:-1], env]
        errors = errors[valid[times[:-1], env]]
        weights = (GAMMA * LAMBDA) ** np.arange(len(errors))
        expected = [errors[k:] @ weights[: len(errors) - k] for k in range(len(errors))]
        np.testing.assert_allclose(found[valid[:, env], env], expected, atol=1e-5)


def test_discounted_sums_restart_with_each_episode_and_carry_over_between_rollouts():
    filler = np.array([[False], [False], [True], [False]])
    latest = np.array([8.0])
    sums = objective.discounted_sums(np.ones((4, 1), np.float32), filler, 0.5, latest)
    assert sums.ravel().tolist() == [8 / 2 + 1, 5 / 2 + 1, 0, 1]
    assert latest == 1


def draw(space, heads, log_stds=(0,), greedy=False, count=20000):
    actions = Actions(space)
    outputs = np.tile(np.array([*heads, 0, 0], np.float32)[:, None], (1, 1, count))
    samples = np.zeros((1, count, objective.ACTION + actions.size), np.float32)
    noise = actions.noise(np.random.default_rng(0), 1, count)
    weights = np.array([log_stds], np.float32)
    objective.sample(outputs, weights, np.arange(1), actions.choices, noise, greedy, samples)
    drawn = samples[0, :, objective.ACTION :]
    return drawn, samples[0, :, objective.LOG_PROB], actions.for_task(drawn)


def test_choices_are_drawn_independently_with_softmax_probabilities():
    first, second = np.array([100.5, 99, 101]), np.array([-1.0, 0.5])
    space = spaces.MultiDiscrete([3, 2], start=[5, -1])
    drawn, log_probs, actions = draw(space, [*first, *second])
    joint = np.outer(special.softmax(first), special.softmax(second)).ravel()
    cells = (2 * drawn[:, 0] + drawn[:, 1]).astype(int)

    assert stats.chisquare(np.bincount(cells), joint * len(cells)).pvalue > 0.001
    np.testing.assert_allclose(log_probs, np.log(joint[cells]), atol=1e-6)
    assert np.array_equal(actions, drawn + np.array([5, -1]))
    assert draw(space, [*first, *second], greedy=True, count=1)[2].tolist() == [[7, 0]]


def test_continuous_actions_are_gaussian_and_reach_the_task_within_its_bounds():
    space = spaces.Box(np.float32([2, -np.inf]), np.float32([6, np.inf]))
    means, log_stds = np.array([0.5, -30]), np.array([-0.5, 1])
    drawn, log_probs, actions = draw(space, means, log_stds)
    normal = stats.norm(means, np.exp(log_stds))

    assert stats.kstest(normal.cdf(drawn).ravel(), "uniform").pvalue > 0.001
    np.testing.assert_allclose(
        log_probs - np.log(2 * np.pi), normal.logpdf(drawn).sum(1), atol=1e-4
    )
    np.testing.assert_allclose(actions[:, 0], np.clip(4 + 2 * drawn[:, 0], 2, 6), atol=1e-6)
    assert np.array_equal(actions[:, 1], drawn[:, 1])
    assert draw(space, means, log_stds, greedy=True, count=1)[2].tolist() == [[5, -30]]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [4, 2]]),
        spaces.MultiBinary([2, 2]),
        spaces.Box(-1, 3, (2, 2)),
        spaces.Box(0, 5, (2,), np.int64),
        spaces.Box(0, np.inf, (1,), np.float64),
        spaces.Box(-1, 1, ()),
    ],
    ids=str,
)
@pytest.mark.parametrize("head", [0, np.nan, np.inf])
def test_the_task_gets_valid_actions_even_from_a_broken_network(space, head):
    heads = [head] * Actions(space).outputs
    for action in draw(space, heads, log_stds=[head] * 4, count=50)[2]:
        assert space.contains(np.asarray(action))
