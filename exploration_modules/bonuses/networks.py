"""Small torch networks that draw from a bonus's own generator and save as numpy arrays.

This module imports torch, so bonuses import it in `setup`: checking a sweep must stay quick.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from exploration_modules.bonuses.dense import dense
from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.normalisers import Moments
from exploration_modules.bonuses.state import Fixed, Stateful
from exploration_modules.cudnn import exact_cudnn
from exploration_modules.spaces import Flattener, leaf_spaces

_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, kernel, stride (Mnih et al. 2015)
_PHOTO_SIDE = 96
_CLIP = 5


class _Tensors(Stateful):
    """State that is a fixed list of tensors."""

    tensors: list[Tensor]

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": [tensor.detach().cpu().numpy().copy() for tensor in self.tensors]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for tensor, saved in zip(self.tensors, state["tensors"], strict=True):
            if tensor.shape != saved.shape:
                raise ValueError("the saved networks have other sizes than this bonus's")
            tensor.detach().copy_(torch.tensor(saved))


class Network(_Tensors):
    """Dense ReLU layers of the given sizes, input first, on flat rows.

    If a row starts with a photo, of shape [channels, rows, columns], convolutions read that part.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        rng: np.random.Generator,
        device: str,
        photo: tuple[int, int, int] | None = None,
    ) -> None:
        self._photo = photo
        shapes: list[tuple[int, ...]] = []
        if photo:
            channels, rows, columns = photo
            for width, kernel, stride in _CONVOLUTIONS:
                shapes.append((width, channels, kernel, kernel))
                channels = width
                rows, columns = (rows - kernel) // stride + 1, (columns - kernel) // stride + 1
            sizes = [sizes[0] - math.prod(photo) + channels * rows * columns, *sizes[1:]]
        shapes += [(outputs, inputs) for inputs, outputs in pairwise(sizes)]
        self.tensors = []
        for shape in shapes:
            fan_in = math.prod(shape[1:])
            # Random biases: without them a ReLU network sees only the direction of its input.
            for values in rng.normal(0, 2**0.5, shape), rng.uniform(-1, 1, shape[0]):
                values = (values / math.sqrt(fan_in)).astype(np.float32)
                self.tensors.append(torch.tensor(values, device=device, requires_grad=True))

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Return the outputs for the inputs laid side by side."""
        x = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=1)
        layers = list(zip(self.tensors[::2], self.tensors[1::2], strict=True))
        if self._photo:
            pixels = math.prod(self._photo)
            picture = x[:, :pixels].reshape(-1, *self._photo)
            for _, _, stride in _CONVOLUTIONS:
                weight, bias = layers.pop(0)
                weight = weight.to(memory_format=torch.channels_last)  # twice as fast on a CPU
                picture = functional.conv2d(picture, weight, bias, stride).relu_()
            # In memory's order: a gradient in another layout makes ReLU's backward pass crawl.
            x = torch.cat([picture.permute(0, 2, 3, 1).flatten(1), x[:, pixels:]], dim=1)
        for layer in layers[:-1]:
            x = dense(x, *layer).relu_()
        return dense(x, *layers[-1])

    def predict(self, *inputs: Tensor) -> Tensor:
        """Return the outputs without gradients, in pieces that bound the memory used."""
        piece = 128 if self._photo else 2048
        with exact_cudnn(), torch.no_grad():
            if len(inputs[0]) <= piece:
                return self(*inputs)
            return torch.cat(
                [self(*p) for p in zip(*(x.split(piece) for x in inputs), strict=True)]
            )


class Trainer(_Tensors):
    """Adam over shuffled minibatches."""

    def __init__(self, networks: Sequence[Network], lr: float, minibatch: int, epochs: float):
        self._weights = [tensor for network in networks for tensor in network.tensors]
        self._lr, self._minibatch, self._epochs = lr, minibatch, epochs
        self._first = [torch.zeros_like(weight) for weight in self._weights]
        self._second = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self.tensors = [*self._first, *self._second, *self._steps]

    @classmethod
    def of(cls, networks: Sequence[Network], settings: Any) -> Trainer:
        """Return the trainer that a neural bonus's settings describe."""
        return cls(networks, settings.lr, settings.minibatch, settings.epochs)

    def fit(self, loss: Callable[..., Tensor], data: Sequence[Tensor], rng: Any) -> None:
        """Lower `loss(*minibatch)`. A fraction of an epoch is a random share of the data."""
        count = len(data[0])
        order = np.concatenate([rng.permutation(count) for _ in range(math.ceil(self._epochs))])
        chosen = torch.from_numpy(order[: math.ceil(self._epochs * count)]).to(data[0].device)
        with exact_cudnn(), torch.enable_grad():
            for rows in chosen.tensor_split(math.ceil(len(chosen) / min(self._minibatch, count))):
                value = loss(*(tensor.index_select(0, rows) for tensor in data))
                self._step(torch.autograd.grad(value, self._weights))

    def _step(self, gradients: Sequence[Tensor]) -> None:
        # torch.optim.Adam itself would import torch's compiler, which takes a second or more.
        with torch.no_grad():
            adam(
                self._weights,
                [gradient.contiguous() for gradient in gradients],
                self._first,
                self._second,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._lr,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )


class FixedInputs(Stateful):
    """Values of a space as rows for a network, by a map that never changes."""

    unsaved = ("device", "photo", "size")

    def __init__(self, space: Space[Any], device: str, squash: bool = True) -> None:
        self._features = Features(space, _PHOTO_SIDE, squash)
        self.device = device
        self.size = self._features.size
        shapes = self._features.photo_shapes
        self.photo = shapes[0] if shapes and min(shapes[0][1:]) >= 36 else None

    def network(self, sizes: Sequence[int], rng: np.random.Generator) -> Network:
        """Return a new network that reads these rows, with layers of the given sizes."""
        return Network([self.size, *sizes], rng, self.device, self.photo)

    def rows(self, values: Any) -> Tensor:
        return torch.from_numpy(self._features(values)).to(self.device)


class Inputs(FixedInputs):
    """Rows normalised as (x - mean) / sd and clipped to [-5, 5].

    The statistics are those of earlier batches. The first batch, which an untrained policy
    collected, stands in for the random warm-up of Burda et al. 2018.
    """

    def __init__(self, space: Space[Any], device: str) -> None:
        super().__init__(space, device, squash=False)
        self._moments = Moments()

    def __call__(self, *batches: Any, learn: bool) -> list[Tensor]:
        """Normalise batches alike; with `learn`, then add the last one to the statistics."""
        rows = [self._features(batch) for batch in batches]
        moments = self._moments if self._moments.count else Moments().update(rows[-1])
        mean, gain = (
            torch.tensor(values, dtype=torch.float32, device=self.device)
            for values in (moments.mean, 1 / np.sqrt(moments.variance + 1e-8))
        )
        if learn:
            self._moments.update(rows[-1])
        tensors = (torch.from_numpy(part).to(self.device) for part in rows)
        return [x.sub_(mean).mul_(gain).clamp_(-_CLIP, _CLIP) for x in tensors]


class Actions(Fixed):
    """Actions as rows for a network, and the loss of guessing them."""

    def __init__(self, space: Space[Any], device: str) -> None:
        self._flatten, self._device = Flattener(space), device
        self.size = self._flatten.size
        self._parts: list[tuple[int, bool]] = []
        for leaf in leaf_spaces(space):
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                sizes = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
                self._parts += [(int(size), True) for size in sizes]
            else:
                self._parts.append((Flattener(leaf).size, False))

    def __call__(self, actions: Any) -> Tensor:
        return torch.from_numpy(self._flatten(actions)).to(self._device)

    def loss(self, guesses: Tensor, actions: Tensor) -> Tensor:
        """Return cross-entropy for discrete parts plus squared error for the others."""
        total, start = guesses.new_zeros(()), 0
        for size, discrete in self._parts:
            guess, action = guesses[:, start : start + size], actions[:, start : start + size]
            if discrete:
                # Classes first: softmax over a short last axis is slow on a CPU.
                total = total - (guess.T.log_softmax(0) * action.T).sum() / len(action)
            else:
                total = total + functional.mse_loss(guess, action)
            start += size
        return total


def squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    """Return the mean squared error over all entries, as a loss."""
    return functional.mse_loss(outputs, targets)


def squared_errors(outputs: Tensor, targets: Tensor) -> NDArray[np.float64]:
    """Return each row's mean squared error."""
    return to_numpy((outputs - targets).square_().mean(dim=1))


def to_numpy(values: Tensor) -> NDArray[np.float64]:
    return values.detach().cpu().numpy().astype(np.float64)
