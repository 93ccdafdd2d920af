"""Learned binary codes for SimHash (after Tang et al. 2017)."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space
from numpy.typing import NDArray
from torch import Tensor

from exploration_modules.bonuses.networks import Inputs, Network, Trainer, squared_error
from exploration_modules.bonuses.state import Stateful


class Autoencoder(Stateful):
    """Rebuilds a state from a sigmoid code under uniform noise, which drives the code to 0 or 1."""

    CODE_SIZE = 32
    _HIDDEN = 64
    _NOISE = 0.3
    _BINARY_WEIGHT = 0.1

    def __init__(self, space: Space[Any], rng: np.random.Generator, device: str) -> None:
        self._inputs = Inputs(space, device)
        self._encoder = self._inputs.network([self._HIDDEN, self.CODE_SIZE], rng)
        self._decoder = Network([self.CODE_SIZE, self._HIDDEN, self._inputs.size], rng, device)
        # A quarter of each batch: counts go stale as fast as the codes move.
        self._trainer = Trainer([self._encoder, self._decoder], 1e-3, minibatch=256, epochs=0.25)

    def codes(self, states: Any, rng: np.random.Generator | None) -> NDArray[np.float32]:
        """Return the codes as -1 or 1, [n, CODE_SIZE]; then, given a generator, train."""
        (rows,) = self._inputs(states, learn=rng is not None)
        codes = self._encoder.predict(rows).sign_().cpu().numpy()
        if rng:
            self._trainer.fit(lambda chosen: self._loss(chosen, rng), [rows], rng)
        return codes

    def _loss(self, rows: Tensor, rng: np.random.Generator) -> Tensor:
        code = self._encoder(rows).sigmoid()
        noise = code.new_tensor(rng.uniform(-self._NOISE, self._NOISE, tuple(code.shape)))
        undecided = torch.minimum(code, 1 - code).square().mean()
        return squared_error(self._decoder(code + noise), rows) + self._BINARY_WEIGHT * undecided
