"""Pseudo-counts from a density model (Bellemare et al. 2016; Ostrovski et al. 2017)."""

from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.counting import CountingBonus
from exploration_modules.bonuses.density.base import Density, pseudo_count
from exploration_modules.bonuses.density.cts import CTS
from exploration_modules.bonuses.density.frequencies import Empirical, Histograms
from exploration_modules.bonuses.density.nade import Nade
from exploration_modules.bonuses.encoders import is_photo
from exploration_modules.bonuses.steps import Steps
from exploration_modules.spaces import leaf_spaces

_MODELS: dict[str, type[Density]] = {
    "empirical": Empirical,
    "histogram": Histograms,
    "cts": CTS,
    "neural": Nade,
}


def _model(name: str, space: Space[Any]) -> type[Density]:
    if name == "auto" and is_photo(space):
        name = "cts"
    elif name == "auto":
        has_box = any(isinstance(leaf, spaces.Box) for leaf in leaf_spaces(space))
        name = "histogram" if has_box else "empirical"
    return _MODELS[name]


class PseudoCount(CountingBonus):
    """A function of the count that a density model's learning implies."""

    class Settings(CountingBonus.Settings):
        density: Literal["auto", "empirical", "histogram", "cts", "neural"] = "auto"
        """`empirical`: frequencies of whole states. `histogram`: a product of one histogram per
        entry. `cts`: context trees, for images. `neural`: an autoregressive network. The last two
        are far slower. `auto`: `cts` for a photo, `histogram` for any other Box, and otherwise
        `empirical`."""
        bins: int = Field(20, ge=2, le=10_000)
        """Intervals per continuous entry."""
        offset: float = Field(1.0, gt=0)
        """Added to the pseudo-count of earlier visits. With 1, a true count is paid as `count`
        pays it. Bellemare et al. use 0.01, which tells very new states apart."""
        density_lr: float = Field(1e-3, gt=0)
        """RMSProp's learning rate, for `neural`."""
        gain_scale: float | None = Field(None, gt=0)
        """For `neural`, c in N = 1 / (exp(c * gain / sqrt(n)) - 1). Higher gives lower counts.
        Default: 100 / the number of entries, as the gain is a sum over them."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        super().check(settings, observation_space, action_space)
        space = cls.space_of(settings, observation_space, action_space)
        _model(settings.density, space).check(space, settings)

    def setup(self) -> None:
        super().setup()
        space = self.input_space
        self._density = _model(self.settings.density, space)(space, self.settings, self.rng)
        self._first_visit_share = self._no_gain_share = 0.0

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        totals = self.totals(steps)
        counts = pseudo_count(*self._density.update(self.inputs(steps), totals - 1, learn))
        no_gain = np.isinf(counts)
        if learn:
            self._first_visit_share = np.count_nonzero(counts < 0.5) / len(counts)
            self._no_gain_share = np.count_nonzero(no_gain) / len(counts)
        counts[no_gain] = 1
        return np.where(no_gain, 0, self._function(counts + self.settings.offset, totals))

    def diagnostics(self) -> dict[str, float]:
        """Return the last batch's share of counts that round to 0, and of unpaid states."""
        return {
            "first_visit_share": float(self._first_visit_share),
            "no_gain_share": float(self._no_gain_share),
        }
