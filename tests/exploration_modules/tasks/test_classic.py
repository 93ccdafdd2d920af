import gymnasium
import numpy as np
import pytest

from exploration_modules.tasks import describe, make_vector_env
from exploration_modules.tasks.streams import StepNoise, stream_keys, uniform


def pump(observation, continuous):
    """Push the way the car moves, which hits the left wall and then reaches the goal."""
    if continuous:
        return np.array([1.5 if observation[1] > 0 else -1.5], np.float32)
    return 2 if observation[1] > 0 else 0


@pytest.mark.parametrize(
    ("task", "policy", "ends_early"),
    [
        ("MountainCar-v0", lambda o: pump(o, False), True),
        ("MountainCar-v0", lambda o: 1, False),
        ("MountainCarContinuous-v0", lambda o: pump(o, True), True),
        ("CartPole-v1", lambda o: int(o[2] > 0), True),
    ],
)
def test_episodes_match_gymnasium_step_for_step(task, policy, ends_early):
    ours, theirs = make_vector_env(task, [3]), gymnasium.make(task)
    assert describe(task).observation_space == theirs.observation_space
    assert describe(task).action_space == theirs.action_space
    observation = ours.reset()[0]
    for _ in range(3):
        theirs.reset()
        theirs.unwrapped.state = ours.state[:, 0].copy()
        terminated = truncated = False
        while not (terminated or truncated):
            actions = np.array([policy(observation)])
            observation, reward, terminated, truncated, _ = theirs.step(actions[0])
            step = ours.step(actions)
            # Gymnasium rounds the continuous car's state to float32 on every step.
            np.testing.assert_allclose(step.observations[0], observation, atol=1e-5)
            assert step.rewards[0] == pytest.approx(reward)
            assert (step.terminated[0], step.truncated[0]) == (terminated, truncated)
        assert terminated == ends_early
        observation = ours.step(actions).observations[0]


@pytest.mark.parametrize("task", ["SparseMountainCar-v0", "SparseMountainCarContinuous-v0"])
def test_the_sparse_car_is_paid_at_the_goal_alone(task):
    sparse, dense = make_vector_env(task, [0]), make_vector_env(task.removeprefix("Sparse"), [0])
    observations, _ = sparse.reset(), dense.reset()
    total = 0
    for _ in range(200):
        actions = np.array([pump(observations[0], "Continuous" in task)])
        observations, rewards, terminated, _, infos = sparse.step(actions)
        np.testing.assert_array_equal(observations, dense.step(actions).observations)
        assert rewards == terminated == infos["success"]
        total += rewards[0]
    assert total >= 1


def test_swingup_has_gymnasiums_semi_implicit_physics():
    ours, theirs = make_vector_env("SparseCartPoleSwingup-v0", [0]), gymnasium.make("CartPole-v1")
    ours.reset(), theirs.reset()
    theirs = theirs.unwrapped
    theirs.state, theirs.kinematics_integrator = ours.state[:, 0].copy(), "semi-implicit"
    theirs.x_threshold = theirs.theta_threshold_radians = np.inf
    total = 0
    for _ in range(120):
        x, speed, angle, spin = theirs.state
        force = np.float32(np.clip(-spin * np.cos(angle) - 0.3 * x - 0.2 * speed, -1, 1))
        theirs.force_mag = 10 * float(force)
        x, speed, angle, spin = theirs.step(1)[0]
        step = ours.step(np.array([[force]]))
        expected = [x, speed, np.cos(angle), np.sin(angle), spin]
        np.testing.assert_allclose(step.observations[0], expected, atol=1e-4)
        assert step.rewards[0] == (np.cos(angle) > 0.8)
        total += step.rewards[0]
    assert total > 0


def test_starts_are_uniform_and_new_in_each_episode():
    from scipy.stats import kstest

    env = make_vector_env("SparseMountainCar-v0", range(2000))
    first = env.reset()[:, 0]
    for _ in range(201):
        second = env.step(np.ones(2000, int)).observations[:, 0]
    for starts in first, second:
        assert kstest(starts, "uniform", (-0.6, 0.2)).pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 3 / np.sqrt(2000)
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 3 / np.sqrt(2000)


def test_a_stream_is_splitmix64():
    # The first two outputs of the reference generator from state 0.
    expected = np.array([0xE220A8397B1DCDAF >> 11, 0x6E789E6AA1B965F4 >> 11]) / 2**53
    zero = np.zeros(1, np.uint64)
    np.testing.assert_array_equal(uniform(zero, zero, 2)[:, 0], expected)


def test_noise_runs_on_across_its_blocks():
    noise = StepNoise([4, 5], stream=1, width=3)
    drawn = np.concatenate([noise.draw() for _ in range(600)])
    np.testing.assert_array_equal(
        drawn, uniform(stream_keys([4, 5], 1), np.zeros(2, np.uint64), 1800)
    )
