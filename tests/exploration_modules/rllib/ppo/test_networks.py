"""Both engines against an oracle: the textbook loss in float64 torch, with autograd and Adam."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.distributions import Categorical, Normal
from torch.nn import functional

from exploration_modules.rllib.ppo import objective
from exploration_modules.rllib.ppo.actions import Actions
from exploration_modules.rllib.ppo.architecture import CONV, DENSE, HEAD, LOOKUP, Architecture
from exploration_modules.rllib.ppo.networks import KernelNetworks, Update, make_networks
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.rllib.ppo.torch_networks import TorchNetworks

CLIP, ENTROPY, VALUE_WEIGHT = 0.2, 0.05, 0.7
LR, EPSILON = 1e-2, 1e-3


def grid(rows, columns):
    return spaces.Box(
        0, np.tile(np.array([10, 5, 2], np.uint8), (rows, columns, 1)), dtype=np.uint8
    )


CASES = {
    "default": (spaces.Box(-1, 1, (2,)), spaces.Discrete(3), {}),
    "odd-widths": (
        spaces.Box(-1, 1, (19,)),
        spaces.MultiDiscrete([2, 5]),
        {"hidden": (70, 5, 160)},
    ),
    "continuous": (spaces.Box(-1, 1, (5,)), spaces.Box(-2, 2, (3,)), {"activation": "relu"}),
    "binary": (spaces.Box(-1, 1, (8,)), spaces.MultiBinary(4), {"hidden": (32,)}),
    "many-choices": (spaces.Box(-1, 1, (3,)), spaces.Discrete(41), {}),
    "states": (spaces.Discrete(9), spaces.Discrete(2), {"hidden": (96, 32)}),
    "grid": (grid(7, 7), spaces.Discrete(7), {}),
    "oblong-grid": (grid(5, 10), spaces.Box(-1, 1, (2,)), {"activation": "tanh"}),
    "frames": (spaces.Box(0, 255, (2, 44, 36), np.uint8), spaces.Discrete(4), {}),
    "photo": (spaces.Box(0, 255, (36, 44, 3), np.uint8), spaces.Discrete(4), {}),
}


def in_blocks(features):
    """Order a [n, channels, rows, columns] map by 2x2 blocks, as [n * blocks, 4 * channels]."""
    blocks = features.unfold(2, 2, 2).unfold(3, 2, 2)
    return blocks.permute(0, 2, 3, 4, 5, 1).reshape(-1, 4 * features.shape[1])


def oracle_outputs(shape, space, weights, inputs):
    activation = torch.relu if shape.relu else torch.tanh
    heads, x = [], inputs
    if shape.kind == "pixels":
        x = inputs.view(-1, *space.shape) / 255
        x = x if space.shape[0] < 5 else x.permute(0, 3, 1, 2)
    for layer in shape.layers:
        matrix, bias = weights[layer.weight : layer.bias], weights[layer.bias :][: layer.outputs]
        if layer.kind == HEAD:
            heads.append(functional.linear(x, matrix.view(layer.outputs, -1), bias))
            x = inputs
        elif layer.kind == DENSE:
            x = x.permute(0, 2, 3, 1) if x.dim() == 4 else x
            x = activation(x.reshape(-1, layer.inputs) @ matrix.view(layer.inputs, -1) + bias)
        elif layer.kind == CONV:
            filters = matrix.view(layer.kernel, layer.kernel, -1, layer.outputs).permute(3, 2, 0, 1)
            x = activation(functional.conv2d(x, filters, bias, layer.stride))
        elif layer.kind == LOOKUP and shape.kind == "mlp":
            hot = functional.one_hot(inputs.long()[:, 0], space.n).double()
            x = activation(hot @ matrix.view(layer.inputs, -1) + bias)
        elif layer.kind == LOOKUP:
            codes = inputs.long().view(-1, *space.shape)
            planes = [functional.one_hot(codes[..., c], n) for c, n in enumerate((11, 6, 3))]
            hot = torch.cat(planes, -1).permute(0, 3, 1, 2).double()
            hot = functional.pad(hot, (1, -space.shape[1] % 4, 1, -space.shape[0] % 4))
            filters = matrix.view(3, 3, 20, -1).permute(3, 2, 0, 1)
            x = in_blocks(activation(functional.conv2d(hot, filters, bias, stride=2)))
    return torch.cat(heads, 1)


def oracle_policy(shape, weights, outputs, actions):
    """Return log-probabilities, less the Gaussian's constant, and entropies."""
    choices = shape.actions.choices.tolist()
    if not choices:
        normal = Normal(outputs[:, :-2], weights[: shape.actions.size].exp())
        return (normal.log_prob(actions) + np.log(2 * np.pi) / 2).sum(1), normal.entropy().sum(1)
    parts = [Categorical(logits=logits) for logits in outputs[:, :-2].split(choices, 1)]
    log_probs = sum(part.log_prob(actions[:, k]) for k, part in enumerate(parts))
    return log_probs, sum(part.entropy() for part in parts)


def oracle_train(shape, space, start, update, clip=CLIP):
    networks = [torch.tensor(part).double() for part in np.split(start, shape.edges[1:-1])]
    optimiser = torch.optim.Adam([part.requires_grad_() for part in networks], LR, eps=EPSILON)
    for first, stop in zip(update.bounds[:-1], update.bounds[1:], strict=True):
        taken = update.order[first:stop]
        weights, samples = torch.cat(networks), torch.tensor(update.samples[taken]).double()
        inputs = torch.tensor(update.inputs[update.rows[taken]]).double()
        outputs = oracle_outputs(shape, space, weights, inputs)
        log_probs, entropy = oracle_policy(shape, weights, outputs, samples[:, objective.ACTION :])
        ratio = (log_probs - samples[:, objective.LOG_PROB]).exp()
        advantage = samples[:, objective.ADVANTAGE]
        surrogate = torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
        errors = outputs[:, -2:] - samples[:, objective.RETURNS : objective.ACTION]
        loss = -surrogate - ENTROPY * entropy + VALUE_WEIGHT * errors.square().sum(1) / 2
        optimiser.zero_grad()
        loss.mean().backward()
        for part in networks:
            torch.nn.utils.clip_grad_norm_(part, update.rates[2])
        optimiser.step()
    return torch.cat(networks).detach().numpy()


def prepare(case, count=301):
    space, action_space, settings = CASES[case]
    shape = Architecture(PPOSettings(**settings), space, Actions(action_space))
    rng = np.random.default_rng(0)
    count = 21 if shape.kind == "pixels" else count
    weights = shape.initial_weights(rng)
    weights += rng.normal(0, 0.02, shape.size).astype(np.float32)
    space.seed(0)
    inputs = np.array([space.sample().ravel() for _ in range(count + 9)])
    inputs = inputs if shape.kind == "pixels" else inputs.astype(np.float32)
    rows = rng.permutation(len(inputs))[:count]
    samples = rng.normal(size=(count, objective.ACTION + shape.actions.size)).astype(np.float32)
    if shape.actions.choices.size:
        samples[:, objective.ACTION :] = rng.integers(
            shape.actions.choices, size=(count, shape.actions.size)
        )
    exact = torch.tensor(weights).double()
    outputs = oracle_outputs(shape, space, exact, torch.tensor(inputs[rows]).double())
    actions = torch.tensor(samples[:, objective.ACTION :]).double()
    log_probs = oracle_policy(shape, exact, outputs, actions)[0].numpy()
    samples[:, objective.LOG_PROB] = log_probs + rng.normal(
        0, 0.3, count
    )  # so that some are clipped
    update = Update(
        inputs,
        rows,
        samples,
        order=np.concatenate([rng.permutation(count), rng.permutation(count)]),
        bounds=np.array([0, count - 1, count, 2 * count]),
        coefficients=(CLIP, ENTROPY, VALUE_WEIGHT),
        rates=(LR, EPSILON, 0.5),
    )
    return shape, space, weights, update, outputs.numpy()


def engines():
    no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
    for case, (space, _, _) in CASES.items():
        if PPOSettings().network_kind(space) != "pixels":
            yield case, "kernels"
        yield case, "cpu"
        yield pytest.param(case, "cuda", marks=no_gpu)


def build(shape, engine, weights):
    networks = KernelNetworks(shape, 2) if engine == "kernels" else TorchNetworks(shape, 2, engine)
    networks.set_state(1, {"weights": weights})
    return networks


@pytest.mark.parametrize(("case", "engine"), list(engines()))
def test_outputs_and_three_steps_match_the_oracle(case, engine):
    shape, space, weights, update, expected = prepare(case)
    networks = build(shape, engine, weights)
    outputs = np.zeros((2, shape.output_size, len(update.rows)), np.float32)
    for values in (False, True):
        networks.predict(np.array([1]), update.inputs, np.stack([update.rows] * 2), outputs, values)
    np.testing.assert_allclose(outputs[1].T, expected, atol=5e-5)

    assert networks.train(1, update)

    np.testing.assert_allclose(
        networks.weights[1], oracle_train(shape, space, weights, update), atol=LR / 100
    )
    assert not networks.weights[0].any()
    assert not outputs[0].any()


def test_control_the_oracle_tells_a_clipped_loss_from_an_unclipped_one():
    shape, space, weights, update, _ = prepare("default")
    clipped, unclipped = (oracle_train(shape, space, weights, update, clip) for clip in (CLIP, 99))
    assert np.abs(clipped - unclipped).max() > LR


@pytest.mark.parametrize("engine", ["kernels", "cpu"])
def test_padding_stays_out_of_the_network(engine):
    shape, _, _, update, _ = prepare("odd-widths")
    networks = build(shape, engine, shape.initial_weights(np.random.default_rng(0)))
    networks.train(1, update)
    second = shape.layers[1]
    matrix = networks.weights[1, second.weight : second.bias].reshape(96, 32)
    assert np.count_nonzero(matrix) == np.count_nonzero(matrix[:70, :5]) == 70 * 5


@pytest.mark.parametrize("engine", ["kernels", "cpu"])
@pytest.mark.parametrize("case", ["default", "continuous"])
@pytest.mark.parametrize("where", ["inputs", "samples"])
def test_nan_is_reported(engine, case, where):
    shape, _, weights, update, _ = prepare(case)
    getattr(update, where)[update.rows[0] if where == "inputs" else 0, 1] = np.nan
    assert not build(shape, engine, weights).train(1, update)


def test_tanh_is_accurate_everywhere():
    shape = Architecture(
        PPOSettings(hidden=(1,)), spaces.Box(-1, 1, (1,)), Actions(spaces.Discrete(1))
    )
    weights = np.zeros(shape.size, np.float32)
    weights[[layer.weight for layer in shape.layers]] = 1
    inputs = np.append(np.linspace(-12, 12, 20001), [-1e30, 1e30]).astype(np.float32)
    outputs = np.zeros((2, 3, len(inputs)), np.float32)
    rows = np.stack([np.arange(len(inputs))] * 2)
    build(shape, "kernels", weights).predict(np.array([1]), inputs[:, None], rows, outputs)
    np.testing.assert_allclose(outputs[1, 0], np.tanh(inputs), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("case", "settings", "compiled"),
    [
        ("default", {}, "yes"),
        ("grid", {}, "yes"),
        ("frames", {}, "no"),
        ("default", {"compile": False}, "no"),
    ],
)
def test_the_engine_follows_from_the_settings(case, settings, compiled):
    space, action_space, _ = CASES[case]
    settings = PPOSettings(**settings)
    networks = make_networks(
        Architecture(settings, space, Actions(action_space)), settings, 1, "cpu"
    )
    assert networks.engine["compiled"] == compiled


@pytest.mark.slow
def test_the_kernels_hold_without_wide_vectors_or_a_compiler(tmp_path):
    portable = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "PATH": ""}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "kernels"]
    done = subprocess.run(command, env=os.environ | portable, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
