"""Context-tree switching over pixels (Veness et al. 2012; Bellemare et al. 2016, appendix C.1)."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from exploration_modules.bonuses.density.base import Floats, SequentialDensity
from exploration_modules.bonuses.encoders import Features, Symbols, as_pictures, picture_shape
from exploration_modules.bonuses.state import Fixed
from exploration_modules.bonuses.tables import KeyIndex, mix, with_room

# (rows, columns) to each pixel of the context: left, above, above left, above right.
_NEIGHBOURS = ((0, -1), (-1, 0), (-1, -1), (-1, 1))
_MOST_SYMBOLS = 32


class _Contexts(Fixed):
    """Finds the path that a frame takes through each pixel's own tree."""

    def __init__(self, space: Space[Any], sizes: NDArray[np.int64]) -> None:
        assert space.shape is not None
        photos = Features(space).photo_shapes
        self._pixels = np.arange(len(sizes))
        if photos:
            grid = self._pixels.reshape(photos[0])
        else:
            grid = as_pictures(space, self._pixels.reshape(1, *space.shape))[0]
        # Beyond the edge lies one extra pixel, which is always 0.
        padded = np.pad(grid, ((0, 0), (1, 1), (1, 1)), constant_values=len(sizes))
        self._neighbours = np.empty((len(_NEIGHBOURS), len(sizes)), np.intp)
        for depth, (down, right) in enumerate(_NEIGHBOURS):
            shifted = np.roll(padded, (-down, -right), axis=(1, 2))[:, 1:-1, 1:-1]
            self._neighbours[depth, grid] = shifted
        self._digits = (_MOST_SYMBOLS + 1) ** np.arange(len(_NEIGHBOURS))[:, None] * len(sizes)

    def nodes(self, frame: NDArray[np.int64]) -> NDArray[np.uint64]:
        """Return the key of the node at each depth of each tree, [depth + 1, pixels]."""
        context = np.append(frame, 0)[self._neighbours] + 1
        return mix(np.cumsum(np.vstack([self._pixels, context * self._digits]), axis=0))


class CTS(SequentialDensity):
    """A product over pixels, each predicted from its neighbours by a tree of its own.

    A node mixes its own Dirichlet estimate with its child's prediction. Nodes are made when first
    reached, so memory is bounded by the trees' size and mostly far below it.
    """

    def __init__(self, space: Space[Any], settings: Any, rng: np.random.Generator) -> None:
        self._symbols = Symbols(space, settings.bins)
        self._contexts = _Contexts(space, self._symbols.sizes)
        self._nodes = KeyIndex()
        self._counts = np.zeros((1, self._symbols.sizes.max()), np.uint32)
        self._totals = np.zeros(1, np.uint32)
        self._lean = np.zeros(1)  # a node's weight on its own estimate, minus its first value 1/2

    @classmethod
    def check(cls, space: Space[Any], settings: Any) -> None:
        if not picture_shape(space):
            raise ValueError(
                "density cts needs the state to be one image, and inputs: state; "
                "use histogram or neural"
            )
        if (most := Symbols(space, settings.bins).sizes.max()) > _MOST_SYMBOLS:
            raise ValueError(
                f"density cts takes at most {_MOST_SYMBOLS} values a pixel, and this image has "
                f"{most}; use histogram"
            )

    def train(self, symbols: NDArray[np.int64], seen: float) -> tuple[float, float]:
        keys = self._contexts.nodes(symbols)
        nodes = self._nodes.add(keys.ravel()).reshape(keys.shape)
        rows = len(self._nodes) + 1
        self._counts, self._totals = with_room(self._counts, rows), with_room(self._totals, rows)
        self._lean = with_room(self._lean, rows)
        places = nodes * self._counts.shape[1] + symbols
        counts, totals = self._counts.take(places), self._totals[nodes]
        self._counts.put(places, counts + 1)
        self._totals[nodes] = totals + 1

        prior = 1 / self._symbols.sizes
        own, stay = (counts + prior) / (totals + 1), self._lean[nodes[:-1]] + 0.5
        before = _mixtures(own, stay)
        switch = 1 / (seen + 2)
        stay = switch + (1 - 2 * switch) * stay * own[:-1] / before[:-1]
        self._lean[nodes[:-1]] = stay - 0.5
        after = _mixtures((counts + prior + 1) / (totals + 2), stay)
        return np.log(after[0]).sum(), np.log(after[0] / before[0]).sum()


def _mixtures(own: Floats, stay: Floats) -> Floats:
    """Return each node's prediction, from the leaves up: stay * own + (1 - stay) * child's."""
    mixed = own.copy()
    for depth in reversed(range(len(stay))):
        mixed[depth] = mixed[depth + 1] + stay[depth] * (own[depth] - mixed[depth + 1])
    return mixed
