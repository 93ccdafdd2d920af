"""A bonus of your own, and a function of a count. See docs/own-bonus.md."""

import numpy as np

from exploration_modules import Bonus
from exploration_modules.bonuses import Cells


class FadingCount(Bonus):
    """Counts that fade, so that a state left alone for long becomes interesting again."""

    class Settings(Bonus.Settings):
        keep: float = 0.99
        """The share of each count that survives a batch."""

    def setup(self):
        self.cells = Cells(self.observation_space, bins=20)
        self.counts = np.zeros(10_007)

    def slots(self, steps):
        return self.cells(steps.next_observations) % len(self.counts)

    def reward(self, steps):
        return 1 / np.sqrt(1 + self.counts[self.slots(steps)])

    def learn(self, steps):
        self.counts *= self.settings.keep
        np.add.at(self.counts, self.slots(steps), 1)


def cube_root(visits):
    return visits ** (-1 / 3)
