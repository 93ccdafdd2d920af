import random
from collections import Counter, defaultdict
from typing import ClassVar

import numpy as np
import pytest
import torch

from exploration_modules.bonuses import BONUSES, Bonus, Cells, Features, bonus_class
from exploration_modules.bonuses.conformance import Subject, failures
from exploration_modules.bonuses.samples import SPACES

EVERYTHING = {"gate": "inverse-sqrt", "normalise": "return", "schedule": "cosine"}
VARIANTS = [
    ("count", {"memory": "episodic", "inputs": "state-action", "function": "ucb"}),
    ("count", {"info": "agent_pos", "gate_info": "agent_pos", **EVERYTHING}),
    ("simhash", {"features": "autoencoder"}),
    ("simhash", {"inputs": "state-action", "normalise": "std"}),
    ("pseudo-count", {"density": "empirical"}),
    ("pseudo-count", {"density": "histogram", "inputs": "state-action"}),
    ("pseudo-count", {"density": "neural"}),
    ("rnd", {"inputs": "state-action", "epochs": 0.5}),
    ("next-state", {"target": "observation"}),
    ("count+rnd", {"first_memory": "episodic"}),
    ("e3b*simhash", EVERYTHING),
]


@pytest.mark.parametrize("kind", SPACES)
@pytest.mark.parametrize(
    ("name", "settings"), [(name, {}) for name in BONUSES if name != "none"] + VARIANTS, ids=str
)
def test_every_bonus_passes_on_every_kind_of_observation(name, settings, kind):
    assert not dict(failures(Subject(bonus_class(name), *SPACES[kind], settings)))


def test_cts_passes_on_grids():
    subject = Subject(bonus_class("pseudo-count"), *SPACES["grid"], {"density": "cts"})
    assert not dict(failures(subject))


def test_the_baseline_fails_only_to_prefer_new_states():
    assert list(dict(failures(Subject(bonus_class("none"), *SPACES["dict"])))) == ["novelty"]


class Plain(Bonus):
    def setup(self):
        self.cells, self.counts = Cells(self.observation_space, 20), Counter()

    def keys(self, steps):
        return self.cells(steps.next_observations).tolist()

    def reward(self, steps):
        return [1 / (1 + self.counts[key]) for key in self.keys(steps)]

    def learn(self, steps):
        for key in self.keys(steps):
            self.counts[key] += 1


class WithTorch(Bonus):
    def setup(self):
        self.features = Features(self.observation_space)
        with self.torch_rng():
            self.nets = [torch.nn.Linear(self.features.size, 8) for _ in range(2)]
        self.shift = torch.zeros(8, requires_grad=True)
        self.optimiser = torch.optim.Adam([*self.nets[0].parameters(), self.shift], 0.03)

    def errors(self, steps):
        x = torch.from_numpy(self.features(steps.next_observations))
        return (self.nets[0](x) + self.shift - self.nets[1](x).sin()).square().mean(1)

    def reward(self, steps):
        return self.errors(steps)

    def learn(self, steps):
        self.optimiser.zero_grad()
        self.errors(steps).mean().backward()
        self.optimiser.step()


@pytest.mark.parametrize("kind", [Plain, WithTorch])
def test_a_users_bonus_is_saved_and_restored_for_free(kind):
    assert not dict(failures(Subject(kind, *SPACES["vector"])))


class WrongShape(Plain):
    def reward(self, steps):
        return np.array(super().reward(steps))[:, None]


class DividesByZero(Plain):
    def reward(self, steps):
        return [1 / self.counts[key] if self.counts[key] else np.inf for key in self.keys(steps)]


class WritesToTheBatch(Plain):
    def learn(self, steps):
        steps.next_observations[:] /= 2


class UsesGlobalRandomness(Plain):
    def learn(self, steps):
        random.random()
        super().learn(steps)


class SharesItsTable(Plain):
    counts: ClassVar = Counter()

    def setup(self):
        self.cells = Cells(self.observation_space, 20)


class IgnoresValid(Plain):
    def observe(self, batch):
        return super().observe(type(batch)(**{**vars(batch), "valid": None}))


class KeepsTheBatch(Plain):
    last = np.zeros(1)

    def reward(self, steps):
        return np.multiply(super().reward(steps), 2 + self.last.mean())

    def learn(self, steps):
        self.last = steps.next_observations
        super().learn(steps)


class LearnsInScore(Plain):
    def reward(self, steps):
        self.learn(steps)
        return super().reward(steps)


class ForgetsOnRestore(Plain):
    unsaved = ("counts",)


class CannotBePickled(Plain):
    def setup(self):
        super().setup()
        self.counts = defaultdict(lambda: 0)


class NeverLearns(Plain):
    def learn(self, steps):
        pass


class PrefersTheFamiliar(Plain):
    def reward(self, steps):
        return [self.counts[key] for key in self.keys(steps)]


@pytest.mark.parametrize(
    ("kind", "check", "reason"),
    [
        (WrongShape, "shapes", "one reward per step"),
        (DividesByZero, "shapes", "NaN or infinite"),
        (WritesToTheBatch, "shapes", "wrote to the arrays"),
        (UsesGlobalRandomness, "seeding", "global random generator"),
        (SharesItsTable, "seeding", "is state shared"),
        (IgnoresValid, "invalid steps", "not valid"),
        (KeepsTheBatch, "copies", "kept the caller's arrays"),
        (LearnsInScore, "score", "scoring twice differs"),
        (ForgetsOnRestore, "restore", "restored bonus differs"),
        (CannotBePickled, "restore", "cannot be pickled"),
        (NeverLearns, "novelty", "a tenth less"),
        (PrefersTheFamiliar, "novelty", "a tenth less"),
    ],
)
def test_a_broken_bonus_fails_the_check_that_names_its_fault(kind, check, reason):
    failed, problem = next(failures(Subject(kind, *SPACES["vector"])))
    assert failed == check
    assert reason in problem
