"""Trains many runs of one bandit or tabular agent in lock-step."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exploration_modules.agents import settings_class
from exploration_modules.bonuses import Transitions
from exploration_modules.recorder import Recorder
from exploration_modules.seeding import derive_seeds
from exploration_modules.settings import import_object
from exploration_modules.spaces import map_arrays
from exploration_modules.tabular.learner import Array, Experience, Learner, choose_best
from exploration_modules.tabular.rewards import (
    PlainCounts,
    lane_bonuses,
    one_lane,
    plain_count_settings,
)
from exploration_modules.tasks import Step, describe, make_vector_env
from exploration_modules.tasks.streams import StepNoise
from exploration_modules.training import Member, Pack, RunSetup

_ITERATION_STEPS = 2048
_ITERATION_LANE_STEPS = 2**21
_ITERATION_SECONDS = 5.0
"""Whichever comes first ends an iteration. Where one ends changes no result."""
_AGENT_STREAM = 1000


class _Taken(NamedTuple):
    """One step of every lane."""

    observations: Any
    experience: Experience
    result: Step
    valid: Array


class TabularPack(Pack):
    """All lanes always step; filler, and lanes whose run has ended, are not learned from."""

    def __init__(self, runs: Sequence[RunSetup], states: Sequence[Any | None], device: str) -> None:
        self._runs = runs
        self._task = task = describe(runs[0].task)
        self._settings: list[Any] = [settings_class(run.algorithm)(**run.agent) for run in runs]
        for settings, run in zip(self._settings, runs, strict=True):
            settings.check(task, run.bonus)
        self._copies = copies = self._settings[0].copies
        self._rollout = getattr(self._settings[0], "rollout", 1)
        self._first_action = int(task.action_space.start)  # type: ignore[attr-defined]
        self.members = [Member(Recorder(run.steps, copies, task)) for run in runs]
        self.learner = self._make_learner(self._settings, [run.seed for run in runs], copies)

        plain = [plain_count_settings(run) for run in runs]
        self._counts = PlainCounts(plain, task, copies) if any(plain) else None
        self._counted = [settings is not None for settings in plain]
        self._bonuses = {
            index: lane_bonuses(run, task, copies, device)
            for index, run in enumerate(runs)
            if run.bonus != "none" and not plain[index]
        }

        # A resumed run whose environments could not be saved must not replay its first episodes.
        seeds = [
            seed
            for run, state in zip(runs, states, strict=True)
            for seed in self._lane_seeds(run, state["recorder"]["steps"] if state else 0)
        ]
        self._env = make_vector_env(runs[0].task, seeds)
        self._noise = StepNoise(seeds, _AGENT_STREAM, self.learner.draws)
        self._observations = map_arrays(np.array, self._env.reset())
        self._ended = np.zeros(len(seeds), bool)
        for index, state in enumerate(states):
            if state is not None:
                self._set_state(index, state)
        self._states = self.learner.encode(self._observations)

    def _make_learner(self, settings: Sequence[Any], seeds: Sequence[int], copies: int) -> Learner:
        kind = import_object(f"{__package__}.{settings[0].learner}")
        return kind(settings, self._task, seeds, copies)

    def _lane_seeds(self, run: RunSetup, steps: int) -> list[int]:
        return derive_seeds(run.seed, f"envs/{steps}", self._copies)

    def step(self) -> None:
        started = time.perf_counter()
        training = [index for index, member in enumerate(self.members) if member.training]
        left = np.zeros(len(self.members), np.int64)
        for index in training:
            left[index] = self._runs[index].steps - self.members[index].recorder.steps
        taken: list[_Taken] = []
        bonuses: list[Array] = []
        length = min(_ITERATION_STEPS, _ITERATION_LANE_STEPS // len(self._ended))
        ending = left.min() < (length + self._rollout) * self._copies
        while len(taken) < length and time.perf_counter() < started + _ITERATION_SECONDS:
            rollout = [self._take_step(left if ending else None) for _ in range(self._rollout)]
            bonuses += self._learn(rollout)
            taken += rollout
            if ending and not left.any():
                break
        if training and taken:
            self._record(training, taken, bonuses)
        seconds = time.perf_counter() - started
        for index in training:
            self.members[index].recorder.train_seconds += seconds / len(training)

    def _take_step(self, left: Array | None) -> _Taken:
        """Step every lane. `left` holds each run's remaining steps, if any may run out."""
        draws = self._noise.draw()
        actions = self.learner.act(self._states, draws)
        result = self._env.step(actions + self._first_action if self._first_action else actions)
        next_states = self.learner.encode(result.observations)
        valid = ~self._ended
        if left is not None:
            by_run = valid.reshape(-1, self._copies)
            by_run &= by_run.cumsum(axis=1) <= left[:, None]
            left -= by_run.sum(axis=1)
        experience = Experience(
            self.learner.lanes,
            self._states,
            actions,
            result.rewards.astype(float),
            next_states,
            result.terminated,
            draws.T,
        )
        taken = _Taken(self._observations, experience, result, valid)
        self._observations, self._states = result.observations, next_states
        self._ended = result.terminated | result.truncated
        return taken

    def _learn(self, rollout: Sequence[_Taken]) -> list[Array]:
        """Learn from the steps in order, and return the bonuses paid, if any run has one."""
        if not (self._counts or self._bonuses):
            for _, experience, _, valid in rollout:
                self.learner.learn(_only(experience, valid))
            return []
        bonuses = self._observe(rollout)
        for (_, experience, _, valid), paid in zip(rollout, bonuses, strict=True):
            step = _only(experience, valid)
            if self._counts:
                paid[step.lanes] += self._counts.pay(step)
            self.learner.learn(step._replace(rewards=step.rewards + paid[step.lanes]))
        return list(bonuses)

    def _observe(self, rollout: Sequence[_Taken]) -> Array:
        """Return what the bonus objects pay, [time, lanes]."""
        paid = np.zeros((len(rollout), len(self._ended)))
        if not self._bonuses:
            return paid
        results = Step(*_stack([step.result for step in rollout]))
        batch = Transitions(
            observations=_stack([step.observations for step in rollout]),
            actions=np.array([step.experience.actions for step in rollout]) + self._first_action,
            next_observations=results.observations,
            dones=results.terminated | results.truncated,
            valid=np.array([step.valid for step in rollout]),
            truncated=results.truncated,
            infos=results.infos,
        )
        for index, bonuses in self._bonuses.items():
            member = self.members[index]
            if not member.training:
                continue
            try:
                for lane, bonus in enumerate(bonuses, index * self._copies):
                    paid[:, lane] = bonus.observe(one_lane(batch, lane))[:, 0]
            except Exception as error:  # a user's bonus can raise anything
                member.error = f"{type(error).__name__}: {error}"
        return paid

    def _record(self, training: list[int], taken: list[_Taken], bonuses: list[Array]) -> None:
        results = Step(*_stack([step.result for step in taken]))
        arrays = (
            results.rewards,
            results.terminated | results.truncated,
            np.array([step.valid for step in taken]),
            results.observations,
            results.infos,
            # Sums of float32 values in float64 do not depend on how they are grouped.
            np.array(bonuses, np.float32) if bonuses else results.rewards,
        )
        by_run = map_arrays(self._split_by_run, arrays)
        for index in training:
            member = self.members[index]
            *rollout, paid = map_arrays(lambda values, run=index: values[run], by_run)
            member.error = member.error or self.learner.failure(index, rollout[0][rollout[2]])
            has_bonus = self._runs[index].bonus != "none"
            member.recorder.record(*rollout, bonuses=paid if has_bonus else None)  # type: ignore[misc]
            member.recorder.diagnostics = self._diagnostics(index)

    def _split_by_run(self, values: Array) -> Array:
        """Turn [time, lanes, ...] into a contiguous [runs, time, copies, ...]."""
        split = values.reshape(len(values), len(self.members), self._copies, *values.shape[2:])
        return np.ascontiguousarray(split.swapaxes(0, 1))

    def _diagnostics(self, index: int) -> dict[str, float]:
        """Return the figures of the run's first lane."""
        if self._counts and self._counted[index]:
            return {"cells": float(np.count_nonzero(self._counts.visits[index * self._copies]))}
        return self._bonuses[index][0].diagnostics() if index in self._bonuses else {}

    def get_state(self, index: int) -> Any:
        lanes = self.learner.lanes_of(index)
        state = {
            "recorder": self.members[index].recorder.state_dict(),
            "learner": self.learner.get_state(index),
            "bonuses": [bonus.state_dict() for bonus in self._bonuses.get(index, ())],
            "noise": self._noise.get_state(lanes),
            "envs": self._env.get_state(lanes),
            "observations": map_arrays(lambda values: values[lanes].copy(), self._observations),
            "ended": self._ended[lanes].copy(),
        }
        if self._counts and self._counted[index]:
            state["counts"] = self._counts.visits[lanes].copy()
        return state

    def _set_state(self, index: int, state: dict[str, Any]) -> None:
        lanes, recorder = self.learner.lanes_of(index), self.members[index].recorder
        recorder.load_state_dict(state["recorder"])
        self.learner.set_state(index, state["learner"])
        self._noise.set_state(lanes, state["noise"])
        for bonus, saved in zip(self._bonuses.get(index, ()), state["bonuses"], strict=True):
            bonus.load_state_dict(saved)
        if self._counts and self._counted[index]:
            self._counts.visits[lanes] = state["counts"]
            self._counts.totals[lanes] = state["counts"].sum(axis=1)
        if state["envs"] is None:
            recorder.restart_episodes()
            for bonus in self._bonuses.get(index, ()):
                bonus.end_episodes()
        else:
            self._env.set_state(lanes, state["envs"])
            self._ended[lanes] = state["ended"]
            map_arrays(
                lambda values, saved: np.copyto(values[lanes], saved),
                self._observations,
                state["observations"],
            )

    def evaluate(self, index: int, episodes: int, greedy: bool) -> float:
        """Play the run's lanes in turn. An episode that never ends gets a lane's share of steps."""
        run = self._runs[index]
        lanes = np.arange(episodes) % self._copies
        learner = self._make_learner([self._settings[index]], [run.seed], episodes)
        tables = self.learner.get_state(index)["tables"]
        tables = {name: table[lanes] for name, table in tables.items()}
        learner.set_state(0, {"tables": tables, "rng": learner.rngs[0]})
        seeds = derive_seeds(run.seed, "evaluation", episodes)
        noise = StepNoise(seeds, _AGENT_STREAM, learner.draws)
        if "regret" in self._task.info_keys:  # another seed would be another bandit
            seeds = np.take(self._lane_seeds(run, 0), lanes).tolist()
        env = make_vector_env(run.task, seeds)
        observations = env.reset()
        returns, playing = np.zeros(episodes), np.ones(episodes, bool)
        for _ in range(max(run.steps // self._copies, self._task.max_steps or 1)):
            states, draws = learner.encode(observations), noise.draw()
            if greedy:
                actions = choose_best(learner.values(states), draws[0])
            else:
                actions = learner.act(states, draws)
            observations, rewards, terminated, truncated, _ = env.step(actions + self._first_action)
            returns += np.where(playing, rewards, 0)
            playing &= ~(terminated | truncated)
            if not playing.any():
                break
        env.close()
        return float(returns.mean())

    def engine(self) -> dict[str, str]:
        return {"device": "cpu", "precision": "float64", "compiled": "no"}

    def close(self) -> None:
        self._env.close()


def _only(step: Experience, valid: Array) -> Experience:
    if np.count_nonzero(valid) == len(valid):
        return step
    return Experience(*(part[valid] for part in step))


def _stack(items: Sequence[Any]) -> Any:
    return map_arrays(lambda *parts: np.array(parts), *items)
