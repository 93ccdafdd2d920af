"""Wrappers that make any task harder to explore. They act on whole batches."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from exploration_modules.spaces import bounded
from exploration_modules.tasks.base import Source, Step, TaskInfo, VectorEnv
from exploration_modules.tasks.streams import StepNoise

When = Literal["success", "terminated", "reward", "return", "end"]


class _Wrapper(VectorEnv):
    """Keeps one array of its own, [envs, ...], and saves it with the inner state."""

    def __init__(self, inner: VectorEnv, memory: NDArray[Any]) -> None:
        self._inner, self._memory = inner, memory
        self.num_envs = inner.num_envs

    def reset(self) -> Any:
        return self._inner.reset()

    def get_state(self, envs: slice) -> dict[str, Any] | None:
        inner = self._inner.get_state(envs)
        return None if inner is None else {"inner": inner, "memory": self._memory[envs].copy()}

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        self._inner.set_state(envs, state["inner"])
        self._memory[envs] = state["memory"]

    def render(self) -> NDArray[np.uint8]:
        return self._inner.render()

    def close(self) -> None:
        self._inner.close()


class _Sparse(_Wrapper):
    def __init__(self, inner: VectorEnv, when: When, threshold: float) -> None:
        # Each episode's return so far, whether it has been paid, and whether it has just ended.
        fields = [("return", np.float64), ("paid", bool), ("ended", bool)]
        super().__init__(inner, np.zeros(inner.num_envs, fields))
        self._when, self._threshold = when, threshold

    def step(self, actions: Any) -> Step:
        step = self._inner.step(actions)
        returns, paid, filler = (self._memory[name] for name in ("return", "paid", "ended"))
        ended = step.terminated | step.truncated
        returns += step.rewards
        if self._when == "end":
            step = step._replace(rewards=np.where(ended, returns, 0).astype(np.float32))
        else:
            hit = self._reached(step, returns) & ~filler
            if self._when != "reward":
                hit &= ~paid
                paid |= hit
            step = step._replace(
                rewards=hit.astype(np.float32), infos={**step.infos, "success": hit}
            )
        returns[ended], paid[ended], filler[:] = 0, False, ended
        return step

    def _reached(self, step: Step, returns: NDArray[np.float64]) -> NDArray[np.bool_]:
        if self._when == "success":
            return step.infos["success"] > 0 if "success" in step.infos else step.rewards > 0
        if self._when == "terminated":
            return step.terminated
        return (step.rewards if self._when == "reward" else returns) > self._threshold


def sparse(
    source: Source, when: When | None = None, threshold: FiniteFloat | None = None
) -> Source:
    """Hide the task's reward, and pay 1 when something is achieved or all of it at the end."""
    info = source.info
    if when is None:
        by_task: When = "success" if "success" in info.info_keys else "end"
        when = "reward" if threshold is not None or not info.episodic else by_task
    if (when in ("reward", "return")) != (threshold is not None):
        if threshold is not None:
            raise ValueError(f"when: {when} takes no threshold")
        if info.mdp is None or when != "reward":
            raise ValueError(f"when: {when} needs a threshold")
        threshold = float(np.nextafter(np.float32(info.mdp.rewards.max()), np.float32(-np.inf)))
    if not info.episodic and when != "reward":
        raise ValueError(f"when: {when} needs episodes, and this task has none; use when: reward")
    info = replace(info, mdp=None)
    if when != "end":
        # A scale that was chosen for rewards of another size no longer applies.
        same_units = info.solved is not None and 0 < info.solved <= 1
        info = replace(
            info,
            bonus_defaults={
                bonus: {
                    key: value for key, value in settings.items() if same_units or key != "scale"
                }
                for bonus, settings in info.bonus_defaults.items()
            },
            solved=None if when == "reward" else 0.5,
            solved_per_step=None,
            info_keys=tuple(dict.fromkeys([*info.info_keys, "success"])),
        )
    return Source(
        info, lambda seeds, render: _Sparse(source.vector(seeds, render), when, threshold or 0.0)
    )


class _Screen:
    """Where a TV goes in an observation: an array grows, and anything else gets a `tv` part."""

    def __init__(self, space: Any, size: int | None) -> None:
        self._task_space = space
        self._axis = None
        if isinstance(space, spaces.Box) and space.shape:
            # The last axis but one runs across the picture, whichever end its channels are at.
            self._axis = -min(len(space.shape), 2)
            self._kept = space.shape[self._axis]
            lines = size or (4 if self._axis == -1 else math.ceil(self._kept / 8))
            self.tv = self._like_edge(space, lines)
            low = np.concatenate([space.low, self.tv.low], self._axis)
            high = np.concatenate([space.high, self.tv.high], self._axis)
            self.space: Space[Any] = spaces.Box(low, high, dtype=low.dtype.type)
        else:
            self.tv = spaces.Box(-1, 1, (size or 4,))
            self.space = spaces.Dict({"task": space, "tv": self.tv})

    def _like_edge(self, space: Any, lines: int) -> spaces.Box:
        edge = [-1] * lines
        known = bounded(space).take(edge, self._axis)
        if self._axis == -1 and space.dtype.kind == "f":
            known[:] = False
        low = np.where(known, space.low.take(edge, self._axis), -(space.dtype.kind in "fi"))
        high = np.where(known, space.high.take(edge, self._axis), 1)
        return spaces.Box(low.astype(space.dtype), high.astype(space.dtype), dtype=space.dtype.type)

    def static(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        """Return pictures, [envs, ...], from uniform numbers [entries, envs]."""
        whole = self.tv.low.dtype.kind != "f"
        low = self.tv.low.astype(np.float64)
        pictures = low + draws.T.reshape(-1, *low.shape) * (self.tv.high - low + whole)
        return (np.floor(pictures) if whole else pictures).astype(self.tv.dtype)

    def add(self, observations: Any, pictures: NDArray[Any]) -> Any:
        if self._axis is None:
            return {"task": observations, "tv": pictures.copy()}
        return np.concatenate([observations, pictures], self._axis)

    def remove(self, observations: Any) -> Any:
        if self._axis is None:
            return observations["task"]
        kept = slice(self._kept)
        return observations[..., kept] if self._axis == -1 else observations[..., kept, :]


class _NoisyTV(_Wrapper):
    def __init__(
        self,
        inner: VectorEnv,
        seeds: Sequence[int],
        screen: _Screen,
        action: int | None,
        stream: int,
    ) -> None:
        self._noise = StepNoise(seeds, stream, width=math.prod(screen.tv.shape))
        super().__init__(inner, screen.static(self._noise.draw()))
        self._screen, self._action = screen, action
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self) -> Any:
        return self._screen.add(self._inner.reset(), self._memory)

    def step(self, actions: Any) -> Step:
        step = self._inner.step(actions)
        pictures = self._screen.static(self._noise.draw())
        if self._action is None:
            self._memory = pictures
        else:
            switched = (actions == self._action) | self._ended  # filler must ignore its action
            self._memory[switched] = pictures[switched]
            self._ended = step.terminated | step.truncated
        return step._replace(observations=self._screen.add(step.observations, self._memory))

    def get_state(self, envs: slice) -> dict[str, Any] | None:
        state = super().get_state(envs)
        own = {"noise": self._noise.get_state(envs), "ended": self._ended[envs].copy()}
        return state and state | own

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        super().set_state(envs, state)
        self._noise.set_state(envs, state["noise"])
        self._ended[envs] = state["ended"]


def noisy_tv(
    source: Source,
    size: Annotated[int, Field(ge=1, le=1024)] | None = None,
    action: int | None = None,
) -> Source:
    """Add random values to the observation, drawn anew on every step or by one action."""
    task: TaskInfo = source.info
    if action is not None and not (
        isinstance(task.action_space, spaces.Discrete) and action in task.action_space
    ):
        raise ValueError(f"action {action} is not one of the task's, {task.action_space}")
    screen = _Screen(task.observation_space, size)
    # A second TV must not show the first one's programme.
    stream = 2 + spaces.flatdim(task.observation_space)
    cells = replace(
        task.cells, locate=lambda seen, infos: task.cells.locate(screen.remove(seen), infos)
    )
    return Source(
        replace(task, observation_space=screen.space, cells=cells, mdp=None),
        lambda seeds, render: _NoisyTV(source.vector(seeds, render), seeds, screen, action, stream),
    )


WRAPPERS: Mapping[str, Callable[..., Source]] = {"sparse": sparse, "noisy-tv": noisy_tv}
"""The built-in wrappers. Each takes a task and its own keyword arguments."""
