"""Tries a Gymnasium environment out, so that a broken one is refused before any training."""

import copy
import hashlib
import pickle
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import Env, Space, spaces
from gymnasium.utils import EzPickle

from exploration_modules.spaces import leaf_spaces
from exploration_modules.tasks.base import Source, TaskInfo
from exploration_modules.tasks.cells import space_cells
from exploration_modules.tasks.global_random import OwnGlobalRandom, global_random_state
from exploration_modules.tasks.gym_envs import GymEnvs, reported_success, stack

EnvFactory = Callable[[bool], Env[Any, Any]]
"""Builds an environment; the flag asks for `rgb_array` rendering."""

_TRIAL_STEPS = 256
_REPEAT_STEPS = 64
_LARGEST_INFO = 256
_NOT_THE_USERS = ("<", str(Path(__file__).parent), *map(sysconfig.get_path, ("stdlib", "purelib")))


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever a user's code raises into a ValueError that says where it happened."""
    try:
        yield
    except Exception as error:
        own = [
            f" ({frame.filename}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)[2:]  # past this and its caller
            if not frame.filename.startswith(_NOT_THE_USERS)
        ]
        place = own[-1] if own else ""
        raise ValueError(f"{culprit} raised {type(error).__name__}: {error}{place}") from error


def _check_observation(space: Space[Any], value: Any, name: str) -> None:
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not set(space) <= set(value):
            found = list(value) if isinstance(value, Mapping) else type(value).__name__
            raise ValueError(f"{name} should have the keys {list(space)}, but is {found}")
        for key, part in space.items():
            _check_observation(part, value[key], f"{name}[{key!r}]")
        return
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, Sequence | np.ndarray) or len(value) != len(space):
            raise ValueError(f"{name} should be a tuple of {len(space)} parts")
        for index, part in enumerate(space):
            _check_observation(part, value[index], f"{name}[{index}]")
        return
    array = _as_numbers(value)
    if array is None:
        raise ValueError(f"{name} should be numbers, but is a {type(value).__name__}")
    if array.shape != space.shape:
        raise ValueError(f"{name} has shape {array.shape}, but its space has {space.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    if np.dtype(space.dtype).kind != "f" and (array.astype(space.dtype) != array).any():
        raise ValueError(f"{name} holds values that its space's type, {space.dtype}, cannot")
    if isinstance(space, spaces.Box):
        excess = np.abs(array - array.clip(space.low, space.high), dtype=float)
        inside = bool((excess <= 1e-5 * (1 + np.abs(array))).all())  # rounding is no fault
    else:
        inside = space.contains(array.astype(space.dtype))
    if not inside:
        shown = np.array2string(array, threshold=12, precision=4)
        raise ValueError(f"{name}, {shown}, lies outside its space, {space}")


def _as_numbers(value: Any) -> Any:
    try:
        array = np.asarray(value)
    except ValueError, TypeError, RuntimeError:
        return None
    return array if array.dtype.kind in "biuf" else None


@dataclass
class _Trial:
    """Random play that checks all that the environment returns."""

    env: Env[Any, Any]
    ended: bool = False
    history: list[bytes] = field(default_factory=list)
    blank_info: dict[str, Any] | None = None
    """Zeros for the small numeric infos that every step had."""
    defines_success: bool = False

    def reset(self, seed: int | None = None) -> None:
        with blaming("reset()"):
            result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise ValueError("reset() must return (observation, info), with info a dict")
        self._note(result[0], "reset()")
        self.ended = False

    def play(self, actions: Sequence[Any]) -> list[bytes]:
        """Return a fingerprint of each step, to compare with another trial's."""
        self.history = []
        for action in actions:
            if self.ended:
                self.reset()
            with blaming("step()"):
                result = self.env.step(copy.deepcopy(action))
            if not (isinstance(result, tuple) and len(result) == 5 and isinstance(result[4], dict)):
                raise ValueError(
                    "step() must return (observation, reward, terminated, truncated, info)"
                )
            observation, reward, terminated, truncated, info = result
            for name, value in (
                ("reward", reward),
                ("terminated", terminated),
                ("truncated", truncated),
            ):
                number = _as_numbers(value)
                if number is None or number.shape or not np.isfinite(number):
                    raise ValueError(f"step() must give one finite value as {name}, got {value!r}")
            self.ended = bool(terminated or truncated)
            self._note(observation, "step()", float(reward), self.ended)
            self._note_info(info)
        return self.history

    def _note(self, observation: Any, method: str, *rest: Any) -> None:
        space = self.env.observation_space
        _check_observation(space, observation, f"the observation from {method}")
        seen = pickle.dumps((stack(space, [observation]), rest))
        self.history.append(hashlib.sha1(seen).digest())

    def _note_info(self, info: Mapping[str, Any]) -> None:
        self.defines_success |= "success" in info or "is_success" in info
        with blaming("reading info['success']"):
            reported_success(info)
        numbers = {key: _as_numbers(value) for key, value in info.items() if isinstance(key, str)}
        blank = {
            key: np.zeros_like(value)
            for key, value in numbers.items()
            if value is not None and value.size <= _LARGEST_INFO
        }
        earlier = blank if self.blank_info is None else self.blank_info
        self.blank_info = {
            key: value
            for key, value in earlier.items()
            if key in blank and blank[key].shape == value.shape
        }


def _build(factory: EnvFactory) -> Env[Any, Any]:
    with blaming("building the environment"):
        env = factory(False)
    if not isinstance(env, Env):
        raise ValueError(f"expected a gymnasium.Env, got a {type(env).__name__}")
    for name in ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if not isinstance(space, Space):
            raise ValueError(f"{name} must be a Gymnasium space, got {space!r}")
        try:
            leaf_spaces(space)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return env


def _layers(env: Env[Any, Any]) -> Iterator[Env[Any, Any]]:
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _layers(env.env)


def _survives_pickling(trial: _Trial, actions: Sequence[Any]) -> bool:
    # EzPickle rebuilds an environment from its arguments and silently loses its state.
    if any(isinstance(layer, EzPickle) for layer in _layers(trial.env)):
        return False
    try:
        twin = _Trial(pickle.loads(cloudpickle.dumps(trial.env)), trial.ended)
        return twin.play(actions) == trial.play(actions)
    except Exception:  # whatever the reason, such an environment is restarted on a resume
        return False


def gym_source(factory: EnvFactory, name: str, isolated: bool = False) -> Source:
    """Return the task that `factory` builds, or raise ValueError with what is wrong with it."""
    shared_before = global_random_state()
    with _build(factory) as env, _build(factory) as other:
        sampler = copy.deepcopy(env.action_space)
        sampler.seed(0)
        actions = [sampler.sample() for _ in range(_TRIAL_STEPS)]
        actions = [int(a) for a in actions] if isinstance(sampler, spaces.Discrete) else actions
        trial, repeat = _Trial(env), _Trial(other)
        trial.reset(seed=0)
        history = trial.play(actions)
        if not isolated and global_random_state() != shared_before:
            return gym_source(partial(OwnGlobalRandom, factory), name, isolated=True)
        repeat.reset(seed=0)
        repeated = repeat.play(actions[:_REPEAT_STEPS])
        if repeated != history[: len(repeated)]:
            warnings.warn(
                f"{name} plays differently from the same seed, so its runs cannot be repeated "
                "exactly; call super().reset(seed=seed) and draw from self.np_random",
                stacklevel=2,
            )
        blank_info = dict(trial.blank_info or {})
        if trial.defines_success:
            blank_info["success"] = False
        picklable = _survives_pickling(trial, actions[:_REPEAT_STEPS])
        limits = [
            layer._max_episode_steps
            for layer in _layers(env)
            if isinstance(layer, gymnasium.wrappers.TimeLimit)
        ]
        registered = env.unwrapped.spec
        info = TaskInfo(
            env.observation_space,
            env.action_space,
            space_cells(env.observation_space),
            solved=registered.reward_threshold if registered else None,
            max_steps=min(limits, default=None),
            info_keys=tuple(blank_info),
        )

    def vector(seeds: Sequence[int], render: bool) -> GymEnvs:
        return GymEnvs([factory(render) for _ in seeds], seeds, blank_info, picklable)

    return Source(info, vector, factory)
