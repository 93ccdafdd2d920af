"""Exploration bonuses. Importing this loads neither torch nor Ray."""

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.encoders import Cells, Features
from exploration_modules.bonuses.registry import (
    BONUSES,
    bonus_class,
    bonus_name,
    bonus_settings,
    check_infos,
    make_bonus,
)
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.transitions import Transitions

__all__ = [
    "BONUSES",
    "Bonus",
    "Cells",
    "Features",
    "Steps",
    "Transitions",
    "bonus_class",
    "bonus_name",
    "bonus_settings",
    "check_infos",
    "make_bonus",
]
