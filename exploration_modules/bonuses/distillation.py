"""A predictor that chases a frozen random network: the heart of RND, NovelD and NGU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from exploration_modules.bonuses.networks import Inputs, Trainer, squared_error, squared_errors
from exploration_modules.bonuses.state import Stateful


class Distillation(Stateful):
    """The predictor has one more hidden layer than its target, so that it can match it."""

    def __init__(self, inputs: Inputs, settings: Any, rng: np.random.Generator) -> None:
        self.target = inputs.network([settings.hidden, settings.features], rng)
        self.predictor = inputs.network([settings.hidden, settings.hidden, settings.features], rng)
        self._trainer = Trainer.of([self.predictor], settings)

    def errors(self, rows: Tensor, rng: np.random.Generator | None = None) -> NDArray[np.float64]:
        """Return each row's mean squared error; then, given a generator, train on the rows."""
        targets = self.target.predict(rows)
        errors = squared_errors(self.predictor.predict(rows), targets)
        if rng:
            self._trainer.fit(self._loss, [rows, targets], rng)
        return errors

    def _loss(self, rows: Tensor, targets: Tensor) -> Tensor:
        return squared_error(self.predictor(rows), targets)
