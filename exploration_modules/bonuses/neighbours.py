"""Distances to nearest neighbours."""

import numpy as np
from numpy.typing import NDArray

_PAIRS_AT_ONCE = 1 << 16


def nearest(
    queries: NDArray[np.float64],
    points: NDArray[np.float64],
    k: int,
    visible: NDArray[np.integer] | None = None,
) -> NDArray[np.float64]:
    """Return each query's k smallest squared distances to the points, ascending, [queries, k].

    Query i sees only the first `visible[i]` points. Missing neighbours are infinitely far.
    """
    found = np.full((len(queries), k), np.inf)
    lengths = np.einsum("ij,ij->i", points, points)
    doubled = np.ascontiguousarray(-2 * points.T)
    piece = max(_PAIRS_AT_ONCE // len(points), 16)
    for start in range(0, len(queries), piece):
        rows = slice(start, start + piece)
        distances = queries[rows] @ doubled
        distances += lengths
        if visible is not None:
            np.copyto(distances, np.inf, where=np.arange(len(points)) >= visible[rows, None])
        if len(points) > k:
            distances.partition(k - 1, axis=1)
        found[rows, : len(points)] = distances[:, :k]
    found += np.einsum("ij,ij->i", queries, queries)[:, None]
    found.sort(axis=1)
    return np.maximum(found, 0)
