"""The base of every bonus, ours and the user's."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from exploration_modules.bonuses.modifiers import BonusSettings, Modifiers
from exploration_modules.bonuses.state import Stateful
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.transitions import Transitions
from exploration_modules.seeding import derive_seeds
from exploration_modules.spaces import leaf_spaces

_PRICING = re.compile(r"(first_|second_)*(scale|function|schedule|schedule_end|schedule_steps)")
"""Settings that say what novelty pays. Saved state means the same whatever they are."""


class Bonus(Stateful):
    """An intrinsic reward. A subclass writes `setup`, `reward` and `learn`.

    It gets the rest from here: sweepable settings, the masking of invalid steps, the modifiers,
    and the saving of whatever it keeps in attributes. Randomness must come from `self.rng`.
    """

    class Settings(BonusSettings):
        """Subclass this to add settings; they arrive as `self.settings`."""

    version: ClassVar[int] = 1
    """Raised when behaviour changes, so that stored runs are not mistaken for new ones."""
    unsaved = ("device", "total_steps")

    def __init__(
        self,
        settings: Any,
        observation_space: Space[Any],
        action_space: Space[Any],
        *,
        seed: int = 0,
        total_steps: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.check(settings, observation_space, action_space)
        self.settings = settings
        self.observation_space = observation_space
        self.action_space = action_space
        self.total_steps = total_steps
        self.device = device
        self.rng = np.random.default_rng(derive_seeds(seed, "bonus", 4))
        self.steps_seen = 0
        """How many steps were learned from before the current batch."""
        self._open_episodes: dict[Hashable, int] = {}
        self._first_unused_episode = 0
        if isinstance(settings, BonusSettings):
            self._modifiers = Modifiers(settings, observation_space, total_steps)
        self.setup()

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise ValueError, with the reason, if the bonus cannot work on these spaces."""
        leaf_spaces(observation_space)

    def setup(self) -> None:
        """Create the bonus's tables and networks, as attributes."""

    def reward(self, steps: Steps) -> ArrayLike:
        """Return the unscaled bonus of each step, [steps], and change nothing."""
        raise NotImplementedError(f"{type(self).__name__} must define reward(self, steps)")

    def learn(self, steps: Steps) -> None:
        """Learn from steps that `reward` has just been asked about."""

    def pay(self, steps: Steps, learn: bool) -> ArrayLike:
        """Do `reward`, then `learn` if asked. Override this instead where the two share work."""
        rewards: Any = self.reward(steps)
        if hasattr(rewards, "detach"):  # a torch tensor
            rewards = rewards.detach().cpu().numpy()
        rewards = np.array(rewards, dtype=np.float64)
        if learn:
            self.learn(steps)
        return rewards

    def diagnostics(self) -> dict[str, float]:
        """Return figures that show whether the bonus is working, to log with the run."""
        return {}

    @contextmanager
    def torch_rng(self) -> Iterator[None]:
        """Let torch's CPU generator follow `self.rng` inside the block, as for `nn.Linear(...)`."""
        import torch

        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**63)))
            yield

    def observe(self, batch: Transitions) -> NDArray[np.float64]:
        """Learn from a batch, and return the rewards paid for it, [time, envs]."""
        return self._rewards(batch, learn=True)

    def score(self, batch: Transitions) -> NDArray[np.float64]:
        """Return what `observe` would pay, with `normalise` frozen, and change nothing."""
        return self._rewards(batch, learn=False)

    def end_episodes(self) -> None:
        """Treat every open episode as finished, as when the environments are restarted."""
        self._open_episodes = {}

    def state_dict(self) -> dict[str, Any]:
        """Return a snapshot of everything learned and drawn, which shares nothing with us."""
        return {
            "format": 1,
            "kind": self._kind(),
            "settings": self.settings.model_dump(),
            "state": super().state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a snapshot of a bonus like this one, whatever its seed and its pricing."""
        if state.get("format") != 1 or state.get("kind") != self._kind():
            raise ValueError(f"cannot load the state of {state.get('kind')} into {self._kind()}")
        ours = self.settings.model_dump()
        for name, saved in state.get("settings", {}).items():
            if ours.get(name, saved) != saved and not _PRICING.fullmatch(name):
                raise ValueError(
                    f"cannot load a state saved with {name}={saved!r} "
                    f"into a bonus with {name}={ours[name]!r}"
                )
        super().load_state_dict(state["state"])

    def _kind(self) -> str:
        return f"{type(self).__name__} version {self.version}"

    def _rewards(self, batch: Transitions, learn: bool) -> NDArray[np.float64]:
        steps = Steps(batch, self._open_episodes, self._first_unused_episode)
        if not len(steps):
            return np.zeros(steps.shape)
        rewards = self._modified(steps, learn)
        if learn:
            self._open_episodes = steps.open_episodes
            self._first_unused_episode = steps.first_unused
        return steps.scatter(rewards)

    def _modified(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        rewards = np.asarray(self.pay(steps, learn), dtype=np.float64)
        name = type(self).__name__
        if rewards.shape != (len(steps),):
            raise ValueError(
                f"{name} must return one reward per step, shape ({len(steps)},), "
                f"but returned shape {rewards.shape}"
            )
        if not np.isfinite(rewards).all():
            raise ValueError(f"{name} returned a reward that is NaN or infinite")
        rewards = self._modifiers(rewards, steps, self.steps_seen, learn)
        if learn:
            self.steps_seen += len(steps)
        return rewards
