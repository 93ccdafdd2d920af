"""What the bonuses that train networks share."""

from typing import TYPE_CHECKING, Any

from gymnasium import Space
from pydantic import Field

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.modifiers import Normalise
from exploration_modules.bonuses.steps import Steps

if TYPE_CHECKING:
    from torch import Tensor


class NeuralBonus(Bonus):
    """Pays from its networks as they were before the batch, then trains them on it."""

    class Settings(Bonus.Settings):
        scale: float = Bonus.Settings.default("scale", 1.0)
        normalise: Normalise = Bonus.Settings.default("normalise", "return")
        hidden: int = Field(64, ge=1, le=8192)
        """Units in each hidden layer. Photos pass through three convolutions first."""
        features: int = Field(32, ge=1, le=8192)
        """The size of a state's embedding."""
        lr: float = Field(1e-3, gt=0)
        """Adam's learning rate. Higher makes the bonus fade sooner."""
        epochs: float = Field(1.0, gt=0, le=100)
        """Passes over each batch; 0.25 trains on a random quarter of it."""
        minibatch: int = Field(256, ge=1)
        """Steps per gradient step."""


class DynamicsBonus(NeuralBonus):
    """A neural bonus that reads whole transitions: state, action and next state."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        Features(observation_space)
        Features(action_space)

    def setup(self) -> None:
        from exploration_modules.bonuses.networks import Actions, Inputs

        self._inputs = Inputs(self.observation_space, self.device)
        self._actions = Actions(self.action_space, self.device)

    def rows(self, steps: Steps, learn: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return states, actions and next states, ready for a network."""
        before, after = self._inputs(steps.observations, steps.next_observations, learn=learn)
        return before, self._actions(steps.actions), after
