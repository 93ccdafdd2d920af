import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from exploration_modules.rllib.ppo.actions import Actions
from exploration_modules.rllib.ppo.architecture import Architecture
from exploration_modules.rllib.ppo.scaling import Scaling
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.spaces import Flattener

HALF_BOUNDED = spaces.Box(np.float32([2, -np.inf, 7]), np.float32([6, np.inf, 8]))


def scaling_for(space, count=1):
    return Scaling(space, Architecture(PPOSettings(), space, Actions(spaces.Discrete(2))), count)


def encode(scaling, observations, envs):
    inputs = np.empty((len(scaling.table), envs, scaling.table.shape[2]), np.float32)
    scaling.encode(observations, inputs)
    return inputs


@pytest.mark.parametrize(
    "space",
    [
        HALF_BOUNDED,
        spaces.Box(0, 255, (3, 2), np.uint8),
        spaces.Box(-1, 3, (), np.float64),
        spaces.MultiDiscrete([2, 3]),
        spaces.Dict(a=HALF_BOUNDED, b=spaces.Discrete(3)),
    ],
    ids=str,
)
def test_an_mlp_starts_out_seeing_what_the_flattener_gives(space):
    batch = batch_space(space, 5)
    batch.seed(0)
    observations = batch.sample()
    found = encode(scaling_for(space), observations, 5)[0]
    np.testing.assert_allclose(found, Flattener(space)(observations), atol=1e-6)


def test_only_the_named_inputs_of_the_named_run_are_standardised_and_clipped():
    scaling = scaling_for(HALF_BOUNDED, count=2)
    scaling.normalise(1, scaling.normalised("unbounded"), np.full(3, 100.0), np.full(3, 4.0))
    observations = np.float32([[6, 104, 7], [6, 900, 7]] * 2)
    assert encode(scaling, observations, 2).tolist() == [
        [[1, 104, -1], [1, 900, -1]],
        [[1, 2, -1], [1, 10, -1]],
    ]
    assert scaling.normalised("all").all()
    assert not scaling.normalised("none").any()


@pytest.mark.parametrize(
    ("space", "highest"),
    [(spaces.Discrete(5, start=10), 4), (spaces.Box(0, 3, (4, 4, 1), np.int64), 3)],
)
@pytest.mark.parametrize("code", [-7, 10**9, np.nan])
def test_a_code_outside_its_space_cannot_point_outside_the_table(space, highest, code):
    inputs = encode(scaling_for(space), np.full((1, *space.shape), code), 1)
    assert (inputs == (highest if code > 0 else 0)).all()
