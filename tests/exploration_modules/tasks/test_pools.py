import subprocess
import sys

import envpool
import numpy as np
import pytest
from scipy.ndimage import label

from exploration_modules.tasks import TaskSpec, describe, make_vector_env, maze, minigrid, pools


@pytest.mark.parametrize("task", minigrid.LAYOUTS)
def test_listed_minigrid_layouts_are_envpools(task):
    env = make_vector_env(task, [0])
    env.reset()
    grid, info = env._pool.debug_states()[0], describe(task)
    assert info.cells.map_shape == (grid.height, grid.width)
    assert (info.max_steps, info.action_space.n) == (grid.max_steps, grid.action_max + 1)


@pytest.mark.parametrize("task", minigrid.LAYOUTS)
def test_walls_cut_nothing_off_in_envpools_layouts(task):
    env = make_vector_env(task, range(50))
    env.reset()
    for grid in env._pool.debug_states():
        objects = np.reshape(grid.grid, (grid.width, grid.height, 3))[..., 0]
        regions, _ = label(objects != 2)  # 2 is a wall, and what is above it can be used
        assert set(regions[objects > 2]) == {regions[tuple(grid.agent_pos)]}


def test_direct_calls_give_what_envpools_own_interface_does(play):
    task = "MiniGrid-Empty-Random-5x5-v0"
    ours, theirs = (
        make_vector_env(task, [5, 9]),
        envpool.make_gymnasium(task, num_envs=2, seed=[5, 9]),
    )
    np.testing.assert_array_equal(ours.reset(), theirs.reset()[0]["image"])
    actions = play.actions(describe(task).action_space, 400, 2) % 3
    run = play.rollout(ours, actions)
    for time, action in enumerate(actions):
        seen, rewards, terminated, truncated, info = theirs.step(action)
        np.testing.assert_array_equal(run.observations[time], seen["image"])
        np.testing.assert_array_equal(run.infos["agent_pos"][time], info["agent_pos"])
        np.testing.assert_array_equal(run.rewards[time], rewards)
        np.testing.assert_array_equal(
            (run.terminated | run.truncated)[time], terminated | truncated
        )
    assert run.terminated.any() and run.truncated.any()


def test_success_on_the_last_allowed_step_terminates(play):
    spec = TaskSpec(id="MiniGrid-Empty-5x5-v0", kwargs={"max_episode_steps": 5})
    env = make_vector_env(spec, [0, 0])
    env.reset()
    run = play.rollout(env, np.array([[2, 2, 1, 2, 2], [2, 2, 1, 2, 0]]).T)
    assert run.terminated[-1].tolist() == [True, False]
    assert run.truncated[-1].tolist() == [False, True]


@pytest.mark.parametrize("name", maze.LAYOUTS)
def test_the_drawn_maze_is_the_simulated_one(name):
    task = f"SparsePointMaze-{name}-v0"
    env = make_vector_env(TaskSpec(id=task, kwargs={"max_episode_steps": 1}), range(4))
    starts = [env.reset()] + [env.step(np.zeros((4, 2))).observations for _ in range(240)]
    free = np.array([[square == "." for square in row] for row in maze.LAYOUTS[name]])
    cells = describe(task).cells
    visits = np.bincount(cells.locate(np.array(starts), {}).ravel(), minlength=cells.count)
    squares = visits.reshape(len(free), 4, -1, 4).sum(axis=(1, 3))
    np.testing.assert_array_equal(squares > 0, free)
    assert env.render().std() > 0


def test_the_maze_ends_at_the_goal_with_reward_1():
    env = make_vector_env("SparsePointMaze-UMaze-v0", range(8))
    seen, arrivals = env.reset(), 0
    for _ in range(150):
        seen, rewards, terminated, _, infos = env.step(np.sign(seen[:, 4:] - seen[:, :2]))
        np.testing.assert_array_equal(rewards, terminated)
        np.testing.assert_array_equal(infos["success"] > 0, terminated)
        assert (np.abs(seen) <= describe("SparsePointMaze-UMaze-v0").observation_space.high).all()
        arrivals += terminated.sum()
    assert arrivals


def test_atari_is_sticky_and_unclipped(play):
    info, env = describe("Gravitar-v5"), make_vector_env("Gravitar-v5", [0])
    config = env._pool.config
    assert (config["repeat_action_probability"], config["frame_skip"]) == (0.25, 4)
    assert not config["reward_clip"] and not config["episodic_life"]
    assert env.reset().shape == (1, *info.observation_space.shape) == (1, 4, 84, 84)
    run = play.rollout(env, play.actions(info.action_space, 100, 1))
    assert 1 < len(np.unique(info.cells.locate(run.observations, run.infos))) < 100


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"sizes": 6}, "did you mean 'size'"),
        ({"num_envs": 6}, "unknown keyword argument 'num_envs'"),
        ({"size": "six"}, "size should be like 5"),
        ({"size": 2}, "envpool fails .* low < high"),  # aborts the process that tries it
    ],
)
def test_bad_options_are_refused(kwargs, message):
    with pytest.raises(ValueError, match=message):
        describe(TaskSpec(id="MiniGrid-DoorKey-5x5-v0", kwargs=kwargs))


def test_a_layout_that_cannot_be_built_is_refused(monkeypatch):
    monkeypatch.setattr(pools, "TRIAL_SECONDS", 1)
    rooms = {"min_num_rooms": 90, "max_num_rooms": 90}
    with pytest.raises(ValueError, match="could not start an episode"):
        pools.check_options("MiniGrid-MultiRoom-N6-v0", rooms, rooms)


def test_options_change_the_description():
    info = describe(TaskSpec(id="MiniGrid-DoorKey-5x5-v0", kwargs={"size": 9}))
    assert info.cells.map_shape == (9, 9)


def test_describing_built_in_tasks_loads_nothing_heavy():
    script = (
        "import sys; from exploration_modules.tasks import TASKS, describe\n"
        "[describe(task) for task in TASKS if not task.endswith('-v5')]\n"
        "print([name for name in ('envpool', 'torch', 'ray', 'PIL') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_is_success_defines_success():
    env = make_vector_env("FetchReach-v4", [0])
    seen = env.reset()
    for _ in range(20):
        push = np.clip(10 * (seen["desired_goal"] - seen["achieved_goal"]), -1, 1)
        step = env.step(np.pad(push, [(0, 0), (0, 1)]))
        seen = step.observations
    assert step.infos["success"].all()
