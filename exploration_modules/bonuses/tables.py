"""Visit counts by 64-bit key, a whole batch at a time, in memory that follows the distinct keys."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.state import Stateful
from exploration_modules.bonuses.steps import Steps

Keys = NDArray[np.uint64]
Counts = NDArray[np.int64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(values: NDArray[Any]) -> Keys:
    """Scramble integers one to one (SplitMix64's finaliser), so that every bit is usable."""
    keys = np.add(values, _GOLDEN, dtype=np.uint64, casting="unsafe")
    keys ^= keys >> 30
    keys *= 0xBF58476D1CE4E5B9
    keys ^= keys >> 27
    keys *= 0x94D049BB133111EB
    keys ^= keys >> 31
    return keys


def join(first: Keys, second: NDArray[Any]) -> Keys:
    """Return one key for each ordered pair."""
    return mix(first * _GOLDEN + second.astype(np.uint64))


@cache
def _multipliers(count: int) -> Keys:
    return mix(np.arange(count)) | np.uint64(1)


def hash_rows(rows: NDArray[Any]) -> Keys:
    """Return a key for the bytes of each row of [n, entries]."""
    data = np.ascontiguousarray(rows).view(np.uint8)
    if data.shape[1] in (4, 8):
        return mix(data.view(f"u{data.shape[1]}").ravel())
    if data.shape[1] % 4:
        data = np.concatenate([data, np.zeros((len(data), -data.shape[1] % 4), np.uint8)], axis=1)
    # 32-bit words: a product keeps only the low 64 bits, so a wider word's top would barely count.
    words = data.view(np.uint32)
    return mix(np.einsum("ij,j->i", words, _multipliers(words.shape[1])))


def earlier_equals(ids: NDArray[np.integer]) -> Counts:
    """Return how often each id occurs before its own place. Ids lie in [0, 2**31)."""
    places = np.arange(len(ids))
    # Sorting id and place as one number is stable, and several times faster than a stable sort.
    packed = ids.astype(np.int64) << 32
    packed |= places
    packed.sort()
    order = packed & 0xFFFFFFFF
    packed >>= 32
    starts = np.zeros_like(places)
    np.multiply(packed[1:] != packed[:-1], places[1:], out=starts[1:])
    earlier = np.empty_like(places)
    earlier[order] = places - np.maximum.accumulate(starts)
    return earlier


def with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Return the array, or a longer copy padded with zeros if it has fewer than `rows` rows."""
    if len(array) >= rows:
        return array
    longer = np.zeros((rows + rows // 2, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class KeyIndex(Stateful):
    """Numbers keys 1, 2, ... as they are added; 0 means absent. Open addressing, linear probing."""

    def __init__(self) -> None:
        self.load_state_dict({"keys": np.zeros(0, np.uint64)})

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> Keys:
        return self._keys[1 : self._size + 1]

    def find(self, keys: Keys) -> NDArray[np.intp]:
        at = self._home(keys)
        rows = self._slots[at].astype(np.intp)
        pending = np.flatnonzero((self._keys[rows] != keys) & (rows > 0))
        while len(pending):
            at[pending] += 1
            rows[pending] = found = self._slots.take(at[pending], mode="wrap")
            pending = pending[(self._keys[found] != keys[pending]) & (found > 0)]
        return rows

    def add(self, keys: Keys, keep: bool = True) -> NDArray[np.intp]:
        """Return the keys' numbers. New keys get the next ones, and with `keep` are added."""
        rows = self.find(keys)
        if not rows.all():
            absent = np.flatnonzero(rows == 0)
            new, which = np.unique(keys[absent], return_inverse=True)
            rows[absent] = self._size + 1 + which
            if keep:
                self._append(new)
        return rows

    def state_dict(self) -> dict[str, Any]:
        return {"keys": self.keys.copy()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._size = 0
        self._keys = np.zeros(1, np.uint64)
        self._slots = np.zeros(1 << 15, np.int32)
        self._append(state["keys"])

    def _home(self, keys: Keys) -> NDArray[np.int64]:
        return (keys >> (65 - len(self._slots).bit_length())).view(np.int64)

    def _append(self, keys: Keys) -> None:
        first, self._size = self._size + 1, self._size + len(keys)
        self._keys = with_room(self._keys, self._size + 1)
        self._keys[first : self._size + 1] = keys
        # A batch takes as many rounds as its longest probe, so the slots are kept sparse.
        if 3 * self._size > len(self._slots):
            self._slots = np.zeros(1 << (4 * self._size).bit_length(), np.int32)
            first = 1
        for start in range(first, self._size + 1, 1 << 16):
            self._place(np.arange(start, min(start + (1 << 16), self._size + 1), dtype=np.int32))

    def _place(self, rows: NDArray[np.int32]) -> None:
        at = self._home(self._keys[rows])
        while len(rows):
            free = self._slots[at] == 0
            self._slots[at[free]] = rows[free]
            lost = self._slots[at] != rows
            rows, at = rows[lost], (at[lost] + 1) & (len(self._slots) - 1)


class CountTable(Stateful):
    """N(key) over a whole run."""

    def __init__(self) -> None:
        self._index = KeyIndex()
        self._counts: Counts = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._index)

    def visit(self, keys: Keys, learn: bool) -> Counts:
        """Return each visit's number, 1 for a key's first; with `learn`, remember the visits."""
        return self._visit(keys, learn)[0]

    def _visit(self, keys: Keys, learn: bool) -> tuple[Counts, NDArray[np.intp]]:
        rows = self._index.add(keys, keep=learn)
        visits = earlier_equals(rows) + 1
        if learn:
            self._counts = with_room(self._counts, len(self) + 1)
            visits += self._counts[rows]
            np.add.at(self._counts, rows, 1)
        else:
            visits += self._counts[np.where(rows > len(self), 0, rows)]
        return visits, rows


class EpisodicTable(Stateful):
    """N(key) within each episode. Finished episodes are forgotten."""

    _SMALLEST_SWEEP = 8192

    def __init__(self) -> None:
        self._table = CountTable()
        self._episodes = np.zeros(1, np.int64)
        self._sweep_at = self._SMALLEST_SWEEP

    def __len__(self) -> int:
        """Return how many entries are held, those that wait to be swept out included."""
        return len(self._table)

    def visit(self, keys: Keys, steps: Steps, learn: bool) -> Counts:
        """Return each visit's number within its episode; with `learn`, remember the visits."""
        visits, rows = self._table._visit(join(keys, steps.episodes), learn)
        if learn:
            self._episodes = with_room(self._episodes, len(self) + 1)
            self._episodes[rows] = steps.episodes
            if len(self) >= self._sweep_at:
                self._sweep(list(steps.open_episodes.values()))
        return visits

    def rows_of(self, episodes: list[int]) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(self._episodes[1 : len(self) + 1], episodes)) + 1

    def _sweep(self, open_episodes: list[int]) -> None:
        kept = self.rows_of(open_episodes)
        table = self._table
        table._index.load_state_dict({"keys": table._index.keys[kept - 1]})
        table._counts = np.append(0, table._counts[kept])
        self._episodes = np.append(0, self._episodes[kept])
        self._sweep_at = max(self._SMALLEST_SWEEP, 3 * len(kept))
