import itertools

import numpy as np
import pytest

from exploration_modules.tasks import TaskSpec, describe, make_vector_env


def expected_total(mdp, steps, choose):
    """Backward induction; `choose` reduces action values to a state's value."""
    transitions, rewards, values = mdp.transition_matrix(), mdp.mean_rewards(), 0 * mdp.start
    for _ in range(steps):
        values = choose(rewards + transitions @ values, axis=1)
    return mdp.start @ values


# The totals come from a separate program, written from the tasks' published definitions.
@pytest.mark.parametrize(
    ("task", "steps", "optimal", "random"),
    [
        ("RiverSwim-v0", 5000, 3_336_494, 14_436),
        ("SixArms-v0", 5000, 29_400_000, 116_798),
        ("Chain-v0", 1000, 3_666, 1_311),
    ],
)
def test_tables_give_the_known_totals(task, steps, optimal, random):
    info = describe(task)
    np.testing.assert_allclose(info.mdp.probabilities.sum(axis=-1), 1)
    assert expected_total(info.mdp, steps, np.max) == pytest.approx(optimal, abs=1)
    assert expected_total(info.mdp, steps, np.mean) == pytest.approx(random, abs=1)
    assert random < info.solved_at(steps) < optimal
    assert not info.episodic


@pytest.mark.parametrize("task", ["RiverSwim-v0", "SixArms-v0", "Chain-v0"])
def test_steps_follow_the_tables(task):
    mdp, envs = describe(task).mdp, 20_000
    exact = mdp.transition_matrix()
    env = make_vector_env(task, range(envs))
    starts = np.bincount(env.reset(), minlength=len(exact)) / envs
    np.testing.assert_allclose(starts, mdp.start, atol=0.015)
    for state, action in np.ndindex(exact.shape[:2]):
        env.state[:] = state
        step = env.step(np.full(envs, action))
        shares, p = (
            np.bincount(step.observations, minlength=len(exact)) / envs,
            exact[state, action],
        )
        assert (np.abs(shares - p) <= 4.5 * np.sqrt(p * (1 - p) / envs) + 1e-12).all()
        assert step.rewards.mean() == pytest.approx(mdp.mean_rewards()[state, action], rel=0.06)


def test_one_path_through_deep_sea_finds_the_treasure():
    size = 6
    paths = np.array(list(itertools.product([0, 1], repeat=size)))
    env = make_vector_env(TaskSpec(id="DeepSea-v0", kwargs={"size": size}), range(len(paths)))
    env.reset()
    steps = [env.step(actions) for actions in paths.T]
    returns = sum(step.rewards for step in steps)

    assert [step.terminated.all() for step in steps] == [False] * (size - 1) + [True]
    (best,) = np.flatnonzero(returns > 0)
    assert returns[best] == pytest.approx(0.99)
    assert np.flatnonzero(steps[-1].infos["success"]) == [best]
    assert np.sort(returns)[-2] == 0  # always left
    rightward = np.random.RandomState(42).binomial(1, 0.5, [size, size])
    np.testing.assert_array_equal(paths[best], rightward.diagonal())


def test_only_the_standard_chain_has_a_threshold():
    assert describe("Chain-v0").solved_at(100) == 260
    assert describe(TaskSpec(id="Chain-v0", kwargs={"length": 7})).solved_at(100) is None
