"""Between Gymnasium's single environments and the vector interface, in both directions."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import Env, Space, spaces
from numpy.typing import NDArray

from exploration_modules.spaces import map_arrays
from exploration_modules.tasks.base import Source, Step, VectorEnv


def stack(space: Space[Any], values: Sequence[Any]) -> Any:
    """Return several values of a space as new arrays [values, ...] of the space's types."""
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [v[key] for v in values]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [v[i] for v in values]) for i, part in enumerate(space))
    return np.array(values, space.dtype)


def unstack(space: Space[Any], batch: Any) -> list[Any]:
    """Return the values in a batch, as copies that an environment may keep or change."""
    if isinstance(space, spaces.Dict):
        columns = [unstack(part, batch[key]) for key, part in space.items()]
        return [dict(zip(space, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(space, spaces.Tuple):
        return list(zip(*(unstack(part, batch[i]) for i, part in enumerate(space)), strict=True))
    values = np.array(batch, space.dtype)
    return values.tolist() if isinstance(space, spaces.Discrete) else list(values)


def reported_success(info: Mapping[str, Any]) -> bool:
    """Return whether a step's info reports success, by either of the customary names."""
    return bool(info.get("success", False) or info.get("is_success", False))


class GymEnvs(VectorEnv):
    """Gymnasium environments stepped in a loop."""

    def __init__(
        self,
        envs: list[Env[Any, Any]],
        seeds: Sequence[int],
        blank_info: Mapping[str, Any],
        picklable: bool,
    ) -> None:
        """`blank_info` has the infos to pass on, with the value to give where one is absent."""
        self.num_envs = len(envs)
        self._envs, self._seeds = envs, seeds
        self._observation_space, self._action_space = (
            envs[0].observation_space,
            envs[0].action_space,
        )
        self._blank_info, self._picklable = blank_info, picklable
        self._ended = [False] * self.num_envs

    def reset(self) -> Any:
        pairs = zip(self._envs, self._seeds, strict=True)
        return stack(self._observation_space, [env.reset(seed=int(seed))[0] for env, seed in pairs])

    def step(self, actions: Any) -> Step:
        results: list[tuple[Any, ...]] = []
        for env, action, ended in zip(
            self._envs, unstack(self._action_space, actions), self._ended, strict=True
        ):
            if ended:
                observation, info = env.reset()
                results.append((observation, 0.0, False, False, info))
            else:
                results.append(env.step(action))
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        terminated, truncated = np.array(terminations, bool), np.array(truncations, bool)
        self._ended = (terminated | truncated).tolist()
        return Step(
            stack(self._observation_space, observations),
            np.array(rewards, np.float32),
            terminated,
            truncated > terminated,
            {key: self._gather(key, infos) for key in self._blank_info},
        )

    def _gather(self, key: str, infos: Sequence[Mapping[str, Any]]) -> NDArray[Any]:
        if key == "success":
            return np.array([reported_success(info) for info in infos])
        return np.array([info.get(key, self._blank_info[key]) for info in infos])

    def get_state(self, envs: slice) -> bytes | None:
        return cloudpickle.dumps((self._envs[envs], self._ended[envs])) if self._picklable else None

    def set_state(self, envs: slice, state: bytes) -> None:
        for env in self._envs[envs]:
            env.close()
        self._envs[envs], self._ended[envs] = pickle.loads(state)

    def render(self) -> NDArray[np.uint8]:
        return np.asarray(self._envs[0].render())

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _first(batch: Any) -> Any:
    return map_arrays(lambda values: values[0], batch)


class SingleEnv(Env[Any, Any]):
    """One environment of any task, as a Gymnasium environment."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, source: Source, render: bool) -> None:
        self.observation_space = source.info.observation_space
        self.action_space = source.info.action_space
        self.render_mode = "rgb_array" if render else None
        self._build: Callable[[Sequence[int], bool], VectorEnv] = source.vector
        self._vector: VectorEnv | None = None
        self._ending_action: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        filler, self._ending_action = self._ending_action, None
        if self._vector is not None and seed is None and filler is not None:
            return _first(self._vector.step(filler).observations), {}
        self.close()
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        self._vector = self._build([seed], self.render_mode is not None)
        return _first(self._vector.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._vector is None or self._ending_action is not None:
            raise gymnasium.error.ResetNeeded("call reset() to start an episode")
        actions = stack(self.action_space, [action])
        step = self._vector.step(actions)
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        if terminated or truncated:
            self._ending_action = actions
        info = {key: values[0] for key, values in step.infos.items()}
        return _first(step.observations), float(step.rewards[0]), terminated, truncated, info

    def render(self) -> Any:
        return self._vector.render() if self._vector and self.render_mode else None

    def close(self) -> None:
        if self._vector is not None:
            self._vector.close()
            self._vector = None


class FirstSeed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Seeds the first reset, unless the caller does."""

    def __init__(self, env: Env[Any, Any], seed: int) -> None:
        super().__init__(env)
        self._first_seed: int | None = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        first, self._first_seed = self._first_seed, None
        return self.env.reset(seed=first if seed is None else seed, options=options)


class EndsInSuccess(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Reports termination as success, as our own versions of the cars do."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, "success": terminated}
