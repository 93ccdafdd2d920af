"""The settings of RLlib's own PPO, DQN and SAC as agents of a sweep."""

from typing import ClassVar, Self

from gymnasium.spaces import Box, Discrete, MultiDiscrete, flatdim
from pydantic import Field, PositiveInt, model_validator

from exploration_modules.tasks.base import TaskInfo
from exploration_modules.training import AgentSettings

_REPLAY_GB = 4


class StockSettings(AgentSettings):
    """What RLlib's three algorithms share."""

    pack: ClassVar[str] = "exploration_modules.rllib.stock.pack:StockPack"

    num_envs: int = Field(16, ge=1)
    """Environments stepped together."""
    rollout: int = Field(128, ge=1)
    """Steps of each environment between two rounds of learning."""
    minibatch: int = Field(256, ge=2)
    """Steps in one gradient update."""
    hidden: tuple[PositiveInt, ...] = Field((64, 64), min_length=1)
    """Widths of the hidden layers. PPO and DQN put convolutions before them on large images."""
    lr: float = Field(1e-3, gt=0)
    """Adam's learning rate."""
    gamma: float = Field(0.99, ge=0, le=1)
    """The discount, of task reward and bonus alike."""


class StockPPOSettings(StockSettings):
    """RLlib's PPO, without its KL penalty and its clamp on the value error."""

    epochs: int = Field(4, ge=1)
    """Passes over each rollout."""
    entropy: float = Field(0.01, ge=0)
    """Weight of the policy's entropy in the loss."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """Lower values trust the critic more, higher ones the rewards seen."""
    clip: float = Field(0.2, gt=0)
    """How far an action's probability ratio may move from 1 on one rollout."""
    value_weight: float = Field(0.5, ge=0)
    """Weight of the critic's error in the loss."""
    max_grad_norm: float = Field(0.5, gt=0)
    """Gradients are scaled down to this norm."""

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch > self.num_envs * self.rollout:
            raise ValueError(
                f"minibatch ({self.minibatch}) exceeds num_envs * rollout "
                f"({self.num_envs * self.rollout})"
            )
        return self

    def check(self, task: TaskInfo, bonus: str) -> None:
        space = task.action_space
        if not (isinstance(space, Discrete | MultiDiscrete) or _is_vector(space)):
            raise ValueError(
                f"rllib-ppo needs Discrete, MultiDiscrete or bounded 1-D Box actions, not {space}"
            )


class ReplaySettings(StockSettings):
    """What DQN and SAC share. A step keeps the bonus that it earned when it was taken."""

    num_envs: int = Field(8, ge=1)
    """Environments stepped together."""
    rollout: int = Field(4, ge=1)
    """Steps of each environment between two rounds of learning."""
    minibatch: int = Field(64, ge=2)
    """Steps replayed in one gradient update."""
    updates: int = Field(1, ge=1)
    """Gradient updates in each round of learning."""
    buffer: int = Field(50_000, ge=1000)
    """Steps that the replay buffer holds. A smaller one forgets outdated bonuses sooner."""
    warmup: int = Field(1000, ge=0)
    """Steps taken before learning starts."""
    n_step: int = Field(1, ge=1)
    """Rewards summed before bootstrapping; at most `rollout`."""

    @model_validator(mode="after")
    def _n_step_fits(self) -> Self:
        if self.n_step > self.rollout:
            raise ValueError(f"n_step ({self.n_step}) exceeds rollout ({self.rollout})")
        return self

    def check(self, task: TaskInfo, bonus: str) -> None:
        fits = _REPLAY_GB * 10**9 // (4 * flatdim(task.observation_space))
        if self.buffer > fits:
            raise ValueError(
                f"RLlib replays observations as floats, so a buffer of {self.buffer} would take "
                f"over {_REPLAY_GB} GB on this task; set buffer to {fits} or less"
            )


class StockDQNSettings(ReplaySettings):
    """RLlib's double, dueling DQN with uniform replay."""

    epsilon: float = Field(0.05, ge=0, le=1)
    """The chance of a random action, once it has fallen from 1."""
    epsilon_steps: int = Field(10_000, ge=1)
    """Steps over which that chance falls."""
    target_every: int = Field(500, ge=1)
    """Steps between copies to the target network."""

    def check(self, task: TaskInfo, bonus: str) -> None:
        if not isinstance(task.action_space, Discrete):
            raise ValueError(
                f"rllib-dqn needs Discrete actions, not {task.action_space}; "
                "try rllib-sac or rllib-ppo"
            )
        super().check(task, bonus)


class StockSACSettings(ReplaySettings):
    """RLlib's SAC with uniform replay."""

    temperature: float = Field(0.1, gt=0)
    """The first weight of the policy's entropy, in reward units; it is then tuned."""
    tau: float = Field(0.02, gt=0, le=1)
    """How far the target network moves toward the critic with each update."""

    def check(self, task: TaskInfo, bonus: str) -> None:
        if not _is_vector(task.action_space):
            raise ValueError(
                f"rllib-sac needs bounded 1-D Box actions, not {task.action_space}; "
                "try rllib-dqn or rllib-ppo"
            )
        super().check(task, bonus)


def _is_vector(space: object) -> bool:
    return isinstance(space, Box) and len(space.shape) == 1 and space.is_bounded()
