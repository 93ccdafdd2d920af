import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch
from gymnasium import spaces

from exploration_modules.bonuses.density.base import pseudo_count
from tests.exploration_modules.bonuses.walks import PLANE, arriving, column, unscaled


def counts_paid(space, states, split=7, **settings):
    """Return the pseudo-counts behind the rewards of states [n, ...], given in two batches."""
    bonus = unscaled("pseudo-count", space, function="beb", **settings)
    paid = [bonus.observe(arriving(part[:, None])) for part in (states[:split], states[split:])]
    with np.errstate(divide="ignore"):
        return 1 / np.concatenate(paid).ravel() - 1


def by_definition(before, after):
    return before * (1 - after) / (after - before) if after > before else math.inf


def test_three_visits_in_ten_give_three():
    before, after = 3 / 10, 4 / 11
    assert pseudo_count(np.log([after]), np.log([after / before])) == pytest.approx([3])


def test_tiny_densities_and_models_that_unlearn_are_handled():
    counts = pseudo_count(np.array([-5e4, -1, -1, -1]), np.array([math.log(1.5), 0, -0.1, 900]))
    assert counts == pytest.approx([2, np.inf, np.inf, 0])


def test_no_gain_pays_nothing(monkeypatch):
    bonus = unscaled("pseudo-count")
    monkeypatch.setattr(bonus._density, "update", lambda *_: (-np.ones(2), np.array([-0.1, 0])))
    assert bonus.observe(arriving(column([1, 2]))).tolist() == [[0], [0]]
    assert bonus.diagnostics()["no_gain_share"] == 1


@pytest.mark.parametrize("density", ["empirical", "histogram"])
def test_the_pseudo_count_of_an_empirical_density_is_the_true_count(density):
    states = np.append(np.zeros(50, int), np.random.default_rng(0).integers(5, size=40_000))
    earlier = (np.cumsum(states[:, None] == np.arange(5), axis=0) - 1)[np.arange(40_050), states]
    counts = counts_paid(spaces.Discrete(5), states, density=density)
    np.testing.assert_allclose(counts, earlier, rtol=1e-6, atol=1e-9)


def test_histograms_match_exact_fractions_updated_one_state_at_a_time():
    cells = np.random.default_rng(0).integers(4, size=(60, 2))
    seen, expected = Counter(), []

    def density(cell, total):
        return math.prod(Fraction(seen[entry], total + 1) for entry in enumerate(cell))

    for total, cell in enumerate(cells.tolist()):
        before = density(cell, total)
        seen.update(enumerate(cell))
        expected.append(float(by_definition(before, density(cell, total + 1))))

    np.testing.assert_allclose(counts_paid(PLANE, (cells + 0.5) / 2 - 1, bins=4), expected)


class Node:
    """One node of a context tree, as plainly as it can be written."""

    def __init__(self, alphabet):
        self.alphabet, self.seen, self.children = alphabet, Counter(), {}
        self.stay = self.split = 0.5

    def parts(self, context, symbol):
        own = (self.seen[symbol] + 1 / self.alphabet) / (self.seen.total() + 1)
        child = context and self.children.setdefault(context[0], Node(self.alphabet))
        return own, child, child.probability(context[1:], symbol) if child else own

    def probability(self, context, symbol):
        own, _, deeper = self.parts(context, symbol)
        return (self.stay * own + self.split * deeper) / (self.stay + self.split)

    def train(self, context, symbol, rate):
        own, child, deeper = self.parts(context, symbol)
        stay, split = self.stay * own, self.split * deeper
        self.stay, self.split = (1 - rate) * stay + rate * split, (1 - rate) * split + rate * stay
        self.seen[symbol] += 1
        if child:
            child.train(context[1:], symbol, rate)


def test_cts_matches_recursive_trees():
    high = np.tile(np.uint8([2, 3]), (5, 6, 1))
    rng = np.random.default_rng(0)
    frames = rng.integers(high + 1, size=(3, 5, 6, 2))[rng.integers(3, size=30)]
    trees = {place: Node(int(high[place]) + 1) for place in np.ndindex(high.shape)}
    expected = []
    for time, frame in enumerate(frames, 1):
        padded = np.pad(frame, ((1, 1), (1, 1), (0, 0)))
        jobs = [
            (tree, padded[[r + 1, r, r, r], [c, c + 1, c, c + 2], k].tolist(), frame[r, c, k])
            for (r, c, k), tree in trees.items()
        ]
        before = math.prod(tree.probability(*job) for tree, *job in jobs)
        for tree, *job in jobs:
            tree.train(*job, rate=1 / (time + 1))
        expected.append(by_definition(before, math.prod(t.probability(*job) for t, *job in jobs)))

    counts = counts_paid(spaces.Box(0, high, dtype=np.uint8), frames, density="cts")
    np.testing.assert_allclose(counts, expected, rtol=1e-6, atol=1e-12)
    assert max(expected) > 0.1


def trained_nade():
    bonus = unscaled("pseudo-count", spaces.MultiDiscrete([2, 4, 3]), density="neural")
    bonus.observe(arriving(np.tile([[[0, 1, 2]], [[1, 3, 0]]], (300, 1, 1))))
    return bonus._density


def test_the_neural_density_sums_to_one_and_learns_how_entries_go_together():
    model = trained_nade()
    density = {s: math.exp(model.forward(np.array(s))[0]) for s in np.ndindex(2, 4, 3)}
    assert sum(density.values()) == pytest.approx(1)
    assert density[0, 1, 2] + density[1, 3, 0] > 0.8  # independent entries would give 1/4


def test_the_neural_densitys_gradients_are_autograds():
    model, state = trained_nade(), np.array([1, 2, 2])
    embeddings = torch.tensor(model.embeddings, requires_grad=True)
    outputs = torch.tensor(model.outputs, requires_grad=True)
    loss, total = 0, torch.zeros(16, dtype=torch.float64)
    for entry, (symbol, size) in enumerate(zip(state, [2, 4, 3], strict=True)):
        logits = outputs[entry, :size, :-1] @ total.tanh() + outputs[entry, :size, -1]
        loss -= logits.log_softmax(0)[symbol]
        total = total + embeddings[entry, symbol]
    loss.backward()

    log_density, for_outputs, for_embeddings = model.gradients(state)

    assert log_density == pytest.approx(-loss.item())
    np.testing.assert_allclose(for_outputs, outputs.grad, atol=1e-12)
    np.testing.assert_allclose(for_embeddings, embeddings.grad[range(3), state], atol=1e-12)


def test_the_neural_count_follows_the_gain_of_each_single_update():
    space, states = spaces.MultiDiscrete([3, 3]), np.random.default_rng(0).integers(3, size=(20, 2))
    twin, expected = unscaled("pseudo-count", space, density="neural"), []
    for updates, state in enumerate(states, 1):
        before = twin._density.forward(state)[0]
        twin.observe(arriving(state[None, None]))
        gain = twin._density.forward(state)[0] - before
        expected.append(1 / math.expm1(0.1 * gain / math.sqrt(updates)))
    np.testing.assert_allclose(
        counts_paid(space, states, density="neural", gain_scale=0.1), expected
    )
