"""Describes a run's networks as a list of layers over one flat vector of weights."""

from typing import NamedTuple

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exploration_modules.rllib.ppo.actions import Actions
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.spaces import Flattener, channels_first

DENSE, HEAD, LOOKUP, CONV = range(4)
ALIGN = 32
"""Widths are padded to a multiple of this with zero weights, which get no gradient."""
_GRID_CHANNELS = 32
VALUES = 2
"""The last two outputs: the value of the task's reward, and of the bonus."""
_NATURE_CONVS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, kernel, stride; Mnih et al. 2015


class Layer(NamedTuple):
    """One layer. A head's matrix is [outputs, inputs]; any other's is [inputs, outputs]."""

    kind: int
    inputs: int
    outputs: int
    places: int
    """At how many places of one sample the layer is applied."""
    source: int
    """Where its input starts among a sample's activations. The observation lies at 0."""
    target: int
    """Where its output starts: among the activations or, for a head, among the outputs."""
    weight: int
    bias: int
    kernel: int = 0
    stride: int = 0


def padded(width: int) -> int:
    return -(-width // ALIGN) * ALIGN


class Architecture:
    """The layers that turn an observation into action logits or means, and two values."""

    def __init__(self, settings: PPOSettings, space: Space, actions: Actions) -> None:
        self.kind = settings.network_kind(space)
        self.shared = self.kind != "mlp"
        """Whether policy and values come from one trunk."""
        self.relu = settings.activation == "relu" or (settings.activation == "auto" and self.shared)
        self.actions = actions
        self.coded = self.kind == "grid" or isinstance(space, spaces.Discrete)
        """Whether the inputs are codes, which the first layer reads as if they were one-hot."""
        raw = self.shared or self.coded
        self.input_size = int(np.prod(space.shape or ())) if raw else Flattener(space).size
        self.output_size = actions.outputs + VALUES
        self.layers: list[Layer] = []
        self.taps = np.zeros((0, 3), np.int64)
        """Rows of (place, input, first table row): each adds row + input's code to its place."""
        self.activations = padded(self.input_size)
        # The log spreads of continuous actions come first. They do not depend on the observation.
        self.size = padded(actions.size)
        self.edges = [0]
        """Where each network's weights start and end. Each has its gradient clipped apart."""
        self._live: list[tuple[int, int]] = []
        if self.kind == "mlp":
            width, first = self.input_size, DENSE
            if isinstance(space, spaces.Discrete):
                width, first, self.taps = int(space.n), LOOKUP, np.zeros((1, 3), np.int64)
            self._add_tower(first, 0, width, settings.hidden, 0, actions.outputs)
            self.policy_layers = len(self.layers)
            self.edges.append(self.size)
            self._add_tower(first, 0, width, settings.hidden, actions.outputs, VALUES)
        else:
            assert isinstance(space, spaces.Box)
            last = self._add_grid(space) if self.kind == "grid" else self._add_convs(space)
            width = last.outputs * last.places
            self._add_tower(DENSE, last.target, width, settings.hidden, 0, self.output_size)
            self.policy_layers = len(self.layers)
        self.edges.append(self.size)

    def _add(
        self,
        kind: int,
        source: int,
        inputs: int,
        outputs: int,
        *,
        places: int = 1,
        live: int | None = None,
        **fields: int,
    ) -> Layer:
        self._live.append((live or inputs, outputs))
        if kind != HEAD:
            outputs = padded(outputs)
            fields["target"] = self.activations
            self.activations += outputs * places
        bias = self.size + inputs * outputs
        layer = Layer(kind, inputs, outputs, places, source, weight=self.size, bias=bias, **fields)
        self.size = bias + padded(outputs)
        self.layers.append(layer)
        return layer

    def _add_tower(
        self, kind: int, source: int, inputs: int, hidden: tuple[int, ...], first: int, outputs: int
    ) -> None:
        live = inputs
        for width in hidden:
            layer = self._add(kind, source, inputs, width, live=live)
            kind, source, inputs, live = DENSE, layer.target, layer.outputs, width
        self._add(HEAD, source, inputs, outputs, live=live, target=first)

    def _add_grid(self, space: spaces.Box) -> Layer:
        """Add a 3x3 convolution of the one-hot codes and then a 2x2 one, both of stride 2.

        The first is a sum of table rows. Its places are ordered block by block, so that the second
        is a plain matrix product.
        """
        rows, columns, channels = space.shape
        codes = space.high.max(axis=(0, 1)).astype(int) + 1
        first_code = np.cumsum(codes) - codes
        blocks = (-(-rows // 4), -(-columns // 4))
        taps = []
        for place, (block_y, block_x, y, x) in enumerate(np.ndindex(*blocks, 2, 2)):
            for tap, (down, across) in enumerate(np.ndindex(3, 3)):
                row, column = 4 * block_y + 2 * y + down - 1, 4 * block_x + 2 * x + across - 1
                if 0 <= row < rows and 0 <= column < columns:
                    cell = (row * columns + column) * channels
                    taps += [
                        (place, cell + channel, tap * codes.sum() + first_code[channel])
                        for channel in range(channels)
                    ]
        self.taps = np.array(taps, np.int64)
        count = blocks[0] * blocks[1]
        table = 9 * int(codes.sum())
        first = self._add(LOOKUP, 0, table, _GRID_CHANNELS, places=4 * count, live=9 * channels)
        return self._add(DENSE, first.target, 4 * _GRID_CHANNELS, _GRID_CHANNELS, places=count)

    def _add_convs(self, space: spaces.Box) -> Layer:
        shape = (*space.shape, 1)[:3]
        self.image_shape = shape
        self.channels_first = len(space.shape) == 3 and channels_first(space)
        channels, rows, columns = shape if self.channels_first else (shape[2], *shape[:2])
        source = 0
        for outputs, kernel, stride in _NATURE_CONVS:
            rows, columns = (rows - kernel) // stride + 1, (columns - kernel) // stride + 1
            geometry = {"places": rows * columns, "kernel": kernel, "stride": stride}
            layer = self._add(CONV, source, channels * kernel**2, outputs, **geometry)
            source, channels = layer.target, outputs
        return layer

    def initial_weights(
        self, rng: np.random.Generator, value_gain: float = 1
    ) -> NDArray[np.float32]:
        """Return orthogonal weights, with a near-uniform policy.

        The bonus's value head starts at zero. With no bonus it then has no error and no gradient,
        so a bonus of scale 0 learns exactly as none does.
        """
        weights = np.zeros(self.size, np.float32)
        gains = np.array([0.01] * self.actions.outputs + [value_gain, 0])
        for layer, (inputs, outputs) in zip(self.layers, self._live, strict=True):
            matrix = weights[layer.weight : layer.bias]
            if layer.kind == LOOKUP and self.kind == "grid":
                matrix[:] = rng.normal(0, np.sqrt(2 / inputs), matrix.size)
            elif layer.kind == HEAD:
                gain = gains[layer.target : layer.target + outputs, None]
                matrix.reshape(outputs, -1)[:, :inputs] = gain * _orthogonal(rng, outputs, inputs)
            else:
                block = np.sqrt(2) * _orthogonal(rng, inputs, outputs)
                matrix.reshape(layer.inputs, -1)[:inputs, :outputs] = block
        return weights


def _orthogonal(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(np.diag(r))
    return q if rows >= columns else q.T
