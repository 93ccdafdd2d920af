"""The fast PPO's `AlgorithmConfig`."""

import secrets
from collections.abc import Sequence
from typing import Any, Self

from ray.rllib.algorithms import AlgorithmConfig

from exploration_modules.rllib.callback import CONFIG_KEY
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.settings import import_object, suggestion
from exploration_modules.tasks import TaskSpec, describe
from exploration_modules.training import RunSetup

_OPTIONS = (*PPOSettings.model_fields, "steps", "seeds", "device")
_STOCK_TRAINING = ("train_batch_size", "num_epochs", "minibatch_size", "grad_clip", "model")


def _unknown(name: str) -> ValueError:
    return ValueError(f"the fast PPO has no {name!r}; {suggestion(name, _OPTIONS)}")


class FastPPOConfig(AlgorithmConfig):
    """Each of `PPOSettings` is an attribute here, where None means the task's default.

    Example:
        config = FastPPOConfig().environment("SparseMountainCar-v0").training(lr=3e-4)
        algorithm = with_bonus(config, "simhash").build_algo()
    """

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or import_object(f"{__package__}.algorithm:FastPPO"))
        for name in PPOSettings.model_fields:
            setattr(self, name, None)
        self.log_sys_usage = False  # it would start a thread for each algorithm
        self.steps: Any = None
        """Environment steps per run, after which results say `done`. None trains without end."""
        self.seeds: Sequence[int] | None = None
        """Train a pack, one run per seed. None trains one run, from `debugging(seed=...)`."""
        self.device = "cpu"
        self.runs: Sequence[RunSetup] | None = None
        """A pack spelt out run by run, in place of the environment, seeds, steps and settings."""

    def training(self, **options: Any) -> Self:
        """Set any of `PPOSettings`, or `steps`, `seeds` or `device`."""
        for name, value in options.items():
            # RLlib hands these two back whenever it rebuilds a config from a dict.
            if name not in (*_OPTIONS, "model", "optimizer"):
                raise _unknown(name)
            setattr(self, name, value)
        return self

    def validate(self) -> None:
        # Tune sets attributes from a dict unchecked, and stock PPO's names would be ignored.
        defaults = vars(type(self)())
        for name, value in vars(self).items():
            if name not in (*defaults, CONFIG_KEY, "class") and not name.startswith("_"):
                raise _unknown(name)
            if name in _STOCK_TRAINING and value != defaults[name]:
                raise _unknown(name)
        if self.num_env_runners or self.num_learners or self.is_multi_agent:
            raise ValueError(
                "the fast PPO trains one agent in one process, with no env runners or learners; "
                "use training(num_envs=...) for more environments"
            )
        if self.runs is None and not isinstance(self.env, str):
            raise ValueError(
                f"the fast PPO needs environment(id), not {self.env!r}; register an environment "
                "class with gymnasium.register, or name it as 'module:Id'"
            )
        if self.steps is not None and (not isinstance(self.steps, int) or self.steps < 1):
            raise ValueError(f"steps must be a positive integer, got {self.steps!r}")
        if self.seeds is not None and not self.seeds:
            raise ValueError("seeds is empty")

    def resolve_runs(self) -> list[RunSetup]:
        """Return the runs to train, with the task's defaults merged in."""
        if self.runs is not None:
            return list(self.runs)
        task = TaskSpec(id=self.env, kwargs=dict(self.env_config))
        given = {name: self[name] for name in PPOSettings.model_fields if self[name] is not None}
        agent = {**describe(task).agent_defaults.get("ppo", {}), **given}
        if self.steps is None and agent.get("anneal_lr"):
            raise ValueError("anneal_lr needs to know the run's length; set training(steps=...)")
        seeds = self.seeds or [secrets.randbits(31) if self.seed is None else self.seed]
        return [RunSetup(task, seed, self.steps, agent=agent) for seed in seeds]
