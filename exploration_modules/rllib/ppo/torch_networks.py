"""The engine for images, large networks and GPUs: torch's layers, autograd and Adam."""

from typing import Any

import numpy as np
import torch
from numba import float32, int64, types
from torch.nn import functional
from torch.optim.adam import adam

from exploration_modules.cudnn import exact_cudnn
from exploration_modules.rllib.ppo import kernels, objective
from exploration_modules.rllib.ppo.architecture import CONV, DENSE, HEAD, Architecture, Layer
from exploration_modules.rllib.ppo.networks import Networks, Update
from exploration_modules.rllib.ppo.simd import kernel

_PREDICT_ROWS = 1024


@kernel(
    float32[::1](
        float32[:, ::1], float32[:, ::1], int64[::1], float32[::1], types.UniTuple(float32, 3)
    )
)
def _batch_gradient(
    outputs: Any, fields: Any, choices: Any, log_stds: Any, coefficients: Any
) -> Any:
    """Apply `loss_gradient` to a whole minibatch, and return the gradient by the log spreads."""
    count = outputs.shape[1]
    gradient, scratch = (
        np.empty(len(log_stds), np.float32),
        np.empty((objective.SCRATCH_ROWS, count), np.float32),
    )
    for entry in range(len(gradient)):
        gradient[entry] = 0
    shared = (float32(1 / count), *coefficients)
    objective.loss_gradient(outputs, fields, count, choices, log_stds, gradient, shared, scratch)
    return gradient


class TorchNetworks(Networks):
    """Computes in eager torch. The arrays of `Networks` stay the truth; a GPU holds copies."""

    def __init__(self, architecture: Architecture, count: int, device: str) -> None:
        super().__init__(architecture, count)
        self.engine = {"device": device, "precision": "float32", "compiled": "no"}
        self._device = torch.device(device)
        self._on_device = self._tensor(self.weights)
        self._taps = self._tensor(architecture.taps)
        places = np.arange(architecture.layers[0].places)
        self._places = self._tensor(np.searchsorted(architecture.taps[:, 0], places))
        self._activation = torch.relu if architecture.relu else torch.tanh
        edges = [edge for layer in architecture.layers for edge in (layer.weight, layer.bias)]
        self._sizes = np.diff([0, *edges, architecture.size]).tolist()

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)

    def set_state(self, run: int, state: dict[str, Any]) -> None:
        super().set_state(run, state)
        self._on_device[run] = self._tensor(self.weights[run])

    def _forward(self, weights: torch.Tensor, inputs: torch.Tensor, layers: slice) -> torch.Tensor:
        """Return the outputs of the heads among `layers`, [outputs, samples]."""
        _, *parts = weights.split(self._sizes)
        described = list(zip(self.architecture.layers, parts[::2], parts[1::2], strict=True))
        heads, x = [], inputs
        for layer, matrix, bias in described[layers]:
            if layer.kind == HEAD:
                matrix = matrix.view(layer.outputs, layer.inputs)
                heads.append(torch.addmm(bias[: layer.outputs, None], matrix, x.T))
                x = inputs
                continue
            matrix = matrix.view(layer.inputs, layer.outputs)
            if layer.kind == DENSE:
                x = x.permute(0, 2, 3, 1) if x.dim() == 4 else x
                x = torch.addmm(bias, x.reshape(-1, layer.inputs), matrix)
            elif layer.kind == CONV:
                x = self._convolve(x if layer.source else self._pictures(x), layer, matrix, bias)
            else:
                x = self._look_up(x, matrix) + bias
            x = self._activation(x)
        return torch.cat(heads)

    def _pictures(self, pixels: torch.Tensor) -> torch.Tensor:
        pictures = pixels.view(-1, *self.architecture.image_shape)
        if not self.architecture.channels_first:
            pictures = pictures.permute(0, 3, 1, 2)
        return pictures.contiguous(memory_format=torch.channels_last).float().mul_(1 / 255)

    @staticmethod
    def _convolve(x: torch.Tensor, layer: Layer, matrix: torch.Tensor, bias: torch.Tensor) -> Any:
        filters = matrix.view(layer.kernel, layer.kernel, -1, layer.outputs).permute(3, 2, 0, 1)
        filters = filters.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(x, filters, bias, layer.stride)

    def _look_up(self, codes: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        entries = codes.long()[:, self._taps[:, 1]] + self._taps[:, 2]
        starts = torch.arange(0, entries.numel(), len(self._taps), device=self._device)
        bags = (starts[:, None] + self._places).ravel()
        return functional.embedding_bag(entries.ravel(), table, bags, mode="sum")

    def predict(
        self, runs: Any, inputs: Any, rows: Any, outputs: Any, values: bool = False
    ) -> None:
        shape = self.architecture
        apart = values and not shape.shared
        layers = slice(shape.policy_layers, None) if apart else slice(shape.policy_layers)
        last = shape.layers[layers][-1]
        for run in runs:
            for start in range(0, rows.shape[1], _PREDICT_ROWS):
                part = slice(start, start + _PREDICT_ROWS)
                with exact_cudnn():
                    heads = self._forward(
                        self._on_device[run], self._tensor(inputs[rows[run, part]]), layers
                    )
                outputs[run, last.target : last.target + last.outputs, part] = heads.cpu().numpy()

    def train(self, run: int, update: Update) -> bool:
        weights: Any = self._on_device[run].detach().requires_grad_()
        moments = self._tensor(self._moments[run])
        steps = torch.tensor(float(self._steps[run]), device=self._device)
        inputs, rows = self._tensor(update.inputs), self._tensor(update.rows[update.order])
        lr, epsilon, max_norm = update.rates
        norms = []
        for start, stop in zip(update.bounds[:-1], update.bounds[1:], strict=True):
            fields = np.ascontiguousarray(update.samples[update.order[start:stop]].T)
            with exact_cudnn(), torch.enable_grad():
                outputs = self._forward(weights, inputs[rows[start:stop]], slice(None))
                self._backward(weights, outputs, fields, update.coefficients)
            for gradient in weights.grad.tensor_split(self.architecture.edges[1:-1]):
                norms.append(torch.linalg.vector_norm(gradient))
                gradient *= (max_norm / (norms[-1] + 1e-6)).clamp(max=1)
            adam(
                params=[weights.detach()],
                grads=[weights.grad],
                exp_avgs=[moments[0]],
                exp_avg_sqs=[moments[1]],
                max_exp_avg_sqs=[],
                state_steps=[steps],
                fused=True,
                amsgrad=False,
                beta1=kernels.BETAS[0],
                beta2=kernels.BETAS[1],
                lr=lr,
                weight_decay=0,
                eps=epsilon,
                maximize=False,
            )
            weights.grad = None
        self.weights[run] = weights.detach().cpu().numpy()
        self._moments[run] = moments.cpu().numpy()
        self._steps[run] += len(update.bounds) - 1
        return bool(torch.stack(norms).isfinite().all())

    def _backward(self, weights: Any, outputs: Any, fields: Any, coefficients: Any) -> None:
        """Set `weights.grad` from the objective's gradient by the outputs, found on the CPU."""
        actions = self.architecture.actions
        errors = outputs.detach().cpu().numpy().copy()
        log_stds = weights.detach()[: actions.size].cpu().numpy()
        by_log_stds = _batch_gradient(errors, fields, actions.choices, log_stds, coefficients)
        outputs.backward(self._tensor(errors))
        weights.grad[: actions.size] = self._tensor(by_log_stds)
