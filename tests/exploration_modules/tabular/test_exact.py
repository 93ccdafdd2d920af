"""The agents against closed forms and exact solutions."""

import itertools

import numpy as np
import pytest

from exploration_modules.agents import settings_class
from exploration_modules.settings import import_object
from exploration_modules.tabular.learner import Experience, choose_best, choose_epsilon_greedy
from exploration_modules.tabular.planners import solve
from exploration_modules.tasks import TaskSpec, describe, make_vector_env


def value_iteration(transitions, rewards, gamma, epsilon=0.0):
    """Q of the best epsilon-greedy policy, [states, actions]; with epsilon 0 that is Q*."""
    q = np.zeros_like(rewards)
    for _ in range(1500):
        q = rewards + gamma * transitions @ ((1 - epsilon) * q.max(1) + epsilon * q.mean(1))
    return q


def exact_q(task, gamma, epsilon=0.0, **kwargs):
    mdp = describe(TaskSpec(id=task, kwargs=kwargs)).mdp
    return value_iteration(mdp.transition_matrix(), mdp.mean_rewards(), gamma, epsilon)


def taught(algorithm, task, steps, lanes=1, **settings):
    """Return a learner whose every lane has seen these (state, action, reward, next state)."""
    settings = settings_class(algorithm)(**settings)
    kind = import_object(f"exploration_modules.tabular.{settings.learner}")
    learner = kind([settings], describe(task), [0], lanes)
    for step in steps:
        state, action, reward, arrived = (np.array([value] * lanes) for value in step)
        learner.act(state, np.zeros((4, lanes)))
        ended, draws = np.zeros(lanes, bool), np.zeros((lanes, 4))
        learner.learn(Experience(learner.lanes, state, action, 1.0 * reward, arrived, ended, draws))
    return learner


def pulls(*rewards_by_arm):
    return [(0, arm, r, 0) for arm, rewards in enumerate(rewards_by_arm) for r in rewards]


def test_ties_and_random_actions_are_spread_evenly():
    grid = (np.mgrid[:60, :10].reshape(2, -1) + 0.5) / [[60], [10]]
    values = np.tile([[1.0], [3.0], [0.0], [3.0]], 600)

    assert np.bincount(choose_best(values, grid[0])).tolist() == [0, 300, 0, 300]
    assert np.bincount(choose_epsilon_greedy(values, 0.2, grid)).tolist() == [30, 270, 30, 270]


@pytest.mark.parametrize(
    ("algorithm", "settings", "width"),
    [
        ("ucb1", {}, np.sqrt(2 * np.log(1000) / 800)),
        ("ucb1", {"function": "beb", "c": 3}, 3 / 800),
        ("ucb", {"c": 2}, 2 * np.sqrt(np.log(1000) / 800)),
        ("standard-errors", {"c": 2}, 2 * np.std([1] * 40 + [0] * 760, ddof=1) / np.sqrt(800)),
        (
            "ucb1-tuned",
            {},
            np.sqrt(np.log(1000) / 800 * (0.05 * 0.95 + np.sqrt(2 * np.log(1000) / 800))),
        ),
    ],
)
def test_upper_bounds_have_their_published_widths(algorithm, settings, width):
    history = pulls([1] * 40 + [0] * 760, [0, 1] * 100)
    learner = taught(algorithm, "BernoulliBandit-v0", history, **settings)

    widths = learner.width(learner.values(None), learner.pulls, learner.total)

    assert widths[0, 0] == pytest.approx(width)


def test_estimates_are_means_or_fading_averages():
    mean = taught("greedy", "BernoulliBandit-v0", pulls([1, 0, 0, 1, 1]), initial=7)
    fading = taught("optimistic", "BernoulliBandit-v0", pulls([0, 0, 1]), initial=5, step_size=0.5)

    np.testing.assert_allclose(mean.values(None).ravel(), [0.6, 7])
    np.testing.assert_allclose(fading.values(None).ravel(), [5 / 8 + 1 / 2, 5])


@pytest.mark.parametrize(
    ("rewards", "chance"),
    # P(Beta(2, 1) > Beta(1, 2)) = 5/6; P(N(1/2, 1/2) > N(0, 1/2)) = Phi(1/2).
    [("bernoulli", 5 / 6), ("gaussian", 0.6915)],
)
def test_thompson_pulls_an_arm_as_often_as_it_is_likely_to_be_best(rewards, chance):
    learner = taught("thompson", "BernoulliBandit-v0", pulls([1], [0]), 10_000, rewards=rewards)

    arms = learner.act(None, np.zeros((1, 10_000)))

    assert np.mean(arms == 0) == pytest.approx(chance, abs=0.015)


def test_the_gradient_bandit_follows_the_softmax_gradient():
    plain = taught("gradient-bandit", "BernoulliBandit-v0", pulls([4]), baseline=False)
    centred = taught("gradient-bandit", "BernoulliBandit-v0", pulls([4, 1]))

    np.testing.assert_allclose(plain.values(None).ravel(), [0.2, -0.2])
    np.testing.assert_allclose(centred.values(None).ravel(), [-0.15, 0.15])


def test_linucb_is_ridge_regression():
    rng = np.random.default_rng(0)
    contexts, rewards, query = rng.normal(size=(30, 6)), rng.normal(size=30), rng.normal(size=6)
    history = [(x, 2, reward, x) for x, reward in zip(contexts, rewards, strict=True)]
    gram = contexts.T @ contexts + 0.5 * np.eye(6)

    means, errors = taught("linucb", "LinearBandit-v0", history, ridge=0.5).predict(query[None])

    assert means[2, 0] == pytest.approx(query @ np.linalg.solve(gram, contexts.T @ rewards))
    assert errors[2, 0] ** 2 == pytest.approx(query @ np.linalg.solve(gram, query))


def test_linucb_stops_regretting_where_an_agent_blind_to_context_does_not(runs, train):
    def late_regret(algorithm):
        members = train(runs("LinearBandit-v0", algorithm, 1000, seeds=10)).members
        curves = np.array([member.recorder.outcome().curves["regret"] for member in members])
        return np.mean(curves[:, -1] - curves[:, 24])

    assert late_regret("linucb") < 10 < 100 < late_regret("ucb1")


@pytest.mark.parametrize("task", ["BernoulliBandit-v0", "GaussianBandit-v0", "LinearBandit-v0"])
def test_regret_is_the_best_mean_less_the_expected_reward(task):
    """One seed under every fixed arm gives each arm's rewards on the same problem."""
    arms = describe(task).action_space.n
    env = make_vector_env(task, [7] * arms)
    env.reset()
    steps = [env.step(np.arange(arms)) for _ in range(2000)]
    rewards = np.array([step.rewards for step in steps])
    regrets = np.array([step.infos["regret"] for step in steps])

    assert (regrets.min(axis=1) == 0).all()
    assert regrets.max() > 0.29
    assert np.ptp((rewards + regrets).mean(axis=0)) < 0.04


def test_random_pulls_have_the_regret_of_the_mean_gap(runs, train):
    pack = train(runs("BernoulliBandit-v0", "epsilon-greedy", 50_000, epsilon=1, copies=100))

    outcome = pack.members[0].recorder.outcome()

    assert outcome.regret == pytest.approx(0.15 * 50_000, rel=0.02)
    assert outcome.final_return == pytest.approx(0.75 * 50_000, rel=0.01)


def test_q_learning_finds_the_optimal_values_from_random_play(runs, train):
    deep_sea = runs("DeepSea-v0", "q-learning", 2000, kwargs={"size": 4}, epsilon=1, step_size=1)

    learned = train(deep_sea).learner.q[..., 0].T

    reachable = np.flatnonzero(np.tri(4))
    np.testing.assert_allclose(
        learned[reachable], exact_q("DeepSea-v0", 0.95, size=4)[reachable], atol=1e-6
    )


def test_sarsa_finds_the_values_of_its_own_noisy_policy_and_not_the_optimal_ones(runs, train):
    settings = {"epsilon": 0.6, "gamma": 0.7, "step_size": 0.1, "copies": 100}
    chain = runs("Chain-v0", "sarsa", 300_000, kwargs={"length": 2}, **settings)

    learned = train(chain).learner.q.mean(axis=-1).T

    np.testing.assert_allclose(learned, exact_q("Chain-v0", 0.7, 0.6, length=2), rtol=0.04)
    assert not np.allclose(learned, exact_q("Chain-v0", 0.7, length=2), rtol=0.2)


def test_the_successor_bonus_is_that_of_the_full_matrix():
    path = np.random.default_rng(0).integers(6, size=200)
    steps = [(state, 0, 0, arrived) for state, arrived in itertools.pairwise(path)]
    psi = np.zeros((6, 6))
    for state, _, _, arrived in steps:
        psi[state] += 0.3 * (np.eye(6)[state] + 0.9 * psi[arrived] - psi[state])
    settings = {"sr_step_size": 0.3, "sr_gamma": 0.9, "beta": 5, "step_size": 1, "gamma": 0}

    learner = taught("sarsa-sr", "RiverSwim-v0", steps, **settings)

    np.testing.assert_allclose(learner.q[0, :, 0], 5 / np.abs(psi).sum(axis=1))


def test_policy_iteration_agrees_with_value_iteration():
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet([0.2] * 6, (5, 6, 3)), rng.normal(size=(5, 6, 3))

    solved = solve(0.9 * transitions, rewards, np.zeros((5, 6), int))

    for q, model in zip(solved, zip(transitions, rewards, strict=True), strict=True):
        np.testing.assert_allclose(q, value_iteration(*model, 0.9))


def test_optimistic_planners_value_known_and_unknown_pairs_as_defined():
    """In RiverSwim's state 0, drifting left stays and pays 5. Untried pairs pay r_max for ever."""
    stay, unknown = (0, 1, 5, 0), 10 / (1 - 0.5)
    settings = {"gamma": 0.5, "r_max": 10}

    mbie = taught("mbie-eb", "RiverSwim-v0", [stay] * 4, c=0.4, **settings)
    unsure = taught("r-max", "RiverSwim-v0", [stay] * 2, m=3, **settings)
    frozen = taught("r-max", "RiverSwim-v0", [stay] * 3 + [(0, 1, 999, 0)], m=3, **settings)

    np.testing.assert_allclose(mbie.q[0, 0], [unknown, 5 + 0.4 * 10 / 2 + 0.5 * unknown])
    np.testing.assert_allclose(unsure.q[0, 0], [unknown, unknown])
    np.testing.assert_allclose(frozen.q[0, 0], [unknown, 5 + 0.5 * unknown])


def test_beb_solves_the_posterior_mean_model_with_its_bonus():
    weights = np.full((5, 2, 5), 0.2)
    weights[0, 0, 1] += 3
    pays = np.zeros((5, 2, 5))
    pays[..., 0], pays[4, :, 4] = 2, 10
    mean = weights / weights.sum(-1, keepdims=True)
    rewards = (mean * pays).sum(-1) + 7 / (1 + weights.sum(-1))

    learner = taught("beb", "Chain-v0", [(0, 0, 0, 1)] * 3, beta=7, prior=0.2)

    np.testing.assert_allclose(learner.q[0], value_iteration(mean, rewards, 0.95))


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("mbie-eb", {"c": 0.01}), ("r-max", {"m": 1}), ("psrl", {"prior": 0.01})],
)
def test_planners_find_the_treasure_in_an_episodic_task(runs, train, algorithm, settings):
    pack = train(runs("DeepSea-v0", algorithm, 600, kwargs={"size": 5}, **settings))

    assert pack.evaluate(0, 3, greedy=True) == pytest.approx(0.99)
