"""The fast PPO's settings."""

from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from exploration_modules.tasks.base import TaskInfo
from exploration_modules.training import AgentSettings

NetworkKind = Literal["mlp", "grid", "pixels"]

_SHAPE = ("num_envs", "rollout", "hidden", "network", "activation", "compile")
_PACK_BYTES = 256 * 2**20
_RUN_BYTES = 32 * 2**30
_PACK_ENVS = 512


class PPOSettings(AgentSettings):
    """Proximal policy optimisation (Schulman et al. 2017), with a second value head for a bonus."""

    pack: ClassVar[str] = "exploration_modules.rllib.ppo.pack:PPOPack"

    num_envs: int = Field(16, ge=1, le=4096)
    """Environments per run. More give more varied batches and fewer updates per step."""
    rollout: int = Field(128, ge=1, le=65536)
    """Steps of each environment between updates. Longer rollouts carry credit further back."""
    epochs: int = Field(4, ge=1, le=1000)
    """Passes over each rollout. More learn more per step and cost more time; usually 3 to 10."""
    minibatch: int = Field(256, ge=1)
    """Most steps per gradient step. A rollout is split into equal parts no larger than this."""
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field(
        (64, 64), min_length=1, max_length=16
    )
    """Widths of the dense layers, which follow the convolutions if there are any."""
    network: Literal["auto", "mlp", "conv"] = "auto"
    """`mlp`: separate policy and value networks. `conv`: one convolutional trunk for both, for
    images and for grids of codes such as MiniGrid's. `auto`: `conv` wherever it fits."""
    activation: Literal["auto", "tanh", "relu"] = "auto"
    """`auto` is tanh in an MLP and ReLU in a convolutional network."""
    value_init: Literal["random", "zero"] = "random"
    """The task's first value estimates. `random` is standard: until a reward comes, their noise
    moves the policy, which may explore or collapse. With `zero`, only a bonus moves it."""
    lr: float = Field(1e-3, gt=0)
    """Adam's learning rate; usually 1e-4 to 3e-3, lower for larger networks."""
    anneal_lr: bool = False
    """Lower the learning rate linearly to 0 at the end of the run."""
    adam_epsilon: float = Field(1e-5, gt=0)
    """Added to the denominator of Adam's step. Larger values damp small, noisy gradients."""
    max_grad_norm: float = Field(0.5, gt=0)
    """A network's gradient is scaled down to this length if it is longer."""
    gamma: float = Field(0.99, ge=0, le=1)
    """Discount of the task's reward. The agent looks about 1 / (1 - gamma) steps ahead."""
    bonus_gamma: float = Field(0.99, ge=0, le=1)
    """Discount of the bonus, which has a value head of its own."""
    bonus_episodic: bool = True
    """Whether the bonus's return ends with the episode. If false it runs on into the next, as in
    Burda et al. 2018, and ending an episode costs no future bonus."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """Weight of observed rewards against value estimates: higher is less biased and noisier."""
    clip: float = Field(0.2, gt=0)
    """How far from 1 an action's probability ratio may move in an update; usually 0.1 to 0.3."""
    entropy: float = Field(0.01, ge=0)
    """Weight of the policy's entropy. Higher keeps it random for longer; usually 0 to 0.02."""
    value_weight: float = Field(0.5, ge=0)
    """Weight of the value loss, which is half the squared error of each head."""
    normalise_observations: Literal["unbounded", "all", "none"] = "unbounded"
    """Which of an MLP's inputs get a running mean and spread. The bonus sees raw observations."""
    clip_rewards: bool = False
    """Clip the task's reward to [-1, 1], for learning only, as is usual on Atari."""
    normalise_rewards: bool = True
    """Learn from rewards divided by the running spread of the task's discounted return. The
    bonus is divided too, so its scale stays in the task's units."""
    min_reward_spread: float = Field(1.0, gt=0)
    """The least that `normalise_rewards` divides by. At 1 it only ever scales rewards down; at 0.1
    it also makes a rare reward up to 10 times larger, much as Stable-Baselines3 does."""
    normalise_advantages: bool = True
    """Give each rollout's advantages mean 0 and spread 1."""
    compile: bool = True
    """Run small networks in compiled CPU kernels. If false, they run in eager torch on the
    pack's device, as networks for images always do. Both compute in float32."""

    def network_kind(self, space: Space[Any]) -> NetworkKind:
        """Return which network reads this observation space."""
        if self.network != "mlp" and isinstance(space, spaces.Box) and len(space.shape) >= 2:
            sides = sorted(space.shape)[-2:]
            if space.dtype == np.uint8 and len(space.shape) <= 3 and sides[0] >= 36:
                return "pixels"
            codes = (
                np.issubdtype(space.dtype, np.integer)
                and space.low.min() >= 0
                and space.high.max() < 64
            )
            if codes and len(space.shape) == 3 and space.shape[2] <= 8 and sides[1] <= 32:
                return "grid"
        if self.network == "conv":
            raise ValueError(
                "network: conv needs a uint8 image of at least 36x36, or a grid [rows, columns, "
                f"channels] of codes below 64, but the observations are {space}; use network: mlp"
            )
        return "mlp"

    def check(self, task: TaskInfo, bonus: str) -> None:
        supported = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
        if not isinstance(task.action_space, supported):
            raise ValueError(
                "ppo needs Discrete, MultiDiscrete, MultiBinary or Box actions, "
                f"but the task's are {task.action_space}"
            )
        if (needed := self._run_bytes(task)) > _RUN_BYTES:
            raise ValueError(
                f"a run would need about {needed / 2**30:.0f} GiB, over the limit of "
                f"{_RUN_BYTES // 2**30}; lower num_envs, rollout, epochs or hidden"
            )

    def _run_bytes(self, task: TaskInfo) -> int:
        space, steps = task.observation_space, self.num_envs * self.rollout
        kind, inputs = self.network_kind(space), int(spaces.flatdim(space))
        stored = 1 if isinstance(space, spaces.Discrete) else inputs
        weights = 2 * int(np.dot((inputs, *self.hidden[:-1]), self.hidden))
        step_bytes = (4 if kind == "pixels" else 12) * stored + 16 * self.epochs + 128
        return steps * step_bytes + 12 * weights + task.env_bytes * self.num_envs

    def shape(self) -> Hashable:
        return tuple(getattr(self, name) for name in _SHAPE)

    def pack_limit(self, task: TaskInfo) -> int:
        if self.network_kind(task.observation_space) == "pixels":
            return 1
        return max(1, min(_PACK_BYTES // self._run_bytes(task), _PACK_ENVS // self.num_envs, 32))
