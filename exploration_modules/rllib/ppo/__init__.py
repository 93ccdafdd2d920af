"""The fast PPO. Its settings import neither torch nor Ray, so the rest loads on first use."""

from typing import Any

__all__ = ["FastPPO", "FastPPOConfig"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from exploration_modules.rllib.ppo import algorithm

    return getattr(algorithm, name)
