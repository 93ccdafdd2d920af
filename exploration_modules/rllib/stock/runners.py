"""The little that happens inside RLlib's env runners: labelling steps, never counting them."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper

from exploration_modules.spaces import map_arrays

SOURCE = "exploration_source"
"""Key in an episode's `custom_data`: (runner index, env index)."""
RAW_OBSERVATION = "exploration_raw_observation"
"""Key in a step's infos: the observation as the environment gave it."""


class KeepRawObservations(VectorWrapper):
    """Copies each observation into its step's infos, before connectors rewrite it."""

    def reset(self, **kwargs: Any) -> Any:
        observations, infos = self.env.reset(**kwargs)
        return observations, _with_observations(infos, observations)

    def step(self, actions: Any) -> Any:
        observations, *rest, infos = self.env.step(actions)
        return observations, *rest, _with_observations(infos, observations)


def _with_observations(infos: Any, observations: Any) -> Any:
    observations = map_arrays(np.array, observations)
    for index, info in enumerate(infos):
        info[RAW_OBSERVATION] = map_arrays(lambda part, row=index: part[row], observations)
    return infos


def refusal(runner: Any) -> str | None:
    """Return why a bonus would be wrong on this runner's environments, if it would."""
    if runner.env is None:
        return None
    mode = runner.env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    if AutoresetMode(mode) is not AutoresetMode.NEXT_STEP:
        return (
            f"the vector environment's autoreset mode is {AutoresetMode(mode).value}, so RLlib "
            "would pair one episode's last action with the next one's start; use NextStep"
        )
    if _normalises(runner.env):
        return (
            "the environment normalises observations with running statistics, so a state "
            "would look new each time they drift; drop that wrapper and use RLlib's "
            "MeanStdFilter connector, which the bonus sees past"
        )
    return None


def _normalises(env: Any) -> bool:
    while isinstance(env, VectorWrapper):
        if hasattr(env, "obs_rms"):
            return True
        env = env.env
    return hasattr(env, "call") and any(env.call("has_wrapper_attr", "obs_rms"))
