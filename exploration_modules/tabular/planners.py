"""Agents that learn a model of the task, make it optimistic or draw one, and solve it exactly."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from exploration_modules.tabular.learner import (
    Array,
    Experience,
    LaneFunctions,
    Learner,
    choose_among,
)
from exploration_modules.tabular.states import StateIndex, state_count

_TIE = 1e-10
"""Values closer than this share of the largest differ by rounding alone."""


def solve(transitions: Array, rewards: Array, policies: Array) -> Array:
    """Return the optimal action values of each model, [models, states, actions].

    Args:
        transitions: Discounted, [models, states, actions, states]. What a row lacks ends the task.
        rewards: [models, states, actions].
        policies: Where policy iteration starts, [models, states]. From the last step's answer it
            mostly ends after one round.
    """
    solved, open_models = np.empty_like(rewards), np.arange(len(rewards))
    while True:
        models, states, actions = rewards.shape
        pairs = (np.arange(models * states) * actions).reshape(models, states) + policies
        chain = transitions.reshape(-1, states)[pairs]
        values = np.linalg.solve(np.eye(states) - chain, rewards.take(pairs)[..., None])
        q = rewards + (transitions.reshape(models, -1, states) @ values).reshape(rewards.shape)
        solved[open_models] = q
        gains = (q - q.take(pairs)[..., None]).reshape(models, -1).max(axis=1)
        improves = gains > _TIE * np.abs(q).reshape(models, -1).max(axis=1)
        if not improves.any():
            return solved
        open_models, policies = open_models[improves], q[improves].argmax(axis=-1)
        transitions, rewards = transitions[improves], rewards[improves]


class Planner(Learner):
    """Counts moves as [lanes, states, actions, next states], and acts best in a model of them."""

    tables: ClassVar[tuple[str, ...]] = ("moves", "visits", "earned", "goes_on", "q")
    lane_axis = 0
    draws = 1

    def setup(self) -> None:
        self._index = StateIndex(self.task.observation_space)
        self.states = state_count(self.task.observation_space)
        pairs = (len(self.lanes), self.states, self.actions)
        self.moves = np.zeros((*pairs, self.states))
        self.visits, self.earned, self.q = np.zeros((3, *pairs))
        self.goes_on = np.ones((len(self.lanes), self.states))
        """0 for the states in which an episode was seen to end."""
        self.gamma = self.setting("gamma")
        self.prepare()
        self.plan(self.lanes)

    @abstractmethod
    def prepare(self) -> None:
        """Read the settings that `model` needs."""

    @abstractmethod
    def model(self, lanes: Array) -> tuple[Array, Array]:
        """Return these lanes' transition probabilities and rewards."""

    def encode(self, observations: Any) -> Array:
        return self._index(observations)

    def values(self, states: Array) -> Array:
        return self.q[self.lanes, states].T

    def act(self, states: Array, draws: Array) -> Array:
        values = self.values(states)
        best = values.max(axis=0)
        return choose_among(values >= best - _TIE * np.abs(best), draws[0])

    def learn(self, step: Experience) -> None:
        self.count(step)
        self.plan(step.lanes)

    def count(self, step: Experience) -> None:
        pairs = step.lanes, step.states, step.actions
        self.moves[*pairs, step.next_states] += 1
        self.visits[pairs] += 1
        self.earned[pairs] += step.rewards
        self.goes_on[step.lanes, step.next_states] *= ~step.terminated

    def plan(self, lanes: Array) -> None:
        if lanes.size:
            transitions, rewards = self.model(lanes)
            transitions *= (self.gamma[lanes, None] * self.goes_on[lanes])[:, None, None]
            self.q[lanes] = solve(transitions, rewards, self.q[lanes].argmax(axis=-1))

    def count_bonus(self, function: LaneFunctions, counts: Array, lanes: Array) -> Array:
        totals = np.maximum(self.visits[lanes].sum(axis=(1, 2)), 1)
        return function(counts.T, totals, lanes).T


class OptimisticPlanner(Planner):
    """Solves the empirical model, in which an unknown pair pays r_max for ever."""

    def prepare(self) -> None:
        self.r_max = np.repeat(
            [run.largest_reward(self.task) for run in self.settings], self.copies
        )
        self.known_at = np.ones(len(self.lanes))

    def bonus(self, visits: Array, lanes: Array) -> Any:
        return 0

    def model(self, lanes: Array) -> tuple[Array, Array]:
        known = self.visits[lanes] >= self.known_at[lanes, None, None]
        visits = np.maximum(self.visits[lanes], 1)
        rewards = self.earned[lanes] / visits + self.bonus(visits, lanes)
        for_ever = (self.r_max / (1 - self.gamma))[lanes, None, None]
        return self.moves[lanes] * (known / visits)[..., None], np.where(known, rewards, for_ever)


class MBIEEB(OptimisticPlanner):
    """Adds c * r_max * function(N(s, a)) to each known pair's reward."""

    def prepare(self) -> None:
        super().prepare()
        self._scale = self.setting("c") * self.r_max
        self._function = LaneFunctions([run.function for run in self.settings], self.copies)

    def bonus(self, visits: Array, lanes: Array) -> Array:
        return self._scale[lanes, None, None] * self.count_bonus(self._function, visits, lanes)


class RMax(OptimisticPlanner):
    """A pair is known after m tries, and learns nothing from later ones."""

    def prepare(self) -> None:
        super().prepare()
        self.known_at = self.setting("m")

    def learn(self, step: Experience) -> None:
        missing = self.known_at[step.lanes] - self.visits[step.lanes, step.states, step.actions]
        self.count(Experience(*(part[missing > 0] for part in step)))
        self.plan(step.lanes[missing == 1])


class BayesianPlanner(Planner):
    """Holds Dirichlet(prior + moves) over next states, and the mean reward of each move."""

    tables = (*Planner.tables, "move_rewards")

    def prepare(self) -> None:
        self.prior = self.setting("prior")
        self.move_rewards = np.zeros_like(self.moves)
        if (mdp := self.task.mdp) is not None:
            table = np.zeros(self.moves.shape[1:])
            table[*np.indices(mdp.next_states.shape)[:2], mdp.next_states] = mdp.rewards
            self.move_rewards[self.setting("known_rewards") > 0] = table

    def count(self, step: Experience) -> None:
        super().count(step)
        move = step.lanes, step.states, step.actions, step.next_states
        self.move_rewards[move] += (step.rewards - self.move_rewards[move]) / self.moves[move]

    def weights(self, lanes: Array) -> Array:
        """Return the posterior's parameters."""
        return self.moves[lanes] + self.prior[lanes, None, None, None]

    def mean_rewards(self, transitions: Array, lanes: Array) -> Array:
        return np.einsum("lsan,lsan->lsa", transitions, self.move_rewards[lanes])


class BEB(BayesianPlanner):
    """Adds beta * function(1 + prior weight + N(s, a)) to the posterior-mean model's rewards."""

    def prepare(self) -> None:
        super().prepare()
        self._beta = self.setting("beta")
        self._function = LaneFunctions([run.function for run in self.settings], self.copies)

    def model(self, lanes: Array) -> tuple[Array, Array]:
        totals = self.visits[lanes] + self.states * self.prior[lanes, None, None]
        transitions = self.weights(lanes) / totals[..., None]
        bonus = self._beta[lanes, None, None] * self.count_bonus(self._function, 1 + totals, lanes)
        return transitions, self.mean_rewards(transitions, lanes) + bonus


class PosteriorSampling(BayesianPlanner):
    """Draws a model, and acts best in it for `every` steps."""

    def prepare(self) -> None:
        super().prepare()
        self._every = self.setting("every")

    def learn(self, step: Experience) -> None:
        self.count(step)
        taken = self.visits[step.lanes].sum(axis=(1, 2))
        self.plan(step.lanes[taken % self._every[step.lanes] == 0])

    def model(self, lanes: Array) -> tuple[Array, Array]:
        runs, firsts = np.unique(lanes // self.copies, return_index=True)
        parts = zip(runs, np.split(self.weights(lanes), firsts[1:]), strict=True)
        drawn = np.concatenate([self.rngs[run].standard_gamma(part) for run, part in parts])
        drawn += np.finfo(float).tiny  # under a very weak prior a whole row can underflow
        transitions = drawn / drawn.sum(axis=-1, keepdims=True)
        return transitions, self.mean_rewards(transitions, lanes)
