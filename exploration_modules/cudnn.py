"""Convolutions on a GPU that keep the CPU's promises."""

from contextlib import AbstractContextManager

import torch


def exact_cudnn() -> AbstractContextManager[None]:
    """cuDNN would otherwise choose algorithms that are not repeatable, or not float32."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
