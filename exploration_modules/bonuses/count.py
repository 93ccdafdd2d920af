"""Exact visit counts."""

from typing import Self

from pydantic import Field, model_validator

from exploration_modules.bonuses.counting import CellCount
from exploration_modules.bonuses.encoders import Cells, info_cells
from exploration_modules.bonuses.steps import Steps
from exploration_modules.bonuses.tables import Keys


class Count(CellCount):
    """A function of N(s) or N(s, a), with continuous entries binned."""

    class Settings(CellCount.Settings):
        bins: int = Field(20, ge=1, le=10_000)
        """Intervals per continuous entry. Cells grow as bins ** entries: if `first_visit_share`
        stays near 1, use fewer."""
        info: str | None = None
        """An entry of the task's infos, such as `agent_pos`, to count in the state's place."""

        @model_validator(mode="after")
        def _info_is_of_the_state_arrived_in(self) -> Self:
            if self.info and self.inputs != "state":
                raise ValueError("info describes the state arrived in, so it needs inputs: state")
            return self

    def setup(self) -> None:
        super().setup()
        self._cells = Cells(self.input_space, self.settings.bins)

    def keys(self, steps: Steps, learn: bool) -> Keys:
        if self.settings.info:
            return info_cells(steps.info(self.settings.info), self.settings.bins)
        return self._cells(self.inputs(steps))
