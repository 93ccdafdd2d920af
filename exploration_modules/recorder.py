"""Measures a run from its rollouts, the same way for every agent, in bounded memory."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.tasks.base import TaskInfo

CURVE_POINTS = 50
"""A curve splits the budget into this many equal bins; a multiple of 10, for the last tenth."""


@dataclass
class Outcome:
    """What a run measured. Returns are the task's alone and never include the bonus."""

    steps: int
    final_return: float | None
    first_reward_step: int | None
    area_under_curve: float | None
    """The mean of the return curve; a bin in which no episode ended repeats the one before."""
    coverage: int
    """Distinct cells of the task's fixed partition that were visited."""
    regret: float | None
    train_seconds: float
    restarts: int
    """How often a resume had to begin new episodes, because the task's state cannot be saved."""
    curves: dict[str, list[float | None]]
    """`step`, the end of each bin, and one value a bin for each of the other names."""
    visits: list[list[int]] | None
    diagnostics: dict[str, float]


class Recorder:
    """Steps are numbered from 1 in time order, environments within a time step, filler skipped."""

    def __init__(self, budget: int, num_envs: int, task: TaskInfo) -> None:
        self._task = task
        self.budget = budget
        self.steps = 0
        self.train_seconds = 0.0
        self.restarts = 0
        self.diagnostics: dict[str, float] = {}
        """The latest figures that the bonus and the agent give of themselves."""
        self._first_reward_step: int | None = None
        self._last_return: float | None = None
        self._open_returns = np.zeros(num_envs)
        self._bin_ends = np.unique(np.arange(1, CURVE_POINTS + 1) * budget // CURVE_POINTS)
        self._bin_ends = self._bin_ends[self._bin_ends > 0]
        self._sums: dict[str, NDArray[np.float64]] = {}
        self._coverage = np.zeros(len(self._bin_ends))
        self._visits = np.zeros(task.cells.count, np.int64)

    @property
    def done(self) -> bool:
        return self.steps >= self.budget

    def within_budget(self, valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return `valid`, [time, envs], less the steps past the budget: runs end exactly on it."""
        left = self.budget - self.steps
        if valid.size <= left:
            return valid
        return valid & (np.cumsum(valid).reshape(valid.shape) <= left)

    def record(
        self,
        rewards: NDArray[Any],
        dones: NDArray[np.bool_],
        valid: NDArray[np.bool_],
        next_observations: Any,
        infos: Mapping[str, NDArray[Any]],
        bonuses: NDArray[Any] | None = None,
    ) -> None:
        """Add a rollout, [time, envs]. `infos` may hold each step's `success` and `regret`."""
        valid = self.within_budget(valid)
        rewards = np.where(valid, rewards, 0).astype(np.float64)
        taken = np.flatnonzero(valid)  # taken[k] is where step self.steps + k + 1 lies
        if not taken.size:
            return
        if self._first_reward_step is None:
            success = infos.get("success", rewards > 0)
            hits = np.flatnonzero(success.ravel()[taken])
            if hits.size:
                self._first_reward_step = self.steps + int(hits[0]) + 1
        self._record_episodes(rewards, dones & valid, taken)

        first, last = np.searchsorted(self._bin_ends, [self.steps + 1, self.steps + taken.size])
        starts = np.concatenate([[0], self._bin_ends[first:last] - self.steps])
        streams = {"reward": rewards, "bonus": bonuses, "regret": infos.get("regret")}
        for name, values in streams.items():
            if values is not None:
                per_bin = np.add.reduceat(values.ravel()[taken], starts, dtype=np.float64)
                self._sum(name)[first : last + 1] += per_bin
        cells = self._task.cells.locate(next_observations, infos).ravel()[taken]
        stops = [*starts[1:], taken.size]
        for index, (start, stop) in enumerate(zip(starts, stops, strict=True), first):
            np.add.at(self._visits, cells[start:stop], 1)
            self._coverage[index] = np.count_nonzero(self._visits)
        self.steps += taken.size

    def _record_episodes(
        self, rewards: NDArray[np.float64], ends: NDArray[np.bool_], taken: NDArray[np.intp]
    ) -> None:
        horizon, num_envs = rewards.shape
        # Laid out env by env with a spare slot each, every episode is one contiguous segment.
        laid_out = np.zeros((num_envs, horizon + 1))
        laid_out[:, :horizon] = rewards.T
        laid_out[:, 0] += self._open_returns
        opens = np.zeros((num_envs, horizon + 1), bool)
        opens[:, 0] = True
        opens[:, 1:] = ends.T
        starts = np.flatnonzero(opens)
        returns = np.add.reduceat(laid_out.ravel(), starts)
        envs, times = np.divmod(np.append(starts[1:], opens.size) - 1, horizon + 1)
        ended = times < horizon
        self._open_returns = returns[~ended]
        if ended.any():
            steps = self.steps + 1 + np.searchsorted(taken, (times * num_envs + envs)[ended])
            bins = np.searchsorted(self._bin_ends, steps)
            np.add.at(self._sum("return"), bins, returns[ended])
            np.add.at(self._sum("episodes"), bins, 1)
            self._last_return = float(returns[ended][steps.argmax()])

    def _sum(self, name: str) -> NDArray[np.float64]:
        if name not in self._sums:
            self._sums[name] = np.zeros(len(self._bin_ends))
        return self._sums[name]

    def restart_episodes(self) -> None:
        """Note that a resumed run had to drop its unfinished episodes."""
        self._open_returns[:] = 0
        self.restarts += 1

    def outcome(self) -> Outcome:
        """Return the measurements so far."""
        count = int(np.searchsorted(self._bin_ends, self.steps)) + 1 if self.steps else 0
        ends = np.minimum(self._bin_ends[:count], self.steps)
        widths = np.diff(ends, prepend=0)
        rewards = self._sum("reward")[:count]
        if self._task.episodic:
            totals, episodes = self._sum("return")[:count], self._sum("episodes")[:count]
            returns = np.divide(totals, episodes, out=np.full(count, np.nan), where=episodes > 0)
            last_tenth = ends > self.steps * 9 // 10
            final_return = self._last_return
            if episodes[last_tenth].any():
                final_return = float(totals[last_tenth].sum() / episodes[last_tenth].sum())
        if not self._task.episodic or self._last_return is None:
            # Where episodes are known to end, each environment is partway through one of its own.
            unfinished = len(self._open_returns) if self._task.max_steps else 1
            returns = np.cumsum(rewards) / (unfinished if self._task.episodic else 1)
            final_return = float(returns[-1]) if count else None
        curves = {"return": returns, "reward": rewards / widths, "coverage": self._coverage[:count]}
        if "bonus" in self._sums:
            curves["bonus"] = self._sums["bonus"][:count] / widths
        if "regret" in self._sums:
            curves["regret"] = np.cumsum(self._sums["regret"][:count])
        shape = self._task.cells.map_shape
        return Outcome(
            steps=self.steps,
            final_return=final_return,
            first_reward_step=self._first_reward_step,
            area_under_curve=_area_under(returns),
            coverage=int(np.count_nonzero(self._visits)),
            regret=float(self._sums["regret"].sum()) if "regret" in self._sums else None,
            train_seconds=self.train_seconds,
            restarts=self.restarts,
            curves={"step": ends.tolist()}
            | {
                name: [None if value != value else value for value in values.tolist()]
                for name, values in curves.items()
            },
            visits=self._visits.reshape(shape).tolist() if shape else None,
            diagnostics=dict(self.diagnostics),
        )

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of everything measured so far."""
        return deepcopy({name: value for name, value in vars(self).items() if name != "_task"})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update(deepcopy(state))


def _area_under(returns: NDArray[np.float64]) -> float | None:
    known = np.flatnonzero(~np.isnan(returns))
    if not known.size:
        return None
    latest = np.searchsorted(known, np.arange(len(returns)), side="right") - 1
    return float(returns[known[np.maximum(latest, 0)]].mean())
