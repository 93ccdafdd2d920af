"""What the three kinds of count share: what is counted, for how long, and what a count pays."""

from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from pydantic import field_validator

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.functions import count_function, function_name
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.tables import CountTable, EpisodicTable, Keys
from exploration_modules.spaces import leaf_spaces


class NoveltyBonus(Bonus):
    """A bonus for the novelty of the state arrived in, or of a state and the action taken in it."""

    class Settings(Bonus.Settings):
        inputs: Literal["state", "state-action"] = "state"
        """What is new or familiar: the state arrived in, or the state left and the action."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        leaf_spaces(cls.space_of(settings, observation_space, action_space))

    @staticmethod
    def space_of(settings: Any, observations: Space[Any], actions: Space[Any]) -> Space[Any]:
        return observations if settings.inputs == "state" else spaces.Tuple((observations, actions))

    @property
    def input_space(self) -> Space[Any]:
        return self.space_of(self.settings, self.observation_space, self.action_space)

    def inputs(self, steps: Steps) -> Any:
        if self.settings.inputs == "state":
            return steps.next_observations
        return steps.observations, steps.actions


class CountingBonus(NoveltyBonus):
    """Pays a function of a count or a pseudo-count."""

    class Settings(NoveltyBonus.Settings):
        function: str = "mbie-eb"
        """What the N-th visit pays, n being all visits so far: `mbie-eb` 1/sqrt(N), `beb` 1/N,
        `ucb` sqrt(2 ln n / N), or your own `module:function`. `ucb` pays about five times as much
        as `mbie-eb`, so give it a smaller scale."""

        @field_validator("function")
        @classmethod
        def _known_function(cls, name: str) -> str:
            return function_name(name)

    def setup(self) -> None:
        self._function = count_function(self.settings.function)

    def totals(self, steps: Steps) -> NDArray[Any]:
        """Return n, the number of all visits up to and including each step."""
        return np.arange(self.steps_seen + 1.0, self.steps_seen + 1.0 + len(steps))


class CellCount(CountingBonus):
    """Counts visits to cells, which a subclass defines by `keys`."""

    class Settings(CountingBonus.Settings):
        memory: Literal["lifelong", "episodic"] = "lifelong"
        """Count over the whole run, or afresh in each episode of each environment."""

    def setup(self) -> None:
        super().setup()
        self._first_visit_share = 0.0
        if self.settings.memory == "lifelong":
            self._table = CountTable()
        else:
            self._episodic = EpisodicTable()
            self._lengths = EpisodicTable()

    def keys(self, steps: Steps, learn: bool) -> Keys:
        """Return the key of each step's cell."""
        raise NotImplementedError

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        keys = self.keys(steps, learn)
        if self.settings.memory == "lifelong":
            visits, totals = self._table.visit(keys, learn), self.totals(steps)
        else:
            visits = self._episodic.visit(keys, steps, learn)
            totals = self._lengths.visit(np.zeros_like(keys), steps, learn).astype(float)
        if learn:
            self._first_visit_share = np.count_nonzero(visits == 1) / len(visits)
        return self._function(visits.astype(float), totals)

    def diagnostics(self) -> dict[str, float]:
        """Return the cells seen (if episodic, in open episodes) and the last batch's new share."""
        if self.settings.memory == "lifelong":
            cells = len(self._table)
        else:
            cells = len(self._episodic.rows_of(list(self._open_episodes.values())))
        return {"cells": float(cells), "first_visit_share": float(self._first_visit_share)}
