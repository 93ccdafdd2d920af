import pickle
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from exploration_modules.recorder import Recorder
from exploration_modules.seeding import derive_seeds
from exploration_modules.tasks.base import Cells, TaskInfo


def task(episodic=True):
    cells = Cells(6, lambda observations, infos: observations, map_shape=(2, 3))
    return TaskInfo(Discrete(6), Discrete(2), cells, episodic=episodic)


def plain_loop(budget, rewards, dones, valid):
    step, open_returns, episodes, first = 0, [0.0] * rewards.shape[1], [], None
    for time, env in np.ndindex(rewards.shape):
        if valid[time, env] and step < budget:
            step += 1
            open_returns[env] += rewards[time, env]
            if first is None and rewards[time, env] > 0:
                first = step
            if dones[time, env]:
                episodes.append((step, open_returns[env]))
                open_returns[env] = 0.0
    late = [value for end, value in episodes if end > 0.9 * budget]
    return step, first, np.mean(late) if late else episodes[-1][1] if episodes else None


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 400), st.integers(1, 5), st.integers(1, 40))
def test_measures_match_a_plain_loop_however_rollouts_are_cut(seed, budget, envs, rollout):
    rng = np.random.default_rng(seed)
    shape = (700, envs)
    rewards = rng.choice([0.0, 0.0, 0.0, 1.0, -2.0], shape)
    dones, valid = rng.random(shape) < 0.1, rng.random(shape) < 0.8
    states = rng.integers(0, 6, shape)
    recorder = Recorder(budget, envs, task())
    for start in range(0, shape[0], rollout):
        cut = slice(start, start + rollout)
        recorder.record(rewards[cut], dones[cut], valid[cut], states[cut], {}, rewards[cut] + 7)
        state = pickle.dumps(recorder.state_dict())
        recorder = Recorder(budget, envs, task())
        recorder.load_state_dict(pickle.loads(state))
        if recorder.done:
            break

    outcome = recorder.outcome()
    steps, first, final = plain_loop(budget, rewards, dones, valid)
    assert (outcome.steps, outcome.first_reward_step) == (steps, first)
    assert steps == budget == outcome.curves["step"][-1]
    if final is not None:
        assert outcome.final_return == pytest.approx(final)
    assert (
        np.ravel(outcome.visits).tolist()
        == np.bincount(states[valid][:budget], minlength=6).tolist()
    )
    assert outcome.curves["bonus"] == pytest.approx(np.add(outcome.curves["reward"], 7))


def test_a_task_without_episodes_scores_its_total_reward():
    recorder = Recorder(100, 1, task(episodic=False))
    everywhere = np.ones((150, 1), bool)
    recorder.record(everywhere * 2.0, ~everywhere, everywhere, everywhere * 0, {})
    assert recorder.outcome().final_return == 200


def test_a_task_can_define_success_other_than_by_reward():
    recorder = Recorder(10, 1, task())
    everywhere = np.ones((10, 1), bool)
    success = np.arange(10).reshape(10, 1) == 6
    recorder.record(everywhere * 1.0, ~everywhere, everywhere, everywhere * 0, {"success": success})
    assert recorder.outcome().first_reward_step == 7


def test_adjacent_seeds_and_streams_share_no_seed():
    seeds = [s for seed in range(50) for name in "ab" for s in derive_seeds(seed, name, 16)]
    assert len(set(seeds)) == len(seeds)
    assert max(seeds) < 2**31


def test_a_run_that_ends_before_its_episodes_scores_their_mean_so_far():
    recorder = Recorder(100, 4, replace(task(), max_steps=200))
    everywhere = np.ones((25, 4), bool)
    recorder.record(everywhere * -1.0, ~everywhere, everywhere, everywhere * 0, {})
    assert recorder.outcome().final_return == -25
