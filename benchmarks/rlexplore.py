"""Our bonuses beside RLeXplore's, with our networks put into theirs: same values, and how fast.

python -m benchmarks.rlexplore [values] [time]     (default: both)

RLeXplore (`rllte-core`) is installed into a temporary folder, without its pinned dependencies.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from exploration_modules import Transitions, make_bonus
from exploration_modules.bonuses.neighbours import nearest
from exploration_modules.bonuses.ngu import episodic_novelty
from exploration_modules.bonuses.samples import draw

PEER = ["rllte-core==1.0.1", "pynvml==11.5.0", "termcolor"]
ACTIONS = spaces.Discrete(4)
THEIR_NAMES = {"rnd": "RND", "icm": "ICM", "ride": "RIDE", "e3b": "E3B", "re3": "RE3"}
THEIR_NAMES |= {"disagreement": "Disagreement", "ngu": "PseudoCounts"}


def as_module(network: Any) -> nn.Sequential:
    """Return a copy of one of our networks as torch modules."""
    layers: list[nn.Module] = []
    strides = iter((4, 2, 1))
    for weight, bias in zip(network.tensors[::2], network.tensors[1::2], strict=True):
        if weight.ndim == 4:
            layer: Any = nn.Conv2d(weight.shape[1], len(weight), weight.shape[2], next(strides))
        else:
            layer = nn.Linear(weight.shape[1], len(weight))
            if len(layers) > 1 and isinstance(layers[-2], nn.Conv2d):
                layers.append(nn.Flatten())
        layer.load_state_dict({"weight": weight, "bias": bias})
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def peer_of(name: str, ours: Any, envs: int, **options: Any) -> Any:
    """Return RLeXplore's bonus of that name, with copies of our networks in place of its own."""
    from rllte.xplore import reward

    env = SimpleNamespace(
        observation_space=ours.observation_space,
        action_space=ACTIONS,
        unwrapped=SimpleNamespace(num_envs=envs),
    )
    options = {"rwd_norm_type": "none", "latent_dim": ours.settings.features, **options}
    peer = getattr(reward, THEIR_NAMES[name])(env, obs_norm_type="none", **options)
    pairs = []
    if name == "rnd":
        nets = ours._distillation
        pairs = [(peer.predictor, nets.predictor, "opt"), (peer.target, nets.target, None)]
    elif name in ("icm", "ride", "e3b"):
        nets = ours._embedding
        pairs = [(peer.encoder, nets.encoder, "encoder_opt"), (peer.im, nets.inverse, "im_opt")]
        pairs += [] if name == "e3b" else [(peer.fm, nets.forward, "fm_opt")]
    elif name == "disagreement":
        pairs = [(peer.random_encoder, ours._models.encoder, None)]
        pairs += [(a, b, None) for a, b in zip(peer.ensemble, ours._models.members, strict=True)]
    elif name == "re3":
        pairs = [(peer.random_encoder, ours._encoder, None)]
    for module, network, optimiser in pairs:
        module.trunk = as_module(network)
        if optimiser:
            setattr(peer, optimiser, torch.optim.Adam(module.parameters(), ours.settings.lr))
    return peer


def rollout(space: spaces.Box, shape: tuple[int, int], seed: int) -> Transitions:
    rng = np.random.default_rng(seed)
    states = draw(space, (shape[0] + 1, shape[1]), rng)
    return Transitions(states[:-1], draw(ACTIONS, shape, rng), states[1:], rng.random(shape) < 0.01)


def their_rewards(peer: Any, batch: Transitions, before: Any, after: Any, learn: bool) -> Any:
    dones = torch.from_numpy(batch.dones)
    if hasattr(peer, "n_eps"):
        # Their RIDE's episodic term is a slow nearest-neighbour count, not the paper's. Skip it.
        peer.n_eps, peer.squared_distances = [*torch.ones(dones.T.shape)], [torch.ones(2)]
        learn = True
    samples = {
        "observations": torch.as_tensor(before, dtype=torch.float32),
        "actions": torch.from_numpy(batch.actions),
        "rewards": torch.zeros(dones.shape),
        "terminateds": dones,
        "truncateds": torch.zeros_like(dones),
        "next_observations": torch.as_tensor(after, dtype=torch.float32),
    }
    return peer.compute(samples, sync=learn).numpy()


def paired_values() -> Iterator[tuple[str, str, Any, Any]]:
    space, plain = spaces.Box(-1, 1, (8,)), {"scale": 1, "normalise": "none", "gate": "none"}
    batch = rollout(space, (128, 4), seed=0)
    mean, spread = batch.next_observations.mean((0, 1)), batch.next_observations.std((0, 1))
    before, after = ((x - mean) / spread for x in (batch.observations, batch.next_observations))
    for name, relation, convert in [
        ("rnd", "equal", np.asarray),
        ("disagreement", "equal", np.asarray),
        ("e3b", "equal, given the states arrived in", np.asarray),
        ("icm", "ours is theirs * features / 2", lambda theirs: theirs * 16),
        ("ride", "ours is sqrt(theirs * features), ungated", lambda theirs: np.sqrt(theirs * 32)),
    ]:
        ours = make_bonus(name, space, ACTIONS, **plain)
        peer = peer_of(name, ours, 4, **({"ensemble_size": 5} if name == "disagreement" else {}))
        theirs = their_rewards(peer, batch, after if name == "e3b" else before, after, learn=False)
        yield name, relation, ours.score(batch), convert(theirs)

    earlier, batch = rollout(space, (128, 1), seed=1), rollout(space, (128, 1), seed=2)
    ours = make_bonus("re3", space, ACTIONS, capacity=128, neighbours=3, **plain)
    peer = peer_of("re3", ours, 1, k=2)  # theirs skips one neighbour, which it takes for the state
    ours.observe(earlier)
    for states in torch.from_numpy(earlier.next_observations):
        peer.watch(states, *[None] * 5)
    theirs = their_rewards(peer, batch, batch.next_observations, batch.next_observations, False)
    yield "re3", "equal, given one memory", ours.score(batch), theirs

    peer = peer_of("ngu", make_bonus("ngu", space, ACTIONS), 1)
    peer.dist_rms.mean += 2.0
    memory, queries = np.split(np.random.default_rng(0).normal(size=(200, 3)), 2)
    theirs = [peer.pseudo_counts(q[None], [*torch.tensor(memory)]) for q in torch.tensor(queries)]
    ours = episodic_novelty(nearest(queries, memory, 10), 2.0)
    yield "ngu", "the episodic term is equal", ours, np.array(theirs, float)


def compare_values() -> None:
    print("| bonus | relation | largest relative difference |\n|---|---|---|")
    for name, relation, ours, theirs in paired_values():
        print(f"| {name} | {relation} | {np.abs(ours / theirs - 1).max():.0e} |")
        np.testing.assert_allclose(ours, theirs, rtol=2e-3)


def compare_time() -> None:
    from rllte.common.utils import TorchRunningMeanStd

    wide = {"hidden": 256, "features": 128}
    cases = {
        "2 inputs, our sizes": (spaces.Box(-1, 1, (2,)), (128, 16), {}, 9),
        "147 inputs, our sizes": (spaces.Box(-1, 1, (147,)), (128, 16), {}, 9),
        "147 inputs, their sizes": (spaces.Box(-1, 1, (147,)), (128, 16), wide, 9),
        "84x84 image, their sizes": (spaces.Box(0, 255, (1, 84, 84), np.uint8), (16, 16), wide, 3),
    }
    print("\nTheir CPU time over ours to score and learn a batch: median (least to most)\n")
    print(f"| bonus | {' | '.join(cases)} |\n{'|---' * (len(cases) + 1)}|")
    for name in "rnd", "icm", "ride", "e3b":
        cells = []
        for space, shape, sizes, repeats in cases.values():
            ours = make_bonus(name, space, ACTIONS, **sizes)
            peer = peer_of(name, ours, shape[1], rwd_norm_type="rms", gamma=0.99)
            peer.obs_norm_type, peer.obs_norm = "rms", TorchRunningMeanStd(shape=space.shape)
            ratios = []
            for seed in range(repeats + 1):
                batch = rollout(space, shape, seed)
                start = time.process_time()
                ours.observe(batch)
                middle = time.process_time()
                their_rewards(peer, batch, batch.observations, batch.next_observations, learn=True)
                ratios.append((time.process_time() - middle) / (middle - start))
            cells.append(
                "{:.1f} ({:.1f} to {:.1f})".format(*np.percentile(ratios[1:], [50, 0, 100]))
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *PEER]
        subprocess.run([sys.executable, *install], check=True)
        sys.path.append(folder)
        for part in sys.argv[1:] or ["values", "time"]:
            {"values": compare_values, "time": compare_time}[part]()
