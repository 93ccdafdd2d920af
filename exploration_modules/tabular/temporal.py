"""Q-learning and Sarsa. The pack has already added any bonus to the rewards."""

from typing import Any, ClassVar

import numpy as np

from exploration_modules.tabular.learner import Array, Experience, Learner, choose_epsilon_greedy
from exploration_modules.tabular.states import StateIndex, state_count


class QLearning(Learner):
    """Q(s, a) += step_size * (r + gamma * max Q(s') - Q(s, a)); Q is [actions, states, lanes]."""

    tables: ClassVar[tuple[str, ...]] = ("q",)

    def setup(self) -> None:
        self._index = StateIndex(self.task.observation_space)
        self.states = state_count(self.task.observation_space)
        self.q = np.tile(self.setting("initial"), (self.actions, self.states, 1))
        if (per_step := self.setting("initial_per_step")).any():
            self.q += steps_to_end(self.task.mdp)[:, None] * per_step
        self._step_size, self._gamma = self.setting("step_size"), self.setting("gamma")
        self._epsilon = self.setting("epsilon")

    def encode(self, observations: Any) -> Array:
        return self._index(observations)

    def values(self, states: Array) -> Array:
        return self._rows(states, self.lanes)

    def _rows(self, states: Array, lanes: Array) -> Array:
        return self.q.reshape(self.actions, -1).take(states * len(self.lanes) + lanes, axis=1)

    def act(self, states: Array, draws: Array) -> Array:
        return choose_epsilon_greedy(self.values(states), self._epsilon, draws)

    def next_value(self, step: Experience) -> Array:
        return self._rows(step.next_states, step.lanes).max(axis=0)

    def learn(self, step: Experience) -> None:
        lanes = step.lanes
        target = step.rewards + self._gamma[lanes] * self.next_value(step) * ~step.terminated
        pairs = (step.actions * self.states + step.states) * len(self.lanes) + lanes
        old = self.q.take(pairs)
        self.q.ravel()[pairs] = old + self._step_size[lanes] * (target - old)


class Sarsa(QLearning):
    """Bootstraps from an action drawn in s'. The action then taken there is drawn afresh."""

    draws = 4

    def next_value(self, step: Experience) -> Array:
        rows = self._rows(step.next_states, step.lanes)
        actions = choose_epsilon_greedy(rows, self._epsilon[step.lanes], step.draws.T[2:])
        return self.q[actions, step.next_states, step.lanes]


class SarsaSR(Sarsa):
    """psi(s) += sr_step_size * (onehot(s) + sr_gamma * psi(s') - psi(s)); pays beta / |psi(s)|.

    psi is never negative, so its L1 norm is its sum, and that sum obeys the same recursion with 1
    for onehot(s). Only the sum is kept.
    """

    tables = ("q", "psi_norms")

    def setup(self) -> None:
        super().setup()
        self.psi_norms = np.zeros((self.states, len(self.lanes)))
        self._beta, self._sr_gamma = self.setting("beta"), self.setting("sr_gamma")
        self._sr_step_size = self.setting("sr_step_size")

    def learn(self, step: Experience) -> None:
        lanes = step.lanes
        later = self._sr_gamma[lanes] * self.psi_norms[step.next_states, lanes] * ~step.terminated
        norms = self.psi_norms[step.states, lanes]
        norms += self._sr_step_size[lanes] * (1 + later - norms)
        self.psi_norms[step.states, lanes] = norms
        super().learn(step._replace(rewards=step.rewards + self._beta[lanes] / norms))


def steps_to_end(mdp: Any) -> Array:
    """Return the fewest steps from each state to a terminal one; 0 where none can be reached."""
    steps = np.zeros(len(mdp.terminal))
    reached = mdp.terminal.copy()
    for distance in range(1, len(steps)):
        new = (reached[mdp.next_states] & (mdp.probabilities > 0)).any(axis=(1, 2)) & ~reached
        if not new.any():
            break
        steps[new] = distance
        reached |= new
    return steps
