"""What every task promises its agent, whichever backend steps it."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from exploration_modules.spaces import map_arrays
from exploration_modules.tasks import TASKS, TaskSpec, describe, make_env, make_vector_env
from exploration_modules.tasks.cells import MOST_CELLS

SHORT = {"max_episode_steps": 17}
SAVED = [
    TaskSpec(id="SparseMountainCar-v0", kwargs=SHORT),
    TaskSpec(id="SparseMountainCarContinuous-v0", kwargs=SHORT),
    TaskSpec(id="SparseCartPoleSwingup-v0", kwargs=SHORT),
    TaskSpec(id="CartPole-v1"),
    TaskSpec(id="DeepSea-v0", kwargs={"size": 4}),
    TaskSpec(id="RiverSwim-v0"),
    TaskSpec(id="SixArms-v0"),
    TaskSpec(id="Chain-v0"),
    TaskSpec(id="MiniGrid-MultiRoom-N2-S4-v0", kwargs=SHORT),
    TaskSpec(id="Blackjack-v1"),
    TaskSpec(id="FrozenLake-v1", wrappers=[{"id": "noisy-tv", "kwargs": {"action": 1}}]),
    TaskSpec(id="CartPole-v1", wrappers=[{"id": "sparse"}, {"id": "noisy-tv"}]),
    TaskSpec(id="DeepSea-v0", wrappers=[{"id": "gymnasium.wrappers:FlattenObservation"}]),
]
UNSAVED = [
    TaskSpec(id="MiniGrid-KeyCorridorS3R3-v0", kwargs=SHORT),
    TaskSpec(id="MiniGrid-DoorKey-5x5-v0", kwargs=SHORT, wrappers=[{"id": "noisy-tv"}]),
    TaskSpec(id="SparsePointMaze-UMaze-v0", kwargs=SHORT),
    TaskSpec(id="CartpoleSwingupSparse-v1", kwargs=SHORT),
    TaskSpec(id="envpool:Pendulum-v1", kwargs=SHORT),
]


def name(spec):
    return "+".join([spec.id, *(wrapper.id for wrapper in spec.wrappers)])


def started(spec, seeds):
    env = make_vector_env(spec, seeds)
    env.reset()
    return env


@pytest.mark.parametrize("spec", SAVED + UNSAVED, ids=name)
def test_steps_match_the_description(spec, play):
    info = describe(spec)
    run = play.rollout(started(spec, [1, 2, 3]), play.actions(info.action_space, 60, 3))

    for time in range(60):
        assert map_arrays(lambda v, t=time: v[t, 0], run.observations) in info.observation_space
    assert tuple(run.infos) == info.info_keys
    assert not (run.terminated & run.truncated).any()
    done = run.terminated | run.truncated
    assert done.any() == info.episodic
    filler = done[:-1]
    assert not done[1:][filler].any()
    assert not run.rewards[1:][filler].any()
    cells = info.cells.locate(run.observations, run.infos)
    assert cells.shape == (60, 3)
    assert 0 <= cells.min() < cells.max() < info.cells.count <= MOST_CELLS


@pytest.mark.parametrize("spec", SAVED + UNSAVED, ids=name)
def test_an_environment_does_not_notice_its_batch(spec, play):
    actions = play.actions(describe(spec).action_space, 80, 19)
    crowd = play.rollout(started(spec, range(100, 119)), actions)
    alone = play.rollout(started(spec, [117]), actions[:, 17:18])
    np.testing.assert_equal(play.columns(crowd, slice(17, 18)), tuple(alone))


@pytest.mark.parametrize("spec", SAVED + UNSAVED, ids=name)
def test_filler_ignores_its_action(spec, play):
    space = describe(spec).action_space
    actions = play.actions(space, 60, 3)
    run = play.rollout(started(spec, [1, 2, 3]), actions)
    filler = (run.terminated | run.truncated)[:-1]
    actions[1:][filler] = play.actions(space, 59, 3, seed=1)[filler]
    np.testing.assert_equal(tuple(play.rollout(started(spec, [1, 2, 3]), actions)), tuple(run))


@pytest.mark.parametrize("spec", SAVED, ids=name)
@pytest.mark.parametrize("saved_at", [17, 40])  # 17: between an episode's end and its filler
def test_a_saved_slice_goes_on_in_another_place(spec, saved_at, play):
    actions = play.actions(describe(spec).action_space, 110, 5)
    original = started(spec, range(5))
    play.rollout(original, actions[:saved_at])
    state = original.get_state(slice(1, 3))
    expected = play.columns(play.rollout(original, actions[saved_at:]), slice(1, 3))

    later = actions[saved_at:, [0, 0, 1, 2]]
    restored, untouched = started(spec, [7, 8, 9, 10]), started(spec, [7, 8, 9, 10])
    for env in restored, untouched:
        play.rollout(env, later[:3])
    restored.set_state(slice(2, 4), pickle.loads(pickle.dumps(state)))
    run, control = play.rollout(restored, later), play.rollout(untouched, later)

    np.testing.assert_equal(play.columns(run, slice(2, 4)), expected)
    np.testing.assert_equal(play.columns(run, slice(2)), play.columns(control, slice(2)))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(play.columns(control, slice(2, 4)), expected)


@pytest.mark.parametrize("spec", UNSAVED, ids=name)
def test_envpool_admits_that_it_cannot_save(spec):
    assert started(spec, [0]).get_state(slice(1)) is None


@pytest.mark.parametrize("task", [task for task in TASKS if not task.endswith("-v5")])
def test_every_built_in_task_starts_and_has_a_threshold(task):
    info = describe(task)
    with make_env(task) as env:
        assert env.reset()[0] in info.observation_space
    assert info.solved_at(1000) is not None or "andit" in task


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(
    "task", ["SparseCartPoleSwingup-v0", "DeepSea-v0", "CartPole-v1", "MiniGrid-DoorKey-5x5-v0"]
)
def test_registered_ids_pass_gymnasiums_checker(task):
    env = gymnasium.make(f"exploration_modules.tasks.gym:explore/{task}", render_mode="rgb_array")
    check_env(env.unwrapped)


def test_make_env_plays_the_same_episodes_as_the_vector(play):
    actions = play.actions(describe("CartPole-v1").action_space, 100, 1)
    run = play.rollout(started("CartPole-v1", [5]), actions)
    env, seen, ended = make_env("CartPole-v1", seed=5), [], False
    env.reset()
    for action in actions[:, 0]:
        if ended:
            (observation, _), ended = env.reset(), False
        else:
            observation, _, ended, _, _ = env.step(action)
        seen.append(observation)
    assert run.terminated.sum() > 1
    np.testing.assert_array_equal(seen, run.observations[:, 0])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"id": "SparseMountaincar"}, "did you mean 'SparseMountainCar-v0'"),
        ({"id": "MiniGrid-DoorKey-8x8"}, "did you mean 'MiniGrid-DoorKey-8x8-v0'"),
        ({"id": "zzzzzzzz"}, "module:Id"),
        ({"id": "DeepSea-v0", "kwargs": {"sise": 4}}, "did you mean 'size'"),
        ({"id": "DeepSea-v0", "kwargs": {"size": 10**6}}, "size: .*less than or equal to 200"),
        ({"id": "RiverSwim-v0", "kwargs": {"size": 4}}, "it takes none"),
        ({"id": "SparseMountainCar-v0", "kwargs": {"max_episode_steps": 0}}, "greater than 0"),
        ({"id": "FrozenLake-v1", "kwargs": {"slippery": 1}}, "unexpected keyword.*slippery"),
        ({"id": "Chain-v0", "wrappers": [{"id": "noisy"}]}, "did you mean 'noisy-tv'"),
    ],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(ValueError, match=message):
        describe(TaskSpec(**spec))


@pytest.mark.parametrize("limit", [50, 300])
def test_gymnasium_make_can_shorten_and_lengthen_episodes(limit):
    task = "exploration_modules.tasks.gym:SparseMountainCar-v0"
    env = gymnasium.make(task, max_episode_steps=limit)
    env.reset(seed=0)
    assert [env.step(1)[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


@pytest.mark.parametrize("task", ["MountainCar-v0", "CartPole-v1", "MiniGrid-MultiRoom-N2-S4-v0"])
@pytest.mark.parametrize("count", [2, 5])
def test_compiled_tasks_need_one_action_for_each_environment(task, count):
    with pytest.raises(ValueError, match=f"expected 4 actions, got {count}"):
        started(task, range(4)).step(np.ones(count, int))
