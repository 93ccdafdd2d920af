"""The RLlib callback that pays an exploration bonus, and the one line that adds it to a config."""

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES
from ray.rllib.utils import force_list
from ray.tune.search.variant_generator import generate_variants

from exploration_modules.bonuses import (
    Bonus,
    Transitions,
    bonus_class,
    bonus_name,
    bonus_settings,
    make_bonus,
)
from exploration_modules.rllib.stock import hooks, runners
from exploration_modules.seeding import derive_seeds

CONFIG_KEY = "exploration_bonus"
"""The config attribute that holds `with_bonus`'s arguments, for Tune and checkpoints to carry."""


class ExplorationCallback(RLlibCallback):
    """Holds an algorithm's bonus and pays it on every fresh training step.

    `with_bonus` adds this to a config, and `ExplorationCallback.of(algorithm).bonus` is the bonus.
    Env runners build copies of the callback too, but those only label the steps they take.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bonuses: list[Bonus] = []
        """One for each run that the algorithm trains; a stock algorithm trains one."""
        self._pays: list[bool] = []

    @classmethod
    def of(cls, algorithm: Algorithm) -> ExplorationCallback:
        """Return the callback that holds the algorithm's bonus."""
        for callback in force_list(algorithm.callbacks):
            if isinstance(callback, cls):
                return callback
        raise ValueError(
            "the algorithm has no ExplorationCallback. Add it with with_bonus, and do so after "
            "config.callbacks(...), which replaces the callbacks set before it"
        )

    @property
    def bonus(self) -> Bonus:
        """The bonus of an algorithm that trains one run."""
        if len(self.bonuses) != 1:
            raise ValueError(f"there are {len(self.bonuses)} bonuses here; see `bonuses`")
        return self.bonuses[0]

    def on_algorithm_init(self, *, algorithm: Algorithm, **kwargs: Any) -> None:
        if _trains_packs(type(algorithm)):
            self._start_pack(algorithm)
        else:
            self._start_stock(algorithm)

    def _start_pack(self, algorithm: Algorithm) -> None:
        task = algorithm.task
        spaces = task.observation_space, task.action_space
        choice = _choice(algorithm.config)
        for run in algorithm.runs:
            name, settings, seed, steps = run.bonus, run.bonus_settings, run.seed, run.steps
            if choice:
                name = choice["name"]
                settings = {**task.bonus_defaults.get(name, {}), **choice["settings"]}
                seed = seed if choice["seed"] is None else choice["seed"]
                steps = choice["total_steps"] or steps
            self._add_bonus(name, spaces, seed, steps, settings, algorithm.config.device)

    def _start_stock(self, algorithm: Algorithm) -> None:
        config = algorithm.config
        choice = _choice(config)
        if not choice:
            raise ValueError("no bonus is named; use with_bonus(config, name) to add this callback")
        hooks.check_supported(config, type(algorithm))
        seeds = (choice["seed"], config.seed, secrets.randbits(31))
        seed = next(seed for seed in seeds if seed is not None)
        spaces = algorithm.spaces[INPUT_ENV_SINGLE_SPACES]
        self._add_bonus(choice["name"], spaces, seed, choice["total_steps"], choice["settings"])
        hooks.seed_replay(algorithm, derive_seeds(seed, "replay")[0])
        if self._pays[0]:
            hooks.refuse_unfit_envs(algorithm)
            hooks.Hooks(algorithm, self.bonus, self._pay_or_raise)

    def _add_bonus(
        self,
        name: str | type[Bonus],
        spaces: tuple[Any, Any],
        seed: int,
        total_steps: int | None,
        settings: Mapping[str, Any],
        device: str = "cpu",
    ) -> None:
        self.bonuses.append(
            make_bonus(name, *spaces, seed=seed, total_steps=total_steps, device=device, **settings)
        )
        self._pays.append(name != "none")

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

    def _pay_or_raise(self, batch: Transitions) -> NDArray[Any]:
        (paid,) = self.on_rollout([batch])
        if isinstance(paid, Exception):
            raise paid
        return np.asarray(paid)

    def on_train_result(self, *, algorithm: Algorithm, result: Any, **kwargs: Any) -> None:
        if not _trains_packs(type(algorithm)):
            result.setdefault(hooks.METRICS_KEY, {}).update(self.bonus.diagnostics())

    def on_environment_created(self, *, env_runner: Any, **kwargs: Any) -> None:
        config = env_runner.config
        rewrites = config._env_to_module_connector is not None and not config.in_evaluation
        if rewrites and _choice(config).get("name", "none") != "none":
            env_runner.env = runners.KeepRawObservations(env_runner.env)

    def on_episode_created(
        self, *, episode: Any, env_runner: Any, env_index: int, **kwargs: Any
    ) -> None:
        episode.custom_data[runners.SOURCE] = (env_runner.worker_index, env_index)


def with_bonus(
    config: AlgorithmConfig,
    name: str | type[Bonus],
    *,
    seed: int | None = None,
    total_steps: int | None = None,
    **settings: Any,
) -> AlgorithmConfig:
    """Return a copy of `config` whose algorithm also earns an exploration bonus.

    Args:
        config: Of RLlib's PPO, DQN or SAC, or of the fast PPO. Its callbacks are kept, and a
            bonus that it already has is replaced.
        name: A built-in bonus, your own class or `module:Class`, or two as `a+b` or `a*b`.
        seed: Seeds the bonus. Default: the config's seed.
        total_steps: How long training will be; a schedule for the scale needs it.
        settings: The bonus's own, such as `scale`. Tune's search spaces may stand for values.

    Raises:
        ValueError: The bonus, a setting or the algorithm will not do; the message says why.
    """
    name = bonus_name(name) if isinstance(name, str) else name
    kind = bonus_class(name) if isinstance(name, str) else name
    stock = not _trains_packs(config.algo_class)
    for _, variant in generate_variants(settings, random_state=np.random.default_rng(0)):
        checked = dict(bonus_settings(kind, variant))
        scheduled = checked.get("schedule", "constant") != "constant"
        if stock and scheduled and not (total_steps or checked["schedule_steps"]):
            raise ValueError("a schedule needs the length of training; pass total_steps")
    if stock:
        hooks.check_supported(config, config.algo_class)

    config = config.copy(copy_frozen=False)
    choice = {"name": name, "seed": seed, "total_steps": total_steps, "settings": settings}
    setattr(config, CONFIG_KEY, choice)
    callbacks = [c for c in force_list(config.callbacks_class) if c is not RLlibCallback]
    if not any(isinstance(c, type) and issubclass(c, ExplorationCallback) for c in callbacks):
        # First, so that the other callbacks find the bonus built and its figures in the result.
        callbacks.insert(0, ExplorationCallback)
    on_init = [f for f in force_list(config.callbacks_on_algorithm_init) if f is not _still_there]
    config.callbacks(callbacks, on_algorithm_init=[_still_there, *on_init])

    pays = name != "none" and settings.get("scale") != 0
    if pays and isinstance(config, PPOConfig) and config.vf_clip_param == PPOConfig().vf_clip_param:
        # By default the critic gets no gradient once it is off by 3.2, as with a bonus it soon is.
        config.vf_clip_param = math.inf
    return config


def _still_there(*, algorithm: Algorithm, **kwargs: Any) -> None:
    """Fail, rather than train without the bonus, if the callback was replaced."""
    ExplorationCallback.of(algorithm)


def _choice(config: AlgorithmConfig) -> dict[str, Any]:
    return getattr(config, CONFIG_KEY, {})


def _trains_packs(algorithm_class: type | None) -> bool:
    """Return whether this is the fast PPO, which cannot be imported here: it imports this."""
    bases = getattr(algorithm_class, "__mro__", ())
    return any(base.__module__.startswith("exploration_modules.rllib.ppo") for base in bases)


def _observe(bonus: Bonus, batch: Transitions) -> NDArray[Any]:
    # A user's bonus may override `observe`, and with it the base class's checks.
    rewards = np.asarray(bonus.observe(batch))
    name = type(bonus).__name__
    if rewards.shape != batch.dones.shape:
        raise ValueError(f"{name} paid shape {rewards.shape}, not {batch.dones.shape}")
    if not np.isfinite(rewards).all():
        raise FloatingPointError(f"{name} paid a reward that is not finite")
    return rewards
