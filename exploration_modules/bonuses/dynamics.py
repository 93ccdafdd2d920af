"""Networks that model transitions, for the bonuses built on prediction and on embeddings."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from exploration_modules.bonuses.networks import (
    Actions,
    Inputs,
    Network,
    Trainer,
    squared_error,
    squared_errors,
    to_numpy,
)
from exploration_modules.bonuses.state import Stateful


class ForwardModels(Stateful):
    """Predicts the next state's features from the state's and the action, `members` times over.

    Features are those of a frozen random network, or else the normalised observation itself.
    """

    def __init__(
        self,
        inputs: Inputs,
        actions: Actions,
        settings: Any,
        rng: np.random.Generator,
        members: int = 1,
        encode: bool = True,
    ) -> None:
        size = settings.features if encode else inputs.size
        self.encoder = inputs.network([settings.hidden, size], rng) if encode else None
        sizes = [size + actions.size, settings.hidden, size]
        self.members = [Network(sizes, rng, inputs.device) for _ in range(members)]
        # Each member shuffles for itself, so no two take the same gradient steps.
        self._trainers = [Trainer.of([member], settings) for member in self.members]

    def features(self, rows: Tensor) -> Tensor:
        return self.encoder.predict(rows) if self.encoder else rows

    def errors(self, before: Tensor, actions: Tensor, after: Tensor) -> NDArray[np.float64]:
        """Return the first member's mean squared error on each transition, given features."""
        return squared_errors(self.members[0].predict(before, actions), after)

    def variances(self, before: Tensor, actions: Tensor) -> NDArray[np.float64]:
        """Return the members' sample variance, averaged over features."""
        guesses = torch.stack([member.predict(before, actions) for member in self.members])
        guesses -= guesses.mean(dim=0)
        return to_numpy(guesses.square_().sum(dim=0).mean(dim=1)) / (len(self.members) - 1)

    def fit(self, before: Tensor, actions: Tensor, after: Tensor, rng: np.random.Generator) -> None:
        data = [torch.cat([before, actions], dim=1), after]
        for member, trainer in zip(self.members, self._trainers, strict=True):
            trainer.fit(lambda x, y, member=member: squared_error(member(x), y), data, rng)


class Embedding(Stateful):
    """Features learned by guessing the action between two states, so they keep what it affects.

    With a `forward_weight`, a forward model is trained along with them (Pathak et al. 2017):
    loss = (1 - weight) * inverse + weight * forward.
    """

    unsaved = ("_forward_weight",)

    def __init__(
        self,
        inputs: Inputs,
        actions: Actions,
        settings: Any,
        rng: np.random.Generator,
        forward_weight: float = 0.0,
    ) -> None:
        hidden, size, device = settings.hidden, settings.features, inputs.device
        self._actions, self._forward_weight = actions, forward_weight
        self.encoder = inputs.network([hidden, size], rng)
        self.inverse = Network([2 * size, hidden, actions.size], rng, device)
        networks = [self.encoder, self.inverse]
        if forward_weight:
            self.forward = Network([size + actions.size, hidden, size], rng, device)
            networks.append(self.forward)
        self._trainer = Trainer.of(networks, settings)

    def embed(self, rows: Tensor) -> NDArray[np.float64]:
        return to_numpy(self.encoder.predict(rows))

    def errors(self, before: Tensor, actions: Tensor, after: Tensor) -> NDArray[np.float64]:
        """Return the forward model's mean squared error on each transition."""
        guesses = self.forward.predict(self.encoder.predict(before), actions)
        return squared_errors(guesses, self.encoder.predict(after))

    def impacts(self, before: Tensor, after: Tensor) -> NDArray[np.float64]:
        """Return the distance between each pair's embeddings."""
        return to_numpy((self.encoder.predict(after) - self.encoder.predict(before)).norm(dim=1))

    def fit(self, before: Tensor, actions: Tensor, after: Tensor, rng: np.random.Generator) -> None:
        self._trainer.fit(self._loss, [torch.stack([before, after], dim=1), actions], rng)

    def _loss(self, pairs: Tensor, actions: Tensor) -> Tensor:
        # One pass for both states; their embeddings then already lie side by side.
        both = self.encoder(pairs.flatten(0, 1)).view(len(pairs), -1)
        inverse = self._actions.loss(self.inverse(both), actions)
        if not self._forward_weight:
            return inverse
        before, after = both.chunk(2, dim=1)
        forward = squared_error(self.forward(before, actions), after)
        return torch.lerp(inverse, forward, self._forward_weight)
