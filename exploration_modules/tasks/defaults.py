"""The settings that each family of tasks brings. docs/tasks.md says which were measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Table = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Defaults:
    agent: Table = field(default_factory=dict)
    bonus: Table = field(default_factory=dict)


MOUNTAIN_CAR = Defaults()
CONTINUOUS_CAR = Defaults()
CART_POLE = Defaults()
SWINGUP = Defaults()
DEEP_SEA = Defaults()
CONTINUING = Defaults()
POINT_MAZE = Defaults()
MINIGRID = Defaults()
ATARI = Defaults()
