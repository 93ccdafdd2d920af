"""The sum or the product of two bonuses, as one bonus with flat settings."""

from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import create_model, model_validator

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.modifiers import BonusSettings
from exploration_modules.bonuses.steps import Steps
from exploration_modules.settings import Settings

_PREFIXES = ("first_", "second_")


class _PairSettings(BonusSettings):
    kinds: ClassVar[tuple[type[Bonus], type[Bonus]]]

    def parts(self) -> list[Settings]:
        """Return each part's own settings."""
        return [
            kind.Settings(**{n: getattr(self, prefix + n) for n in kind.Settings.model_fields})
            for prefix, kind in zip(_PREFIXES, self.kinds, strict=True)
        ]

    @model_validator(mode="after")
    def _valid_parts(self) -> Self:
        self.parts()
        return self


class Combined(Bonus):
    """Two bonuses, each with its own modifiers, added or multiplied."""

    operation: ClassVar[np.ufunc]

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        for kind, own in zip(settings.kinds, settings.parts(), strict=True):
            kind.check(own, observation_space, action_space)

    def setup(self) -> None:
        self._parts = [
            kind(
                own,
                self.observation_space,
                self.action_space,
                seed=int(self.rng.integers(2**31)),
                total_steps=self.total_steps,
                device=self.device,
            )
            for kind, own in zip(self.settings.kinds, self.settings.parts(), strict=True)
        ]

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        return self.operation(*(part._modified(steps, learn) for part in self._parts))

    def diagnostics(self) -> dict[str, float]:
        figures: dict[str, float] = {}
        for prefix, part in zip(_PREFIXES, self._parts, strict=True):
            part._open_episodes = self._open_episodes
            figures |= {prefix + name: value for name, value in part.diagnostics().items()}
        return figures


@cache
def combine(first: type[Bonus], sign: str, second: type[Bonus]) -> type[Bonus]:
    """Return the class of `first + second` or `first * second`.

    Its settings are the modifiers, and the parts' own as `first_<name>` and `second_<name>`. A
    sum's parts keep their default scales; a product has one scale, so theirs are 1.
    """
    fields: dict[str, Any] = {}
    for prefix, kind in zip(_PREFIXES, (first, second), strict=True):
        if not issubclass(kind.Settings, BonusSettings):
            raise ValueError("none cannot be combined with another bonus")
        for name, field in kind.Settings.model_fields.items():
            if sign == "*" and name == "scale":
                field = kind.Settings.default(name, 1.0)
            fields[prefix + name] = (field.annotation, field)
    if sign == "+":
        fields["scale"] = (float, BonusSettings.default("scale", 1.0))
    settings = create_model("Settings", __base__=_PairSettings, **fields)
    settings.kinds = (first, second)
    members = {
        "Settings": settings,
        "operation": np.add if sign == "+" else np.multiply,
        "version": 1000 * first.version + second.version,
        "__doc__": Combined.__doc__,
    }
    return type(f"{first.__name__}{sign}{second.__name__}", (Combined,), members)
