"""Plays a task at random: how sparse it is, how fast it steps, and what each bonus would pay."""

import time
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from exploration_modules.bonuses import BONUSES, Transitions, make_bonus
from exploration_modules.recorder import Recorder
from exploration_modules.seeding import derive_seeds
from exploration_modules.spaces import map_arrays
from exploration_modules.tasks import TaskInfo, TaskSpec, describe, make_vector_env
from exploration_modules.tasks.gym_envs import stack

_ENVS, _ROLLOUT = 16, 128
_BONUS_STEPS = 32_768
_BONUS_ENTRIES = 30_000_000
"""Bonuses see at most this many observation entries, so that frames stay quick and small."""
_HORIZON = 100
"""How far ahead an agent with discount 0.99 looks."""
_RANGE_WIDTH = 100


@dataclass(frozen=True)
class BonusFit:
    name: str
    refusal: str | None = None
    """Why the bonus cannot work on this task."""
    mean: float | None = None
    """What it pays a random policy for a step at scale 1, once it has seen half the sample."""
    scales: tuple[float, float] | None = None
    default_scale: float | None = None
    first_visit_share: float | None = None


@dataclass
class Probe:
    """What a uniformly random policy met."""

    steps: int = 0
    steps_per_second: float = 0.0
    """Of the task alone, for each second of CPU time."""
    episodes: int = 0
    successful_episodes: int = 0
    successes: int = 0
    """Steps with a positive reward, or with the task's own sign of success."""
    nonzero_rewards: int = 0
    mean_return: float | None = None
    cells_visited: int = 0
    goal_worth: float = 1.0
    """The size of task reward that the ranges of scales are set against."""
    bonuses: list[BonusFit] = field(default_factory=list)


def probe(spec: TaskSpec, steps: int = 200_000, seed: int = 0, seconds: float = np.inf) -> Probe:
    """Play `steps` steps, or stop sooner once the task has used `seconds` of CPU time."""
    task = describe(spec)
    result, sample = _play(spec, task, steps, seed, seconds)
    result.bonuses = [_fit(name, task, sample, result, seed) for name in BONUSES if name != "none"]
    return result


def _random_actions(space: Any, rng: np.random.Generator) -> Any:
    shape = (_ROLLOUT, _ENVS)
    if isinstance(space, spaces.Discrete):
        return int(space.start) + rng.integers(int(space.n), size=shape)
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f" and space.is_bounded():
        return rng.uniform(space.low, space.high, (*shape, *space.shape)).astype(space.dtype)
    sampler = deepcopy(space)
    sampler.seed(int(rng.integers(2**31)))
    drawn = stack(space, [sampler.sample() for _ in range(_ROLLOUT * _ENVS)])
    return map_arrays(lambda values: values.reshape(*shape, *values.shape[1:]), drawn)


def _at(batch: Any, index: Any) -> Any:
    return map_arrays(lambda values: values[index], batch)


def _over_time(values: list[Any]) -> Any:
    return map_arrays(lambda *parts: np.stack(parts), *values)


def _play(
    spec: TaskSpec, task: TaskInfo, steps: int, seed: int, seconds: float
) -> tuple[Probe, list[Transitions]]:
    rng = np.random.default_rng(derive_seeds(seed, "probe actions"))
    recorder, result, sample = Recorder(steps, _ENVS, task), Probe(), list[Transitions]()
    entries = spaces.flatdim(task.observation_space)
    wanted = max(min(_BONUS_STEPS, _BONUS_ENTRIES // entries) // (_ENVS * _ROLLOUT), 1)
    filler, succeeded, open_returns = np.zeros(_ENVS, bool), np.zeros(_ENVS, bool), np.zeros(_ENVS)
    returns: list[float] = []
    spent, stepped, largest = 0.0, 0, 0.0
    env = make_vector_env(spec, derive_seeds(seed, "probe", _ENVS))
    try:
        latest = env.reset()
        while not recorder.done and spent < seconds:
            actions = _random_actions(task.action_space, rng)
            by_step = [_at(actions, t) for t in range(_ROLLOUT)]
            started = time.process_time()
            played = [env.step(action) for action in by_step]
            spent += time.process_time() - started
            seen = _over_time([latest, *(step.observations for step in played)])
            rewards, terminated, truncated, infos = _over_time([step[1:] for step in played])
            dones, arrived = terminated | truncated, _at(seen, slice(1, None))
            real = ~np.vstack([filler, dones[:-1]])
            latest, filler, stepped = played[-1].observations, dones[-1], stepped + real.sum()

            valid = recorder.within_budget(real)
            recorder.record(rewards, dones, valid, arrived, infos)
            hits = valid & (infos["success"] > 0 if "success" in infos else rewards > 0)
            rewards = rewards * valid
            result.successes += int(hits.sum())
            result.nonzero_rewards += int(np.count_nonzero(rewards))
            largest = max(largest, float(rewards.max()))
            for hit, reward, ended in zip(hits, rewards, dones & valid, strict=True):
                succeeded |= hit
                open_returns += reward
                returns += open_returns[ended].tolist()
                result.successful_episodes += int(succeeded[ended].sum())
                succeeded[ended], open_returns[ended] = False, 0
            if len(sample) < wanted:
                before = _at(seen, slice(-1))
                sample.append(
                    Transitions(before, actions, arrived, dones, valid, truncated, infos=infos)
                )
    finally:
        env.close()
    result.steps, result.episodes = recorder.steps, len(returns)
    result.steps_per_second = float(stepped / max(spent, 1e-9))
    result.mean_return = float(np.mean(returns)) if returns else None
    result.cells_visited = recorder.outcome().coverage
    result.goal_worth = _goal_worth(task, largest, result.nonzero_rewards / result.steps, returns)
    return result, sample


def _goal_worth(task: TaskInfo, largest: float, density: float, returns: list[float]) -> float:
    """Return about how much reward a good policy gains within the agent's horizon."""
    if task.agent_defaults.get("ppo", {}).get("clip_rewards"):
        return 1.0
    if task.mdp is not None:
        return float(task.mdp.rewards.max())
    if density > 0.5 and returns:
        return float(np.abs(returns).mean()) or 1.0
    return max(largest or 1.0, task.solved or 0.0)


def _fit(name: str, task: TaskInfo, sample: list[Transitions], seen: Probe, seed: int) -> BonusFit:
    """The range ends where the bonus forgone by ending an episode would outweigh the goal."""
    settings = task.bonus_defaults.get(name, {})
    space, actions = task.observation_space, task.action_space
    try:
        default_scale = make_bonus(name, space, actions, **settings).settings.scale
        bonus = make_bonus(name, space, actions, seed=seed, **{**settings, "scale": 1.0})
    except ValueError as error:
        return BonusFit(name, refusal=str(error))
    paid = np.concatenate([bonus.observe(batch)[batch.valid] for batch in sample])
    mean = float(paid[len(paid) // 2 :].mean())
    horizon = min(_HORIZON, seen.steps / seen.episodes) if seen.episodes else _HORIZON
    top = float(f"{seen.goal_worth / (mean * horizon):.0e}") if mean > 0 else None
    return BonusFit(
        name,
        mean=mean,
        scales=(float(f"{top / _RANGE_WIDTH:.0e}"), top) if top else None,
        default_scale=default_scale,
        first_visit_share=bonus.diagnostics().get("first_visit_share"),
    )
