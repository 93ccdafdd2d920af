"""Observations of any kind: walking nested ones, and turning them into flat numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

# Environments write "no bound" as a huge number as often as they write it as infinity.
_NO_BOUND = 1e9


def map_arrays(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to the matching arrays of equally nested dicts and tuples."""
    first = trees[0]
    if isinstance(first, Mapping):
        return {key: map_arrays(function, *(tree[key] for tree in trees)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_arrays(function, *parts) for parts in zip(*trees, strict=True))
    return function(*trees)


def leaf_spaces(space: Space[Any]) -> list[Any]:
    """Return the array-valued parts of a space, in its own order, or raise ValueError."""
    if isinstance(space, spaces.Dict):
        return [leaf for part in space.values() for leaf in leaf_spaces(part)]
    if isinstance(space, spaces.Tuple):
        return [leaf for part in space for leaf in leaf_spaces(part)]
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return [space]
    raise ValueError(
        f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete, "
        "MultiBinary, or a Dict or Tuple of them"
    )


def leaf_arrays(space: Space[Any], values: Any) -> list[NDArray[Any]]:
    """Return the arrays of a nested value, in the order of `leaf_spaces`."""
    if isinstance(space, spaces.Dict):
        return [leaf for key, part in space.items() for leaf in leaf_arrays(part, values[key])]
    if isinstance(space, spaces.Tuple):
        return [leaf for i, part in enumerate(space) for leaf in leaf_arrays(part, values[i])]
    return [np.asarray(values)]


def is_image(space: Space[Any]) -> bool:
    """Return whether the space is one picture with channels: Atari's frames, MiniGrid's view."""
    return isinstance(space, spaces.Box) and len(space.shape) == 3 and sorted(space.shape)[1] >= 5


def channels_first(space: Space[Any]) -> bool:
    """Return whether an image is [channels, rows, columns], as opposed to channels last."""
    assert space.shape is not None
    return space.shape[0] < space.shape[2]


def bounded(space: spaces.Box) -> NDArray[np.bool_]:
    """Return which entries of a Box have both bounds."""
    return (space.low.astype(float) > -_NO_BOUND) & (space.high.astype(float) < _NO_BOUND)


def as_rows(space: Space[Any], values: NDArray[Any]) -> NDArray[Any]:
    """Reshape one leaf's values from [..., *space.shape] to [..., entries]."""
    assert space.shape is not None
    lead = values.shape[: max(values.ndim - len(space.shape), 0)]
    if values.shape[len(lead) :] != space.shape:
        raise ValueError(f"expected values of shape [..., *{space.shape}], got {values.shape}")
    return values.reshape(*lead, int(np.prod(space.shape)))


class _OneHot:
    def __init__(self, space: Any) -> None:
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        sizes = sizes.astype(np.int64)
        self.size = int(sizes.sum())
        self.unbounded = np.zeros(self.size, bool)
        self._shift = np.cumsum(sizes) - sizes - np.ravel(space.start).astype(np.int64)

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        flat = np.zeros((*rows.shape[:-1], self.size), np.float32)
        np.put_along_axis(flat, rows.astype(np.int64) + self._shift, 1, axis=-1)
        return flat


class _Scaled:
    def __init__(self, space: Any) -> None:
        if isinstance(space, spaces.MultiBinary):
            space = spaces.Box(0, 1, space.shape)
        known = bounded(space).ravel()
        low = np.where(known, space.low.ravel().astype(float), -1)
        high = np.where(known, space.high.ravel().astype(float), 1)
        self.size = low.size
        self.unbounded = ~known
        self._centre = ((low + high) / 2).astype(np.float32)
        self._gain = (2 / np.where(high > low, high - low, 2)).astype(np.float32)

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        flat = np.empty(rows.shape, np.float32)
        # numpy's inner loop runs along a row, which is slow if rows are very short.
        order: Any = "F" if rows.ndim == 2 and self.size <= 4 else "K"
        np.subtract(rows, self._centre, out=flat, dtype=np.float32, order=order)
        np.multiply(flat, self._gain, out=flat, order=order)
        return flat


class Flattener:
    """Turns values of a space into float32 [..., size], by a fixed map that learns nothing.

    Discrete parts become one-hot, bounded and binary entries are scaled to [-1, 1], and unbounded
    entries are left as they are.
    """

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        self._leaves = leaf_spaces(space)
        self._parts = [
            (_OneHot if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete) else _Scaled)(leaf)
            for leaf in self._leaves
        ]
        self.size: int = sum(part.size for part in self._parts)
        self.unbounded: NDArray[np.bool_] = np.concatenate([p.unbounded for p in self._parts])
        """Which of the `size` outputs were left unscaled."""

    def __call__(self, values: Any) -> NDArray[np.float32]:
        arrays = leaf_arrays(self._space, values)
        flat = [
            part(as_rows(leaf, array))
            for part, leaf, array in zip(self._parts, self._leaves, arrays, strict=True)
        ]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)
