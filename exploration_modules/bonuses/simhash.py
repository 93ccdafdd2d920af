"""Counts of hashed states (Tang et al. 2017)."""

import math
from typing import Any, Literal

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.counting import CellCount
from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.tables import Keys, hash_rows

_FEW_FEATURES = 16
_LEAST_SPREAD = 2
"""States that spread less, as under bounds far wider than the values, draw the planes closer."""


class SimHash(CellCount):
    """A function of the count of sign(A g(s) - c), for a random matrix A."""

    class Settings(CellCount.Settings):
        bits: int = Field(32, ge=1, le=4096)
        """How many hyperplanes cut the states into cells. More give finer cells: if
        `first_visit_share` stays near 1, use fewer."""
        offsets: bool = True
        """Spread the planes over the states. The paper's all pass through the origin, so they see
        only direction and cut a plane into at most 2 * bits cells."""
        features: Literal["raw", "autoencoder"] = "raw"
        """Hash the scaled observation, or the binary code of an autoencoder trained on the run."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        Features(cls.space_of(settings, observation_space, action_space))

    def setup(self) -> None:
        super().setup()
        self._features = features = Features(self.input_space)
        bits, size = self.settings.bits, features.size
        if self.settings.features == "autoencoder":
            from exploration_modules.bonuses.autoencoder import Autoencoder

            self._autoencoder = Autoencoder(self.input_space, self.rng, self.device)
            size = Autoencoder.CODE_SIZE
        self._planes = self.rng.standard_normal((size, bits), np.float32)
        self._thresholds = np.zeros(bits, np.float32)
        self._awaits_anchor = False
        if not self.settings.offsets or self.settings.features == "autoencoder":
            return
        if size <= _FEW_FEATURES:
            reach = np.where(features.unbounded, 2, 1)[:, None]
            points = reach * self.rng.uniform(-1, 1, (size, bits))
            self._thresholds[:] = (points * self._planes).sum(axis=0)
        else:
            # States fill a sliver of a box of many dimensions, and planes through random points of
            # the box would miss them all. These pass close to the first state seen instead.
            pixels = sum(math.prod(shape) for shape in features.photo_shapes)
            self._thresholds[:] = self.rng.normal(0, max(1, math.sqrt(pixels) / 6), bits)
            self._awaits_anchor = True

    def codes(self, inputs: Any, learn: bool = False) -> NDArray[np.bool_]:
        """Return the bits of states [n, ...], as [n, bits]."""
        if self.settings.features == "autoencoder":
            features = self._autoencoder.codes(inputs, self.rng if learn else None)
        else:
            features = self._features(inputs)
        if not np.isfinite(features).all():
            raise ValueError("an observation or action holds NaN or infinity")
        thresholds = self._thresholds
        if self._awaits_anchor:
            spread = float(np.sqrt(features.var(axis=0).sum()))
            if 0 < spread < _LEAST_SPREAD and not self._features.photo_shapes:
                thresholds = thresholds * np.float32(spread / _LEAST_SPREAD)
            thresholds = thresholds + features[0] @ self._planes
            if learn:
                self._thresholds, self._awaits_anchor = thresholds, False
        return features @ self._planes > thresholds

    def keys(self, steps: Steps, learn: bool) -> Keys:
        codes = self.codes(self.inputs(steps), learn)
        if codes.shape[1] % 8:
            codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 8)))
        return hash_rows(np.packbits(codes.ravel()).reshape(len(codes), -1))
