"""Puts a bonus between a stock algorithm's sampling and its learning.

No RLlib callback sees all runners' steps together, or fires on saving. So this wraps, on the one
instance, the call that every fresh training step passes exactly once, and `get_state`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ray import cloudpickle
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.algorithms.dqn import DQN
from ray.rllib.algorithms.ppo import PPO
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.spaces.space_utils import (
    clip_action,
    get_base_struct_from_space,
    unsquash_action,
)

from exploration_modules.bonuses import Bonus, Transitions
from exploration_modules.rllib.stock.episodes import Columns, Layout
from exploration_modules.rllib.stock.runners import refusal

STATE_KEY = "exploration_bonus"
STATE_FORMAT = 1
METRICS_KEY = "exploration"


def check_supported(config: AlgorithmConfig, algorithm_class: type | None) -> None:
    """Raise ValueError, with the reason, if a stock algorithm cannot earn a bonus."""
    if not config.enable_env_runner_and_connector_v2:
        reason = "the old API stack hands out no episodes; use the new one, which is the default"
    elif config.is_multi_agent:
        reason = "a bonus counts one agent's states, and this config is multi-agent"
    elif config.is_offline:
        reason = "offline learning takes no steps to explore with"
    elif algorithm_class is not None and not issubclass(algorithm_class, PPO | DQN):
        reason = (
            f"{algorithm_class.__name__} has no single point that every fresh step passes once "
            "and in order (APPO and IMPALA send steps asynchronously and may drop them); "
            "use PPO, DQN or SAC"
        )
    else:
        return
    raise ValueError(f"cannot add an exploration bonus: {reason}")


def refuse_unfit_envs(algorithm: Algorithm) -> None:
    """Raise ValueError, with the reason, if a bonus would be wrong on the algorithm's envs."""
    for reason in algorithm.env_runner_group.foreach_env_runner(refusal):
        if reason:
            raise ValueError(f"cannot add an exploration bonus: {reason}")


class Hooks:
    """Pays a stock algorithm's fresh steps, and keeps the bonus in its checkpoints."""

    def __init__(
        self, algorithm: Algorithm, bonus: Bonus, pay: Callable[[Transitions], NDArray[Any]]
    ) -> None:
        self._config, self._metrics = algorithm.config, algorithm.metrics
        self._bonus, self._pay = bonus, pay
        self._columns = Columns()
        _, action_space = algorithm.spaces[INPUT_ENV_SINGLE_SPACES]
        self._action_space = get_base_struct_from_space(action_space)
        self._get_state, algorithm.get_state = algorithm.get_state, self.get_state
        self._set_state, algorithm.set_state = algorithm.set_state, self.set_state
        if isinstance(algorithm, DQN):  # SAC too
            buffer = algorithm.local_replay_buffer
            add = buffer.add
            buffer.add = lambda episodes: add(self._paid(episodes))
        else:
            learners = algorithm.learner_group
            update = learners.update
            learners.update = lambda *, episodes, **kwargs: update(
                episodes=self._paid(episodes), **kwargs
            )

    def _paid(self, episodes: Sequence[SingleAgentEpisode]) -> Sequence[SingleAgentEpisode]:
        if not episodes:  # every runner timed out
            return episodes
        layout = Layout(episodes, self._columns)
        batch = layout.transitions(self._env_actions)
        bonuses = self._pay(batch)
        paid = bonuses[batch.valid]
        log = self._metrics.log_value
        log((METRICS_KEY, "bonus_mean"), float(paid.mean()), reduce="mean")
        log((METRICS_KEY, "steps_lifetime"), paid.size, reduce="lifetime_sum")
        return layout.with_rewards_added(bonuses)

    def _env_actions(self, actions: Any) -> Any:
        if self._config.normalize_actions:
            return unsquash_action(actions, self._action_space)
        if self._config.clip_actions:
            return clip_action(actions, self._action_space)
        return actions

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = self._get_state(components, **kwargs)
        if components is None:  # saving asks again for each component
            contents = {"bonus": self._bonus.state_dict(), "columns": vars(self._columns)}
            state[STATE_KEY] = {
                "format": STATE_FORMAT,
                "class": type(self._bonus).__name__,
                # As bytes, because RLlib's msgpack checkpoints take neither tensors nor sets.
                "contents": cloudpickle.dumps(contents),
            }
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        if saved := state.get(STATE_KEY):
            name = type(self._bonus).__name__
            if saved["format"] > STATE_FORMAT:
                raise ValueError("the checkpoint's bonus was saved by a later release")
            if saved["class"] != name:
                raise ValueError(f"the checkpoint's bonus is {saved['class']}, not {name}")
            contents = cloudpickle.loads(saved["contents"])
            self._bonus.load_state_dict(contents["bonus"])
            vars(self._columns).update(contents["columns"])
        self._set_state(state)


def seed_replay(algorithm: Algorithm, seed: int) -> None:
    """Seed the replay buffer, if there is one: RLlib's seed does not reach it."""
    if algorithm.local_replay_buffer is not None:
        algorithm.local_replay_buffer.rng = np.random.default_rng(seed)
