"""Turns one run's rollouts into updates of its networks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.normalisers import Moments
from exploration_modules.rllib.ppo.networks import Update
from exploration_modules.rllib.ppo.objective import ADVANTAGE, RETURNS, advantages, discounted_sums
from exploration_modules.rllib.ppo.policy import Policies
from exploration_modules.rllib.ppo.sampler import Rollout
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.seeding import derive_seeds


class Learner:
    """Owns what is one run's alone: its settings, random numbers and normalisers."""

    def __init__(self, index: int, seed: int, settings: PPOSettings, policies: Policies) -> None:
        self._index, self._settings, self._policies = index, settings, policies
        weights_rng = np.random.default_rng(derive_seeds(seed, "weights", 4))
        value_gain = 1 if settings.value_init == "random" else 0
        weights = policies.architecture.initial_weights(weights_rng, value_gain)
        policies.networks.set_state(index, {"weights": weights})
        self.rng = np.random.default_rng(derive_seeds(seed, "agent", 4))
        self._normalised = policies.scaling.normalised(settings.normalise_observations)
        self._inputs = Moments()
        self._returns = Moments()
        self._discounted = np.zeros(settings.num_envs)

    def _publish_normaliser(self) -> None:
        seen = self._inputs
        which = self._normalised & bool(seen.count)
        self._policies.scaling.normalise(self._index, which, seen.mean, seen.variance)

    def plan(
        self,
        inputs: NDArray[Any],
        rollout: Rollout,
        valid: NDArray[np.bool_],
        bonuses: NDArray[Any] | None,
        progress: float,
    ) -> Update | None:
        """Return the update from the valid steps. `progress` is the share of the budget spent."""
        settings, taken = self._settings, np.flatnonzero(valid)
        if not taken.size:
            return None
        samples = self._samples(rollout, valid, bonuses).reshape(valid.size, -1).take(taken, 0)
        if settings.normalise_advantages and taken.size > 1:
            centred = samples[:, ADVANTAGE] - samples[:, ADVANTAGE].mean(dtype=np.float64)
            samples[:, ADVANTAGE] = centred / (np.sqrt(np.square(centred).mean()) + 1e-8)
        parts = -(-taken.size // settings.minibatch)
        lr = settings.lr * (1 - progress) if settings.anneal_lr else settings.lr
        return Update(
            inputs=inputs,
            rows=rollout.rows.take(taken),
            samples=samples,
            order=np.concatenate(
                [self.rng.permutation(taken.size) for _ in range(settings.epochs)]
            ),
            bounds=np.arange(settings.epochs * parts + 1) * taken.size // parts,
            coefficients=(settings.clip, settings.entropy, settings.value_weight),
            rates=(lr, settings.adam_epsilon, settings.max_grad_norm),
        )

    def learn(self, update: Update, rollout: Rollout, valid: NDArray[np.bool_]) -> None:
        """Take the update's gradient steps, or raise FloatingPointError."""
        if not self._policies.networks.train(self._index, update):
            raise FloatingPointError(_blame(update, rollout))
        # Only now, so that the update saw the inputs that the policy acted on.
        if self._normalised.any():
            flat = self._policies.scaling.flatten(rollout.observations)
            self._inputs.update(np.asfortranarray(flat.compress(valid.ravel(), 0), np.float64))
            self._publish_normaliser()

    def _samples(
        self, rollout: Rollout, valid: NDArray[np.bool_], bonuses: NDArray[Any] | None
    ) -> NDArray[np.float32]:
        """Fill in the returns of both streams, and the sum of their advantages."""
        settings, samples, never = self._settings, rollout.samples, np.zeros_like(valid)
        rewards = rollout.rewards
        if settings.clip_rewards:
            rewards = np.clip(rewards, -1, 1)
        rewards = rewards.astype(np.float32, copy=False)
        unit = (
            self._reward_unit(rewards, rollout.filler, valid) if settings.normalise_rewards else 1
        )
        episodic = (rollout.terminated, rollout.dones, valid, never)
        streams = [(rewards, episodic, settings.gamma)]
        if bonuses is not None:
            ends = episodic if settings.bonus_episodic else (never, never, valid, rollout.filler)
            streams.append((bonuses, ends, settings.bonus_gamma))
        for head, (paid, ends, gamma) in enumerate(streams):
            values = rollout.values[head]
            scaled = np.divide(paid, unit, dtype=np.float32)
            gains = advantages(scaled, values, *ends, gamma, settings.gae_lambda)
            samples[..., ADVANTAGE] += gains
            samples[..., RETURNS + head] = gains + values[:-1]
        return samples

    def _reward_unit(
        self, rewards: NDArray[Any], filler: NDArray[Any], valid: NDArray[Any]
    ) -> float:
        sums = discounted_sums(rewards, filler, self._settings.gamma, self._discounted)
        spread = float(self._returns.update(sums[valid]).variance) ** 0.5
        return max(spread, self._settings.min_reward_spread)  # a sparse reward has almost none

    def restart_episodes(self) -> None:
        self._discounted[:] = 0

    def get_state(self) -> dict[str, Any]:
        own = {
            "rng": self.rng.bit_generator.state,
            "inputs": self._inputs.state_dict(),
            "returns": self._returns.state_dict(),
            "discounted": self._discounted.copy(),
        }
        return own | self._policies.networks.get_state(self._index)

    def set_state(self, state: dict[str, Any]) -> None:
        self._policies.networks.set_state(self._index, state)
        self.rng.bit_generator.state = state["rng"]
        self._inputs.load_state_dict(state["inputs"])
        self._returns.load_state_dict(state["returns"])
        self._discounted = state["discounted"].copy()
        self._publish_normaliser()


def _blame(update: Update, rollout: Rollout) -> str:
    if not np.isfinite(rollout.rewards).all():
        return "the task gave a reward that is not finite"
    if not np.isfinite(update.inputs[rollout.rows]).all():
        return "the task gave an observation that is not finite"
    return "the gradient is not finite; lower lr, the bonus's scale or the size of the rewards"
