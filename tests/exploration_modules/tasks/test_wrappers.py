import numpy as np
import pytest

from exploration_modules.tasks import TaskSpec, describe, make_vector_env


def wrapped(task, wrapper, **kwargs):
    return TaskSpec(id=task, wrappers=[{"id": wrapper, "kwargs": kwargs}])


def both(spec, play, steps=150):
    """Return the rollouts of the bare and the wrapped task under the same actions."""
    actions = play.actions(describe(spec).action_space, steps, 4)
    envs = [make_vector_env(task, range(4)) for task in (spec.id, spec)]
    for env in envs:
        env.reset()
    return *(play.rollout(env, actions) for env in envs), actions


def episodes(run):
    for env in range(run.rewards.shape[1]):
        start = 0
        for end in np.flatnonzero((run.terminated | run.truncated)[:, env]):
            yield slice(start, end + 1), env
            start = end + 2


def test_without_a_goal_the_return_is_paid_at_the_end(play):
    spec = wrapped("CartPole-v1", "sparse")
    bare, run, _ = both(spec, play)
    assert len(list(episodes(bare))) > 10
    for episode in episodes(bare):
        assert run.rewards[episode][-1] == bare.rewards[episode].sum()
        assert not run.rewards[episode][:-1].any()
    assert describe(spec).solved == describe("CartPole-v1").solved


def test_a_return_threshold_pays_once_an_episode(play):
    bare, run, _ = both(wrapped("CartPole-v1", "sparse", when="return", threshold=19.5), play)
    paid = [np.flatnonzero(run.rewards[episode]).tolist() for episode in episodes(bare)]
    assert paid == [[19] if len(bare.rewards[e]) >= 20 else [] for e in episodes(bare)]
    assert [19] in paid and [] in paid


def test_a_reward_threshold_never_pays_filler(play):
    bare, run, _ = both(wrapped("Pendulum-v1", "sparse", threshold=-3), play, steps=205)
    expected = bare.rewards > -3
    assert expected[200].all()
    expected[200] = False
    np.testing.assert_array_equal(run.rewards, expected)
    np.testing.assert_array_equal(run.infos["success"], expected)


def test_a_task_with_a_goal_pays_for_it():
    envs = [
        make_vector_env(t, [0])
        for t in (wrapped("MountainCar-v0", "sparse"), "SparseMountainCar-v0")
    ]
    (seen, _), total = [env.reset() for env in envs], 0
    for _ in range(300):
        ours, expected = (env.step(np.where(seen[:, 1] > 0, 2, 0)) for env in envs)
        np.testing.assert_equal(tuple(ours), tuple(expected))
        seen, total = ours.observations, total + ours.rewards[0]
    assert total >= 1
    info = describe(wrapped("MountainCar-v0", "sparse"))
    assert (info.solved, info.bonus_defaults["count"]) == (0.5, {})


def test_a_finite_task_keeps_only_its_largest_reward(play):
    bare, run, _ = both(wrapped("Chain-v0", "sparse"), play)
    assert run.rewards.any()
    np.testing.assert_array_equal(run.rewards, bare.rewards == 10)


@pytest.mark.parametrize(
    ("task", "shape", "split"),
    [
        ("SparseMountainCar-v0", (6,), lambda o: (o[..., :2], o[..., 2:])),
        ("MiniGrid-DoorKey-5x5-v0", (7, 8, 3), lambda o: (o[..., :7, :], o[..., 7:, :])),
        ("RiverSwim-v0", None, lambda o: (o["task"], o["tv"])),
    ],
)
def test_the_tv_adds_noise_and_changes_nothing_else(task, shape, split, play):
    spec = wrapped(task, "noisy-tv")
    bare, run, _ = both(spec, play)
    seen, tv = split(run.observations)
    assert describe(spec).observation_space.shape == shape
    np.testing.assert_equal((seen, *run[1:]), tuple(bare))
    assert len(np.unique(tv.reshape(600, -1), axis=0)) == 600
    np.testing.assert_array_equal(
        describe(spec).cells.locate(run.observations, run.infos),
        describe(task).cells.locate(bare.observations, bare.infos),
    )


def test_one_action_can_be_the_remote_control(play):
    _, run, actions = both(wrapped("SparseMountainCar-v0", "noisy-tv", action=1), play)
    changed = np.diff(run.observations[..., 2:], axis=0).any(axis=-1)
    np.testing.assert_array_equal(changed, actions[1:] == 1)


def test_a_gymnasium_wrapper_keeps_the_tasks_defaults_and_map(play):
    spec = wrapped("MiniGrid-DoorKey-5x5-v0", "gymnasium.wrappers:TimeLimit", max_episode_steps=9)
    info, bare = describe(spec), describe(spec.id)
    assert (info.max_steps, info.cells.map_shape, info.solved) == (9, (5, 5), bare.solved)
    assert info.agent_defaults == bare.agent_defaults
    _, run, _ = both(spec, play, steps=20)
    assert np.flatnonzero(run.truncated[:, 0]).tolist() == [8, 18]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (wrapped("CartPole-v1", "sparse", when="return"), "needs a threshold"),
        (wrapped("CartPole-v1", "sparse", when="end", threshold=1), "takes no threshold"),
        (wrapped("CartPole-v1", "sparse", treshold=1), "did you mean 'threshold'"),
        (wrapped("Chain-v0", "sparse", when="end"), "needs episodes"),
        (wrapped("CartPole-v1", "noisy-tv", action=2), "not one of the task's"),
        (wrapped("CartPole-v1", "gymnasium.wrappers:TimeLimit"), "max_episode_steps"),
        (wrapped("CartPole-v1", "gymnasium.wrappers:Timelimit"), "did you mean 'TimeLimit'"),
    ],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(ValueError, match=message):
        describe(spec)


def test_a_gymnasium_wrapper_does_not_change_what_sparse_pays():
    flatten = {"id": "gymnasium.wrappers:FlattenObservation"}
    spec = TaskSpec(id="MountainCar-v0", wrappers=[{"id": "sparse"}, flatten])
    env = make_vector_env(spec, [0])
    observations, total = env.reset(), 0
    for _ in range(200):
        step = env.step(np.where(observations[:, 1] < 0, 0, 2))
        observations, total = step.observations, total + step.rewards[0]
    assert (total, describe(spec).solved) == (1, 0.5)
