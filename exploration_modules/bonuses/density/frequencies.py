"""Density models made of frequencies, whose one-by-one updates have a closed form for a batch.

Both give a value seen N times in n the probability N / (n + 1). The mass left over belongs to the
values not yet seen, so no alphabet is needed, and a model that has seen one state still learns.
"""

from typing import Any

import numpy as np
from gymnasium import Space

from exploration_modules.bonuses.density.base import Density, Floats
from exploration_modules.bonuses.encoders import Cells, Symbols
from exploration_modules.bonuses.tables import CountTable, earlier_equals
from exploration_modules.spaces import map_arrays

_ENTRIES_AT_ONCE = 1 << 15  # keeps the sort and its temporaries in the cache


def _product_of_frequencies(before: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Return `log_after` and `gain` of prod_i N_i / (n + 1), from N [entries, n] and n [n]."""
    entries = len(before)
    log_after = np.log(before + 1).sum(axis=0) - entries * np.log(seen + 2)
    with np.errstate(divide="ignore"):
        return log_after, np.log1p(1 / before).sum(axis=0) - entries * np.log1p(1 / (seen + 1))


class Empirical(Density):
    """The frequency of the whole state. Its pseudo-count is the true count."""

    def __init__(self, space: Space[Any], settings: Any, rng: np.random.Generator) -> None:
        self._cells = Cells(space, settings.bins)
        self._table = CountTable()

    def update(self, states: Any, seen: Floats, learn: bool) -> tuple[Floats, Floats]:
        before = self._table.visit(self._cells(states), learn).astype(float) - 1
        return _product_of_frequencies(before[None], seen)


class Histograms(Density):
    """The product of each entry's own histogram, so a new mix of familiar entries is familiar."""

    _MOST_BINS = 1 << 26

    def __init__(self, space: Space[Any], settings: Any, rng: np.random.Generator) -> None:
        self._symbols = Symbols(space, settings.bins)
        self._counts = np.zeros(self._symbols.sizes.sum())

    @classmethod
    def check(cls, space: Space[Any], settings: Any) -> None:
        if (bins := Symbols(space, settings.bins).sizes.sum()) > cls._MOST_BINS:
            raise ValueError(f"the histograms would have {bins:,} bins; use density: empirical")

    def update(self, states: Any, seen: Floats, learn: bool) -> tuple[Floats, Floats]:
        sizes = self._symbols.sizes
        first_bins = (np.cumsum(sizes) - sizes)[:, None]
        counts = self._counts if learn else self._counts.copy()
        log_after, gain = np.empty((2, len(seen)))
        chunk = max(_ENTRIES_AT_ONCE // len(sizes), 16)
        for start in range(0, len(seen), chunk):
            rows = slice(start, start + chunk)
            symbols = self._symbols(map_arrays(lambda array: array[rows], states))  # noqa: B023
            bins = np.add(symbols.T, first_bins, order="C").ravel()
            before = (counts[bins] + earlier_equals(bins)).reshape(len(sizes), -1)
            log_after[rows], gain[rows] = _product_of_frequencies(before, seen[rows])
            np.add.at(counts, bins, 1.0)
        return log_after, gain
