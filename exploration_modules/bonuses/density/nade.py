"""A neural density model, read by its prediction gain (Ostrovski et al. 2017)."""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from exploration_modules.bonuses.density.base import Floats, SequentialDensity
from exploration_modules.bonuses.encoders import Symbols

_HIDDEN = 16
_MOST_OUTPUTS = 1 << 18
_DECAY = 0.999


class Nade(SequentialDensity):
    """An autoregressive network with one hidden layer (NADE), in the role of their PixelCNN.

    p(x_i | x_<i) = softmax(V_i [h_i, 1]), where h_i = tanh(sum over j < i of W_j[x_j]). It takes
    one RMSProp step per state, which is too small a job for torch: the gradients are written out.
    """

    unsaved = ("_entries", "_absent")

    def __init__(self, space: Space[Any], settings: Any, rng: np.random.Generator) -> None:
        self._settings = settings
        self._symbols = Symbols(space, settings.bins)
        sizes = self._symbols.sizes
        self._entries = np.arange(len(sizes))
        self._absent = np.where(np.arange(sizes.max()) < sizes[:, None], 0, -np.inf)
        shape = (len(sizes), sizes.max())
        self.embeddings = rng.normal(0, len(sizes) ** -0.5, (*shape, _HIDDEN))
        self.outputs = rng.normal(0, 0.01, (*shape, _HIDDEN + 1))
        self._embedding_squares = np.zeros_like(self.embeddings)
        self._output_squares = np.zeros_like(self.outputs)
        self._embedding_updated = np.zeros(shape)

    @classmethod
    def check(cls, space: Space[Any], settings: Any) -> None:
        sizes = Symbols(space, settings.bins).sizes
        if (outputs := len(sizes) * sizes.max()) > _MOST_OUTPUTS:
            raise ValueError(
                f"density neural would need {outputs:,} outputs and takes at most "
                f"{_MOST_OUTPUTS:,}; use histogram"
            )

    def forward(self, symbols: NDArray[np.int64]) -> tuple[float, Floats, Floats]:
        """Return log p(symbols), each entry's distribution, and each entry's [h, 1]."""
        hidden = np.ones((len(symbols), _HIDDEN + 1))
        taken = self.embeddings[self._entries, symbols]
        np.tanh(taken.cumsum(axis=0) - taken, out=hidden[:, :-1])
        logits = (self.outputs @ hidden[:, :, None])[:, :, 0] + self._absent
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        log_density = (logits[self._entries, symbols] - np.log(totals)).sum()
        return log_density, odds / totals[:, None], hidden

    def gradients(self, symbols: NDArray[np.int64]) -> tuple[float, Floats, Floats]:
        """Return log p, and the gradient of -log p for `outputs` and for the embeddings used."""
        log_density, errors, hidden = self.forward(symbols)
        errors[self._entries, symbols] -= 1
        back = (errors[:, None, :] @ self.outputs)[:, 0, :-1] * (1 - hidden[:, :-1] ** 2)
        from_later = back.sum(axis=0) - back.cumsum(axis=0)
        return log_density, errors[:, :, None] * hidden[:, None, :], from_later

    def train(self, symbols: NDArray[np.int64], seen: float) -> tuple[float, float]:
        before, for_outputs, for_embeddings = self.gradients(symbols)
        # The running sums of squares hold 1 - decay**updates of their full weight so far.
        rate = self._settings.density_lr * math.sqrt((1 - _DECAY ** (seen + 1)) / (1 - _DECAY))
        self._output_squares *= _DECAY
        self._output_squares += for_outputs * for_outputs
        for_outputs /= np.sqrt(self._output_squares + 1e-8)
        self.outputs -= rate * for_outputs
        # Unused embeddings have no gradient, so their decay waits until they are next used.
        used = self._entries, symbols
        waited = seen - self._embedding_updated[used]
        squares = self._embedding_squares[used] * (_DECAY**waited)[:, None] + for_embeddings**2
        self._embedding_squares[used], self._embedding_updated[used] = squares, seen
        # All entries push one hidden layer the same way, so they share one step between them.
        self.embeddings[used] -= rate / len(symbols) * for_embeddings / np.sqrt(squares + 1e-8)
        gain = self.forward(symbols)[0] - before
        scale = self._settings.gain_scale or 100 / len(symbols)
        # Their estimate is 1 / (exp(c * gain / sqrt(n)) - 1): the pseudo-count as p' goes to 0.
        return -math.inf, scale * gain / math.sqrt(seen + 1)
