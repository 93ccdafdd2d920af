"""Each neural bonus against its formula in numpy, on the weights that it had before the batch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces

from exploration_modules import Transitions
from exploration_modules.bonuses.e3b import elliptical_bonuses
from exploration_modules.bonuses.networks import Actions, Network, Trainer, squared_error
from tests.exploration_modules.bonuses.walks import PLANE, arriving, unscaled

TIME, ENVS = 14, 2


def apply(network, *inputs):
    x = np.concatenate(inputs, axis=-1)
    weights = [tensor.detach().numpy().astype(float) for tensor in network.tensors]
    for layer in range(0, len(weights), 2):
        x = (np.maximum(x, 0) if layer else x) @ weights[layer].T + weights[layer + 1]
    return x


def wander(rng, time=TIME):
    states = rng.uniform(-1, 1, (time + 1, ENVS, 2))
    dones = np.zeros((time, ENVS), bool)
    dones[5, 1] = True
    return Transitions(states[:-1], rng.integers(3, size=(time, ENVS)), states[1:], dones)


def prepared(name, **settings):
    """Return a bonus that has seen a batch, the next batch, and that one as its networks see it."""
    rng, bonus = np.random.default_rng(0), unscaled(name, PLANE, gate="none", **settings)
    first, batch = wander(rng), wander(rng)
    bonus.observe(first)
    bonus.end_episodes()
    mean, spread = first.next_observations.mean((0, 1)), first.next_observations.std((0, 1))
    before, after = ((x - mean) / spread for x in (batch.observations, batch.next_observations))
    return bonus, batch, before, np.eye(3)[batch.actions], after


def assert_pays(bonus, batch, expected):
    np.testing.assert_allclose(bonus.observe(batch), expected, rtol=1e-3, atol=1e-6)


def distillation_error(bonus, x):
    nets = bonus._distillation
    return ((apply(nets.predictor, x) - apply(nets.target, x)) ** 2).mean(-1)


def episode_start(time, env):
    return 6 if env == 1 and time > 5 else 0


def test_rnd():
    bonus, batch, _, _, after = prepared("rnd")
    assert_pays(bonus, batch, distillation_error(bonus, after))


def test_rnd_error_falls_on_seen_states_and_stays_high_on_unseen_ones():
    rng, bonus = np.random.default_rng(0), unscaled("rnd", spaces.Discrete(20))
    bonus.observe(arriving(np.arange(20).repeat(500)[:, None]))  # every state in the statistics
    seen, unseen = arriving(rng.integers(10, size=(64, 4))), arriving(np.arange(10, 20)[:, None])
    start = [bonus.score(batch).mean() for batch in (seen, unseen)]
    target = bonus._distillation.target.state_dict()
    for _ in range(200):
        bonus.observe(seen)
    assert bonus.score(seen).mean() < start[0] / 20
    assert bonus.score(unseen).mean() > start[1] / 2
    np.testing.assert_equal(bonus._distillation.target.state_dict(), target)


@pytest.mark.parametrize(("inputs", "minds"), [("state", False), ("state-action", True)])
def test_rnd_finds_an_untried_action_new_only_on_state_action_inputs(inputs, minds):
    bonus, batch = unscaled("rnd", PLANE, inputs=inputs), wander(np.random.default_rng(0))
    batch = replace(batch, actions=batch.actions % 2)
    for _ in range(50):
        bonus.observe(batch)
    untried = replace(batch, actions=np.full_like(batch.actions, 2))
    assert (bonus.score(untried).mean() > 5 * bonus.score(batch).mean()) == minds


@pytest.mark.parametrize("target", ["random-features", "observation"])
def test_next_state(target):
    bonus, batch, before, actions, after = prepared("next-state", target=target)
    if target == "random-features":
        before, after = (apply(bonus._model.encoder, x) for x in (before, after))
    guess = apply(bonus._model.members[0], before, actions)
    assert_pays(bonus, batch, ((guess - after) ** 2).mean(-1))


def test_disagreement():
    bonus, batch, before, actions, _ = prepared("disagreement", members=3)
    features = apply(bonus._models.encoder, before)
    guesses = [apply(member, features, actions) for member in bonus._models.members]
    assert_pays(bonus, batch, np.var(guesses, axis=0, ddof=1).mean(-1))


@pytest.mark.parametrize(("name", "fades"), [("next-state", False), ("disagreement", True)])
def test_pure_noise_keeps_paying_prediction_error_but_not_disagreement(name, fades):
    rng, bonus = np.random.default_rng(0), unscaled(name, PLANE, lr=3e-3)
    paid = [bonus.observe(wander(rng, 128)).mean() for _ in range(100)]
    assert (paid[-1] < paid[0] / 30) == fades


def test_icm():
    bonus, batch, before, actions, after = prepared("icm")
    nets = bonus._embedding
    guess = apply(nets.forward, apply(nets.encoder, before), actions)
    assert_pays(bonus, batch, ((guess - apply(nets.encoder, after)) ** 2).sum(-1) / 2)


def test_icm_loss_weighs_the_inverse_and_forward_models():
    bonus, _, before, actions, after = prepared("icm", forward_weight=0.3)
    nets = bonus._embedding
    left, reached = apply(nets.encoder, before), apply(nets.encoder, after)
    odds = np.exp(apply(nets.inverse, left, reached))
    inverse = -np.log((odds * actions).sum(-1) / odds.sum(-1)).mean()
    forward = ((apply(nets.forward, left, actions) - reached) ** 2).mean()
    pairs, actions = (
        torch.tensor(x, dtype=torch.float32).flatten(0, 1)
        for x in (np.stack([before, after], axis=2), actions)
    )
    assert nets._loss(pairs, actions).item() == pytest.approx(0.7 * inverse + 0.3 * forward, 1e-4)


def test_mixed_actions_are_guessed_part_by_part():
    actions = Actions(spaces.Tuple((spaces.MultiDiscrete([2, 3]), spaces.Box(0, 4, (1,)))), "cpu")
    rows = actions((np.array([[1, 0]]), np.array([[3.0]])))
    assert actions.loss(torch.zeros(1, 6), rows).item() == pytest.approx(np.log(2 * 3) + 0.5**2)


def test_ride():
    bonus, batch, before, _, after = prepared("ride")
    encoder = bonus._embedding.encoder
    assert_pays(
        bonus, batch, np.linalg.norm(apply(encoder, after) - apply(encoder, before), axis=-1)
    )


@pytest.mark.parametrize(("name", "share"), [("ride", 0.5**0.5), ("noveld", 0)])
def test_a_repeated_step_is_gated_by_default(name, share):
    paid = unscaled(name).observe(arriving([[1], [2], [1], [2]])).ravel()
    assert paid[:2].sum() > 0
    np.testing.assert_allclose(paid[2:], share * paid[:2], rtol=1e-5)


def test_noveld():
    bonus, batch, before, _, after = prepared("noveld", alpha=0.9)
    left, reached = (np.sqrt(32 * distillation_error(bonus, x)) for x in (before, after))
    assert (reached < 0.9 * left).any()
    assert_pays(bonus, batch, np.maximum(reached - 0.9 * left, 0))


def test_e3b_matches_a_directly_inverted_matrix_across_batches():
    bonus, first, _, _, after = prepared("e3b", lr=1e-30)
    features = list(apply(bonus._embedding.encoder, after))
    second, paid = wander(np.random.default_rng(1), 110), [bonus.observe(first)]
    second.dones[:] = False
    moments = bonus._inputs._moments
    after = (second.next_observations - moments.mean) / np.sqrt(moments.variance)
    features = np.array([*features, *apply(bonus._embedding.encoder, after)])
    paid = np.concatenate([*paid, bonus.observe(second)])
    for time, env in np.ndindex(paid.shape):
        earlier, now = features[episode_start(time, env) : time, env], features[time, env]
        expected = now @ np.linalg.inv(0.1 * np.eye(32) + earlier.T @ earlier) @ now
        assert paid[time, env] == pytest.approx(expected, rel=1e-3)
    assert len(bonus._inverses) == ENVS


def test_e3b_on_one_hot_features_is_an_inverse_count():
    bonuses, _ = elliptical_bonuses(np.eye(2)[[0, 0, 1, 0]], np.eye(2) / 0.1)
    np.testing.assert_allclose(bonuses, 1 / (np.array([0, 1, 0, 2]) + 0.1))


def test_re3_pays_the_distance_to_the_kth_nearest_earlier_state():
    bonus, batch = unscaled("re3", PLANE, neighbours=3), wander(np.random.default_rng(0))
    features = apply(bonus._encoder, batch.next_observations.reshape(-1, 2))
    distances = np.linalg.norm(features[:, None] - features, axis=-1)
    expected = [np.log1p(np.sort(row[:i])[2]) if i > 2 else 0 for i, row in enumerate(distances)]
    assert_pays(bonus, batch, np.reshape(expected, (TIME, ENVS)))


def test_re3_remembers_a_uniform_sample_of_the_run():
    bonus = unscaled("re3", spaces.Discrete(4), capacity=400)
    for state in range(4):
        for _ in range(5):
            bonus.observe(arriving(np.full((30, 5), state)))
    _, kept = np.unique(bonus._memory.round(3), axis=0, return_counts=True)
    assert kept.sum() == 400
    np.testing.assert_allclose(kept, [100] * 4, atol=30)  # the sd is 8


def test_ngu():
    bonus, batch, before, _, after = prepared("ngu", neighbours=4, most_boost=2)
    left, reached = (apply(bonus._embedding.encoder, x) for x in (before, after))
    near = {}
    for time, env in np.ndindex(TIME, ENVS):
        start = episode_start(time, env)
        memory = np.array([left[start, env], *reached[start:time, env]])
        near[time, env] = np.sort(((memory - reached[time, env]) ** 2).sum(-1))[:4]
    errors = distillation_error(bonus, after)
    typical = bonus._distances.including(np.concatenate(list(near.values())), keep=False).mean
    spread = bonus._errors.including(errors.ravel(), keep=False)
    expected = np.clip(1 + (errors - spread.mean) / np.sqrt(spread.variance), 1, 2)
    for place, distances in near.items():
        kernels = 1e-4 / (np.maximum(distances / typical - 8e-3, 0) + 1e-4)
        expected[place] /= np.sqrt(kernels.sum()) + 1e-3
    assert_pays(bonus, batch, expected)


def test_the_trainer_takes_the_steps_of_torchs_adam():
    network, rng = Network([3, 5, 2], np.random.default_rng(0), "cpu"), np.random.default_rng(1)
    twin = Network([3, 5, 2], np.random.default_rng(0), "cpu")
    x, y = (torch.tensor(rng.normal(size=(10, n)), dtype=torch.float32) for n in (3, 2))
    with torch.no_grad():  # as it may be when an agent calls
        Trainer([network], 0.01, 10, 5).fit(lambda a, b: squared_error(network(a), b), [x, y], rng)
    optimiser = torch.optim.Adam(twin.tensors, 0.01)
    for _ in range(5):
        optimiser.zero_grad()
        squared_error(twin(x), y).backward()
        optimiser.step()
    torch.testing.assert_close(network.tensors, twin.tensors)


@pytest.mark.parametrize("shape", [(4, 84, 84), (210, 160, 3), (40, 400, 1), (84, 84)])
@pytest.mark.parametrize("order", [1, -1])
def test_photos_of_any_layout_can_lie_beside_other_parts(shape, order):
    space = spaces.Tuple((spaces.Discrete(3), spaces.Box(0, 255, shape, np.uint8))[::order])
    zeros = np.zeros((3, 1), int)
    states = (zeros, np.random.default_rng(0).integers(256, size=(3, 1, *shape)))[::order]
    bonus = unscaled("rnd", space)
    assert len(np.unique(bonus.observe(Transitions(states, zeros, states, zeros)))) == 3
    convolves = bonus._distillation.target.tensors[0].ndim == 4
    assert convolves == (shape[0] != 40)  # that one is too thin, once shrunk
