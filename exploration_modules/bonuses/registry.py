"""Bonuses by name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gymnasium import Space
from pydantic import ValidationError

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.combined import combine
from exploration_modules.bonuses.modifiers import BonusSettings
from exploration_modules.settings import Settings, import_object, match_name, suggestion

BONUSES = {
    "none": "exploration_modules.bonuses.none:NoBonus",
    "count": "exploration_modules.bonuses.count:Count",
    "simhash": "exploration_modules.bonuses.simhash:SimHash",
    "pseudo-count": "exploration_modules.bonuses.pseudo_count:PseudoCount",
    "rnd": "exploration_modules.bonuses.rnd:RND",
    "next-state": "exploration_modules.bonuses.next_state:NextState",
    "icm": "exploration_modules.bonuses.icm:ICM",
    "disagreement": "exploration_modules.bonuses.disagreement:Disagreement",
    "ride": "exploration_modules.bonuses.ride:RIDE",
    "noveld": "exploration_modules.bonuses.noveld:NovelD",
    "e3b": "exploration_modules.bonuses.e3b:E3B",
    "re3": "exploration_modules.bonuses.re3:RE3",
    "ngu": "exploration_modules.bonuses.ngu:NGU",
}


def _split(name: str) -> list[str]:
    pieces = [piece.strip() for piece in re.split(r"([+*])", name)]
    if len(pieces) > 3:
        raise ValueError(f"{name!r} combines more than two bonuses")
    return pieces


def bonus_name(name: str) -> str:
    """Return a bonus's proper spelling, or raise ValueError with the nearest name."""
    return "".join(
        piece if ":" in piece or piece in ("+", "*") else match_name(piece, BONUSES, "bonus")
        for piece in _split(name)
    )


def bonus_class(name: str) -> type[Bonus]:
    """Return the class of a built-in bonus, of `module:Class`, or of `a+b` or `a*b`."""
    first, *rest = _split(bonus_name(name))
    if rest:
        parts: list[Any] = [bonus_class(first), rest[0], bonus_class(rest[1])]
        return combine(*parts)
    kind = import_object(BONUSES.get(first, first))
    if not (isinstance(kind, type) and issubclass(kind, Bonus)):
        raise ValueError(f"{first} must be a subclass of exploration_modules.Bonus")
    if first != "none":
        _check_subclass(first, kind)
    return kind


def _check_subclass(name: str, kind: type[Bonus]) -> None:
    if not (isinstance(kind.Settings, type) and issubclass(kind.Settings, BonusSettings)):
        raise ValueError(f"{name}.Settings must be a subclass of Bonus.Settings")
    if kind.reward is Bonus.reward and kind.pay is Bonus.pay and kind.observe is Bonus.observe:
        raise ValueError(f"{name} must define reward(self, steps)")


def bonus_settings(kind: type[Bonus], values: Mapping[str, Any]) -> Settings:
    """Return a bonus's checked settings, or raise ValueError naming the first mistake."""
    fields = kind.Settings.model_fields
    for name in values:
        if name not in fields:
            raise ValueError(f"unknown setting {name!r}; {suggestion(name, fields)}")
    try:
        return kind.Settings(**values)
    except ValidationError as error:
        mistake = error.errors()[0]
        reason = mistake["msg"].removeprefix("Value error, ")
        if mistake["loc"]:
            reason = f"{mistake['loc'][0]}: {reason}"
        if mistake["type"] not in ("value_error", "missing"):
            reason += f", not {mistake['input']!r}"
        raise ValueError(reason) from None


def check_infos(settings: Settings, info_keys: Sequence[str]) -> None:
    """Raise ValueError if a bonus's settings name an entry that the task's infos lack."""
    for name, value in settings:
        own = name.removeprefix("first_").removeprefix("second_")
        if own in ("info", "gate_info") and isinstance(value, str) and value not in info_keys:
            hint = suggestion(value, info_keys) if info_keys else "it gives none"
            raise ValueError(f"{name}: the task's infos have no {value!r}; {hint}")


def make_bonus(
    name: str | type[Bonus],
    observation_space: Space[Any],
    action_space: Space[Any],
    *,
    seed: int = 0,
    total_steps: int | None = None,
    device: str = "cpu",
    **settings: Any,
) -> Bonus:
    """Return a new bonus, or raise ValueError with the reason why it cannot be made.

    Args:
        name: As for `bonus_class`, or the class itself.
        observation_space: Of one environment.
        action_space: Of one environment.
        seed: Decides everything random in the bonus.
        total_steps: The run's length, which a `schedule` spans by default.
        device: Where a neural bonus keeps its networks.
        settings: The fields of the bonus's `Settings`.
    """
    kind = bonus_class(name) if isinstance(name, str) else name
    return kind(
        bonus_settings(kind, settings),
        observation_space,
        action_space,
        seed=seed,
        total_steps=total_steps,
        device=device,
    )
