"""A dense layer by the faster of torch's two float32 libraries."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# torch multiplies matrices with MKL, which runs at half of oneDNN's rate on AMD's AVX-512 cores.
_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_LEAST_WEIGHTS = 2**14
"""Below this, the call to oneDNN costs more than it saves."""


def dense(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return rows @ weight.T + bias."""
    if _HAS_ONEDNN and rows.is_cpu and weight.numel() >= _LEAST_WEIGHTS:
        return _OneDNNDense.apply(rows, weight, bias)
    return functional.linear(rows, weight, bias)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # The operator that torch's compiler emits. The public one copies to another layout and back.
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _OneDNNDense(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (gradient,), (rows, weight) = gradients, context.saved_tensors
        to_rows = _product(gradient, weight.T) if context.needs_input_grad[0] else None
        return to_rows, _product(gradient.T, rows.T), gradient.sum(0)
