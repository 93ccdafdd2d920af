"""RLlib's episode chunks as one batch of arrays, and the bonus back into copies of the chunks."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.env.utils.infinite_lookback_buffer import InfiniteLookbackBuffer

from exploration_modules.bonuses import Transitions
from exploration_modules.rllib.stock.runners import RAW_OBSERVATION, SOURCE
from exploration_modules.spaces import map_arrays


class Columns:
    """Gives every environment of every runner a lasting number, for a bonus's episodic memory."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[int, int], int] = {}
        self.unfinished: set[tuple[int, int]] = set()

    def number(self, chunk: SingleAgentEpisode) -> int:
        """Return the number of the chunk's environment. Chunks must come in the order made."""
        source = chunk.custom_data[SOURCE]
        # An episode dropped by a restart or a restore never ends: leave its memory behind.
        dropped = chunk.t_started == 0 and source in self.unfinished
        if dropped or source not in self.numbers:
            self.numbers[source] = max(self.numbers.values(), default=-1) + 1
        if chunk.is_done:
            self.unfinished.discard(source)
        else:
            self.unfinished.add(source)
        return self.numbers[source]


class Layout:
    """Lays chunks out as [time, envs]: a column for each environment, its chunks end to end."""

    def __init__(self, chunks: Sequence[SingleAgentEpisode], columns: Columns) -> None:
        self._chunks = chunks
        numbers = [columns.number(chunk) for chunk in chunks]
        # Sorted, so that the order in which runners answer cannot change who is paid what.
        keys = sorted({(c.custom_data[SOURCE], n) for c, n in zip(chunks, numbers, strict=True)})
        column_of = {number: column for column, (_, number) in enumerate(keys)}
        self._env_ids = np.array(list(column_of))
        heights = [0] * len(keys)
        self._places = []
        for chunk, number in zip(chunks, numbers, strict=True):
            column = column_of[number]
            self._places.append((slice(heights[column], heights[column] + len(chunk)), column))
            heights[column] += len(chunk)
        self._valid = np.arange(max(heights))[:, None] < np.array(heights)

    def transitions(self, env_actions: Callable[[Any], Any]) -> Transitions:
        """Return the batch. `env_actions` maps the policy's actions to those that the env got."""
        dones, truncated = np.zeros_like(self._valid), np.zeros_like(self._valid)
        for chunk, (times, column) in zip(self._chunks, self._places, strict=True):
            dones[times.stop - 1, column] = chunk.is_done
            truncated[times.stop - 1, column] = chunk.is_truncated and not chunk.is_terminated
        states = [_observations(chunk) for chunk in self._chunks]
        actions = [_arrays(chunk.actions) for chunk in self._chunks]
        return Transitions(
            observations=self.spread(states, slice(None, -1)),
            actions=env_actions(self.spread(actions)),
            next_observations=self.spread(states, slice(1, None)),
            dones=dones,
            valid=self._valid,
            truncated=truncated,
            env_ids=self._env_ids,
            infos=_Infos(self._chunks, self),
        )

    def spread(self, values: Sequence[Any], rows: slice = slice(None)) -> Any:
        """Turn an array for each chunk, or nested ones, into [time, envs, ...]."""

        def spread_leaf(*parts: NDArray[Any]) -> NDArray[Any]:
            laid_out = np.empty(self._valid.shape + parts[0].shape[1:], parts[0].dtype)
            laid_out[~self._valid] = parts[0][0]  # zeros may lie outside the space
            for part, place in zip(parts, self._places, strict=True):
                laid_out[place] = part[rows]
            return laid_out

        return map_arrays(spread_leaf, *values)

    def with_rewards_added(self, bonuses: NDArray[Any]) -> list[SingleAgentEpisode]:
        """Return copies of the chunks: a local runner still sums the originals into its returns."""
        copies = []
        for chunk, place in zip(self._chunks, self._places, strict=True):
            rewards = np.array(chunk.rewards.data)
            rewards = rewards.astype(np.promote_types(rewards.dtype, np.float32), copy=False)
            rewards[chunk.rewards.lookback :] += bonuses[place]
            paid = copy.copy(chunk)
            paid.rewards = InfiniteLookbackBuffer(
                rewards if chunk.rewards.finalized else list(rewards), chunk.rewards.lookback
            )
            if RAW_OBSERVATION in chunk.infos.data[-1]:  # or replay would hold each state twice
                infos = [_without_raw_observation(info) for info in chunk.infos.data]
                paid.infos = InfiniteLookbackBuffer(infos, chunk.infos.lookback)
            copies.append(paid)
        return copies


class _Infos(Mapping[str, NDArray[Any]]):
    """The keys that every step has. Each becomes an array only if the bonus asks for it."""

    def __init__(self, chunks: Sequence[SingleAgentEpisode], layout: Layout) -> None:
        self._infos = [chunk.infos.data[chunk.infos.lookback + 1 :] for chunk in chunks]
        self._layout = layout

    def __getitem__(self, key: str) -> NDArray[Any]:
        values = [np.array([info[key] for info in infos]) for infos in self._infos]
        # One episode's first value may be an int where the others are floats.
        dtype = np.result_type(*{part.dtype for part in values})
        return self._layout.spread([part.astype(dtype, copy=False) for part in values])

    def __iter__(self) -> Iterator[str]:
        for key in _without_raw_observation(self._infos[0][0]):
            if all(key in info for infos in self._infos for info in infos):
                yield key

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _without_raw_observation(info: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in info.items() if key != RAW_OBSERVATION}


def _observations(chunk: SingleAgentEpisode) -> Any:
    if RAW_OBSERVATION not in chunk.infos.data[-1]:
        return _arrays(chunk.observations)
    return _stack([info[RAW_OBSERVATION] for info in chunk.infos.data[chunk.infos.lookback :]])


def _arrays(buffer: InfiniteLookbackBuffer) -> Any:
    if buffer.finalized:
        return map_arrays(lambda part: part[buffer.lookback :], buffer.data)
    return _stack(buffer.data[buffer.lookback :])


def _stack(items: Sequence[Any]) -> Any:
    return map_arrays(lambda *parts: np.array(parts), *items)
