import envpool
import numpy as np
import pytest
from scipy.ndimage import label

from exploration_modules.tasks import make_vector_env
from exploration_modules.tasks.minigrid import MULTI_ROOMS

WALL, DOOR, GOAL = 2, 4, 8


@pytest.mark.parametrize("task", MULTI_ROOMS)
def test_every_layout_has_a_path_to_the_goal_through_all_its_doors(task):
    env = make_vector_env(task, range(200))
    env.reset()
    doors = MULTI_ROOMS[task][0] - 1
    for objects, agent in zip(env.grids[..., 0], env.state[:2].T, strict=True):
        regions, _ = label(objects != WALL)
        assert regions[objects == GOAL].tolist() == [regions[tuple(agent)]]
        assert np.count_nonzero(objects == DOOR) == doors
        for door in np.argwhere(objects == DOOR):
            passable = objects != WALL
            passable[tuple(door)] = False
            regions, _ = label(passable)
            assert regions[objects == GOAL] != regions[tuple(agent)]
    assert len({grid.tobytes() for grid in env.grids}) > 190


@pytest.mark.parametrize("task", ["MiniGrid-MultiRoom-N2-S4-v0", "MiniGrid-MultiRoom-N6-v0"])
def test_on_the_same_layouts_it_plays_as_envpool_does(task):
    count, rng = 300, np.random.default_rng(0)
    ours, theirs = make_vector_env(task, range(count)), envpool.make_gymnasium(task, num_envs=count)
    ours.reset()
    views = theirs.reset()[0]["image"]
    for env, grid in enumerate(theirs.debug_states()):
        ours.grids[env] = np.reshape(grid.grid, ours.grids[env].shape)
        ours.state[:3, env] = *grid.agent_pos, grid.agent_dir
    np.testing.assert_array_equal(ours.observe(), views)

    playing, goals = np.ones(count, bool), 0
    while playing.any():
        actions = rng.choice(7, count, p=[0.15, 0.15, 0.44, 0.02, 0.02, 0.2, 0.02])
        step, (seen, rewards, *ends, infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_array_equal(step.observations[playing], seen["image"][playing])
        np.testing.assert_array_equal(step.infos["agent_pos"][playing], infos["agent_pos"][playing])
        np.testing.assert_allclose(step.rewards[playing], rewards[playing], rtol=1e-5)
        done = step.terminated | step.truncated
        np.testing.assert_array_equal(done[playing], np.any(ends, axis=0)[playing])
        goals += np.count_nonzero(step.terminated[playing])
        playing &= ~done
    assert goals > 5 or "N6" in task


def test_each_episode_has_a_new_layout():
    env = make_vector_env("MiniGrid-MultiRoom-N7-S4-v0", [0])
    env.reset()
    first = env.grids.copy()
    for _ in range(140):
        step = env.step(np.zeros(1, int))
    assert step.truncated.all() and (env.grids == first).all()
    env.step(np.zeros(1, int))
    assert (env.grids != first).any()
