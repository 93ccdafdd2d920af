"""Turns observations into the networks' inputs."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numba import float32, void
from numpy.typing import NDArray

from exploration_modules.rllib.ppo.actions import centre_and_radius
from exploration_modules.rllib.ppo.architecture import Architecture
from exploration_modules.rllib.ppo.simd import kernel
from exploration_modules.spaces import Flattener

_CLIP = 10


@kernel(void(float32[:, :, ::1], float32[:, :, ::1]))
def _scale(inputs: Any, table: Any) -> None:
    # numpy is slow at broadcasting over a short last axis, and this runs on every step.
    for run in range(len(inputs)):
        shift, gain, low, high = table[run, 0], table[run, 1], table[run, 2], table[run, 3]
        for env in range(inputs.shape[1]):
            row = inputs[run, env]
            for k in range(len(row)):
                value = (row[k] - shift[k]) * gain[k]
                value = low[k] if value < low[k] else value
                row[k] = high[k] if value > high[k] else value


class Scaling:
    """Each run's map from flat observations to inputs: shift, multiply, clip."""

    def __init__(self, space: Space[Any], architecture: Architecture, count: int) -> None:
        size = architecture.input_size
        raw = isinstance(space, spaces.Box | spaces.Discrete)
        self._flattener = None if raw else Flattener(space)
        self._coded = architecture.coded
        self._adjustable = architecture.kind == "mlp" and not architecture.coded
        self._unbounded = Flattener(space).unbounded if self._adjustable else np.zeros(size, bool)
        self.dtype = np.uint8 if architecture.kind == "pixels" else np.float32
        """Pictures stay bytes; the network scales them."""
        self._fixed = np.tile([[0], [1], [-np.inf], [np.inf]], size)
        if isinstance(space, spaces.Box) and architecture.kind == "mlp":
            centre, radius = centre_and_radius(space)
            self._fixed[:2] = centre.ravel(), 1 / np.where(radius > 0, radius, 1).ravel()
        # The kernels index a table by codes and check no bounds, so the clip must hold them.
        elif isinstance(space, spaces.Box):
            self._fixed[2], self._fixed[3] = 0, space.high.ravel()
        elif isinstance(space, spaces.Discrete):
            self._fixed[:, 0] = int(space.start), 1, 0, int(space.n) - 1
        self.table = np.tile(self._fixed.astype(np.float32), (count, 1, 1))
        """[runs, (shift, gain, low, high), size]."""

    def normalised(self, which: str) -> NDArray[np.bool_]:
        """Return the inputs that a value of `normalise_observations` names."""
        return (self._unbounded | (which == "all")) & (self._adjustable and which != "none")

    def flatten(self, observations: Any) -> NDArray[Any]:
        """Return observations as [observations, size], a Box's in its own units."""
        flat = self._flattener(observations) if self._flattener else observations
        return flat.reshape(-1, self.table.shape[2])

    def normalise(self, run: int, which: NDArray[np.bool_], mean: Any, variance: Any) -> None:
        """From now on, standardise and clip the run's inputs that `which` marks."""
        standard = np.broadcast_arrays(mean, 1 / np.sqrt(variance + 1e-8), -_CLIP, _CLIP, which)
        self.table[run] = np.where(which, standard[:4], self._fixed)

    def encode(self, observations: Any, inputs: NDArray[Any]) -> None:
        """Write the inputs, [runs, envs, size], for observations [runs * envs, ...]."""
        flat = self._flattener(observations) if self._flattener else observations
        if self._coded and flat.dtype.kind == "f":
            flat = np.nan_to_num(flat)  # NaN would pass the clip
        inputs[:] = flat.reshape(inputs.shape)
        if self.dtype is np.float32:
            _scale(inputs, self.table)
