"""A user's environment: every way to name it, every kind of observation, and broken ones."""

import copy
import random
import sys
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils import EzPickle

from exploration_modules.spaces import map_arrays
from exploration_modules.tasks import TaskSpec, describe, make_vector_env
from exploration_modules.tasks.cells import MOST_CELLS, space_cells


class Walk(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, stride=1.0):
        self.stride = stride

    def noise(self):
        return self.np_random.normal(size=2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2)
        return self.place, {}

    def step(self, action):
        self.place += self.stride * self.noise()  # in place, and float64, as people write it
        return self.place, 0, False, False, {}


@pytest.fixture
def own(monkeypatch):
    """Return a function that puts an object in the module `mine` and names it as a task."""
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)

    def publish(thing, wrappers=(), **kwargs):
        module.Thing = thing
        return TaskSpec(id="mine:Thing", kwargs=kwargs, wrappers=wrappers)

    return publish


def rollout(spec, seeds, play, steps=12):
    env = make_vector_env(spec, seeds)
    env.reset()
    return play.rollout(env, np.zeros((steps, len(seeds)), int))


def test_a_class_a_function_and_a_registered_id_are_the_same_task(own, play, monkeypatch):
    kwargs = {"stride": 2.0, "max_episode_steps": 5}
    by_class = rollout(own(Walk, **kwargs), [1], play)
    sys.modules["mine"].build = lambda stride: Walk(stride)
    registered = gymnasium.envs.registration.EnvSpec("Walk-v0", Walk, reward_threshold=3)
    monkeypatch.setitem(gymnasium.registry, "Walk-v0", registered)
    for name in "mine:build", "mine.py:Walk-v0":
        spec = TaskSpec(id=name, kwargs=kwargs)
        np.testing.assert_equal(tuple(rollout(spec, [1], play)), tuple(by_class))
    assert np.flatnonzero(by_class.truncated).tolist() == [4, 10]
    assert by_class.observations.dtype == np.float32
    assert (describe(spec).solved, describe(spec).max_steps) == (3, 5)


KINDS = [
    spaces.Box(-1, 1, (2,)),
    spaces.Box(-np.inf, np.inf, ()),
    spaces.Box(-np.inf, np.inf, (30,), np.float64),
    spaces.Box(0, 255, (40, 48, 3), np.uint8),
    spaces.Box(-5, 5, (3,), np.int8),
    spaces.Discrete(5, start=-2),
    spaces.Discrete(10**9),
    spaces.MultiDiscrete([3, 4], start=[1, 1]),
    spaces.MultiBinary([5, 6]),
    spaces.Tuple([spaces.Discrete(3), spaces.Box(0, np.inf, (2,))]),
    spaces.Dict(a=spaces.MultiBinary(2), b=spaces.Dict(c=spaces.Tuple([spaces.Discrete(2)]))),
]


@pytest.mark.parametrize("space", KINDS, ids=str)
def test_every_kind_of_observation(space, own, play):
    class Sampled(gymnasium.Env):
        action_space, observation_space = spaces.Discrete(2), space

        def reset(self, *, seed=None, options=None):
            self.source = copy.deepcopy(space)
            self.source.seed(seed)
            return self.source.sample(), {}

        def step(self, action):
            return self.source.sample(), 0.0, False, False, {}

    for spec in own(Sampled), own(Sampled, [{"id": "noisy-tv"}]):
        info, run = describe(spec), rollout(spec, [0, 1, 2], play)
        assert (
            map_arrays(lambda values: values[3, 1, ...], run.observations) in info.observation_space
        )
        cells = info.cells.locate(run.observations, run.infos)
        assert cells.shape == (12, 3)
        assert 0 <= cells.min() < cells.max() < info.cells.count <= MOST_CELLS


def test_small_spaces_get_a_cell_for_each_state_and_2d_ones_a_picture():
    grid = space_cells(spaces.MultiDiscrete([3, 4], start=[1, 1]))
    assert grid.map_shape == (4, 3)
    assert grid.locate(np.array([[1, 1], [3, 1], [1, 2], [3, 4]]), {}).tolist() == [0, 2, 3, 11]
    plane = space_cells(spaces.Box(0, 1, (2,)))
    corners = np.array([[0, 1], [1, 1], [1, 0], [7, -7]])
    assert plane.locate(corners, {}).tolist() == [0, 23, 575, 575]
    cube = space_cells(spaces.MultiDiscrete([3, 4, 5]))
    assert sorted(cube.locate(np.array(list(np.ndindex(3, 4, 5))), {})) == list(range(60))


def test_hashed_cells_collide_no_more_than_chance():
    states = np.array(list(np.ndindex(10, 10, 10)))
    cells = space_cells(spaces.MultiDiscrete([1000] * 3)).locate(states, {})
    expected = MOST_CELLS * (1 - (1 - 1 / MOST_CELLS) ** 1000)
    assert len(set(cells)) > 0.97 * expected


def test_success_and_steady_numeric_infos_are_passed_on(own, play):
    class Telling(Walk):
        def step(self, action):
            info = {"room": 3, "text": "x", "is_success": self.place[0] > 0}
            return *super().step(action)[:4], info | ({"rare": 1} if action else {})

    run = rollout(own(Telling), [0, 1], play)
    assert set(run.infos) == {"room", "is_success", "success"}
    np.testing.assert_array_equal(run.infos["success"][1:], run.observations[:-1, :, 0] > 0)


@pytest.mark.parametrize(
    "draw",
    [lambda: np.random.normal(size=2), lambda: random.random()],  # noqa: NPY002
    ids=["numpy", "random"],
)
def test_global_generators_follow_the_environments_seed(draw, own, play):
    spec = own(type("Global", (Walk,), {"noise": lambda self: draw()}))
    describe(spec)
    before = random.getstate()
    crowd, alone = rollout(spec, [1, 2, 3], play), rollout(spec, [3], play)
    np.testing.assert_equal(play.columns(crowd, slice(2, 3)), tuple(alone))
    assert (crowd.observations[:, 0] != crowd.observations[:, 1]).all()
    assert random.getstate() == before


def test_an_environment_that_ignores_its_seed_is_pointed_out(own):
    unseeded = type("Unseeded", (Walk,), {"noise": lambda self: np.random.default_rng().random(2)})
    with pytest.warns(UserWarning, match="plays differently from the same seed"):
        describe(own(unseeded))


class Easy(Walk, EzPickle):
    def __init__(self):
        Walk.__init__(self)
        EzPickle.__init__(self)


class Forgetful(Walk):
    def __getstate__(self):
        return vars(self) | {"place": np.zeros(2)}


class Unpicklable(Walk):
    def __init__(self):
        super().__init__()
        self.generator = (number for number in range(3))


@pytest.mark.parametrize("kind", [Walk, Easy, Forgetful, Unpicklable])
def test_state_is_saved_only_if_pickling_keeps_it(kind, own):
    env = make_vector_env(own(kind), [0])
    env.reset()
    assert (env.get_state(slice(1)) is not None) == (kind is Walk)


ZERO = np.zeros(2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"__init__": lambda self: 1 / 0}, r"building .* ZeroDivisionError.*own_tasks.py, line"),
        ({"reset": lambda self: (ZERO, {})}, r"reset\(\) raised TypeError.*'seed'"),
        ({"reset": lambda self, seed: ZERO}, r"must return \(observation, info\)"),
        ({"step": lambda self, a: (ZERO, 0, False, {})}, "terminated, truncated, info"),
        ({"step": lambda self, a: [][a]}, r"step\(\) raised IndexError"),
        ({"step": lambda self, a: (ZERO, None, False, False, {})}, "as reward, got None"),
        ({"step": lambda self, a: (ZERO, np.nan, False, False, {})}, "as reward, got nan"),
        ({"step": lambda self, a: (ZERO, 0, ZERO > 0, False, {})}, "as terminated"),
        ({"noise": lambda self: np.nan}, r"from step\(\) holds NaN"),
        ({"observation_space": spaces.Box(-1, 1, (2,))}, "outside its space"),
        ({"observation_space": spaces.Box(-1, 1, (3,))}, r"shape \(2,\), but its space has \(3,\)"),
        ({"observation_space": spaces.Box(-99, 99, (2,), int)}, "type, int64, cannot"),
        ({"observation_space": spaces.Dict(a=spaces.Discrete(2))}, r"the keys \['a'\]"),
        ({"observation_space": spaces.Text(5)}, "observation_space: Text spaces are not supported"),
        ({"action_space": 2}, "action_space must be a Gymnasium space"),
    ],
)
def test_a_broken_environment_is_refused_with_the_cause(fault, message, own):
    with pytest.raises(ValueError, match=message):
        describe(own(type("Broken", (Walk,), fault)))


def test_wrong_names_are_refused(own):
    with pytest.raises(ValueError, match=r"expected a gymnasium\.Env, got a dict"):
        describe(own(lambda: {}))
    own(Walk)
    with pytest.raises(ValueError, match="did you mean 'Thing'"):
        describe("mine:thing")
    with pytest.raises(ValueError, match="No module named 'not_there'"):
        describe("not_there:Thing")
