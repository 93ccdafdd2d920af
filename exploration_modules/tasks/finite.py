"""Finite MDPs as tables, which the environment steps and exact solvers can read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.tasks import drawing
from exploration_modules.tasks.arrays import ArrayEnv
from exploration_modules.tasks.base import Cells, Source, TaskInfo
from exploration_modules.tasks.streams import StepNoise

Outcome = tuple[float, int, float]
"""Probability, next state, reward."""


@dataclass(frozen=True, eq=False)
class FiniteMDP:
    """Each state and action has a few outcomes; the tables are [states, actions, outcomes]."""

    probabilities: NDArray[np.float64]
    next_states: NDArray[np.int64]
    rewards: NDArray[np.float64]
    start: NDArray[np.float64]
    """The probability of starting in each state."""
    terminal: NDArray[np.bool_]
    """The states that end an episode. They lead to themselves and pay nothing."""
    map_shape: tuple[int, int]
    """The states as a picture; a terminal state past its end is counted in the first."""

    @classmethod
    def from_rule(
        cls,
        rule: Callable[[int, int], Iterable[Outcome]],
        states: int,
        actions: int,
        starts: Sequence[int],
        terminal: Sequence[int] = (),
        map_shape: tuple[int, int] | None = None,
    ) -> FiniteMDP:
        """Tabulate `rule(state, action)`, which lists the outcomes."""
        rows = [
            [(1.0, state, 0.0)] if state in terminal else list(rule(state, action))
            for state in range(states)
            for action in range(actions)
        ]
        width = max(map(len, rows))
        padded = [row + [(0.0, *row[-1][1:])] * (width - len(row)) for row in rows]
        table = np.array(padded).reshape(states, actions, width, 3)
        return cls(
            probabilities=table[..., 0].copy(),
            next_states=table[..., 1].astype(np.int64),
            rewards=table[..., 2].copy(),
            start=np.bincount(starts, minlength=states) / len(starts),
            terminal=np.isin(np.arange(states), terminal),
            map_shape=map_shape or (1, states),
        )

    def transition_matrix(self) -> NDArray[np.float64]:
        """Return P(next state | state, action), [states, actions, states]."""
        states, actions, _ = self.probabilities.shape
        matrix = np.zeros((states, actions, states))
        state, action, _ = np.indices(self.probabilities.shape)
        np.add.at(matrix, (state, action, self.next_states), self.probabilities)
        return matrix

    def mean_rewards(self) -> NDArray[np.float64]:
        """Return the expected reward, [states, actions]."""
        return (self.probabilities * self.rewards).sum(axis=-1)

    def source(self, labels: tuple[str, str], max_steps: int | None = None) -> Source:
        states, actions, _ = self.probabilities.shape
        count = self.map_shape[0] * self.map_shape[1]
        info = TaskInfo(
            spaces.Discrete(states),
            spaces.Discrete(actions),
            Cells(count, lambda observations, _: observations % count, self.map_shape, labels),
            episodic=bool(self.terminal.any()),
            max_steps=max_steps,
            info_keys=("success",),
            mdp=self,
        )
        return Source(info, lambda seeds, render: FiniteEnv(self, seeds))


class FiniteEnv(ArrayEnv):
    """The observation is the state's number. Success is earning the largest reward there is."""

    def __init__(self, mdp: FiniteMDP, seeds: Sequence[int]) -> None:
        self._mdp = mdp
        _, self._actions, self._outcomes = mdp.probabilities.shape
        cumulative = mdp.probabilities.cumsum(axis=-1).reshape(-1, self._outcomes)
        self._thresholds = list(np.ascontiguousarray(cumulative.T[:-1]))
        self._rewards = mdp.rewards.astype(np.float32)
        self._best_reward = self._rewards.max()
        self._noise = StepNoise(seeds, stream=1)
        self._shown = 0
        super().__init__(seeds, None)

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return self._mdp.start.cumsum()[:-1].searchsorted(draws, side="right")

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        outcome = pair = self.state[0] * self._actions + actions
        if self._thresholds:
            draws = self._noise.draw()[0]
            outcome = pair * self._outcomes
            for threshold in self._thresholds:
                outcome += draws >= threshold.take(pair)
        self.state[0] = arrived = self._mdp.next_states.take(outcome)
        return self._rewards.take(outcome), self._mdp.terminal.take(arrived)

    def observe(self) -> NDArray[Any]:
        return self.state[0].copy()

    def infos(self, rewards: NDArray[Any], terminated: NDArray[np.bool_]) -> dict[str, Any]:
        return {"success": rewards == self._best_reward}

    def get_state(self, envs: slice) -> dict[str, Any]:
        return super().get_state(envs) | {"noise": self._noise.get_state(envs)}

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        super().set_state(envs, state)
        self._noise.set_state(envs, state["noise"])

    def render(self) -> NDArray[np.uint8]:
        paying = (self._mdp.rewards == self._mdp.rewards.max()).any(axis=(1, 2))
        if not self._mdp.terminal[self.state[0, 0]]:  # the end has no square of its own
            self._shown = self.state[0, 0]
        return drawing.states(self._mdp.map_shape, self._shown, np.flatnonzero(paying))


def river_swim() -> Source:
    """Action 0 swims upstream, towards 10,000 in state 5; action 1 drifts to 5 in state 0."""

    def rule(state: int, action: int) -> list[Outcome]:
        if action == 1:
            return [(1, state - 1, 0)] if state else [(1, 0, 5)]
        if state == 0:
            return [(0.3, 1, 0), (0.7, 0, 0)]
        if state == 5:
            return [(0.3, 5, 10_000), (0.7, 4, 0)]
        return [(0.3, state + 1, 0), (0.6, state, 0), (0.1, state - 1, 0)]

    return FiniteMDP.from_rule(rule, 6, 2, starts=[1, 2]).source(("state", ""))


def six_arms() -> Source:
    """From the hub, state 0, the harder a room is to enter the more it pays to stay in."""
    entry = (1, 0.15, 0.10, 0.05, 0.03, 0.01)
    pay = (50, 133, 300, 800, 1666, 6000)

    def rule(state: int, action: int) -> list[Outcome]:
        if state == 0:
            return [(entry[action], action + 1, 0), (1 - entry[action], 0, 0)]
        stays = action != 4 if state == 1 else action == state - 1
        return [(1, state, pay[state - 1]) if stays else (1, 0, 0)]

    return FiniteMDP.from_rule(rule, 7, 6, starts=[0]).source(("state", ""))


def chain(
    length: Annotated[int, Field(ge=2, le=10_000)] = 5,
    slip: Annotated[float, Field(ge=0, lt=1)] = 0.2,
) -> Source:
    """Action 0 moves on, for 10 in the last state; action 1 returns for 2. A slip swaps them."""

    def rule(state: int, action: int) -> list[Outcome]:
        effects = [(state, 10) if state == length - 1 else (state + 1, 0), (0, 2)]
        return [(1 - slip, *effects[action]), (slip, *effects[1 - action])]

    source = FiniteMDP.from_rule(rule, length, 2, starts=[0]).source(("state", ""))
    # Other chains have other optima: from length 7, the best policy earns less than this.
    solved = 2.6 if (length, slip) == (5, 0.2) else None
    return replace(source, info=replace(source.info, solved_per_step=solved))


def deep_sea(
    size: Annotated[int, Field(ge=2, le=200)] = 10,
    mapping_seed: Annotated[int, Field(ge=0, lt=2**32)] = 42,
) -> Source:
    """bsuite's DeepSea. State `row * size + column`; state `size**2` ends the episode."""
    rightward = np.random.RandomState(mapping_seed).binomial(1, 0.5, [size, size]).ravel().tolist()
    end = size * size

    def rule(state: int, action: int) -> list[Outcome]:
        row, column = divmod(state, size)
        right = action == rightward[state]
        reward = (state == end - 1) - 0.01 / size if right else 0.0
        column = min(column + 1, size - 1) if right else max(column - 1, 0)
        return [(1, min((row + 1) * size + column, end), reward)]

    mdp = FiniteMDP.from_rule(rule, end + 1, 2, [0], terminal=[end], map_shape=(size, size))
    return mdp.source(("column", "depth"), max_steps=size)
