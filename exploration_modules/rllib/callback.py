"""The RLlib callback that pays an exploration bonus, and the one line that adds it to a config."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list

from exploration_modules.bonuses import Bonus, Transitions, bonus_class, make_bonus
from exploration_modules.seeding import derive_seeds

CONFIG_KEY = "exploration_bonus"


class ExplorationCallback(RLlibCallback):
    """Holds an algorithm's bonuses and pays them on every fresh step."""

    def __init__(self) -> None:
        super().__init__()
        self.bonuses: list[Bonus] = []
        """One for each run that the algorithm trains. Empty in the env runners' copies."""
        self._pays: list[bool] = []

    def on_algorithm_init(self, *, algorithm: Algorithm, **kwargs: Any) -> None:
        task = algorithm.task
        choice = getattr(algorithm.config, CONFIG_KEY, None)
        for run in algorithm.runs:
            name, settings = run.bonus, run.bonus_settings
            if choice:
                name = choice["name"]
                settings = {**task.bonus_defaults.get(name, {}), **choice["settings"]}
            self._pays.append(name != "none")
            self.bonuses.append(
                make_bonus(
                    name,
                    task.observation_space,
                    task.action_space,
                    seed=derive_seeds(run.seed, "bonus")[0],
                    total_steps=run.steps,
                    **settings,
                )
            )

    def on_rollout(
        self, batches: Sequence[Transitions | None]
    ) -> list[NDArray[Any] | Exception | None]:
        """Train each run's bonus on its batch and return what it pays, [time, envs].

        A run that is idle (None) or has no bonus gets None. A bonus that fails gives its
        exception, so that the other runs can go on.
        """
        paid: list[NDArray[Any] | Exception | None] = []
        for bonus, pays, batch in zip(self.bonuses, self._pays, batches, strict=True):
            try:
                paid.append(_observe(bonus, batch) if pays and batch is not None else None)
            except Exception as error:  # a user's bonus can raise anything
                paid.append(error)
        return paid


def _observe(bonus: Bonus, batch: Transitions) -> NDArray[Any]:
    rewards = np.asarray(bonus.observe(batch))
    name = type(bonus).__name__
    if rewards.shape != batch.dones.shape:
        raise ValueError(f"{name} paid shape {rewards.shape}, not {batch.dones.shape}")
    if not np.isfinite(rewards).all():
        raise FloatingPointError(f"{name} paid a reward that is not finite")
    return rewards


def with_bonus(config: AlgorithmConfig, name: str, **settings: Any) -> AlgorithmConfig:
    """Return a copy of `config` whose algorithm also earns the named bonus."""
    bonus_class(name).Settings(**settings)
    config = config.copy(copy_frozen=False)
    setattr(config, CONFIG_KEY, {"name": name, "settings": settings})
    others = [
        callback
        for callback in force_list(config.callbacks_class)
        if callback not in (RLlibCallback, ExplorationCallback)
    ]
    return config.callbacks([*others, ExplorationCallback])
