"""A predictor that chases a frozen random network: the heart of RND, NovelD and NGU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from exploration_modules.bonuses.networks import Inputs, Trainer, squared_error, to_numpy
from exploration_modules.bonuses.state import Stateful


class Distillation(Stateful):
    """The predictor has one more hidden layer than its target, so that it can match it."""

    def __init__(self, inputs: Inputs, settings: Any, rng: np.random.Generator) -> None:
        self.target = inputs.network([settings.hidden, settings.features], rng)
        self.predictor = inputs.network([settings.hidden, settings.hidden, settings.features], rng)
        self._trainer = Trainer([self.predictor], settings.lr, settings.minibatch, settings.epochs)

    def errors(self, rows: Tensor, rng: np.random.Generator | None) -> NDArray[np.float64]:
        """Return each row's mean squared error; then, given a generator, train on the rows."""
        targets = self.target.predict(rows)
        errors = self.predictor.predict(rows).sub_(targets).square_().mean(dim=1)
        if rng:
            self._trainer.fit(self._loss, [rows, targets], rng)
        return to_numpy(errors)

    def _loss(self, rows: Tensor, targets: Tensor) -> Tensor:
        return squared_error(self.predictor(rows), targets)
