import numpy as np
import pytest
from gymnasium import spaces

from exploration_modules.spaces import Flattener, channels_first, is_image, map_arrays


def test_each_kind_of_part_is_flattened_in_the_spaces_order():
    box = spaces.Box(np.float32([0, -np.inf, -3e38, 2]), np.float32([10, 1, 3e38, 2]))
    space = spaces.Dict(
        a=spaces.Discrete(3, start=1),
        b=spaces.Tuple((box, spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3]))),
    )
    value = {"b": (np.float32([7.5, -40, 50, 2]), np.array([1, 0]), np.array([0, 2])), "a": 3}
    flatten = Flattener(space)

    flat = flatten(map_arrays(lambda array: np.stack([array, array]), value))

    assert flat.dtype == np.float32
    assert flat.tolist() == 2 * [[0, 0, 1, 0.5, -40, 50, 0, 1, -1, 1, 0, 0, 0, 1]]
    assert np.flatnonzero(flatten.unbounded).tolist() == [4, 5]


def test_wrong_shapes_and_unsupported_spaces_are_named():
    with pytest.raises(ValueError, match=r"got \(4, 3\)"):
        Flattener(spaces.Box(0, 1, (2,)))(np.zeros((4, 3)))
    with pytest.raises(ValueError, match="Text spaces are not supported"):
        Flattener(spaces.Dict(mission=spaces.Text(5)))


def test_images_are_told_from_other_boxes():
    atari, grid, table = (spaces.Box(0, 9, s, np.uint8) for s in [(4, 84, 84), (7, 7, 3), (9, 9)])
    assert [is_image(space) for space in (atari, grid, table)] == [True, True, False]
    assert [channels_first(space) for space in (atari, grid)] == [True, False]
