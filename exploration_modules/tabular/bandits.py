"""Bandit agents. All but LinUCB ignore the observation."""

from typing import Any, ClassVar

import numpy as np

from exploration_modules.bonuses.functions import ucb
from exploration_modules.spaces import Flattener
from exploration_modules.tabular.learner import (
    Array,
    Experience,
    LaneFunctions,
    Learner,
    choose_best,
    choose_epsilon_greedy,
)


class Bandit(Learner):
    """Keeps each arm's pulls, and the sums of its rewards and their squares, as [arms, lanes]."""

    tables: ClassVar[tuple[str, ...]] = ("pulls", "sums", "squares", "total")

    def setup(self) -> None:
        self.pulls, self.sums, self.squares = np.zeros((3, self.actions, len(self.lanes)))
        self.total = np.zeros(len(self.lanes))
        self._no_state = np.zeros(len(self.lanes), np.intp)

    def encode(self, observations: Any) -> Array:
        return self._no_state

    def values(self, states: Array) -> Array:
        return self.sums / np.maximum(self.pulls, 1)

    def learn(self, step: Experience) -> None:
        arms = step.actions * len(self.lanes) + step.lanes
        self.pulls.ravel()[arms] += 1
        self.sums.ravel()[arms] += step.rewards
        self.squares.ravel()[arms] += step.rewards * step.rewards
        self.total[step.lanes] += 1


class EpsilonGreedy(Bandit):
    """Q(a) moves toward each reward by the step size, or by 1 / N(a)."""

    tables = ("pulls", "estimates")

    def setup(self) -> None:
        super().setup()
        self.estimates = np.tile(self.setting("initial"), (self.actions, 1))
        self._epsilon = self.setting("epsilon")
        self._step_size = np.nan_to_num(self.setting("step_size"))
        self._averages = (self._step_size == 0).astype(float)

    def values(self, states: Array) -> Array:
        return self.estimates

    def act(self, states: Array, draws: Array) -> Array:
        return choose_epsilon_greedy(self.estimates, self._epsilon, draws)

    def learn(self, step: Experience) -> None:
        arms = step.actions * len(self.lanes) + step.lanes
        self.pulls.ravel()[arms] = pulls = self.pulls.take(arms) + 1
        rate = self._step_size[step.lanes] + self._averages[step.lanes] / pulls
        old = self.estimates.take(arms)
        self.estimates.ravel()[arms] = old + rate * (step.rewards - old)


class UpperBound(Bandit):
    """Pulls each arm `min_pulls` times, then the one with the highest mean + width."""

    min_pulls: Any = 1
    draws = 1

    def width(self, means: Array, pulls: Array, total: Array) -> Array:
        raise NotImplementedError

    def act(self, states: Array, draws: Array) -> Array:
        pulls = np.maximum(self.pulls, self.min_pulls)
        means = self.sums / pulls
        bounds = means + self.width(means, pulls, np.maximum(self.total, 1))
        bounds[self.pulls < self.min_pulls] = np.inf
        return choose_best(bounds, draws[0])


class UCB1(UpperBound):
    """Width c * function(N, n)."""

    def setup(self) -> None:
        super().setup()
        self._c = self.setting("c")
        self._function = LaneFunctions([run.function for run in self.settings], self.copies)

    def width(self, means: Array, pulls: Array, total: Array) -> Array:
        return self._c * self._function(pulls, total, self.lanes)


class UCB(UpperBound):
    """Width c * sqrt(ln n / N)."""

    def setup(self) -> None:
        super().setup()
        self._c = self.setting("c") / np.sqrt(2)

    def width(self, means: Array, pulls: Array, total: Array) -> Array:
        return self._c * ucb(pulls, total)


class UCB1Tuned(UpperBound):
    """Width sqrt(ln n / N * min(1/4, V)), with V = variance + sqrt(2 ln n / N)."""

    def width(self, means: Array, pulls: Array, total: Array) -> Array:
        radius = ucb(pulls, total)
        variance = self.squares / pulls - means * means + radius
        return radius * np.sqrt(variance.clip(0, 0.25) / 2)


class StandardErrors(UpperBound):
    """Width c * s / sqrt(N), s being the arm's sample standard deviation."""

    def setup(self) -> None:
        super().setup()
        self._c, self.min_pulls = self.setting("c"), self.setting("min_pulls")

    def width(self, means: Array, pulls: Array, total: Array) -> Array:
        spread = np.maximum(self.squares / pulls - means * means, 0)
        return self._c * np.sqrt(spread / (pulls - 1))


class Thompson(Bandit):
    """Draws from Beta(prior + sum, prior + N - sum), or from N(sum / M, noise^2 / M).

    M is prior + N.
    """

    draws = 1

    def setup(self) -> None:
        super().setup()
        self._prior = self.setting("prior")

    def act(self, states: Array, draws: Array) -> Array:
        weights = self._prior + self.pulls
        wins = (self._prior + self.sums).clip(1e-9)  # a run with other rewards is failed later
        losses = (weights - self.sums).clip(1e-9)
        drawn = np.empty_like(weights)
        for run, (settings, rng) in enumerate(zip(self.settings, self.rngs, strict=True)):
            mine = np.s_[:, self.lanes_of(run)]
            if settings.rewards == "bernoulli":
                drawn[mine] = rng.beta(wins[mine], losses[mine])
            else:
                errors = settings.noise * rng.standard_normal((self.actions, self.copies))
                drawn[mine] = self.sums[mine] / weights[mine] + errors / np.sqrt(weights[mine])
        return choose_best(drawn, draws[0])

    def failure(self, run: int, rewards: Array) -> str | None:
        if self.settings[run].rewards == "bernoulli" and ((rewards < 0) | (rewards > 1)).any():
            return "a Beta prior needs rewards in [0, 1]; set agent.rewards to gaussian"
        return super().failure(run, rewards)


class GradientBandit(Bandit):
    """H += step_size * (reward - baseline) * (onehot(arm) - softmax(H))."""

    tables = ("preferences", "baseline", "total")
    draws = 1

    def setup(self) -> None:
        super().setup()
        self.preferences = np.zeros((self.actions, len(self.lanes)))
        self.baseline = np.zeros(len(self.lanes))
        self._step_size, self._has_baseline = self.setting("step_size"), self.setting("baseline")

    def values(self, states: Array) -> Array:
        return self.preferences

    def act(self, states: Array, draws: Array) -> Array:
        weights = np.exp(self.preferences - self.preferences.max(axis=0))
        cumulative = weights.cumsum(axis=0)  # unlike `sum`, it adds in one order at any width
        self._policy = weights / cumulative[-1]
        return (cumulative[:-1] <= draws[0] * cumulative[-1]).sum(axis=0)

    def learn(self, step: Experience) -> None:
        lanes = step.lanes
        self.total[lanes] += 1
        surprise = step.rewards - self.baseline[lanes]
        self.baseline[lanes] += self._has_baseline[lanes] * surprise / self.total[lanes]
        # The first reward is its own baseline, or it would count as a surprise of its whole size.
        surprise[(self.total[lanes] == 1) & (self._has_baseline[lanes] > 0)] = 0
        push = self._step_size[lanes] * surprise
        self.preferences[:, lanes] -= push * self._policy[:, lanes]
        self.preferences[step.actions, lanes] += push


class LinUCB(Learner):
    """Pulls the arm with the highest x' A^-1 b + c * sqrt(x' A^-1 x).

    x is the flattened observation with a 1 appended. Over an arm's pulls, A = ridge * I + sum of
    x x', and b = sum of reward * x.
    """

    tables = ("inverses", "targets")
    lane_axis = 0
    draws = 1

    def setup(self) -> None:
        self._flatten = Flattener(self.task.observation_space)
        size = self._flatten.size + 1
        self.targets = np.zeros((len(self.lanes), self.actions, size))
        inverse = np.eye(size) / self.setting("ridge")[:, None, None, None]
        self.inverses = inverse.repeat(self.actions, axis=1)
        self._c = self.setting("c")

    def encode(self, observations: Any) -> Array:
        flat = self._flatten(observations)
        return np.concatenate([flat, np.ones((len(flat), 1))], axis=1)

    def predict(self, states: Array) -> tuple[Array, Array]:
        """Return each arm's predicted reward and its standard error, [arms, lanes] each."""
        solved = (self.inverses @ states[:, None, :, None])[..., 0]
        means = (solved * self.targets).sum(axis=-1)
        variances = (solved * states[:, None]).sum(axis=-1)
        return means.T, np.sqrt(np.maximum(variances, 0)).T

    def values(self, states: Array) -> Array:
        return self.predict(states)[0]

    def act(self, states: Array, draws: Array) -> Array:
        means, errors = self.predict(states)
        return choose_best(means + self._c * errors, draws[0])

    def learn(self, step: Experience) -> None:
        arms = step.lanes, step.actions
        solved = self.inverses[arms] @ step.states[..., None]
        # Sherman and Morrison's formula for the inverse after adding x x'.
        self.inverses[arms] -= solved * solved.mT / (1 + step.states[:, None] @ solved)
        self.targets[arms] += step.rewards[:, None] * step.states
