"""Exploration bonuses, sparse-reward tasks and the agents that train on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exploration_modules.bonuses import Bonus, Transitions, make_bonus
    from exploration_modules.rllib.callback import ExplorationCallback, with_bonus
    from exploration_modules.rllib.ppo import FastPPOConfig

__all__ = [
    "Bonus",
    "ExplorationCallback",
    "FastPPOConfig",
    "Transitions",
    "make_bonus",
    "with_bonus",
]

# Loaded on first use, so that a bonus never pulls in Ray.
_HOMES = {
    "Bonus": "bonuses",
    "Transitions": "bonuses",
    "make_bonus": "bonuses",
    "ExplorationCallback": "rllib.callback",
    "with_bonus": "rllib.callback",
    "FastPPOConfig": "rllib.ppo",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
