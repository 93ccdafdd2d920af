"""The settings that each family of tasks brings. docs/tasks.md says which were measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Table = Mapping[str, Mapping[str, Any]]

_COUNTS = ("count", "simhash", "pseudo-count")
_FADING = ("rnd", "next-state", "icm", "disagreement", "noveld")
_LASTING = ("ride", "e3b", "re3", "ngu")


@dataclass(frozen=True)
class Defaults:
    """Settings by algorithm and by bonus, over their own defaults."""

    agent: Table = field(default_factory=dict)
    bonus: Table = field(default_factory=dict)


def _each(names: tuple[str, ...], **settings: Any) -> dict[str, Mapping[str, Any]]:
    return dict.fromkeys(names, settings)


def _scaled(count_scale: float) -> dict[str, Mapping[str, Any]]:
    """Return scales for every bonus, in the proportions of their own defaults."""
    fading = _each(_FADING, scale=10 * count_scale) | {"rnd": {"scale": 30 * count_scale}}
    return _each(_COUNTS + _LASTING, scale=count_scale) | fading


GENERAL = Defaults()
"""The algorithms' and bonuses' own defaults, which suit small tasks that pay about 1."""

DENSE_CAR = Defaults(bonus=_scaled(1))
SWINGUP = Defaults(bonus={"count": {"bins": 8}})
RIVER_SWIM = Defaults(bonus=_scaled(1000))
SIX_ARMS = Defaults(bonus=_scaled(30_000))
CHAIN = Defaults(bonus=_scaled(10))
POINT_MAZE = Defaults(bonus=_scaled(0.01) | {"count": {"scale": 0.01, "bins": 8}})

# Success pays under 1 and ends the episode, so a bonus of more than about 0.005 a step makes the
# agent avoid it. The other bonuses' scales keep what they pay a random policy near the count's.
# Random first values would steer the baseline away from rewards that random play does find.
MINIGRID = Defaults(
    agent={"ppo": {"hidden": [128], "value_init": "zero"}},
    bonus=_each(_COUNTS, scale=0.003, gate="first-visit")
    | {"simhash": {"scale": 0.003, "gate": "first-visit", "bits": 64}}
    | _each(_FADING, scale=0.1)
    | _each(_LASTING, scale=0.03),
)

# PPO and RND follow Burda et al. (2018) for 32 environments, whose advantage of 2 parts task to 1
# part bonus is a scale of 0.5. The counts' scale is that of Bellemare et al. (2016) for A3C.
ATARI = Defaults(
    agent={
        "ppo": {
            "num_envs": 32,
            "minibatch": 1024,
            "hidden": [512],
            "lr": 1e-4,
            "gamma": 0.999,
            "bonus_episodic": False,
            "clip": 0.1,
            "entropy": 0.001,
            "clip_rewards": True,
            "normalise_rewards": False,
        },
        "rllib-ppo": {"hidden": [512], "lr": 1e-4, "clip": 0.1, "entropy": 0.001},
        "rllib-dqn": {"hidden": [512], "lr": 1e-4, "buffer": 30_000},
    },
    bonus=_each(_COUNTS, scale=0.01)
    | {"simhash": {"scale": 0.01, "bits": 256}}
    | _each(_FADING, scale=0.5, hidden=512, features=512, lr=1e-4),
)
