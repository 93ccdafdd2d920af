"""Fixed views of observations: cells to count, symbols to model, features to project.

None of them adapts to the data. Under running statistics an old state would drift into a new cell.
"""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exploration_modules.bonuses.state import Fixed
from exploration_modules.bonuses.tables import Keys, hash_rows, join
from exploration_modules.spaces import (
    Flattener,
    as_rows,
    bounded,
    channels_first,
    is_image,
    leaf_arrays,
    leaf_spaces,
)

SMALL_SIDE = 42
"""The side to which Bellemare et al. 2016 shrink Atari's frames."""
_GREY_LEVELS = 8
_MOST_SYMBOLS = 256
_MOST_ONE_HOT = 1 << 16  # half a gigabyte for a batch of 2,048 steps
_ASINH_REACH = 8  # histograms tell unbounded values apart up to sinh(8), about 1,500


def picture_shape(space: Space[Any]) -> tuple[int, int, int] | None:
    """Return [channels, rows, columns] of an image, in either layout, or of a plain 2-d Box."""
    shape = space.shape or ()
    if is_image(space):
        return (
            (shape[0], shape[1], shape[2])
            if channels_first(space)
            else (shape[2], shape[0], shape[1])
        )
    if isinstance(space, spaces.Box) and len(shape) == 2 and min(shape) > 1:
        return 1, shape[0], shape[1]
    return None


def as_pictures(space: Space[Any], values: NDArray[Any]) -> NDArray[Any]:
    """View values [n, ...] of a space with a `picture_shape` as [n, channels, rows, columns]."""
    if not is_image(space):
        return values[:, None]
    return values if channels_first(space) else np.moveaxis(values, -1, 1)


def is_photo(space: Space[Any]) -> bool:
    """Return whether the space is a picture of pixels, not a small grid of symbols."""
    shape = picture_shape(space)
    return bool(shape and min(shape[1:]) >= 36 and (is_image(space) or space.dtype == np.uint8))


def _is_float(space: Space[Any]) -> bool:
    return np.issubdtype(space.dtype, np.floating)


class _Photo:
    """Shrinks pictures by averaging, to channels first. Of 4 stacked frames, keeps the newest."""

    def __init__(self, space: spaces.Box, side: int) -> None:
        self._space = space
        shape = picture_shape(space)
        assert shape
        channels, rows, columns = shape
        self._stacked = channels == 4 and channels_first(space) and space.dtype == np.uint8
        self._factor = math.ceil(max(rows, columns) / side)
        self.shape = (
            1 if self._stacked else channels,
            max(rows // self._factor, 1),
            max(columns // self._factor, 1),
        )
        self.size = math.prod(self.shape)
        low, high = float(space.low.min()), float(space.high.max())
        known = bounded(space).all()
        self.unbounded = np.full(self.size, not known)
        self._low: float = low if known else -1
        self._span: float = (high - low or 2) if known else 2

    def __call__(self, pictures: NDArray[Any]) -> NDArray[np.float32]:
        as_rows(self._space, pictures[:0])
        pictures = as_pictures(self._space, pictures)
        pictures = pictures[:, -1:] if self._stacked else pictures
        (_, rows, columns), factor = self.shape, self._factor
        total = np.zeros((len(pictures), *self.shape), np.float32)
        for row in range(min(factor, pictures.shape[2])):
            for column in range(min(factor, pictures.shape[3])):
                total += pictures[:, :, row::factor, column::factor][:, :, :rows, :columns]
        total *= 2 / (self._span * factor**2)
        total -= 1 + 2 * self._low / self._span
        return total.reshape(len(pictures), self.size)


class Features(Fixed):
    """Values of any space as float32 [n, size], mostly within [-1, 1].

    As `Flattener`, but photos come first and shrink to at most `side` pixels a side. With
    `squash`, unbounded entries pass through asinh: linear near 0, logarithmic far from it.
    """

    def __init__(self, space: Space[Any], side: int = SMALL_SIDE, squash: bool = True) -> None:
        self._space = space
        leaves = leaf_spaces(space)
        choices = (spaces.Discrete, spaces.MultiDiscrete)
        width = sum(spaces.flatdim(leaf) for leaf in leaves if isinstance(leaf, choices))
        if width > _MOST_ONE_HOT:
            raise ValueError(
                f"this bonus would turn discrete values into {width:,} one-hot inputs, and takes "
                f"at most {_MOST_ONE_HOT:,}; use count, or split them into a MultiDiscrete"
            )
        self._order = sorted(range(len(leaves)), key=lambda place: not is_photo(leaves[place]))
        self._parts: list[_Photo | Flattener] = [
            _Photo(leaves[place], side) if is_photo(leaves[place]) else Flattener(leaves[place])
            for place in self._order
        ]
        self.size: int = sum(part.size for part in self._parts)
        self.unbounded = np.concatenate([part.unbounded for part in self._parts])
        self._squashed = np.flatnonzero(self.unbounded & squash)
        self.photo_shapes = [part.shape for part in self._parts if isinstance(part, _Photo)]
        """[channels, rows, columns] of each photo among the parts, after shrinking."""

    def __call__(self, values: Any) -> NDArray[np.float32]:
        arrays = leaf_arrays(self._space, values)
        parts = [part(arrays[place]) for part, place in zip(self._parts, self._order, strict=True)]
        flat = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        if len(self._squashed) == self.size:
            np.arcsinh(flat, out=flat)
        elif len(self._squashed):
            flat[:, self._squashed] = np.arcsinh(flat[:, self._squashed])
        return flat


def _bin(features: NDArray[np.float32], bins: int) -> NDArray[np.int32]:
    """Number equal intervals so that [-1, 1] takes 0 to bins - 1; they go on beyond it."""
    if not np.isfinite(features).all():
        raise ValueError("an observation or action holds NaN or infinity")
    slack = 2e-6  # despite rounding, a value on an edge goes up, and the upper bound stays inside
    np.putmask(features, np.abs(features - 1) < 2 * slack, 1 - 1 / bins)
    features *= bins / 2
    features += bins / 2 * (1 + slack)
    return np.floor(features, out=features).astype(np.int32)


class Cells(Fixed):
    """A key for each value's cell: integers exactly, floats in `bins` intervals an entry."""

    def __init__(self, space: Space[Any], bins: int) -> None:
        self._space, self._bins = space, bins
        self._leaves = [
            (leaf, Features(leaf) if _is_float(leaf) else None) for leaf in leaf_spaces(space)
        ]

    def __call__(self, values: Any) -> Keys:
        arrays = leaf_arrays(self._space, values)
        keys, *others = (
            hash_rows(
                _bin(features(array), self._bins)
                if features
                # The space's own type, as a state must have one key whichever type carries it.
                else as_rows(leaf, array).astype(leaf.dtype, copy=False)
            )
            for (leaf, features), array in zip(self._leaves, arrays, strict=True)
        )
        for other in others:
            keys = join(keys, other)
        return keys


def info_cells(values: NDArray[Any], bins: int) -> Keys:
    """Return keys for an entry of infos, [n, ...], which has no space to give its bounds."""
    rows = values.reshape(len(values), -1)
    if np.issubdtype(rows.dtype, np.floating):
        return hash_rows(_bin(np.arcsinh(rows, dtype=np.float32), bins))
    return hash_rows(rows.astype(np.int64))


class _LeafSymbols:
    def __init__(self, space: Any, bins: int) -> None:
        self._space = space
        self._features: Features | None = None
        if isinstance(space, spaces.Box):
            low, sizes = space.low.astype(float), space.high.astype(float) - space.low + 1
        elif isinstance(space, spaces.MultiBinary):
            low, sizes = np.zeros(space.shape), np.full(space.shape, 2)
        else:
            low, sizes = space.start, space.n if isinstance(space, spaces.Discrete) else space.nvec
        wide = isinstance(space, spaces.Box) and sizes.max() > _MOST_SYMBOLS
        if _is_float(space) or is_photo(space) or wide:
            self._features = Features(space)
            self._bins = _GREY_LEVELS if is_photo(space) else bins
            sizes = np.where(self._features.unbounded, _ASINH_REACH * self._bins, self._bins)
            low = (self._bins - sizes) // 2
        self._low = np.ravel(low).astype(np.int64)
        self.sizes = np.ravel(sizes).astype(np.int64)

    def __call__(self, values: NDArray[Any]) -> NDArray[np.int64]:
        if self._features:
            rows = _bin(self._features(values), self._bins)
        else:
            rows = as_rows(self._space, values)
        symbols = rows.astype(np.int64)
        symbols -= self._low
        return np.minimum(np.maximum(symbols, 0, out=symbols), self.sizes - 1, out=symbols)


class Symbols(Fixed):
    """Values as integers [n, entries], entry i in [0, sizes[i]), for a density model.

    Floats fall in `bins` intervals; photos shrink to 42 pixels a side and 8 levels.
    """

    def __init__(self, space: Space[Any], bins: int) -> None:
        self._space = space
        self._parts = [_LeafSymbols(leaf, bins) for leaf in leaf_spaces(space)]
        self.sizes = np.concatenate([part.sizes for part in self._parts])

    def __call__(self, values: Any) -> NDArray[np.int64]:
        arrays = leaf_arrays(self._space, values)
        parts = [part(array) for part, array in zip(self._parts, arrays, strict=True)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
