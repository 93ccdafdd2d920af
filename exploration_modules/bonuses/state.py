"""Saved state for free: an object's attributes, as a deep snapshot of plain data."""

import copy
import sys
from collections.abc import Mapping
from types import FunctionType, MethodType
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from pydantic import BaseModel

from exploration_modules.spaces import Flattener


class Fixed:
    """Marks a helper that follows from spaces and settings alone, and so is never saved."""


_FIXED = (Fixed, Flattener, Space, BaseModel, FunctionType, MethodType)


class Stateful:
    """Saves and restores every attribute that is not fixed.

    Parts with a `state_dict` of their own (torch's modules and optimisers too) and trainable
    tensors are restored in place, so whatever refers to them still does.
    """

    unsaved: ClassVar[tuple[str, ...]] = ()
    """Attributes to leave out."""

    def state_dict(self) -> dict[str, Any]:
        """Return a snapshot that shares nothing with this object."""
        return {name: _save(value) for name, value in self._saved().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a snapshot, which stays the caller's."""
        for name in self._saved().keys() - state.keys():
            delattr(self, name)
        for name, saved in state.items():
            setattr(self, name, _load(getattr(self, name, None), saved))

    def _saved(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in self.unsaved and not isinstance(value, _FIXED)
        }


def _is_torch(value: Any, kind: str) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], kind))


def _is_part(value: Any) -> bool:
    return hasattr(value, "load_state_dict") or getattr(value, "requires_grad", False)


def _holds_parts(value: Any) -> bool:
    if type(value) not in (list, tuple, dict):
        return False
    return any(map(_is_part, value.values() if isinstance(value, dict) else value))


def _save(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.state_dict()
    if hasattr(value, "load_state_dict"):
        return copy.deepcopy(value.state_dict())
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if _is_torch(value, "Generator"):
        return value.get_state()
    if _is_torch(value, "Tensor"):
        return value.detach().clone()
    if _holds_parts(value):
        if isinstance(value, dict):
            return {key: _save(part) for key, part in value.items()}
        return [_save(part) for part in value]
    return copy.deepcopy(value)


def _load(current: Any, saved: Any) -> Any:
    if isinstance(current, Stateful):
        current.load_state_dict(saved)
    elif hasattr(current, "load_state_dict"):
        current.load_state_dict(copy.deepcopy(saved))
    elif isinstance(current, np.random.Generator):
        current.bit_generator.state = saved
    elif _is_torch(current, "Generator"):
        current.set_state(saved)
    elif _is_torch(current, "Tensor") and current.requires_grad:
        current.detach().copy_(saved)
    elif _holds_parts(current):
        if isinstance(current, dict):
            return {key: _load(current.get(key), part) for key, part in saved.items()}
        return type(current)(_load(*pair) for pair in zip(current, saved, strict=True))
    else:
        return copy.deepcopy(saved)
    return current
