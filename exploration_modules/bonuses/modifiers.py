"""What every bonus can be put through: a gate, a normaliser, a schedule and a scale."""

import copy
from typing import Any, Literal

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.encoders import Cells, info_cells
from exploration_modules.bonuses.normalisers import RewardNormaliser
from exploration_modules.bonuses.state import Stateful
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.tables import EpisodicTable
from exploration_modules.settings import Settings

Gate = Literal["none", "first-visit", "inverse-sqrt"]
Normalise = Literal["none", "return", "std"]


class BonusSettings(Settings):
    """The settings that every bonus has."""

    scale: float = Field(0.1, ge=0)
    """Multiplies the bonus; 0 turns it off. Too low and the agent dithers; too high and it avoids
    a goal that ends the episode. Search it on a log scale."""
    gate: Gate = "none"
    """Pay only a state's first visit in each episode, or divide by the square root of its visits
    in the episode. Helps where the layout changes between episodes."""
    gate_bins: int = Field(20, ge=1, le=10_000)
    """Intervals per continuous entry, when the gate tells states apart."""
    gate_info: str | None = None
    """An entry of the task's infos, such as `agent_pos`, that the gate reads as the state."""
    normalise: Normalise = "none"
    """Divide by the running standard deviation of the bonus's discounted sum, or of the bonus."""
    normalise_gamma: float = Field(0.99, gt=0, lt=1)
    """The discount of that sum."""
    schedule: Literal["constant", "linear", "cosine", "exponential"] = "constant"
    """How the scale moves to `schedule_end` times itself."""
    schedule_end: float = Field(0.01, ge=0)
    """The share of the scale that is left when the schedule ends."""
    schedule_steps: int | None = Field(None, ge=1)
    """The schedule's length in environment steps. Default: the whole run."""

    @classmethod
    def default(cls, name: str, value: Any) -> Any:
        """Return the named field with a new default, keeping its bounds and its description."""
        field = copy.copy(cls.model_fields[name])
        field.default = value
        return field


def schedule_factor(kind: str, progress: NDArray[Any], end: float) -> NDArray[np.float64]:
    """Return the scale's multiplier: 1 at progress 0, and `end` from progress 1 on."""
    progress = np.minimum(progress, 1)
    if kind == "exponential":
        return end**progress
    left = 1 - progress if kind == "linear" else (1 + np.cos(np.pi * progress)) / 2
    return end + (1 - end) * left


class Modifiers(Stateful):
    """Applies gate, normaliser, schedule and scale, in that order."""

    unsaved = ("_length",)

    def __init__(self, settings: BonusSettings, space: Space[Any], total_steps: int | None) -> None:
        self._settings = settings
        self._length = settings.schedule_steps or total_steps
        if settings.schedule != "constant" and not self._length:
            raise ValueError("the run's length is not known, so a schedule needs schedule_steps")
        if settings.gate != "none":
            self._cells = Cells(space, settings.gate_bins)
            self._visits = EpisodicTable()
        if settings.normalise != "none":
            gamma = settings.normalise_gamma if settings.normalise == "return" else None
            self._normaliser = RewardNormaliser(gamma)

    def __call__(
        self, rewards: NDArray[np.float64], steps: Steps, seen: int, learn: bool
    ) -> NDArray[np.float64]:
        settings = self._settings
        if settings.gate != "none":
            if settings.gate_info:
                keys = info_cells(steps.info(settings.gate_info), settings.gate_bins)
            else:
                keys = self._cells(steps.next_observations)
            visits = self._visits.visit(keys, steps, learn)
            rewards = rewards * (visits == 1 if settings.gate == "first-visit" else visits**-0.5)
        if settings.normalise != "none":
            rewards = self._normaliser(rewards, steps, learn)
        if settings.schedule != "constant" and self._length:
            progress = np.arange(seen, seen + len(steps)) / self._length
            rewards = rewards * schedule_factor(settings.schedule, progress, settings.schedule_end)
        return settings.scale * rewards
