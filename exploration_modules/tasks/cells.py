"""Fixed partitions of a task's states, for coverage. None depends on a run's seed or bonus."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exploration_modules.spaces import (
    as_rows,
    bounded,
    channels_first,
    is_image,
    leaf_arrays,
    leaf_spaces,
)
from exploration_modules.tasks.base import Cells

Reader = Callable[[Any, Mapping[str, NDArray[Any]]], NDArray[Any]]

_HASH_BITS = 14
MOST_CELLS = 2**_HASH_BITS
_MAP_SIDE = 24
_MOST_BINNED = 6
_PLANES = 12
_FRAME_BLOCKS = 8


def _bin(values: NDArray[Any], low: Any, high: Any, bins: Any) -> NDArray[np.int64]:
    scaled = np.floor((values - low) * (bins / (high - low)))
    # fmax and fmin also put NaN in a cell: a diverged run must fail in the agent, not here.
    return np.fmin(np.fmax(scaled, 0), bins - 1).astype(np.int64)


def plane_cells(
    low: Sequence[float],
    high: Sequence[float],
    labels: tuple[str, str] = ("x", "y"),
    read: Reader = lambda observations, _: observations,
    shape: tuple[int, int] = (_MAP_SIDE, _MAP_SIDE),
) -> Cells:
    """Return a picture of the points (x, y) that `read` gives, with y pointing up."""
    rows, columns = shape

    def locate(observations: Any, infos: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        points = read(observations, infos)
        row = rows - 1 - _bin(points[..., 1], low[1], high[1], rows)
        return row * columns + _bin(points[..., 0], low[0], high[0], columns)

    return Cells(rows * columns, locate, shape, labels)


def grid_cells(rows: int, columns: int, read: Reader) -> Cells:
    """Return a picture of the (column, row) pairs that `read` gives, with row 0 on top."""

    def locate(observations: Any, infos: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        points = read(observations, infos).astype(np.int64)
        return points[..., 1].clip(0, rows - 1) * columns + points[..., 0].clip(0, columns - 1)

    return Cells(rows * columns, locate, (rows, columns), ("column", "row"))


def _integer_range(space: Any) -> tuple[NDArray[np.int64], list[int]] | None:
    """Return each entry's lowest value and number of values, if the space is of integers."""
    if isinstance(space, spaces.Box):
        if space.low.dtype.kind == "f" or not bounded(space).all():
            return None
        low = space.low.ravel().astype(np.int64)
        return low, (space.high.ravel() - low + 1).astype(np.int64).tolist()
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(math.prod(space.shape), np.int64), [2] * math.prod(space.shape)
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(space.start).astype(np.int64), np.ravel(sizes).tolist()


class _Integers:
    def __init__(self, low: NDArray[np.int64], sizes: list[int]) -> None:
        self._low, self.sizes = low, sizes

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        return rows.astype(np.int64) - self._low


class _Frame:
    """A picture's newest frame as 8 x 8 blocks of 16 levels of brightness."""

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        self.sizes = [16] * _FRAME_BLOCKS**2
        known = bounded(space).all()
        self._range = (float(space.low.min()), float(space.high.max())) if known else (-2.0, 2.0)

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        images = rows.reshape(-1, *self._space.shape)
        frames = images[:, -1, ..., None] if channels_first(self._space) else images
        height, width = (side // _FRAME_BLOCKS for side in frames.shape[1:3])
        frames = frames[:, : height * _FRAME_BLOCKS, : width * _FRAME_BLOCKS]
        strips = frames.reshape(len(frames), _FRAME_BLOCKS, height, -1).mean(2, np.float32)
        blocks = strips.reshape(*rows.shape[:-1], _FRAME_BLOCKS**2, -1).mean(-1)
        return _bin(blocks, *self._range, 16)


class _Reals:
    """Each entry in bins where there are few; otherwise the sides of fixed random planes."""

    def __init__(self, space: spaces.Box, entries_in_all: int) -> None:
        self._known = bounded(space).ravel()
        self._low = np.where(self._known, space.low.ravel(), -1.0)
        high = np.where(self._known, space.high.ravel(), 1.0)
        self._width = np.where(high > self._low, high - self._low, 1.0)
        self._binned = entries_in_all <= _MOST_BINNED
        self._bins = min(64, round(2 ** (_PLANES / entries_in_all)))
        self.sizes = [self._bins] * self._low.size if self._binned else [2] * _PLANES

    @cached_property
    def _planes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        random = np.random.RandomState(0)  # its stream is frozen across numpy's releases
        normals = random.standard_normal((self._low.size, _PLANES))
        return normals, (normals * random.uniform(0.4, 0.6, normals.shape)).sum(axis=0)

    def __call__(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        if not self._known.all():
            squashed = np.arcsinh(rows, dtype=np.float64)
            rows = np.where(self._known, rows, squashed / (1 + np.abs(squashed)))
        unit = (rows - self._low) / self._width
        if self._binned:
            return _bin(unit, 0, 1, self._bins)
        normals, offsets = self._planes
        return (unit @ normals > offsets).astype(np.int64)


def _coder(space: Any, entries_in_all: int) -> _Integers | _Frame | _Reals:
    if is_image(space) and sorted(space.shape)[1] >= 4 * _FRAME_BLOCKS:
        return _Frame(space)
    integers = _integer_range(space)
    return _Integers(*integers) if integers else _Reals(space, entries_in_all)


def space_cells(space: Space[Any]) -> Cells:
    """Return at most MOST_CELLS cells for any observations, as a picture if they are 2-D."""
    leaves = leaf_spaces(space)
    entries = sum(math.prod(leaf.shape) for leaf in leaves)
    coders = [_coder(leaf, entries) for leaf in leaves]
    sizes = [size for coder in coders for size in coder.sizes]

    def codes(observations: Any, infos: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        parts = zip(coders, leaves, leaf_arrays(space, observations), strict=True)
        return np.concatenate([code(as_rows(leaf, rows)) for code, leaf, rows in parts], axis=-1)

    if np.log2(sizes).sum() > _HASH_BITS:
        weights = np.random.RandomState(0).randint(0, 2**64, len(sizes), dtype=np.uint64) | 1

        def hashed(observations: Any, infos: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
            total = codes(observations, infos).astype(np.uint64) @ weights
            return (total >> np.uint64(64 - _HASH_BITS)).astype(np.int64)

        return Cells(MOST_CELLS, hashed)
    if entries == 2 and all(isinstance(coder, _Integers) for coder in coders):
        return grid_cells(sizes[1], sizes[0], codes)
    if isinstance(space, spaces.Box) and space.shape == (2,) and bounded(space).all():
        low, high = space.low.tolist(), space.high.tolist()
        if low[0] < high[0] and low[1] < high[1]:
            return plane_cells(low, high, ("observation[0]", "observation[1]"))

    def exact(observations: Any, infos: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
        digits = tuple(np.moveaxis(codes(observations, infos), -1, 0))
        return np.ravel_multi_index(digits, sizes, mode="clip")

    return Cells(math.prod(sizes), exact)
