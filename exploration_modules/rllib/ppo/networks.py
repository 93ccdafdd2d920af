"""The networks of a pack's runs, and the engine that computes them in compiled kernels."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exploration_modules.rllib.ppo import kernels
from exploration_modules.rllib.ppo.architecture import Architecture
from exploration_modules.rllib.ppo.settings import PPOSettings

_CHUNK_FLOATS = 2**16  # a chunk's activations then stay in a core's own cache
_CACHED_WEIGHTS = 2**18
# A smaller network's whole step takes a core about as long as torch takes to launch it on a GPU.
_GPU_WEIGHTS = 100_000


class Update(NamedTuple):
    """Everything that one run learns from in one iteration."""

    inputs: NDArray[Any]
    rows: NDArray[np.int64]
    """Each sample's row of `inputs`."""
    samples: NDArray[np.float32]
    """[samples, fields], with the fields of `objective`."""
    order: NDArray[np.int64]
    bounds: NDArray[np.int64]
    """Minibatch k is `order[bounds[k]:bounds[k + 1]]`."""
    coefficients: tuple[float, float, float]
    """clip, entropy and value_weight."""
    rates: tuple[float, float, float]
    """lr, adam_epsilon and max_grad_norm."""


def _aligned(*shape: int) -> NDArray[np.float32]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data // 4 % 16
    return memory[start : start + size].reshape(shape)


class Networks(ABC):
    """Each run's weights and optimiser. Runs are computed one by one, so none affects another."""

    engine: dict[str, str]

    def __init__(self, architecture: Architecture, count: int) -> None:
        self.architecture = architecture
        self.weights = _aligned(count, architecture.size)
        self._moments = _aligned(count, 2, architecture.size)
        self._steps = [0] * count

    def get_state(self, run: int) -> dict[str, Any]:
        return {
            "weights": self.weights[run].copy(),
            "moments": self._moments[run].copy(),
            "steps": self._steps[run],
        }

    def set_state(self, run: int, state: dict[str, Any]) -> None:
        """Load weights and, if the state has them, the optimiser's moments and step count."""
        if state["weights"].shape != (self.architecture.size,):
            raise ValueError(
                f"the saved network has {state['weights'].size} weights, but these settings and "
                f"this task need {self.architecture.size}"
            )
        self.weights[run] = state["weights"]
        self._moments[run] = state.get("moments", 0)
        self._steps[run] = state.get("steps", 0)

    @abstractmethod
    def predict(
        self,
        runs: NDArray[np.int64],
        inputs: NDArray[Any],
        rows: NDArray[np.int64],
        outputs: NDArray[np.float32],
        values: bool = False,
    ) -> None:
        """Write `outputs[run]`, [outputs, samples], for `inputs[rows[run]]`.

        Where policy and values have separate networks, only the one asked for is written.
        """

    @abstractmethod
    def train(self, run: int, update: Update) -> bool:
        """Take a gradient step on each minibatch. Return whether every gradient was finite."""


class KernelNetworks(Networks):
    """Computes on the CPU, in `kernels`."""

    def __init__(self, architecture: Architecture, count: int) -> None:
        super().__init__(architecture, count)
        self.engine = {"device": "cpu", "precision": "float32", "compiled": "yes"}
        self._layers = np.array([tuple(layer) for layer in architecture.layers], kernels.LAYER)
        self._policy = self._layers[: architecture.policy_layers]
        self._values = self._layers[0 if architecture.shared else architecture.policy_layers :]
        chunk = int(np.clip(_CHUNK_FLOATS // architecture.activations // 32 * 32, 32, 128))
        if architecture.size > _CACHED_WEIGHTS:  # then reading the weights is what costs
            chunk = 256
        self._work = _aligned(architecture.activations * chunk)
        self._heads = _aligned(architecture.output_size, chunk)
        self._spare = _aligned(2, architecture.size)

    def predict(
        self, runs: Any, inputs: Any, rows: Any, outputs: Any, values: bool = False
    ) -> None:
        net = self._values if values else self._policy, self.architecture.taps
        buffers = self._work, self._heads, outputs
        kernels.predict(*net, self.architecture.relu, self.weights, runs, inputs, rows, *buffers)

    def train(self, run: int, update: Update) -> bool:
        shape = self.architecture
        finite = kernels.train(
            (self._layers, shape.taps, shape.input_size, shape.relu),
            shape.actions.choices,
            np.array(shape.edges),
            self.weights[run],
            self._moments[run],
            self._steps[run],
            *update,
            self._work,
            self._heads,
            self._spare,
        )
        self._steps[run] += len(update.bounds) - 1
        if not finite:
            self._spare[:] = 0  # the next run must not inherit what is left of this gradient
        return finite


def make_networks(
    architecture: Architecture, settings: PPOSettings, count: int, device: str
) -> Networks:
    """Choose the engine, from the settings and the device alone."""
    on_gpu = device != "cpu" and architecture.size > _GPU_WEIGHTS
    if settings.compile and architecture.kind != "pixels" and not on_gpu:
        return KernelNetworks(architecture, count)
    from exploration_modules.rllib.ppo.torch_networks import TorchNetworks

    return TorchNetworks(architecture, count, device)
